"""Intervals from resampling questions, since answers to one question are not independent.

Every statistic here is a function of the sums of products of some columns, their Gram matrix. These sums are taken
once for each question, so a resample is a weighted sum of small matrices and costs nothing that grows with the data.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from subground.perplexity.settings import FEWEST_QUESTIONS, Analysis

Array = NDArray[np.float64]

# More questions than this are dealt into this many blocks, which are as independent as their questions.
_BLOCKS = 1000


class Estimate(BaseModel):
    """A figure with its interval, and the p-value of no effect. They are None where the data cannot give them."""

    questions: int
    answers: int
    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


def bootstrap(
    parts: Sequence[pl.DataFrame],
    statistic: Callable[..., Array],
    analysis: Analysis,
    shown_as: Callable[[Array], Array] = np.positive,
) -> Estimate:
    """Estimate `statistic`, which takes a stack of Gram matrices [resample, column, column] for each of `parts`.

    A part has a row for each answer: its `question`, and the columns to multiply. Parts that share questions are
    resampled together. `statistic` should be about normal and 0 where there is no effect; `shown_as` maps it back.
    The counts are the smallest part's.
    """
    from scipy.stats import t

    smallest = min(parts, key=lambda part: part["question"].n_unique())
    counts = Estimate(questions=smallest["question"].n_unique(), answers=smallest.height)
    if counts.questions < FEWEST_QUESTIONS:
        return counts
    questions = np.unique(np.concatenate([part["question"].unique().to_numpy() for part in parts]))
    blocks = min(len(questions), _BLOCKS)
    grams, sizes = zip(*(_block_grams(part, questions, blocks) for part in parts), strict=True)
    drawn = np.random.default_rng(analysis.seed).integers(blocks, size=(analysis.resamples, blocks))
    weights = np.stack([np.ones(blocks), *(np.bincount(row, minlength=blocks) for row in drawn)])
    with np.errstate(all="ignore"):
        values = statistic(*(np.tensordot(weights, gram, axes=1) for gram in grams))
    centre, resampled = values[0], values[1:][np.isfinite(values[1:])]
    if not np.isfinite(centre) or len(resampled) < analysis.resamples / 2:
        return counts
    # A few large threads carry less information than their number suggests: Kish's effective sample size.
    effective = max(2.0, min(size.sum() ** 2 / (size**2).sum() for size in sizes))
    error = max(resampled.std(ddof=1) * np.sqrt(effective / (effective - 1)), 1e-12)
    reach = error * t.ppf((1 + analysis.confidence) / 2, effective - 1)
    value, low, high = shown_as(centre + np.array([0, -reach, reach])).tolist()
    p = float(2 * t.sf(abs(centre) / error, effective - 1))
    return counts.model_copy(update={"value": value, "low": low, "high": high, "p": p})


def _block_grams(part: pl.DataFrame, questions: NDArray[np.generic], blocks: int) -> tuple[Array, Array]:
    """Each block's Gram matrix, and its number of rows."""
    block = np.searchsorted(questions, part["question"].to_numpy()) % blocks
    sizes = np.bincount(block, minlength=blocks)
    columns = part.drop("question").cast(pl.Float64).to_numpy(order="c")
    rows = np.split(np.argsort(block.astype(np.int16), kind="stable"), np.cumsum(sizes)[:-1])
    return np.stack([(values := columns[own]).T @ values for own in rows]), sizes.astype(np.float64)
