"""The perplexity of texts under a causal language model."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from subground.errors import SubgroundError
from subground.lm.devices import is_out_of_memory, on_out_of_memory, resolve_device, resolve_dtype
from subground.lm.loading import Source
from subground.lm.verification import verify
from subground.lm.windows import Window, slide
from subground.texts import Texts, as_texts

_BATCH_TOKENS = {"cpu": 2048, "mps": 4096, "cuda": 16384}


class Scores(NamedTuple):
    """For each text, its summed negative log-likelihood in nats, and how many tokens that covers."""

    nll: NDArray[np.float64]
    tokens: NDArray[np.int64]

    @property
    def perplexity(self) -> NDArray[np.float64]:
        """NaN for a text with no tokens."""
        return np.exp(self.nll / np.where(self.tokens > 0, self.tokens, np.nan))


class Scorer:
    """Scores every token of a text, after one start token and an optional context.

    `model` is a Hugging Face name or a folder. `dtype` is "float32", "bfloat16", or "auto" for bfloat16 where the
    hardware has it. `batch_tokens` is halved whenever memory runs out. A text longer than `window` tokens is scored
    whole, by sliding. For these two, 0 means what suits the device and the model.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        dtype: str = "auto",
        revision: str | None = None,
        *,
        device: str = "auto",
        batch_tokens: int = 0,
        window: int = 0,
    ) -> None:
        self.device = resolve_device(device)
        self.dtype = resolve_dtype(dtype, device)
        self.source = Source(model, revision)
        self.batch_tokens = batch_tokens or _BATCH_TOKENS[self.device.type]
        self.window = window or self.source.window
        if not 2 <= self.window <= self.source.window:
            raise SubgroundError(f"`window` is {window}, but {model} takes from 2 to {self.source.window} tokens.")
        if self.batch_tokens < 0:
            raise SubgroundError(f"`batch_tokens` is {batch_tokens}. Give a positive number, or 0 for the default.")
        with on_out_of_memory(f"{model} does not fit in memory on {self.device}. Free some, or use a smaller model."):
            self.forward, self._opening = verify(self.source, getattr(torch, self.dtype), self.device)

    def perplexity(self, texts: Texts, contexts: Texts | None = None) -> NDArray[np.float64]:
        """The perplexity of each text, in input order; NaN for an empty or missing one."""
        return self.score(texts, contexts).perplexity

    def score(self, texts: Texts, contexts: Texts | None = None) -> Scores:
        """`contexts` has one entry for each text (None for no context), or is one string for all.

        A context is read but not scored, and is followed by a line break unless it ends in white space. It is
        tokenized apart from its text, so the same tokens are scored with and without it.
        """
        answers = as_texts(texts, "texts")
        if contexts is None or isinstance(contexts, str):
            contexts = [contexts] * len(answers)
        questions = [f"{text}\n" if text[-1:].strip() else text for text in as_texts(contexts, "contexts")]
        if len(questions) != len(answers):
            raise SubgroundError(
                f"Got {len(answers)} texts but {len(questions)} contexts. Give one for each text, or a single string."
            )
        tokens = self.source.encode(answers)
        windows = [
            list(slide(self.source.start_token, question, answer, self.window))
            for question, answer in zip(self.source.encode(questions), tokens, strict=True)
        ]
        losses = self._losses([window for parts in windows for window in parts])
        nll = np.array([sum(losses[window] for window in parts) for parts in windows], np.float64)
        if not np.isfinite(nll).all():
            raise SubgroundError(f"{self.source.name} gives NaN or infinite scores in {self.dtype}. Check its weights.")
        return Scores(nll, np.array([len(answer) for answer in tokens], np.int64))

    def _losses(self, windows: Sequence[Window]) -> dict[Window, float]:
        losses: dict[Window, float] = {}
        while pending := list(set(windows) - losses.keys()):
            for batch in self.forward.batches(pending, self.batch_tokens):
                try:
                    losses.update(zip(batch, self._summed(batch), strict=True))
                except (RuntimeError, MemoryError) as error:
                    if not is_out_of_memory(error):
                        raise
                    if len(batch) == 1:
                        raise SubgroundError(
                            f"Out of memory on {self.device} with one text of {len(batch[0].inputs)} tokens. "
                            "Free some memory, or use a smaller model or `window`."
                        ) from None
                    self.batch_tokens = min(self.batch_tokens, sum(len(window.inputs) for window in batch)) // 2 or 1
                    break
        return losses

    def _summed(self, batch: Sequence[Window]) -> list[float]:
        with torch.inference_mode():
            losses = self.forward.losses(batch).cpu().numpy().astype(np.float64)
        starts = np.cumsum([0, *(len(window.scored) for window in batch[:-1])])
        # Huge activations cancel at the start token, so in bfloat16 its prediction alone can be off by half a nat.
        alone = [index for index, window in enumerate(batch) if len(window.given) == 1]
        losses[starts[alone]] = self._opening.numpy()[[batch[index].scored[0] for index in alone]]
        return list(np.add.reduceat(losses, starts))
