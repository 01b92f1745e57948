"""The tables that go out with names in them: the report's for redditors, and the clusters' for values."""

import polars as pl

from subground.store import Attempt, File, stage


@stage("solar.release", version=1)
def release(attempt: Attempt, pair_wins: File, names: File, redditors: File) -> None:
    """Write `redditors` with the `label` that the report calls them by, and `win_rates` with the values' names."""
    people = attempt.store.table(redditors).with_columns(label=pl.format("Redditor {}", pl.int_range(1, pl.len() + 1)))
    attempt.table("redditors", people, preview=["label", "verdicts", "acceptable_share"])
    cluster, name = attempt.store.table(names).select("cluster", "name")
    named = attempt.store.table(pair_wins).with_columns(pl.col("value", "rival").replace_strict(cluster, name))
    attempt.table("win_rates", named.cast({"value": pl.String, "rival": pl.String}))
