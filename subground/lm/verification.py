"""Chooses how a model is run. The fast path is used only after it has matched the model's own on this device."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from subground.lm.attention import BlockLayout, FlashLayout, Layout
from subground.lm.forward import Forward, Packed, Padded
from subground.lm.fusion import fuse_for_cpu
from subground.lm.loading import Source
from subground.lm.packing import pack
from subground.lm.precision import InFloat32, protect_logits, to_bfloat16
from subground.lm.windows import Window

PACKABLE = ("gemma", "gpt2", "gpt_neox", "llama", "mistral", "olmo", "olmo2", "phi", "qwen2", "qwen3")
"""Families with plain causal attention and plain logits. A short probe cannot show that, so a test does for each."""

FLASH_TOLERANCE = 0.02

_STATIC_ROPE = ("default", "linear", "llama3", "yarn")
_PROBE = ("Why is the sky blue?\n", "Air scatters blue light more than red.", "No idea, sorry!")
# The mean error of a token's loss, in nats. Rounding gives about 1e-5 and 0.03; a leak between texts gives over 1.
_TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.25}

_log = logging.getLogger(__name__)


class Verified(NamedTuple):
    """`opening` is the loss of each token of the vocabulary right after the start token, worked out in float32."""

    forward: Forward
    opening: Tensor


def verify(
    source: Source, dtype: torch.dtype, device: torch.device, adapt: Callable[[Any], object] | None = None
) -> Verified:
    """Load the model and find the fastest right way to run it. For training, `adapt` may change it in place."""

    def prepared(model: Any, *, packed: bool) -> Any:
        if dtype == torch.bfloat16:
            if not adapt:
                protect_logits(model, plain=packed)
            to_bfloat16(model)
        if adapt:
            adapt(model)
        return model.to(device)

    stored = torch.float32 if dtype == torch.float32 else "auto"
    model, windows = source.load(stored), probe(source)
    expected, opening = _reference(source, model, windows)
    if is_packable(source.config, source.window):
        flash = device.type == "cuda" and dtype == torch.bfloat16
        layout = checked_flash_layout(source.config, windows, device) if flash else BlockLayout
        fast = Packed(prepared(model, packed=True), dtype, layout)
        if device.type == "cpu" and not adapt:
            fuse_for_cpu(model, dtype)
        with torch.no_grad():
            gap = float((fast.losses(windows).cpu() - expected).abs().mean())
        if gap <= _TOLERANCE[dtype]:
            return Verified(fast, opening)
        _log.warning("%s runs the slow way: the fast one is off by %.2g nats a token on %s.", source.name, gap, device)
        del fast, model
        model = source.load(stored)
    return Verified(Padded(prepared(model, packed=False), dtype, source.window), opening)


def is_packable(config: Any, window: int) -> bool:
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        config.model_type in PACKABLE
        and (getattr(config, "sliding_window", None) or window) >= window
        and rope.get("rope_type", "default") in _STATIC_ROPE
    )


def probe(source: Source) -> list[Window]:
    """Two answers to one question that differ only in their second halves, and one answer that stands alone."""
    question, answer, alone = (tokens[: min(7, source.window // 2)] for tokens in source.encode(_PROBE))
    start, half = (source.start_token,), len(answer) // 2
    twin = answer[:half] + answer[half:][::-1]
    return [Window(start + question, answer), Window(start + question, twin), Window(start, alone)]


def _reference(source: Source, model: Any, windows: list[Window]) -> tuple[Tensor, Tensor]:
    """The probe's losses and the opening ones, from the untouched model in float32 on the CPU."""
    plain = Padded(model, torch.float32, source.window)
    with torch.no_grad(), InFloat32():
        logits = plain.logits(windows)
    # transformers loads BERT and its kin as causal models, though they see the very token that they predict.
    first, twin = logits[:2, : len(windows[0].given)].log_softmax(-1)
    if (first - twin).abs().mean() > _TOLERANCE[torch.float32]:
        raise source.not_causal("later tokens change what it predicts for earlier ones")
    return plain.pick(logits, windows), -logits[0, 0].log_softmax(-1)


def checked_flash_layout(config: Any, windows: list[Window], device: torch.device) -> type[Layout]:
    """`FlashLayout` if its kernel runs on `device` and is right for this model's heads, else `BlockLayout`."""
    try:
        gap = flash_gap(config, windows, device)
    except RuntimeError as error:
        _log.warning("Flash attention is not used: %s", str(error).partition("\n")[0])
        return BlockLayout
    if gap <= FLASH_TOLERANCE:
        return FlashLayout
    _log.warning("Flash attention is not used: its relative error on %s is %.2g.", device, gap)
    return BlockLayout


def flash_gap(config: Any, windows: list[Window], device: torch.device) -> float:
    """The flash kernel's largest relative error, in its output and three gradients, against float32 products."""
    heads = config.num_attention_heads
    key_heads = getattr(config, "num_key_value_heads", heads)
    width = getattr(config, "head_dim", None) or config.hidden_size // heads
    packed, generator, results = pack(windows), torch.Generator().manual_seed(0), []
    with torch.inference_mode(False), torch.enable_grad():
        *inputs, upstream = (
            torch.randn(len(packed.tokens), count, width, generator=generator).to(device, torch.bfloat16)
            for count in (heads, key_heads, key_heads, heads)
        )
        for layout, dtype in ((FlashLayout, torch.bfloat16), (BlockLayout, torch.float32)):
            query, key, value = (tensor.to(dtype).detach().requires_grad_() for tensor in inputs)
            output = layout(packed.spans, device).attend(query, key, value, width**-0.5)
            results.append((output.detach(), *torch.autograd.grad(output, (query, key, value), upstream.to(dtype))))
    return float(torch.stack([(got - want).norm() / want.norm() for got, want in zip(*results, strict=True)]).max())
