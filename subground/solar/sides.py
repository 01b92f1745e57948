"""The two sides of a conflict: the value that the poster acts on, and the value that stands against it."""

import polars as pl

SIDES = ["poster_value", "other_value"]
CONFLICTS = pl.Schema(
    {
        "post_id": pl.String,
        "rank": pl.Int64,
        "poster_value": pl.String,
        "other_value": pl.String,
        "weight": pl.Float64,
        "fit": pl.Float64,
    }
)
"""A situation's conflicts, the main one first. Their weights add up to one. Only the keyless matcher gives a `fit`."""
TRADE_OFFS = pl.Schema(
    {
        "redditor": pl.String,
        "post_id": pl.String,
        "poster_value": pl.String,
        "other_value": pl.String,
        "poster_wins": pl.Boolean,
    }
)
"""The conflicts that a comment resolved, and how."""

WINNER = pl.when("poster_wins").then("poster_value").otherwise("other_value").alias("winner")
LOSER = pl.when("poster_wins").then("other_value").otherwise("poster_value").alias("loser")
TRADE_OFF = pl.concat_str(WINNER, LOSER, separator=" > ").alias("trade_off")


def values_in(conflicts: pl.DataFrame) -> pl.DataFrame:
    """Each distinct `value` on either side, in order."""
    return pl.concat(conflicts.select(value=side) for side in SIDES).unique().sort("value")
