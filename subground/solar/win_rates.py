"""Win rates: how often a person puts one value before another."""

import numpy as np
import polars as pl

from subground.solar.history import ITEM
from subground.solar.logistic import Floats, fit, sigmoid
from subground.solar.sides import LOSER, SIDES, WINNER

_SHARED_PENALTY, _PERSONAL_PENALTY, _PAIR_PENALTY = 4.0, 2.0, 4.0

# Signed, since polars' unsigned counts wrap around when one is taken from another.
WINS = (
    pl.col("won").sum().cast(pl.Int64).alias("wins"),
    pl.len().cast(pl.Int64).alias("contests"),
    pl.col("won").mean().alias("win_rate"),
)


def contests(trade_offs: pl.DataFrame) -> pl.DataFrame:
    """Each trade-off twice, once from either side: whether `value` `won` against `rival`."""
    return pl.concat(
        trade_offs.select(*ITEM, value=value, rival=rival, won=won)
        for value, rival, won in ((WINNER, LOSER, True), (LOSER, WINNER, False))
    )


def _opposed(rows: pl.DataFrame, clusters: int) -> Floats:
    """(rows, 1 + clusters): one for the poster's standing, +1 for the poster's value and -1 for the other."""
    design = np.zeros((rows.height, 1 + clusters))
    design[:, 0] = 1
    for side, sign in zip(SIDES, (1, -1), strict=True):
        design[np.arange(rows.height), 1 + rows[side].to_numpy()] = sign
    return design


def _strengths(rows: pl.DataFrame, prior: Floats, penalty: float) -> Floats:
    penalties = np.r_[0.1, np.full(len(prior) - 1, penalty)]
    return fit(_opposed(rows, len(prior) - 1), rows["poster_wins"].to_numpy(), 0.0, prior, penalties)


def _shared(trade_offs: pl.DataFrame, clusters: int) -> Floats:
    return _strengths(trade_offs, np.zeros(1 + clusters), _SHARED_PENALTY)


def value_wins(trade_offs: pl.DataFrame, clusters: int) -> pl.DataFrame:
    """Each redditor's record for each value, and its `strength` in log odds, which their leniency does not sway."""
    shared, record = _shared(trade_offs, clusters), contests(trade_offs).group_by("redditor", "value").agg(WINS)
    found = [record.clear().with_columns(strength=0.0)]
    for (redditor,), rows in record.group_by("redditor"):
        strengths = _strengths(trade_offs.filter(redditor=redditor), shared, _PERSONAL_PENALTY)
        found.append(rows.with_columns(strength=strengths[1 + rows["value"].to_numpy()].round(6)))
    return pl.concat(found).sort("redditor", "value")


def with_presumed(trade_offs: pl.DataFrame, history: pl.DataFrame, conflicts: pl.DataFrame) -> pl.DataFrame:
    """The trade-offs, and for each verdict that has none, its story's main conflict as the verdict settles it.

    These are too unsure for a profile. A prediction must lean on equally unsure conflicts, so it learns from them.
    """
    presumed = history.join(trade_offs, on=ITEM, how="anti").join(conflicts.filter(rank=0), on="post_id")
    return pl.concat([trade_offs, presumed.rename({"label": "poster_wins"}).select(trade_offs.columns)]).sort(pl.all())


def leanings(trade_offs: pl.DataFrame, conflicts: pl.DataFrame, items: pl.DataFrame, clusters: int) -> pl.DataFrame:
    """How far, in log odds, each item's conflicts should move its redditor from their base rate.

    `value_wins` rests on each value's wins against all rivals: Bradley-Terry strengths, drawn towards everyone's,
    with a term for leniency so that a lenient person does not seem to love whatever posters stand for. `pair_wins`
    is what the person's record on this very pair adds.
    """
    shared = _shared(trade_offs, clusters)
    asked = items.select(ITEM).join(conflicts, on="post_id", maintain_order="left_right")
    found = [asked.clear().with_columns(value_wins=0.0, pair_wins=0.0)]
    for (redditor,), rows in asked.group_by("redditor"):
        past = trade_offs.filter(redditor=redditor)
        strengths = _strengths(past, shared, _PERSONAL_PENALTY)
        expected = pl.Series("expected", sigmoid(_opposed(past, clusters) @ strengths))
        surprise, variance = pl.col("poster_wins") - pl.col("expected"), pl.col("expected") * (1 - pl.col("expected"))
        pairs = (
            past.with_columns(expected).group_by(SIDES).agg(pair_wins=surprise.sum() / (variance.sum() + _PAIR_PENALTY))
        )
        rows = rows.with_columns(value_wins=_opposed(rows, clusters)[:, 1:] @ strengths[1:])
        found.append(rows.join(pairs, on=SIDES, how="left", maintain_order="left"))
    leaning = pl.col("value_wins", "pair_wins")
    by_item = pl.concat(found).group_by(ITEM).agg((leaning * pl.col("weight")).sum().round(9))
    return items.select(ITEM).join(by_item, on=ITEM, how="left", maintain_order="left").select(leaning.fill_null(0.0))
