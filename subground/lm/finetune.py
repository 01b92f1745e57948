"""Fine-tuning a causal language model on short texts."""

import hashlib
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel

from subground.errors import SubgroundError, TooLittleData
from subground.lm.checkpoints import Checkpoints, History, restore, save
from subground.lm.devices import on_out_of_memory, release_memory, resolve_device, resolve_dtype
from subground.lm.forward import Forward, Packed
from subground.lm.gradients import accumulate_in_place
from subground.lm.loading import Source
from subground.lm.optimiser import Optimiser
from subground.lm.settings import Recipe
from subground.lm.verification import verify
from subground.lm.windows import Window
from subground.progress import progress
from subground.texts import Texts, as_texts

# A larger batch is worked through in parts, which bounds the memory for activations.
_TOKENS_AT_ONCE = {"cpu": 192, "mps": 1024, "cuda": 2048}


class Finetuned(BaseModel):
    """How a fine-tune went. Losses are in nats a token; `losses` has one for each step."""

    losses: list[float]
    steps: int
    tokens: int
    held_out_before: float | None
    held_out_after: float | None
    dtype: str
    resumed_from: int


def finetune(
    model: str | Path,
    revision: str | None,
    texts: Texts,
    held_out: Texts,
    recipe: Recipe,
    folder: Path,
    checkpoints: Checkpoints | None = None,
    *,
    device: str = "auto",
) -> Finetuned:
    """Train on `texts`, and write a flat `folder` that `Scorer` loads. Empty texts are left out.

    A run that finds its own checkpoint goes on from there, and ends with the model that an unbroken run gives.
    """
    source, dtype = Source(model, revision), resolve_dtype(recipe.dtype, device)
    batches = schedule(examples(source, as_texts(texts, "texts"), recipe), recipe)
    unseen = examples(source, as_texts(held_out, "held_out"), recipe)
    if not batches:
        raise TooLittleData("There is no text to fine-tune on.")
    release_memory()
    with on_out_of_memory(f"Out of memory while fine-tuning {model}. Set lora_rank (16, say), or use a smaller model."):
        exact, report = _train(source, batches, unseen, recipe, resolve_device(device), dtype, checkpoints)
    _write(source, recipe, exact, folder)
    del exact
    release_memory()
    return report


def examples(source: Source, texts: Sequence[str], recipe: Recipe) -> list[Window]:
    """The start token, the text and the end token, cut to length. A text that is cut does not end there."""
    end = () if source.tokenizer.eos_token_id is None else (source.tokenizer.eos_token_id,)
    longest = min(recipe.max_tokens - 1, source.window)
    return [Window((source.start_token,), (tokens + end)[:longest]) for tokens in source.encode(texts) if tokens]


def schedule(windows: Sequence[Window], recipe: Recipe) -> list[list[Window]]:
    """The batch of each step."""
    generator, size = np.random.default_rng(recipe.seed), recipe.batch_size
    orders = [generator.permutation(len(windows)) for _ in range(recipe.epochs)]
    return [[windows[i] for i in order[at : at + size]] for order in orders for at in range(0, len(order), size)]


def _train(
    source: Source,
    batches: list[list[Window]],
    unseen: list[Window],
    recipe: Recipe,
    device: torch.device,
    dtype: str,
    checkpoints: Checkpoints | None,
) -> tuple[dict[str, torch.Tensor], Finetuned]:
    forward = verify(source, getattr(torch, dtype), device, adapt=lambda model: _adapt(model, recipe)).forward
    optimiser = Optimiser(_trained(forward.model), _first_values(source, recipe))
    if device.type == "cpu" and isinstance(forward, Packed):
        accumulate_in_place(forward.model)
    budget = _TOKENS_AT_ONCE[device.type]

    run = _digest(forward.model, recipe, dtype, batches, unseen)
    history = restore(checkpoints, optimiser.state, run) if checkpoints else None
    if history:
        optimiser.refresh()
    else:
        history = History(run=run, held_out_before=_mean_loss(forward, unseen, budget))
    resumed_from, saved_at = len(history.losses), time.monotonic()

    with progress("Fine-tuning", len(batches)) as advance:
        advance(resumed_from)
        for step in range(resumed_from, len(batches)):
            history.losses.append(_backward(forward, batches[step], budget))
            norm = optimiser.step(step, recipe.learning_rate * (1 - step / len(batches)))
            if not math.isfinite(history.losses[-1] + norm):
                raise SubgroundError(f"Fine-tuning diverged at step {step + 1}. Lower the learning rate.")
            advance(1)
            if checkpoints and step + 1 < len(batches) and time.monotonic() - saved_at >= recipe.checkpoint_seconds:
                save(checkpoints, optimiser.state, history)
                saved_at = time.monotonic()

    return optimiser.weights, Finetuned(
        losses=history.losses,
        steps=len(batches),
        tokens=sum(map(_scored, batches)),
        held_out_before=history.held_out_before,
        held_out_after=_mean_loss(forward, unseen, budget),
        dtype=dtype,
        resumed_from=resumed_from,
    )


def _backward(forward: Forward, batch: list[Window], budget: int) -> float:
    """Add up the gradient of the batch's mean loss a token, in parts if it is large, and give that loss."""
    total = 0.0
    for part in forward.batches(batch, budget):
        loss = forward.losses(part).sum() / _scored(batch)
        loss.backward()
        total += loss.item()
    return total


def _mean_loss(forward: Forward, windows: list[Window], budget: int) -> float | None:
    with torch.no_grad():
        total = sum(forward.losses(batch).sum().item() for batch in forward.batches(windows, budget))
    return total / _scored(windows) if windows else None


def _scored(windows: list[Window]) -> int:
    return sum(len(window.scored) for window in windows)


def _digest(model: Any, recipe: Recipe, dtype: str, batches: list[list[Window]], unseen: list[Window]) -> str:
    """The model goes in by a sample of its weights, since its folder may lie elsewhere on the next worker."""
    weights = [weight.flatten()[:64].tolist() for weight in model.parameters()]
    shape = recipe.model_dump(exclude={"checkpoint_seconds", "dtype"})
    return hashlib.sha256(repr((weights, shape, dtype, batches, unseen)).encode()).hexdigest()


def _adapt(model: Any, recipe: Recipe) -> Any:
    """Put LoRA adapters into `model` if the recipe asks for them, and give peft's handle on it."""
    if not recipe.lora_rank:
        return None
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(
        r=recipe.lora_rank,
        lora_alpha=2 * recipe.lora_rank,
        target_modules="all-linear",
        fan_in_fan_out=model.config.model_type == "gpt2",
    )
    adapted = get_peft_model(model, config, autocast_adapter_dtype=False)
    # peft draws from torch's global generator, which other threads may be using.
    generator = torch.Generator().manual_seed(recipe.seed)
    for name, weight in adapted.named_parameters():
        if "lora_A" in name:
            torch.nn.init.kaiming_uniform_(weight, a=math.sqrt(5), generator=generator)
    return adapted.eval()


def _trained(model: Any) -> dict[str, torch.nn.Parameter]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def _first_values(source: Source, recipe: Recipe) -> dict[str, torch.nn.Parameter]:
    """From the files again, since the model that trains may have been rounded."""
    model = source.load("auto")
    _adapt(model, recipe)
    return _trained(model)


def _write(source: Source, recipe: Recipe, weights: dict[str, torch.Tensor], folder: Path) -> None:
    model = source.load(torch.float32)
    adapted = _adapt(model, recipe)
    for name, weight in _trained(model).items():
        weight.data.copy_(weights[name])
    source.save(adapted.merge_and_unload() if adapted else model, folder)
