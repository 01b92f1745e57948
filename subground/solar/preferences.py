"""The value analysis: whether redditors differ in their trade-offs, and whether each is consistent."""

import numpy as np
import polars as pl

from subground.solar.clustering import distance
from subground.solar.history import ITEM
from subground.solar.logistic import Floats
from subground.solar.vectors import matrix
from subground.solar.win_rates import WINS, contests, value_wins
from subground.store import Attempt, File, stage

FEWEST_CONTESTS = 10
"""A win rate that rests on fewer trade-offs is not interpreted."""
_FEWEST_REDDITORS, _FEWEST_VALUES = 4, 5


def _p_value(observed: float, chance: Floats) -> float:
    return float(((chance >= observed - 1e-9).sum() + 1) / (len(chance) + 1))


def difference_test(trade_offs: pl.DataFrame, history: pl.DataFrame, resamples: int) -> dict[str, float] | None:
    """Whether redditors resolve the same conflicts differently. None where no two of them met the same conflict.

    The statistic is Pearson's chi-square of redditor by winner, summed over pairs of values. Comments are dealt out
    again among the redditors, each within its verdict, so being more lenient does not count as a difference.
    """
    comments = history.join(trade_offs, on=ITEM, how="semi").sort("label", "comment_id").with_row_index()
    rows = (
        contests(trade_offs)
        .filter(pl.col("value") < pl.col("rival"))
        .with_columns(rate=pl.col("won").mean().over("value", "rival"))
        .filter(pl.col("redditor").n_unique().over("value", "rival") > 1, pl.col("rate").is_between(0, 1, "none"))
        .join(comments.select(*ITEM, "index"), on=ITEM)
        .sort("index", "value", "rival", "won")
    )
    if rows.is_empty():
        return None
    author = comments["redditor"].rank("dense").to_numpy().astype(np.int64) - 1
    pair = rows.select(pl.struct("value", "rival").rank("dense")).to_series().to_numpy() * (author.max() + 1)
    comment, won, rate = (column.to_numpy() for column in rows.select("index", "won", "rate"))
    residual = (won - rate) / np.sqrt(rate * (1 - rate))

    def chi_square(authors: np.ndarray) -> float:
        cell = pair + authors[comment]
        return float((np.bincount(cell, residual) ** 2 / np.maximum(np.bincount(cell), 1)).sum())

    random, strata = np.random.default_rng(0), np.split(author, [int((~comments["label"]).sum())])
    chance = np.array([chi_square(np.concatenate([*map(random.permutation, strata)])) for _ in range(resamples)])
    observed = chi_square(author)
    return {"chi_square": round(observed, 6), "by_chance": round(chance.mean(), 6), "p": _p_value(observed, chance)}


def _pearson(first: Floats, second: Floats) -> Floats:
    """Along the last axis, over the places where both are known. NaN where there are too few, or one is constant."""
    both = ~np.isnan(first + second)
    count = both.sum(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        x, y = (np.where(both, v - np.where(both, v, 0).sum(-1, keepdims=True) / count, 0) for v in (first, second))
        spread = np.sqrt((x * x).sum(axis=-1) * (y * y).sum(axis=-1))
        return np.where((count[..., 0] >= _FEWEST_REDDITORS) & (spread > 1e-12), (x * y).sum(axis=-1) / spread, np.nan)


def mantel_test(distances: Floats, correlations: Floats, resamples: int) -> dict[str, float] | None:
    """Pearson's r between two square matrices, and a two-sided p from relabelling the values of one of them."""
    first, second = np.triu_indices(len(distances), 1)
    observed = float(_pearson(distances[first, second], correlations[first, second]))
    if len(distances) < _FEWEST_VALUES or np.isnan(observed):
        return None
    random = np.random.default_rng(0)
    orders = (random.permutation(len(distances)) for _ in range(resamples))
    chance = np.array(
        [_pearson(distances[order[first], order[second]], correlations[first, second]) for order in orders]
    )
    return {"r": round(observed, 6), "p": _p_value(abs(observed), np.abs(chance)), "values": len(distances)}


@stage("solar.preferences", version=2)
def analyse(attempt: Attempt, trade_offs: File, history: File, centres: File, resamples: int) -> None:
    """Write `value_wins` and `pair_wins` for each redditor, and `consistency` for each two values."""
    made, centroids = attempt.store.table(trade_offs), matrix(attempt.store.table(centres))
    by_value, pair = value_wins(made, len(centroids)), ["redditor", "value", "rival"]
    by_pair = contests(made).group_by(pair).agg(WINS).sort(pair)
    attempt.table("value_wins", by_value, preview=by_value.columns)
    attempt.table("pair_wins", by_pair, preview=by_pair.columns)

    known = by_value.filter(pl.col("contests") >= FEWEST_CONTESTS).filter(pl.len().over("value") >= _FEWEST_REDDITORS)
    values, row = np.unique(known["value"].to_numpy(), return_inverse=True)
    rates = np.full((len(values), known["redditor"].n_unique()), np.nan)  # (values, redditors)
    rates[row, known["redditor"].rank("dense").to_numpy() - 1] = known["win_rate"].to_numpy()
    vectors = centroids[values].astype(np.float64)
    distances, correlations = distance(vectors @ vectors.T).astype(np.float64), _pearson(rates[:, None], rates[None])
    first, second = np.triu_indices(len(values), 1)
    pairs = {"first": values[first], "second": values[second], "distance": distances[first, second]}
    consistency = pl.DataFrame({**pairs, "correlation": correlations[first, second].round(9)}).drop_nans()
    attempt.table("consistency", consistency, preview=consistency.columns)
    attempt.metrics.update(
        difference=difference_test(made, attempt.store.table(history), resamples),
        mantel=mantel_test(distances, correlations, resamples),
    )
