import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from benchmarks.finetuning import train_with_trainer
from benchmarks.scoring_inputs import synthetic
from subground.errors import SubgroundError, TooLittleData
from subground.lm.finetune import examples, finetune
from subground.lm.loading import Source
from subground.lm.precision import Rounder
from subground.lm.scorer import Scorer
from subground.lm.settings import Recipe
from tests.lm.tiny import write_tiny

TEXTS, HELD_OUT = synthetic(34, 12, seed=7), synthetic(30, 12, seed=8)
RECIPE = Recipe(learning_rate=3e-3, dtype="float32", checkpoint_seconds=0)


class Shelf:
    """Checkpoints in a folder. `after_saving` is called with each step."""

    def __init__(self, folder, after_saving=lambda step: None):
        self.folder, self.after_saving = Path(folder), after_saving

    def save(self, folder, step):
        shutil.copytree(folder, self.folder, dirs_exist_ok=True)
        self.after_saving(step)

    def restore(self, folder):
        return self.folder.exists() and bool(shutil.copytree(self.folder, folder, dirs_exist_ok=True))


def stop_at_three(step):
    if step == 3:
        raise KeyboardInterrupt


def train(model, folder, checkpoints=None, texts=TEXTS, **changes):
    return finetune(model, None, texts, HELD_OUT, RECIPE.model_copy(update=changes), folder, checkpoints, device="cpu")


def weights(folder):
    return torch.cat(
        [weight.float().flatten() for _, weight in sorted(load_file(folder / "model.safetensors").items())]
    )


def loss(folder, dtype="float32"):
    scores = Scorer(folder, dtype).score(HELD_OUT)
    return scores.nll.sum() / scores.tokens.sum()


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("llama", {"tie_word_embeddings": True}),
        ("gpt2", {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}),
        ("mistral", {"sliding_window": 8}),
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 0.01), ("bfloat16", 0.2)])
def test_it_gives_the_model_that_trainer_gives(tmp_path, family, changes, dtype, tolerance):
    base = write_tiny(tmp_path / "base", family, torch.bfloat16, **changes)
    report = train(base, tmp_path / "ours", dtype=dtype)
    train_with_trainer(base, TEXTS, RECIPE.model_copy(update={"dtype": dtype}), tmp_path / "theirs", "cpu")
    before, ours, theirs = (weights(tmp_path / name) for name in ("base", "ours", "theirs"))
    assert (ours - theirs).norm() < tolerance * (theirs - before).norm()
    assert loss(tmp_path / "ours") == pytest.approx(loss(tmp_path / "theirs"), abs=tolerance / 10)
    assert report.held_out_after < report.held_out_before - 0.3
    assert (report.steps, len(report.losses), report.dtype) == (6, 6, dtype)


@pytest.mark.parametrize("lora_rank", [0, 4])
def test_held_out_losses_are_those_of_the_first_and_the_saved_model(tiny, tmp_path, lora_rank):
    report = train(tiny, tmp_path, lora_rank=lora_rank, learning_rate=0.01)
    for folder, reported in ((tiny, report.held_out_before), (tmp_path, report.held_out_after)):
        source = Source(folder)
        model, rows = source.load(torch.float32), [torch.tensor([[1, *row, 2]]) for row in source.encode(HELD_OUT)]
        with torch.no_grad():
            losses = [model(row[:, :128], labels=row[:, :128]).loss for row in rows]
        assert reported == pytest.approx(
            np.average(losses, weights=[min(row.numel(), 128) - 1 for row in rows]), abs=1e-4
        )
    assert report.held_out_after < report.held_out_before - 0.1
    assert all(path.is_file() for path in tmp_path.iterdir())


def test_lora_changes_matrices_by_its_rank_and_nothing_else(llama, tmp_path):
    train(llama, tmp_path, lora_rank=2, dtype="bfloat16")
    before, after = load_file(llama / "model.safetensors"), load_file(tmp_path / "model.safetensors")
    assert before.keys() == after.keys()
    for name, weight in before.items():
        change = torch.atleast_2d(after[name] - weight)
        assert torch.linalg.matrix_rank(change, atol=1e-6) == (2 if "_proj" in name else 0), name


def test_a_text_ends_with_the_end_token_unless_it_is_cut(llama):
    source = Source(llama)
    short, long = examples(source, ["a", "", "the " * 20], Recipe(max_tokens=8))
    assert short.given + short.scored == (1, *source.encode(["a"])[0], 2)
    assert long.given + long.scored == (1, *source.encode(["the " * 20])[0][:7])


