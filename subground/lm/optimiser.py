"""AdamW on float32 weights, for a model that may compute in bfloat16."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from subground.lm.precision import round_unbiased

_MAX_GRADIENT_NORM = 1.0


class Optimiser:
    """Keeps the `exact` float32 values of `parameters`, which become views of a working copy.

    An update of 2e-5 is below bfloat16's step for most weights, so updates add up in float32. With everything flat,
    clipping, AdamW, the cast and the clearing of gradients are one pass over memory, a slice at a time.
    """

    def __init__(self, parameters: Mapping[str, nn.Parameter], exact: Mapping[str, Tensor]) -> None:
        self.weights: dict[str, Tensor] = {}
        self.state: dict[str, Tensor] = {}
        self.slices: list[tuple[Tensor, ...]] = []
        for dtype in (torch.bfloat16, torch.float32):
            if alike := {name: weight for name, weight in parameters.items() if weight.dtype == dtype}:
                self._flatten(alike, exact, dtype)

    def _flatten(self, parameters: dict[str, nn.Parameter], values: Mapping[str, Tensor], dtype: torch.dtype) -> None:
        device = next(iter(parameters.values())).device
        exact = torch.cat([values[name].detach().flatten() for name in parameters]).to(device, torch.float32)
        working = exact.to(dtype)
        gradient = torch.zeros_like(working)
        end = 0
        for name, weight in parameters.items():
            start, end = end, end + weight.numel()
            self.weights[name], weight.data, weight.grad = (
                flat[start:end].view_as(weight) for flat in (exact, working, gradient)
            )
        state = {"exact": exact, "mean": torch.zeros_like(exact), "square": torch.zeros_like(exact)}
        self.state |= {f"{name} for {dtype}": flat for name, flat in state.items()}
        size = 1 << 20 if exact.is_cpu else 1 << 26
        self.slices += zip(*(flat.split(size) for flat in (gradient, working, *state.values())), strict=True)

    def step(self, done: int, learning_rate: float) -> None:
        """Apply and clear the gradients, after `done` earlier steps."""
        norms = [torch.linalg.vector_norm(gradient, dtype=torch.float32) for gradient, *_ in self.slices]
        excess = (torch.linalg.vector_norm(torch.stack(norms)) / _MAX_GRADIENT_NORM).clamp(min=1)
        for gradient, working, exact, mean, square in self.slices:
            adamw(
                [exact],
                [gradient.float()],
                [mean],
                [square],
                [],
                [torch.full((), done, dtype=torch.float32, device=exact.device)],
                fused=True,
                grad_scale=excess,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
            working.copy_(exact)
            gradient.zero_()

    def refresh(self) -> None:
        """Bring the model up to date after `state` was restored."""
        for _, working, exact, *_ in self.slices:
            working.copy_(exact)

    def settle(self) -> None:
        """End training: round the model as a scorer will, and free the moments."""
        for _, working, exact, *_ in self.slices:
            if working.dtype != exact.dtype:
                working.copy_(round_unbiased(exact))
        self.state.clear()
        self.slices.clear()
