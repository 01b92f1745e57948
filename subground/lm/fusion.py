"""Faster layers for scoring on an x86 CPU: weights in oneDNN's own layout, and fewer passes between the products."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.models.llama.modeling_llama import LlamaAttention, LlamaMLP, LlamaRMSNorm
from transformers.pytorch_utils import Conv1D

from subground.lm.attention import Layout
from subground.lm.devices import has_onednn


def fuse_for_cpu(model: Any, dtype: torch.dtype) -> None:
    """Replace the model's layers in place. It can no longer be trained or saved."""
    if has_onednn(dtype):
        _fuse_children(model)


def _fuse_children(parent: nn.Module) -> None:
    for name, module in list(parent.named_children()):
        if type(module) is nn.Linear:
            setattr(parent, name, PackedLinear(module.weight, module.bias))
        elif type(module) is Conv1D:
            setattr(parent, name, PackedLinear(module.weight.T, module.bias))
        elif type(module) is NewGELUActivation:
            setattr(parent, name, nn.GELU("tanh"))
        elif type(module) is LlamaAttention:
            setattr(parent, name, _Attention(module))
        elif type(module) is LlamaMLP and module.config.hidden_act == "silu":
            setattr(parent, name, _GatedMLP(module))
        elif type(module) is LlamaRMSNorm:
            setattr(parent, name, _RMSNorm(module))
        else:
            _fuse_children(module)


class PackedLinear(nn.Module):
    """A linear layer whose weight is rearranged once, and not on every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), 1024)
        self.bias = bias

    def forward(self, states: Tensor, activation: str = "none") -> Any:
        return torch.ops.mkldnn._linear_pointwise(
            states.to(self.packed.dtype), self.packed, self.bias, activation, [], ""
        )

    def times(self, states: Tensor, factor: Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise.binary(states, factor, self.packed, self.bias, "mul")


class _GatedMLP(nn.Module):
    """SiLU and the gate are applied inside the products, while the sums are still in registers."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.gate, self.up, self.down = (
            PackedLinear(layer.weight, layer.bias) for layer in (mlp.gate_proj, mlp.up_proj, mlp.down_proj)
        )

    def forward(self, states: Tensor) -> Any:
        states = states.to(self.up.packed.dtype)
        return self.down(self.up.times(states, self.gate(states, "swish")))


class _RMSNorm(nn.Module):
    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.weight, self.epsilon = norm.weight, norm.variance_epsilon

    def forward(self, states: Tensor) -> Any:
        mean_square = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square_().div_(states.shape[-1])
        return (states * mean_square.add_(self.epsilon).rsqrt_()).mul_(self.weight)


class _Attention(nn.Module):
    """Llama's attention, with the rotation of queries and keys as one complex product.

    Llama rotates dimension i with i + width / 2. Reordering the weights puts each such pair side by side, in queries
    and keys alike, which leaves their dot products as they were.
    """

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.width, self.scale = attention.head_dim, attention.scaling
        self.query, self.key = (
            PackedLinear(self._paired(layer.weight), None if layer.bias is None else self._paired(layer.bias))
            for layer in (attention.q_proj, attention.k_proj)
        )
        self.value, self.output = (
            PackedLinear(layer.weight, layer.bias) for layer in (attention.v_proj, attention.o_proj)
        )

    def _paired(self, rows: Tensor) -> Any:
        return rows.detach().unflatten(0, (-1, 2, self.width // 2)).transpose(1, 2).flatten(0, 2)

    def forward(
        self, hidden_states: Tensor, position_embeddings: tuple[Tensor, Tensor], layout: Layout, **_: Any
    ) -> tuple[Tensor, None]:
        states = hidden_states[0].to(self.value.packed.dtype)
        turn = torch.complex(*(part[0, :, None, : self.width // 2] for part in position_embeddings))
        query, key, value = (
            layer(states).unflatten(1, (-1, self.width)) for layer in (self.query, self.key, self.value)
        )
        for vectors in (query, key):
            wide = vectors.float()
            wide.view(torch.complex64).mul_(turn)
            vectors.copy_(wide)
        return self.output(layout.attend(query, key, value, self.scale).flatten(1))[None], None
