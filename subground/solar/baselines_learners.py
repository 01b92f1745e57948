"""A pretrained classifier or sequence-to-sequence model, and the one loop that fine-tunes either."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from random import Random
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer, logging

from subground.errors import SubgroundError
from subground.lm.devices import autocast, on_out_of_memory, resolve_device, resolve_dtype
from subground.lm.loading import explained
from subground.models.hub import Pinned
from subground.progress import progress
from subground.solar.settings import Training

Lesson = tuple[str, Any]
"""A text, and the answer to learn for it."""

# A batch is taken in parts of like length, so that little is padding and 16 long stories fit a small GPU.
_TOKENS_AT_ONCE = 4096
_IGNORED = -100
_NEW_LAYERS = ("classifi", "pooler")


@contextmanager
def _no_load_report() -> Iterator[None]:
    """transformers would print a table for each redditor, to say that the classifier's head is new."""
    previous = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(previous)


class Learner(ABC):
    def __init__(self, kind: Any, pinned: Pinned, training: Training, **options: Any) -> None:
        self.name, self.training, self.device = pinned.name, training, resolve_device()
        torch.manual_seed(training.seed)
        source = {"revision": pinned.revision, "trust_remote_code": False}
        with explained(pinned.name, "a baseline of this kind"), _no_load_report():
            self.tokenizer = AutoTokenizer.from_pretrained(pinned.name, padding_side="right", **source)
            # DeBERTa-v3 is saved in float16, in which AdamW's updates turn into NaN.
            model, report = kind.from_pretrained(
                pinned.name, dtype=torch.float32, output_loading_info=True, **source, **options
            )
        if lacking := [key for key in report["missing_keys"] if not any(part in key for part in _NEW_LAYERS)]:
            raise SubgroundError(f"The files of {pinned.name} lack {min(lacking)}. Choose another model or folder.")
        self.model = model.to(self.device)

    @abstractmethod
    def _loss(self, inputs: Any, answers: Sequence[Any]) -> torch.Tensor:
        """The sum over the inputs of each one's loss."""

    def fit(self, train: Sequence[Lesson], validation: Sequence[Lesson]) -> None:
        """Fine-tune, and keep the epoch with the least validation loss: the last, if there is nothing to validate."""
        if not train:
            return
        training, order, random = self.training, list(train), Random(self.training.seed)
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        steps = training.epochs * math.ceil(len(order) / training.batch_size)
        optimiser = torch.optim.AdamW(weights, training.learning_rate, weight_decay=0, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / steps)
        least, best, waited = math.inf, None, 0
        with progress(f"Fine-tuning {self.name}", steps) as advance, self._memory_explained():
            for _ in range(training.epochs):
                random.shuffle(order)
                self.model.train()
                for start in range(0, len(order), training.batch_size):
                    for loss in self._losses(order[start : start + training.batch_size]):
                        loss.backward()
                    torch.nn.utils.clip_grad_norm_(weights, 1.0)
                    optimiser.step()
                    optimiser.zero_grad()
                    schedule.step()
                    advance(1)
                if not validation:
                    continue
                waited += 1
                if (held_out := self._mean_loss(validation)) < least:
                    least, best, waited = held_out, [weight.detach().to("cpu", copy=True) for weight in weights], 0
                if waited == training.patience:
                    break
        for weight, kept in zip(weights, best or [], strict=False):
            weight.data.copy_(kept)

    @torch.no_grad()
    def _mean_loss(self, lessons: Sequence[Lesson]) -> float:
        self.model.eval()
        return sum(loss.item() for loss in self._losses(lessons))

    def _losses(self, lessons: Sequence[Lesson]) -> Iterator[torch.Tensor]:
        """Parts that add up to the mean loss."""
        for indices, inputs in self._parts([text for text, _ in lessons]):
            with self._precision():
                loss = self._loss(inputs, [lessons[index][1] for index in indices])
            yield loss / len(lessons)

    @torch.no_grad()
    def _each(self, texts: Sequence[str], compute: Callable[[Any], Sequence[Any]]) -> list[Any]:
        """What `compute` gives for each text, in order."""
        self.model.eval()
        found: dict[int, Any] = {}
        with self._precision(), self._memory_explained():
            for indices, inputs in self._parts(texts):
                found.update(zip(indices, compute(inputs), strict=True))
        return [found[index] for index in range(len(texts))]

    def _chances(self, texts: Sequence[str], logits: Callable[[Any], torch.Tensor]) -> list[float]:
        """For each text, the probability of the second of its two `logits`."""
        chances = self._each(texts, lambda inputs: logits(inputs).float().softmax(-1)[:, 1].tolist())
        if not all(map(math.isfinite, chances)):
            raise SubgroundError(f"Fine-tuning {self.name} diverged. Lower solar.baselines.training.learning_rate.")
        return chances

    def _parts(self, texts: Sequence[str]) -> Iterator[tuple[list[int], Any]]:
        """The texts' indices, longest first, with their padded inputs."""
        tokens = self._encode(texts, self.training.story_tokens)
        waiting = sorted(range(len(texts)), key=lambda index: -len(tokens[index]))
        while waiting:
            longest = len(tokens[waiting[0]])
            part = [index for index in waiting[: _TOKENS_AT_ONCE // longest] if 2 * len(tokens[index]) > longest]
            del waiting[: len(part)]
            yield part, self._padded([tokens[index] for index in part])

    def _encode(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        encoded = self.tokenizer(list(texts), truncation=True, max_length=limit, split_special_tokens=True)
        return list(encoded["input_ids"])

    def _padded(self, tokens: list[list[int]]) -> Any:
        return self.tokenizer.pad({"input_ids": tokens}, return_tensors="pt").to(self.device)

    def _precision(self) -> torch.autocast:
        return autocast(self.device, getattr(torch, resolve_dtype(self.training.dtype)))

    def _memory_explained(self) -> AbstractContextManager[None]:
        return on_out_of_memory(
            f"{self.name} does not fit in the memory of {self.device}. Choose a smaller one under solar.baselines."
        )


class Classifier(Learner):
    """An encoder with a new head for the two labels."""

    def __init__(self, pinned: Pinned, training: Training, *, lora: bool) -> None:
        super().__init__(AutoModelForSequenceClassification, pinned, training, num_labels=2)
        if lora:
            adapters = LoraConfig(task_type="SEQ_CLS", r=training.lora_rank, lora_alpha=training.lora_alpha)
            self.model = get_peft_model(self.model, adapters)

    def probabilities(self, texts: Sequence[str]) -> list[float]:
        return self._chances(texts, lambda inputs: self.model(**inputs).logits)

    def _loss(self, inputs: Any, answers: Sequence[bool]) -> torch.Tensor:
        labels = torch.tensor(answers, dtype=torch.long, device=self.device)
        return cross_entropy(self.model(**inputs).logits.float(), labels, reduction="sum")


class Writer(Learner):
    """An encoder-decoder that answers a text with a text."""

    def __init__(self, pinned: Pinned, training: Training) -> None:
        super().__init__(AutoModelForSeq2SeqLM, pinned, training)

    def write(self, texts: Sequence[str]) -> list[str]:
        """The greedy answer to each text."""

        def answers(inputs: Any) -> list[str]:
            limit = self.training.comment_tokens
            tokens = self.model.generate(**inputs, max_length=limit, num_beams=1, do_sample=False, early_stopping=False)
            return list(self.tokenizer.batch_decode(tokens, skip_special_tokens=True))

        return self._each(texts, answers)

    def preference(self, texts: Sequence[str], opening: str, *, over: str) -> list[float]:
        """The probability that each answer starts with `opening` and not `over`, at the token where the two part."""
        other, wanted = self._encode([over, opening], self.training.comment_tokens)
        fork = next(place for place, pair in enumerate(zip(other, wanted, strict=False)) if pair[0] != pair[1])
        shared = torch.tensor([[self.model.config.decoder_start_token_id, *wanted[:fork]]], device=self.device)

        def logits(inputs: Any) -> Any:
            output = self.model(**inputs, decoder_input_ids=shared.repeat(len(inputs["input_ids"]), 1), use_cache=False)
            return output.logits[:, -1, [other[fork], wanted[fork]]]

        return self._chances(texts, logits)

    def _loss(self, inputs: Any, answers: Sequence[str]) -> torch.Tensor:
        """An answer's loss is its mean over its tokens, so that a terse verdict weighs as much as an essay."""
        targets = self._padded(self._encode(answers, self.training.comment_tokens))
        labels: torch.Tensor = targets["input_ids"].masked_fill(targets["attention_mask"] == 0, _IGNORED)
        shifted = self.model.prepare_decoder_input_ids_from_labels(labels=labels)
        logits = self.model(**inputs, decoder_input_ids=shifted, use_cache=False).logits  # (texts, tokens, vocabulary)
        losses = cross_entropy(logits.float().flatten(0, 1), labels.flatten(), reduction="none").view_as(labels)
        return (losses.sum(1) / (labels != _IGNORED).sum(1)).sum()
