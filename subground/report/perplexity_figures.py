"""The perplexity study's figures."""

from collections.abc import Mapping
from itertools import cycle, product
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from subground.corpus.subreddits import CATEGORIES
from subground.perplexity.bootstrap import Estimate
from subground.perplexity.dataset import OTHER_CATEGORY
from subground.report.style import COLOURS, GREY, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend

# Scores are linear up to this size and logarithmic beyond, so that zero and negative ones have a place.
_LINEAR_SCORES = 2
_SCORE_BANDS = [-100, -10, -3, -1, 0, 1, 2, 4, 9, 30, 100, 300, 1000, 10_000]
_FEWEST_FOR_A_MEDIAN = 5
_NAMED_SUBREDDITS = 6
_FAINT = "#c4c4c4"


def score_against_perplexity(points: pl.DataFrame) -> "Figure":
    """The paper's Figure 1."""
    figure = new_figure(height=4.6)
    axes = figure.subplots()
    facts, others = points.filter("fact_driven"), points.filter(~pl.col("fact_driven").fill_null(False))
    _scatter(axes, others, "score", _FAINT, "Answers to other questions", points.height)
    _scatter(axes, facts, "score", COLOURS[0], "Answers to fact-driven questions", facts.height)
    _medians(axes, facts, COLOURS[1], "Median, fact-driven")
    _score_axes(axes, points)
    axes.set(xlabel="Score", ylabel="Perplexity")
    _solid(figure.legend(ncols=3, loc="outside upper center"))
    return figure


def by_category(points: pl.DataFrame) -> "Figure":
    """The paper's Figure 2: a row for the plain and for the fine-tuned model, and a column for each category."""
    categories = [name for name in (*CATEGORIES, OTHER_CATEGORY) if name in points["category"]]
    variants = points["finetuned"].unique().sort().to_list()
    figure = new_figure(width=max(7.5, 2.9 * len(categories)), height=1.2 + 2.3 * len(variants))
    grid = figure.subplots(len(variants), len(categories), sharex=True, sharey=True, squeeze=False)
    for (row, finetuned), (column, category) in product(enumerate(variants), enumerate(categories)):
        axes, panel = grid[row, column], points.filter(finetuned=finetuned, category=category)
        named = panel.group_by("subreddit").len().sort("len", "subreddit", descending=[True, False])["subreddit"]
        rest = panel.filter(pl.col("subreddit").is_in(named[_NAMED_SUBREDDITS:].to_list()))
        _scatter(axes, rest, "score", GREY, "others", panel.height)
        for name, colour in zip(named[:_NAMED_SUBREDDITS], cycle(COLOURS), strict=False):
            _scatter(axes, panel.filter(subreddit=name), "score", colour, f"r/{name}", panel.height)
        _medians(axes, panel, "black", "_median")
        _score_axes(axes, points)
        axes.set_title(f"{category.capitalize()}, {'fine-tuned' if finetuned else 'plain'}", fontsize=10)
        if row == len(variants) - 1:
            _solid(axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25), fontsize=8))
        axes.set(xlabel="Score", ylabel="Perplexity")
        axes.label_outer()
    return figure


def length_against_perplexity(points: pl.DataFrame) -> "Figure":
    from matplotlib.ticker import LogLocator

    figure = new_figure(height=3.6)
    axes = figure.subplots()
    _scatter(axes, points, "tokens", COLOURS[0], "Answers", points.height)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.set(yscale="log", xlabel="Length in tokens", ylabel="Perplexity")
    _plain_numbers(axes)
    return figure


def intervals(rows: Mapping[str, Estimate]) -> "Figure":
    """One line for each correlation, the first in bold."""
    figure = new_figure(height=0.9 + 0.32 * len(rows))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.8)
    for place, estimate in enumerate(rows.values()):
        if estimate.value is None:
            axes.text(0.5, place, "too few questions", transform=axes.get_yaxis_transform(), color=GREY, va="center")
        else:
            colour = COLOURS[1 if place == 0 else 0]
            axes.plot(np.array([estimate.low, estimate.high]), [place, place], color=colour)
            axes.plot(estimate.value, place, "o", color=colour)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.get_yticklabels()[0].set_fontweight("bold")
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Correlation of score with perplexity")
    return figure


def _scatter(axes: "Axes", points: pl.DataFrame, column: str, colour: str, label: str, crowd: int) -> None:
    """Whole numbers are spread a little sideways, or most answers would lie on the same three lines."""
    if points.height:
        spread = points[column].to_numpy() + np.random.default_rng(0).uniform(-0.3, 0.3, points.height)
        opacity = float(np.clip(20 / np.sqrt(crowd), 0.15, 0.7))
        axes.scatter(spread, points["perplexity"], 9, colour, alpha=opacity, linewidths=0, label=label, rasterized=True)


def _medians(axes: "Axes", points: pl.DataFrame, colour: str, label: str) -> None:
    band = pl.lit(pl.Series(_SCORE_BANDS)).search_sorted(pl.col("score")).alias("band")
    bands = points.group_by(band).agg(pl.col("score", "perplexity").median(), pl.len())
    bands = bands.filter(pl.col("len") >= _FEWEST_FOR_A_MEDIAN).sort("score")
    if bands.height:
        axes.plot(bands["score"], bands["perplexity"], "o-", color=colour, markersize=4, label=label)


def _score_axes(axes: "Axes", points: pl.DataFrame) -> None:
    scores = points["score"].to_numpy()
    low, high = min(scores.min() * 1.3, 0) - 0.6, max(scores.max() * 1.3, 1) + 0.6
    ticks = [0, *(sign * 10**power for sign in (-1, 1) for power in range(7))]
    axes.set_xscale("symlog", linthresh=_LINEAR_SCORES, linscale=0.6)
    axes.set(yscale="log", xticks=sorted(tick for tick in ticks if low <= tick <= high), xlim=(low, high))
    _plain_numbers(axes)


def _plain_numbers(axes: "Axes") -> None:
    """Logarithmic axes would label their ticks with formulas, which our figures do not typeset."""
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_formatter("{x:,.0f}")
        axis.set_minor_formatter("{x:,.0f}" if low > 0 and high < 10 * low else "")


def _solid(legend: "Legend") -> None:
    for handle in legend.legend_handles:
        if handle is not None:
            handle.set_alpha(1)
