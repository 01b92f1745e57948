"""`finetune` beside `transformers.Trainer`, with the same recipe, precision and batches, from loading to saving."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch.utils.data import SequentialSampler
from transformers import DataCollatorForSeq2Seq, Trainer, TrainingArguments
from transformers.trainer_callback import PrinterCallback

from benchmarks.clock import timed
from benchmarks.scoring_inputs import MODEL, ORIGIN, comments
from benchmarks.table import Row, main
from subground.lm.devices import resolve_dtype
from subground.lm.finetune import examples, finetune, schedule
from subground.lm.loading import Source
from subground.lm.scorer import Scorer
from subground.lm.settings import Recipe


def measure(quick: bool = False) -> list[Row]:
    texts = comments(18 if quick else 300)
    return compare(MODEL, texts[len(texts) // 5 :], texts[: len(texts) // 5], Recipe(), "cpu", ORIGIN)


def compare(model: str, texts: list[str], held_out: list[str], recipe: Recipe, device: str, origin: str) -> list[Row]:
    def ours(folder: Path) -> None:
        finetune(model, None, texts, [], recipe, folder, device=device)

    def theirs(folder: Path) -> None:
        train_with_trainer(model, texts, recipe, folder, device)

    task = f"Fine-tune on {len(texts)} {origin} comments, {resolve_dtype(recipe.dtype, device)}"
    before, rows, losses = held_out_loss(model, held_out, device), [], []
    for way, train in (("subground", ours), ("transformers.Trainer", theirs)):
        with TemporaryDirectory() as folder:
            seconds, _ = timed(partial(train, Path(folder)))
            losses.append(held_out_loss(folder, held_out, device))
        rows.append(Row(task, way, seconds, f"held-out loss {before:.3f} to {losses[-1]:.3f}"))
    if abs(losses[0] - losses[1]) > 0.02:
        raise SystemExit(f"Check failed: the held-out loss is {losses[0]:.3f}, and Trainer's is {losses[1]:.3f}.")
    return rows


def held_out_loss(model: str, texts: Sequence[str], device: str) -> float:
    scores = Scorer(model, "float32", device=device).score(texts)
    return float(scores.nll.sum() / scores.tokens.sum())


class _InOrder(Trainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        rows: Any = self.train_dataset
        return SequentialSampler(rows)


def train_with_trainer(model: str, texts: Sequence[str], recipe: Recipe, folder: Path, device: str) -> None:
    """Trainer's defaults are the recipe: fused AdamW, linear decay, clipping at 1. A batch is padded to its longest."""
    source = Source(model)
    windows = [window for batch in schedule(examples(source, texts, recipe), recipe) for window in batch]
    rows = [list(window.given + window.scored) for window in windows]
    source.tokenizer.pad_token, source.tokenizer.padding_side = source.tokenizer.eos_token, "right"
    trainer = _InOrder(
        model=source.load(torch.float32),
        args=TrainingArguments(
            str(folder),
            per_device_train_batch_size=recipe.batch_size,
            learning_rate=recipe.learning_rate,
            num_train_epochs=1,
            bf16=resolve_dtype(recipe.dtype, device) == "bfloat16",
            use_cpu=device == "cpu",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        ),
        train_dataset=[{"input_ids": row, "labels": row} for row in rows],
        data_collator=DataCollatorForSeq2Seq(source.tokenizer),
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    source.save(trainer.model, folder)


if __name__ == "__main__":
    main(measure)
