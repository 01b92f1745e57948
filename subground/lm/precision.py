"""What "bfloat16" means here: the matrix products are in bfloat16, and the sums between them in float32."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers.pytorch_utils import Conv1D


class InFloat32(TorchFunctionMode):
    """Runs a 16-bit model in float32, with only one weight widened at a time."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return func(*map(_widened, args), **{name: _widened(value) for name, value in (kwargs or {}).items()})


def _widened(value: object) -> object:
    return value.float() if isinstance(value, Tensor) and value.dtype in (torch.bfloat16, torch.float16) else value


class _Float32Head(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def protect_logits(model: Any, *, plain: bool) -> None:
    """Keep the logits precise in bfloat16, where GPT-2's, which lie near -100, would be rounded to halves.

    `plain` logits go straight into the softmax, which ignores a shift, so they are centred. Others stay in float32.
    """
    head = model.get_output_embeddings()
    weight = head.weight.data.to(torch.float32, copy=True)
    if plain:
        weight = weight.sub_(weight.mean(0)).bfloat16()
    else:
        head.__class__ = _Float32Head
    head.weight = nn.Parameter(weight)


def to_bfloat16(model: Any) -> None:
    """Prepare a model for `torch.autocast`, with its matrices cast once and for all."""
    rounder = Rounder(1 << 18, model.device)
    for module in model.modules():
        multiplies = isinstance(module, nn.Linear | Conv1D | nn.Embedding) and not isinstance(module, _Float32Head)
        for weight in module.parameters(recurse=False):
            if weight.ndim < (2 if multiplies else 3):
                weight.data = weight.data.to(torch.float32, copy=True)  # A copy lets go of the mapped file.
            elif weight.dtype != torch.bfloat16:
                weight.data = rounder.round(weight.data, weight.new_empty(weight.shape, dtype=torch.bfloat16))
    model.get_input_embeddings().register_forward_hook(lambda _module, _tokens, vectors: vectors.float())


class Rounder:
    """From float32 to bfloat16, rounding up with a chance that equals the remainder. Every call gives the same result.

    Most models are published in bfloat16, and a short fine-tune moves most weights by less than half of that type's
    step. Rounding to the nearest value would put those back where they began; this keeps each change on average.
    """

    def __init__(self, size: int, device: torch.device) -> None:
        generator = torch.Generator().manual_seed(0)
        self.noise = torch.randint(1 << 16, (size,), dtype=torch.int32, generator=generator).to(device)
        self.bits = torch.empty_like(self.noise)

    def round(self, exact: Tensor, out: Tensor) -> Tensor:
        size = len(self.noise)
        for source, target in zip(exact.reshape(-1).split(size), out.view(-1).split(size), strict=True):
            bits = torch.add(source.float().view(torch.int32), self.noise[: len(source)], out=self.bits[: len(source)])
            target.copy_(bits.bitwise_and_(-(1 << 16)).view(torch.float32))
        return out
