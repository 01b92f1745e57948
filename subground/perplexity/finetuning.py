"""Fine-tuning the scored model on the training sample."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import polars as pl

from subground.lm.settings import Recipe
from subground.models.hub import Pinned
from subground.perplexity.checkpoints import StoredCheckpoints
from subground.report.style import GREY, new_figure
from subground.store import Attempt, File, stage

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@stage("perplexity.finetuning", version=1, pool="gpu")
def finetune_model(attempt: Attempt, model: Pinned, sample: File, recipe: Recipe) -> None:
    """Write the fine-tuned model under `model/`, and `losses`, with a row for each step."""
    from subground.lm.finetune import finetune

    texts = attempt.store.table(sample)
    training, held_out = (texts.filter(held_out=side)["text"].to_list() for side in (False, True))
    checkpoints = StoredCheckpoints(attempt.store, attempt.checkpoints)
    with TemporaryDirectory(prefix="subground-") as folder:
        done = finetune(model.name, model.revision, training, held_out, recipe, Path(folder), checkpoints)
        attempt.keep("model", Path(folder))
    losses = pl.DataFrame({"loss": done.losses}).with_row_index("step", 1)
    attempt.table("losses", losses)
    image = io.BytesIO()
    loss_curve(losses, done.held_out_before, done.held_out_after).savefig(image, format="png")
    attempt.write("loss.png", image.getvalue())
    attempt.metrics |= done.model_dump(exclude={"losses"})
    attempt.usage.model_calls += done.steps - done.resumed_from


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
