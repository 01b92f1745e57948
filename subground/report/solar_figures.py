"""The SolAr study's figures."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from subground.report.solar_evidence import ALL_TITLES, Results
from subground.report.style import COLOURS, DIVERGING, GREY, new_figure
from subground.solar.methods import PLAIN_RETRIEVAL
from subground.solar.preferences import FEWEST_CONTESTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox

_ROWS_SHOWN, _REDDITORS_SHOWN, _LABELS_ON_MAP = 12, 12, 20


def scores(results: Results) -> "Figure":
    methods = results.methods
    figure = new_figure(height=1.3 + 0.34 * len(methods))
    axes = figure.add_subplot()
    rules = (("plain", "At 0.5", GREY, "o", -0.16), ("tuned", "Threshold tuned", COLOURS[0], "D", 0.16))
    for rule, label, colour, marker, shift in rules:
        f1, low, high = 100 * results.scores.filter(subset="overall", rule=rule)["f1", "low", "high"].to_numpy().T
        rows = np.arange(len(methods)) + shift
        axes.hlines(rows, low, high, color=colour)
        axes.plot(f1, rows, marker, color=colour, markersize=4.5, label=label)
    if PLAIN_RETRIEVAL in methods:
        reference = 100 * results.score(PLAIN_RETRIEVAL, "tuned")["f1"]
        axes.axvline(reference, color=COLOURS[0], linestyle=":", linewidth=1, label="Plain retrieval, tuned")
    axes.set_yticks(range(len(methods)), [ALL_TITLES[method] for method in methods])
    axes.set(xlabel="Macro F1, averaged over redditors", ylim=(len(methods) - 0.5, -0.5))
    figure.legend(loc="outside upper right", ncols=3)
    return figure


def conflict_heat_map(pair_wins: pl.DataFrame) -> "Figure":
    """Each conflict is told from the side that wins more often."""
    margin = (2 * pl.col("wins") - pl.col("contests")).sum().over("value", "rival")
    winning = pair_wins.filter((margin > 0) | ((margin == 0) & (pl.col("value") < pl.col("rival"))))
    return heat_map(winning.with_columns(value=pl.format("{}\nover {}", "value", "rival")))


def heat_map(wins: pl.DataFrame) -> "Figure":
    """Each redditor's win rate for the commonest entries of `value`."""
    from matplotlib import colormaps

    people = wins["who"].unique(maintain_order=True).head(_REDDITORS_SHOWN).to_list()
    totals = wins.group_by("value").agg(pl.col("contests").sum())
    values = totals.sort("contests", "value", descending=[True, False]).head(_ROWS_SHOWN).select("value")
    cells = wins.filter(pl.col("who").is_in(people)).join(values.with_row_index("row"), on="value")
    rates = np.full((values.height, len(people)), np.nan)
    figure = new_figure(height=1.3 + 0.46 * values.height)
    axes = figure.add_subplot()
    for who, row, rate, count in cells.select("who", "row", "win_rate", "contests").sort("row", "who").iter_rows():
        enough, column = count >= FEWEST_CONTESTS, people.index(who)
        rates[row, column] = rate if enough else np.nan
        colour = "#555555" if not enough else "white" if abs(rate - 0.5) > 0.3 else "black"
        axes.text(column, row, f"{rate:.2f}\nn={count}", ha="center", va="center", fontsize=7.5, color=colour)
    image = axes.imshow(rates, cmap=colormaps[DIVERGING].with_extremes(bad="#c9c9c9"), vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(people)), [who.split()[-1] for who in people])
    axes.set_yticks(range(values.height), values["value"].to_list(), fontsize=8.5)
    axes.set_xlabel("Redditor")
    figure.colorbar(image, label="Win rate")
    return figure


def consistency(pairs: pl.DataFrame) -> "Figure":
    figure = new_figure()
    axes = figure.add_subplot()
    x, y = pairs.select("distance", "correlation").to_numpy().T
    axes.scatter(x, y, s=14, alpha=0.6 if len(x) < 500 else 0.2, linewidths=0, rasterized=True)
    ends = np.array([x.min(), x.max()])
    axes.plot(ends, np.polyval(np.polyfit(x, y, 1), ends), color=COLOURS[1])
    axes.set(
        xlabel="Distance between two values' centroids", ylabel="Correlation of their win rates", ylim=(-1.05, 1.05)
    )
    return figure


def value_map(points: pl.DataFrame, names: pl.DataFrame, trade_offs: pl.DataFrame) -> "Figure":
    """The clusters that are most often traded off get their names, as far as there is room."""
    figure = new_figure(height=5.5)
    axes = figure.add_subplot()
    colours = [COLOURS[cluster % 6] for cluster in points["cluster"]]
    axes.scatter(points["x"], points["y"], c=colours, s=26 if len(points) < 500 else 5, linewidths=0, rasterized=True)
    axes.set(xticks=[], yticks=[], xlabel="UMAP 1", ylabel="UMAP 2")
    axes.margins(0.12, 0.06)
    uses = pl.concat([trade_offs["poster_value"], trade_offs["other_value"]]).alias("cluster").value_counts()
    centres = (
        points.group_by("cluster").agg(pl.col("x", "y").median()).join(names, on="cluster").join(uses, on="cluster")
    )
    figure.draw_without_rendering()
    taken: list[Bbox] = []
    for x, y, name in centres.sort("count", "name", descending=True).select("x", "y", "name").iter_rows():
        label = axes.annotate(name[:40], (x, y), (0, 6), textcoords="offset points", ha="center", fontsize=8)
        box = label.get_window_extent()
        if len(taken) == _LABELS_ON_MAP or box.count_overlaps(taken):
            label.remove()
        else:
            taken.append(box)
    return figure
