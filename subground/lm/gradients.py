"""Faster training on a CPU: gradients go straight into their buffers.

Autograd makes each weight's gradient anew and then adds it to the buffer. For a batch of short texts, mapping that
fresh memory costs more than the product that fills it.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from subground.lm.devices import has_onednn


def accumulate_in_place(model: Any) -> None:
    """For a model whose trained weights all have a `grad` that is cleared but never replaced."""
    model.get_input_embeddings().sparse = True
    for module in model.modules():
        if type(module) in (nn.Linear, Conv1D):
            module.forward = partial(_linear, module.weight, module.bias, type(module) is Conv1D)


def _linear(weight: Tensor, bias: Tensor | None, transposed: bool, states: Tensor) -> Tensor:
    output: Tensor = _Product.apply(states, weight, transposed)
    return output if bias is None else output + bias.to(output.dtype)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, transposed: bool) -> Any:
        rows = states.flatten(0, -2).to(weight.dtype)
        ctx.save_for_backward(rows if weight.requires_grad else None)
        ctx.weight, ctx.transposed = weight, transposed
        return _product(rows, weight if transposed else weight.T).view(*states.shape[:-1], -1)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (rows,), weight, flat = ctx.saved_tensors, ctx.weight, upstream.flatten(0, -2)
        if weight.requires_grad:
            weight.grad.addmm_(*((rows.T, flat) if ctx.transposed else (flat.T, rows)))
        return _product(flat, weight.T if ctx.transposed else weight).view(*upstream.shape[:-1], -1), None, None


def _product(left: Tensor, right: Tensor) -> Any:
    # torch sends float32 products to MKL, which on AMD's processors has half of oneDNN's speed.
    if left.dtype == torch.float32 and has_onednn(left.dtype):
        return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")
    return left @ right
