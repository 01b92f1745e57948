"""Checks and times the GPU path on Sheared-LLaMA-1.3B's shape, with random weights and no network.

With `--quick`, a tiny shape runs on whatever device there is. A failed check ends it with a non-zero exit.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import AutoConfig

from benchmarks.clock import timed
from benchmarks.finetuning import compare
from benchmarks.random_models import write_random_model
from benchmarks.scoring_accuracy import unbatched
from benchmarks.scoring_inputs import synthetic, synthetic_threads
from benchmarks.table import Row, main
from subground.lm.attention import FlashLayout
from subground.lm.devices import resolve_device
from subground.lm.forward import Packed, Padded
from subground.lm.loading import Source
from subground.lm.scorer import Scorer
from subground.lm.settings import Recipe
from subground.lm.windows import slide

SHEARED_LLAMA = {"hidden_size": 2048, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 5504}
TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}


def measure(quick: bool = False) -> list[Row]:
    device = resolve_device()
    if device.type != "cuda" and not quick:
        raise SystemExit("There is no CUDA device here. With --quick, a tiny shape runs on any device.")
    with TemporaryDirectory() as folder:
        config = AutoConfig.for_model("llama", **(TINY if quick else SHEARED_LLAMA), max_position_embeddings=4096)
        write_random_model(Path(folder), config, torch.bfloat16, vocabulary=320 if quick else 32_000)
        rows = _scoring(folder, device, threads=2 if quick else 100)
        texts = synthetic(36 if quick else 1500, 30, seed=3)
        held = len(texts) // 6
        return rows + compare(folder, texts[held:], texts[:held], Recipe(dtype="bfloat16"), device.type, "synthetic")


def _scoring(folder: str, device: torch.device, threads: int) -> list[Row]:
    exact, fast, source = Scorer(folder, "float32"), Scorer(folder, "bfloat16"), Source(folder)
    for scorer in (exact, fast):
        _check(isinstance(scorer.forward, Packed), f"the packed path was refused in {scorer.dtype}")
    _check(
        device.type != "cuda" or getattr(fast.forward, "layout", None) is FlashLayout, "the flash kernel was refused"
    )
    rows = []
    # The peer is wholly in bfloat16, as transformers loads it, so it asks for no autocast.
    peer = Padded(source.load(torch.bfloat16).to(device), torch.float32, source.window)
    for task, words in (("alone", 0), ("after titles", 14), ("after long posts", 400)):
        pairs = synthetic_threads(threads, 20 if threads > 2 else 4, words, 30)
        answers, questions = pairs["answer"].to_list(), [f"{text}\n" if words else "" for text in pairs["question"]]
        some = slice(None, None, max(1, len(answers) // 100))
        expected = unbatched(source, answers[some], questions[some], device)
        worst = np.abs(np.log(exact.perplexity(answers[some], questions[some])) - expected).max()
        mean = np.abs(np.log(fast.perplexity(answers, questions))[some] - expected).mean()
        _check(worst < 1e-3, f"in float32, an answer {task} is off by {worst:.2g}")
        _check(mean < 0.02, f"in bfloat16, answers {task} are off by {mean:.2g} on average")
        task = f"Score {len(answers)} synthetic answers {task}, on {device.type}"
        note = f"largest error in float32 {worst:.0e}; mean error in bfloat16 {mean:.0e}"
        rows.append(Row(task, "subground", timed(partial(fast.score, answers, questions))[0], note))
        times = [timed(partial(_padded, peer, source, answers, questions, size))[0] for size in (4096, 16384)]
        rows.append(Row(task, "transformers, batched by length", min(times)))
    return rows


def _check(passed: bool, failure: str) -> None:
    if not passed:
        raise SystemExit(f"Check failed: {failure}.")


@torch.inference_mode()
def _padded(peer: Padded, source: Source, answers: Sequence[str], questions: Sequence[str], budget: int) -> None:
    pairs = zip(source.encode(questions), source.encode(answers), strict=True)
    windows = [window for pair in pairs for window in slide(source.start_token, *pair, source.window)]
    for batch in peer.batches(windows, budget):
        peer.losses(batch).cpu()


if __name__ == "__main__":
    main(measure)
