"""Macro F1 for each redditor, averaged, with intervals and paired tests. The post is the unit that is resampled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from subground.solar.logistic import Floats

_RESAMPLES_AT_ONCE = 250


def cells(labels: NDArray[Any], predicted: NDArray[Any]) -> Floats:
    """(..., 4): whether each item is a true yes, a false yes, a false no or a true no. `predicted` may be soft."""
    yes, said = labels.astype(np.float64), predicted.astype(np.float64)
    return np.stack([yes * said, (1 - yes) * said, yes * (1 - said), (1 - yes) * (1 - said)], axis=-1)


def macro_f1(counts: Floats) -> Floats:
    """From (..., 4) counts: the mean F1 of the two verdicts. One that is neither true nor predicted scores 0."""
    true_yes, false_yes, false_no, true_no = np.moveaxis(counts, -1, 0)
    wrong = false_yes + false_no
    return np.asarray(sum(right / np.maximum(2 * right + wrong, 1e-12) for right in (true_yes, true_no)))


class Scoring:
    """Scores predictions for `items` (redditor, post_id, label). They are (items, columns), a column a method."""

    def __init__(self, items: pl.DataFrame, resamples: int) -> None:
        self.labels = items["label"].to_numpy()[:, None]
        self.post = items["post_id"].rank("dense").to_numpy() - 1
        self.people = [rows.to_numpy() for rows in items.with_row_index().group_by("redditor").agg("index")["index"]]
        self.resamples = resamples

    def _draws(self, kind: str) -> Iterator[Floats]:
        """(resamples, items): how often the bootstrap takes each item's post, or whether a coin swaps it."""
        random, posts = np.random.default_rng(0), int(self.post.max()) + 1
        for start in range(0, self.resamples, _RESAMPLES_AT_ONCE):
            size = min(_RESAMPLES_AT_ONCE, self.resamples - start)
            if kind == "bootstrap":
                taken = random.integers(posts, size=(size, posts)) + posts * np.arange(size)[:, None]
                drawn = np.bincount(taken.ravel(), minlength=size * posts).reshape(size, posts)
            else:
                drawn = random.integers(2, size=(size, posts))
            yield drawn[:, self.post].astype(np.float64)

    def _counts(self, weights: Floats, predicted: NDArray[Any]) -> Floats:
        """(people, resamples, columns, 4)."""
        flat = cells(self.labels, predicted).reshape(len(predicted), -1)
        return np.stack([weights[:, rows] @ flat[rows] for rows in self.people]).reshape(
            len(self.people), len(weights), -1, 4
        )

    @staticmethod
    def _headline(counts: Floats) -> Floats:
        """A person whom a resample leaves with no item does not count in it."""
        return np.asarray((macro_f1(counts).sum(axis=0) / (counts.sum(axis=-1) > 0).sum(axis=0)).round(12))

    def _whole(self, predicted: NDArray[Any]) -> Floats:
        return self._counts(np.ones((1, len(predicted))), predicted)

    def f1(self, predicted: NDArray[Any]) -> tuple[Floats, Floats]:
        """Each column's score, and its scores (resamples, columns) under the bootstrap."""
        resampled = [self._headline(self._counts(weights, predicted)) for weights in self._draws("bootstrap")]
        return self._headline(self._whole(predicted))[0], np.vstack(resampled)

    def mean(self, losses: Floats) -> tuple[Floats, Floats]:
        """The same for the mean, over all items, of each column of `losses`."""
        resampled = [weights @ losses / weights.sum(axis=1, keepdims=True) for weights in self._draws("bootstrap")]
        return losses.mean(axis=0), np.vstack(resampled)

    def paired_p(self, predicted: NDArray[Any], reference: NDArray[Any]) -> Floats:
        """Two-sided p for each column against the same column of `reference`, by swapping them post by post."""
        ours, theirs = self._whole(predicted), self._whole(reference)
        observed = np.abs(self._headline(ours) - self._headline(theirs))
        as_large = np.zeros(predicted.shape[1])
        for swapped in self._draws("swap"):
            moved = self._counts(swapped, reference) - self._counts(swapped, predicted)
            chance = np.abs(self._headline(ours + moved) - self._headline(theirs - moved))
            as_large += (chance >= observed - 1e-10).sum(axis=0)
        return (as_large + 1) / (self.resamples + 1)


def interval(resampled: Floats) -> Floats:
    """(2, columns): the 95% percentile interval."""
    return np.quantile(resampled, [0.025, 0.975], axis=0)


def holm(p: Floats) -> Floats:
    """Holm's correction for testing all of `p` at once."""
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
