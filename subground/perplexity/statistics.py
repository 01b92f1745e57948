"""The study's statistics. Each takes one row for each answer, as read by one model in one context.

The columns are `question` (an integer), `score`, `log_perplexity`, `tokens`, `bytes` and `delay` (in seconds).
"""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from subground.perplexity.bootstrap import Array, Estimate, bootstrap
from subground.perplexity.settings import Analysis

_LOG_LENGTH = pl.col("tokens").log()
_LOG_DELAY = (pl.col("delay") / 60).log1p()
_ONE = pl.lit(1.0).alias("one")
_NEARLY_ONE = 1 - 1e-9


def spearman(
    answers: pl.DataFrame, analysis: Analysis, *, within: bool, controlled: bool, of: str = "score"
) -> Estimate:
    """Spearman's correlation of the column `of` with perplexity.

    `within` ranks each question's answers among themselves. `controlled` partials length and delay out of both ranks.
    """
    ranks = _ranks(answers, of, within=within, controlled=controlled)
    return bootstrap([ranks], lambda gram: np.arctanh(_correlation(gram)), analysis, np.tanh)


def spearman_difference(first: pl.DataFrame, second: pl.DataFrame, analysis: Analysis) -> Estimate:
    """The controlled within-question correlation in `first` less that in `second`, paired on shared questions."""
    parts = [_ranks(answers, "score", within=True, controlled=True) for answers in (first, second)]
    return bootstrap(parts, lambda one, other: _correlation(one) - _correlation(other), analysis)


def typical_perplexity(answers: pl.DataFrame, analysis: Analysis) -> Estimate:
    """The geometric mean of the answers' perplexities."""
    return bootstrap([answers.select("question", "log_perplexity", _ONE)], _mean, analysis, np.exp)


def bits_per_byte(answers: pl.DataFrame, analysis: Analysis) -> Estimate:
    """All bits over all UTF-8 bytes. Unlike perplexity, it can be compared between tokenizers."""
    part = answers.select("question", pl.col("log_perplexity") * pl.col("tokens") / math.log(2), "bytes", _ONE)
    return bootstrap([part], lambda gram: gram[:, 0, 2] / gram[:, 1, 2], analysis)


def paired_ratio(first: pl.DataFrame, second: pl.DataFrame, analysis: Analysis) -> Estimate:
    """The geometric mean of each answer's perplexity in `first` over that in `second`, whose rows match."""
    return typical_perplexity(first.with_columns(pl.col("log_perplexity") - second["log_perplexity"]), analysis)


def group_ratio(first: pl.DataFrame, second: pl.DataFrame, analysis: Analysis, *, equal_length: bool) -> Estimate:
    """The typical perplexity of the answers in `first` over that of the other answers in `second`."""
    both = pl.concat([first.with_columns(in_first=True), second.with_columns(in_first=False)])
    columns = both.select("question", "log_perplexity", "in_first", _ONE, *(_length_curve() if equal_length else ()))

    def coefficient(one: Array, other: Array) -> Array:
        residual = _residual(one + other)
        return residual[:, 0, 1] / residual[:, 1, 1]

    return bootstrap([columns[: first.height], columns[first.height :]], coefficient, analysis, np.exp)


def _ranks(answers: pl.DataFrame, of: str, *, within: bool, controlled: bool) -> pl.DataFrame:
    """`question`, the two ranks to correlate, and then the columns to partial out of them."""

    def grouped(value: pl.Expr) -> pl.Expr:
        return value.over("question") if within else value

    def rank(name: str) -> pl.Expr:
        return grouped((pl.col(name).rank() - 0.5) / pl.len() - 0.5).alias(f"rank_{name}")

    varied = answers.filter(pl.col("score").min().over("question") < pl.col("score").max().over("question"))
    ranks = ("question", rank(of), rank("log_perplexity"), _ONE)
    if not controlled or varied.is_empty():
        return varied.select(ranks)
    # Among a few answers, ranks do not say how far apart the lengths are, so partialling them out of each other leaves
    # some of length's effect in. Perplexity is therefore ranked by what length and delay do not explain of it.
    curves = varied.select("question", *_length_curve(), *_curve(_LOG_DELAY, "delay"))
    curves = curves.select(pl.exclude("question") - grouped(pl.exclude("question").mean()))
    design, observed = curves.to_numpy(), varied["log_perplexity"].to_numpy()
    fit = np.linalg.lstsq(design.T @ design, design.T @ observed)[0]
    unexplained = varied.with_columns(log_perplexity=(observed - design @ fit).round(9))
    return unexplained.select(*ranks, rank("tokens"), rank("delay")).hstack(curves)


def _length_curve() -> Iterator[pl.Expr]:
    yield from _curve(_LOG_LENGTH, "length")
    # The first token is far more surprising than the rest, and weighs 1/n in an answer's mean.
    yield (1 / pl.col("tokens")).alias("curve_first_token")


def _curve(value: pl.Expr, name: str) -> Iterator[pl.Expr]:
    """A linear spline in `value`, which bends at its terciles."""
    for index, knot in enumerate((0, 1 / 3, 2 / 3)):
        yield (value - value.quantile(knot)).clip(0).alias(f"curve_{name}_{index}")


def _residual(gram: Array) -> Array:
    """The Gram matrix of the first two columns, once the others are regressed out of them."""
    controls, across = gram[:, 2:, 2:], gram[:, 2:, :2]
    # The ridge lets a control be constant, or the same as another.
    ridge = 1e-12 * np.trace(controls, axis1=1, axis2=2)[:, None, None] + 1e-300
    solved = np.linalg.solve(controls + ridge * np.eye(controls.shape[1]), across)
    residual: Array = gram[:, :2, :2] - across.transpose(0, 2, 1) @ solved
    return residual


def _correlation(gram: Array) -> Array:
    residual = _residual(gram)
    spread = np.diagonal(residual, axis1=1, axis2=2)
    # Where the controls explain all of a rank, only rounding errors are left to correlate.
    anything_left = (spread > 1e-6 * np.diagonal(gram, axis1=1, axis2=2)[:, :2]).all(axis=1)
    correlation = np.clip(residual[:, 0, 1] / np.sqrt(spread.prod(axis=1)), -_NEARLY_ONE, _NEARLY_ONE)
    return np.where(anything_left, correlation, np.nan)


def _mean(gram: Array) -> Array:
    return gram[:, 0, 1] / gram[:, 1, 1]