def test_a_large_batch_in_parts_gives_the_same_model(llama, tmp_path, monkeypatch):
    train(llama, tmp_path / "whole")
    monkeypatch.setattr("subground.lm.finetune._TOKENS_AT_ONCE", {"cpu": 20})
    train(llama, tmp_path / "parts")
    torch.testing.assert_close(weights(tmp_path / "parts"), weights(tmp_path / "whole"), atol=1e-4, rtol=0)


def test_small_updates_survive_bfloat16_in_training_and_in_scoring(tmp_path):
    base = write_tiny(tmp_path / "base", "llama", torch.bfloat16)
    for dtype in ("float32", "bfloat16"):
        report = train(base, tmp_path / dtype, learning_rate=2e-5, dtype=dtype, epochs=8)
    gain = loss(base) - loss(tmp_path / "float32")
    assert gain > 0.02
    assert loss(base) - loss(tmp_path / "bfloat16") == pytest.approx(gain, rel=0.05)
    assert loss(base) - loss(tmp_path / "bfloat16", "bfloat16") == pytest.approx(gain, rel=0.2)
    assert report.held_out_before - report.held_out_after == pytest.approx(gain, rel=0.2)


def test_rounding_keeps_a_change_far_below_the_step_and_leaves_exact_values_alone():
    values = torch.randn(600_000, generator=torch.Generator().manual_seed(0)).bfloat16()
    rounder, rounded = Rounder(1 << 18, values.device), torch.empty_like(values)
    assert torch.equal(rounder.round(values.float(), rounded), values)
    assert (rounder.round(values.float() + 2e-5, rounded).double() - values).mean() == pytest.approx(2e-5, rel=0.1)


@pytest.mark.parametrize("changes", [{}, {"dtype": "bfloat16", "epochs": 2}, {"dtype": "bfloat16", "lora_rank": 4}])
def test_a_resumed_run_gives_the_same_model(tiny, tmp_path, changes):
    unbroken = train(tiny, tmp_path / "unbroken", **changes)
    with pytest.raises(KeyboardInterrupt):
        train(tiny, tmp_path / "resumed", Shelf(tmp_path / "shelf", stop_at_three), **changes)
    moved = shutil.copytree(tiny, tmp_path / "elsewhere")
    resumed = train(moved, tmp_path / "resumed", Shelf(tmp_path / "shelf"), **changes)
    assert resumed == unbroken.model_copy(update={"resumed_from": 3})
    assert torch.equal(weights(tmp_path / "resumed"), weights(tmp_path / "unbroken"))


def test_resumed_after_a_kill_it_writes_the_same_file(llama, tmp_path):
    script = f"""
import os, torch
from tests.lm.test_finetune import Shelf, train
torch.set_num_threads(1)
train({str(llama)!r}, "unused", Shelf({str(tmp_path / "shelf")!r}, lambda step: step == 2 and os.kill(os.getpid(), 9)))
"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert train(llama, tmp_path / "resumed", Shelf(tmp_path / "shelf")).resumed_from == 2
    train(llama, tmp_path / "unbroken")
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("resumed", "unbroken")}) == 1


@pytest.mark.parametrize("difference", ["cut", "texts", "dtype", "learning_rate"])
def test_a_checkpoint_that_is_cut_or_from_another_run_is_ignored(llama, tmp_path, difference):
    with pytest.raises(KeyboardInterrupt):
        train(llama, tmp_path / "model", Shelf(tmp_path / "shelf", stop_at_three))
    changes = {"texts": TEXTS[1:], "dtype": "bfloat16", "learning_rate": 1e-3}
    if difference == "cut":
        os.truncate(next((tmp_path / "shelf").iterdir()), 50_000)
    changed = {name: value for name, value in changes.items() if name == difference}
    assert train(llama, tmp_path / "model", Shelf(tmp_path / "shelf"), **changed).resumed_from == 0


def test_nothing_to_train_on_is_said_so(llama, tmp_path):
    with pytest.raises(TooLittleData, match="no text"):
        train(llama, tmp_path, texts=["", None])


def test_a_run_that_diverges_writes_no_model(llama, tmp_path):
    with pytest.raises(SubgroundError, match="Lower the learning rate"):
        train(llama, tmp_path / "model", learning_rate=1e38)
    assert not (tmp_path / "model").exists()


def test_running_out_of_memory_says_what_to_change(llama, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "zeros_like", lambda _: torch.empty(1 << 60, dtype=torch.uint8))
    with pytest.raises(SubgroundError, match=r"Out of memory while fine-tuning .* Set lora_rank"):
        train(llama, tmp_path)
