"""How far `Scorer`'s log-perplexities lie from transformers' own, one answer at a time in float32."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.scoring_inputs import MODEL, ORIGIN, titled_threads
from subground.lm.loading import Source
from subground.lm.scorer import Scorer


@torch.no_grad()
def unbatched(
    source: Source, answers: Sequence[str], questions: Sequence[str], device: torch.device
) -> NDArray[np.float64]:
    """Each of `questions` is empty or ends in a line break."""
    model, losses = source.load(torch.float32).to(device), []
    for answer, question in zip(source.encode(answers), source.encode(questions), strict=True):
        tokens = torch.tensor([[source.start_token, *question, *answer]], device=device)
        labels = tokens.clone()
        labels[:, : -len(answer)] = -100
        losses.append(model(tokens, labels=labels, use_cache=False).loss.item())
    return np.array(losses)


def main() -> None:
    pairs = titled_threads(300).sample(80, seed=0)
    answers = pairs["answer"].to_list() * 2
    questions = [""] * pairs.height + [f"{title}\n" for title in pairs["question"]]
    print(f"{pairs.height} {ORIGIN} answers, alone and after their titles")
    for model in (MODEL, "openai-community/gpt2"):
        expected = unbatched(Source(model), answers, questions, torch.device("cpu"))
        for dtype in ("float32", "bfloat16"):
            errors = np.abs(np.log(Scorer(model, dtype).perplexity(answers, questions)) - expected)
            print(f"{model}, {dtype}: mean error {errors.mean():.1e}, largest {errors.max():.1e}")


if __name__ == "__main__":
    main()
