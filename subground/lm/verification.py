"""Chooses how a model is run. The fast path is used only after it has matched the model's own on this device."""

import logging
from collections.abc import Callable
from typing import Any

import torch

from subground.lm.attention import BlockLayout, FlashLayout, Layout
from subground.lm.forward import Forward, Packed, Padded
from subground.lm.fusion import fuse_for_cpu
from subground.lm.loading import Source
from subground.lm.packing import pack
from subground.lm.windows import Window

PACKABLE = ("gemma", "gpt2", "gpt_neox", "llama", "mistral", "olmo", "olmo2", "phi", "qwen2", "qwen3")
"""Families with plain causal attention and plain logits. A short probe cannot show that, so a test does for each."""

_STATIC_ROPE = ("default", "linear", "llama3", "yarn")
_PROBE = ("Why is the sky blue?\n", "Air scatters blue light more than red.", "Air scatters it, I think.", "No idea!")
# Mean gap between two right ways to work out a token's loss, in nats. Leaks between texts cost several nats.
_TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.5}

_log = logging.getLogger(__name__)


def verified_forward(source: Source, load: Callable[[], Any], *, training: bool = False) -> Forward:
    """The fastest right way to run the model that `load` puts on its device."""
    model = load()
    plain, windows = Padded(model, source.window), _probe(source)
    if not is_packable(model.config, source.window):
        _require_causal(source, plain, windows[0])
        return plain
    with torch.no_grad():
        expected = plain.losses(windows)
        fast = Packed(model, _layout(model, windows))
        if model.device.type == "cpu" and not training:
            fuse_for_cpu(model)
        gap = float((fast.losses(windows) - expected).abs().mean())
    if gap <= _TOLERANCE[model.dtype]:
        return fast
    _log.warning("%s runs the slow way: the fast one is off by %.2g nats a token on this device.", source.name, gap)
    del model, plain, fast
    return Padded(load(), source.window)


def is_packable(config: Any, window: int) -> bool:
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        config.model_type in PACKABLE
        and (getattr(config, "sliding_window", None) or window) >= window
        and rope.get("rope_type", "default") in _STATIC_ROPE
        and not getattr(config, "use_bidirectional_attention", False)
    )


def flash_gap(windows: list[Window], heads: int, key_heads: int, width: int, device: torch.device) -> float:
    """The flash kernel's largest relative error, in its output and three gradients, against float32 products."""
    packed, generator = pack(windows), torch.Generator().manual_seed(0)
    *inputs, upstream = (
        torch.randn(len(packed.tokens), count, width, generator=generator).to(device, torch.bfloat16)
        for count in (heads, key_heads, key_heads, heads)
    )
    results = []
    for layout, dtype in ((FlashLayout, torch.bfloat16), (BlockLayout, torch.float32)):
        with torch.enable_grad():
            query, key, value = (tensor.to(dtype).detach().requires_grad_() for tensor in inputs)
            output = layout(packed.spans, device).attend(query, key, value, width**-0.5)
            results.append((output.detach(), *torch.autograd.grad(output, (query, key, value), upstream.to(dtype))))
    return float(torch.stack([(got - want).norm() / want.norm() for got, want in zip(*results, strict=True)]).max())


def _layout(model: Any, windows: list[Window]) -> type[Layout]:
    if model.device.type != "cuda" or model.dtype != torch.bfloat16:
        return BlockLayout
    return checked_flash_layout(model.config, windows, model.device)


def checked_flash_layout(config: Any, windows: list[Window], device: torch.device) -> type[Layout]:
    """`FlashLayout` if its kernel runs on `device` and is right for this model's heads, else `BlockLayout`."""
    heads = config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // heads
    try:
        gap = flash_gap(windows, heads, getattr(config, "num_key_value_heads", heads), width, device)
    except RuntimeError as error:
        _log.warning("Flash attention is not used: %s", str(error).partition("\n")[0])
        return BlockLayout
    if gap <= 0.02:
        return FlashLayout
    _log.warning("Flash attention is not used: its relative error on this device is %.2g.", gap)
    return BlockLayout


def _probe(source: Source) -> list[Window]:
    """Two answers that share a question, and one that stands alone."""
    question, first, second, alone = (tokens[: source.window // 2] for tokens in source.encode(_PROBE))
    start = (source.start_token,)
    return [Window(start + question, first), Window(start + question, second), Window(start, alone)]


def _require_causal(source: Source, plain: Padded, window: Window) -> None:
    """transformers loads BERT and its kin as causal models, though they see the very token that they predict."""
    half = len(window.scored) // 2
    other = Window(window.given, window.scored[:half] + window.scored[half:][::-1])
    with torch.no_grad():
        first, second = plain.losses([window, other]).view(2, -1)[:, :half]
    if (first - second).abs().mean() > _TOLERANCE[plain.model.dtype] / 10:
        raise source.not_causal("later tokens change what it predicts for earlier ones")
