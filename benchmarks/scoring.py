"""`Scorer` beside lm-eval's `loglikelihood`, with the same model, dtype and threads."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from benchmarks.clock import timed
from benchmarks.scoring_inputs import MODEL, ORIGIN, long_threads, titled_threads
from benchmarks.table import Row, main
from subground.lm.devices import has_onednn
from subground.lm.fusion import PackedLinear
from subground.lm.scorer import Scorer


def measure(quick: bool = False) -> list[Row]:
    from lm_eval.models.huggingface import HFLM

    scorer = Scorer(MODEL, device="cpu")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=getattr(torch, scorer.dtype))
    titled, long = (titled_threads(2), long_threads(1, 3)) if quick else (titled_threads(20), long_threads(3, 12))
    rows = []
    for task, answers, questions, batch_sizes in (
        ("alone", titled["answer"].to_list(), [""] * titled.height, (1, 2, 4, 8)),
        ("after their titles", titled["answer"].to_list(), titled["question"].to_list(), (1, 2, 4, 8)),
        ("after long posts", long["answer"].to_list(), long["question"].to_list(), (1, 2)),
    ):
        task = f"Score {len(answers)} {ORIGIN} answers {task}"
        seconds, scores = min((timed(partial(scorer.score, answers, questions)) for _ in range(2)), key=lambda r: r[0])
        note = str(scorer.dtype)
        if has_onednn(getattr(torch, scorer.dtype)):
            floor = product_floor(scorer, answers, questions)
            note += f"; the matrix products alone take {floor:.2f} s, {floor / seconds:.0%} of this"
        rows.append(Row(task, "subground", seconds, note))
        runs = {}
        for size in batch_sizes[:1] if quick else batch_sizes:
            peer = HFLM(model, tokenizer=scorer.source.tokenizer, batch_size=size)
            runs[size] = timed(partial(_loglikelihood, peer, answers, questions))
        best = min(runs, key=lambda size: runs[size][0])
        note = "batch " + ", ".join(f"{size}: {run[0]:.1f} s" for size, run in runs.items())
        if not any(questions):
            note += (
                f"; its log-perplexities differ by {np.abs((runs[best][1] - scores.nll) / scores.tokens).mean():.3f}"
            )
        rows.append(Row(task, "lm-eval", runs[best][0], note))
    return rows


def product_floor(scorer: Scorer, answers: Sequence[str], questions: Sequence[str]) -> float:
    """Seconds for the weights' matrix products on each distinct token, at this CPU's best rate on such a product."""
    layers = [layer.packed.shape for layer in scorer.forward.model.modules() if isinstance(layer, PackedLinear)]
    *body, head = (rows * columns for rows, columns in layers)
    scored = [len(answer) for _, answer in set(zip(questions, scorer.source.encode(answers), strict=True))]
    read = sum(scored) - len(scored) + sum(len(tokens) + 2 for tokens in scorer.source.encode(list(set(questions))))
    weight = torch.randn(max(layers[:-1], key=torch.Size.numel)).to(getattr(torch, scorer.dtype))
    product = partial(PackedLinear(weight, None), torch.randn(1024, weight.shape[1]).to(weight.dtype))
    best = min(timed(product)[0] for _ in range(100))
    return float((read * sum(body) + sum(scored) * head) * best / (1024 * weight.numel()))


def _loglikelihood(peer: Any, answers: Sequence[str], questions: Sequence[str]) -> Any:
    from lm_eval.api.instance import Instance

    contexts = [question and f"{peer.tokenizer.bos_token}{question}\n" for question in questions]
    requests = [Instance("loglikelihood", {}, pair, 0) for pair in zip(contexts, answers, strict=True)]
    return -np.array([total for total, _ in peer.loglikelihood(requests, disable_tqdm=True)])


if __name__ == "__main__":
    main(measure)
