"""The figure of a fine-tune's losses."""

from typing import TYPE_CHECKING

import polars as pl

from subground.report.style import GREY, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def loss_curve(losses: pl.DataFrame, held_out_before: float | None, held_out_after: float | None) -> "Figure":
    figure = new_figure(height=3.2)
    axes = figure.subplots()
    axes.plot(losses["step"], losses["loss"], color=GREY, linewidth=0.7, label="Each step's batch")
    running = losses["loss"].rolling_mean(max(5, losses.height // 50), min_samples=1, center=True)
    axes.plot(losses["step"], running, label="Running mean")
    if held_out_before is not None and held_out_after is not None:
        axes.plot([0, losses.height], [held_out_before, held_out_after], "o", label="Held-out text")
    axes.set(xlabel="Step", ylabel="Loss (nats a token)")
    axes.locator_params(axis="x", integer=True)
    figure.legend(loc="outside upper center", ncols=3)
    return figure
