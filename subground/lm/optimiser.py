"""AdamW on float32 weights, for a model that may compute in bfloat16."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from subground.lm.precision import Rounder

_MAX_GRADIENT_NORM = 1.0


class Optimiser:
    """Keeps the float32 `weights`, taken out of `first`, and makes `parameters` views of a working copy.

    An update of 2e-5 is below bfloat16's step for most weights, so updates add up in float32. With everything flat,
    clipping, AdamW, rounding and the clearing of gradients are one pass over memory, a slice at a time.
    """

    def __init__(self, parameters: Mapping[str, nn.Parameter], first: dict[str, nn.Parameter]) -> None:
        device = next(iter(parameters.values())).device
        size = min(1 << 20 if device.type == "cpu" else 1 << 25, sum(weight.numel() for weight in first.values()))
        self.scratch, self.rounder = torch.empty(size, device=device), Rounder(size, device)
        self.weights: dict[str, Tensor] = {}
        self.state: dict[str, Tensor] = {}
        self.slices: list[tuple[Tensor, ...]] = []
        for dtype in (torch.bfloat16, torch.float32):
            if alike := {name: weight for name, weight in parameters.items() if weight.dtype == dtype}:
                self._flatten(alike, first, dtype)
        self.refresh()

    def _flatten(self, parameters: dict[str, nn.Parameter], first: dict[str, nn.Parameter], dtype: torch.dtype) -> None:
        exact = self.scratch.new_empty(sum(weight.numel() for weight in parameters.values()))
        working = exact if dtype == exact.dtype else torch.empty_like(exact, dtype=dtype)
        gradient = torch.zeros_like(working)
        end = 0
        for name, weight in parameters.items():
            start, end = end, end + weight.numel()
            self.weights[name] = exact[start:end].view_as(weight).copy_(first.pop(name).data)
            weight.data, weight.grad = (flat[start:end].view_as(weight) for flat in (working, gradient))
        state = {"exact": exact, "mean": torch.zeros_like(exact), "square": torch.zeros_like(exact)}
        self.state |= {f"{name} for {dtype}": flat for name, flat in state.items()}
        self.slices += zip(
            *(flat.split(len(self.scratch)) for flat in (gradient, working, *state.values())), strict=True
        )

    def step(self, done: int, learning_rate: float) -> float:
        """Apply and clear the gradients, after `done` earlier steps, and give the norm that they had."""
        norms = [torch.linalg.vector_norm(gradient).float() for gradient, *_ in self.slices]
        norm = float(torch.linalg.vector_norm(torch.stack(norms)))
        for gradient, working, exact, mean, square in self.slices:
            wide = gradient if working.dtype == exact.dtype else self.scratch[: len(gradient)].copy_(gradient)
            adamw(
                [exact],
                [wide.mul_(_MAX_GRADIENT_NORM / max(norm, _MAX_GRADIENT_NORM))],
                [mean],
                [square],
                [],
                [exact.new_full((), done)],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
            self._publish(exact, working)
            gradient.zero_()
        return norm

    def refresh(self) -> None:
        """Bring the model up to date, as after `state` was restored."""
        for _, working, exact, *_ in self.slices:
            self._publish(exact, working)

    def _publish(self, exact: Tensor, working: Tensor) -> None:
        if working.dtype != exact.dtype:
            self.rounder.round(exact, working)
