"""Faster layers for scoring on an x86 CPU: weights in oneDNN's own layout, and activations fused into the products."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from subground.lm.devices import has_onednn


class PackedLinear(nn.Module):
    """A linear layer whose weight is rearranged once, and not on every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), 1024)
        self.bias = bias

    def forward(self, states: Tensor, activation: str = "none") -> Any:
        return torch.ops.mkldnn._linear_pointwise(states, self.packed, self.bias, activation, [], "")


def fuse_for_cpu(model: Any) -> None:
    """Replace the model's layers in place. It can no longer be trained or saved."""
    if not has_onednn(model.dtype):
        return
    for name, module in list(model.named_modules()):
        if type(module) is nn.Linear:
            model.set_submodule(name, PackedLinear(module.weight, module.bias))
        elif type(module) is Conv1D:
            model.set_submodule(name, PackedLinear(module.weight.T, module.bias))
