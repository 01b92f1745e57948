"""Fine-tuning the scored model on the training sample."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from subground.lm.settings import Recipe
from subground.models.hub import Pinned
from subground.perplexity.checkpoints import StoredCheckpoints
from subground.report.loss_curve import loss_curve
from subground.report.style import image_bytes
from subground.store import Attempt, File, stage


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
    attempt.write("loss.png", image_bytes(loss_curve(losses, done.held_out_before, done.held_out_after), "png"))
    attempt.metrics |= done.model_dump(exclude={"losses"})
    attempt.usage.model_calls += done.steps - done.resumed_from
