"""AdamW on float32 weights, for a model that may compute in bfloat16."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from subground.lm.rounding import round_unbiased

_MAX_GRADIENT_NORM = 1.0


class Optimiser:
    """Holds `exact`, the flat float32 weights, and makes `parameters` views of their working copy.

    An update of 2e-5 is below bfloat16's step for most weights, so updates add up in `exact`. With everything flat,
    clipping, AdamW, the cast and the clearing of gradients are one pass over memory, a slice at a time.
    """

    def __init__(self, parameters: Sequence[nn.Parameter], exact: Tensor, dtype: torch.dtype) -> None:
        self.state = {"exact": exact, "mean": torch.zeros_like(exact), "square": torch.zeros_like(exact)}
        self.working = exact.to(dtype)
        self.gradient = torch.zeros_like(self.working)
        sizes = [parameter.numel() for parameter in parameters]
        for parameter, values, gradient in zip(
            parameters, self.working.split(sizes), self.gradient.split(sizes), strict=True
        ):
            parameter.data = values.view_as(parameter)
            parameter.grad = gradient.view_as(parameter)
        self.slice = 1 << 20 if exact.is_cpu else 1 << 26

    def step(self, done: int, learning_rate: float) -> None:
        """Apply and clear the gradients, after `done` earlier steps."""
        norms = [torch.linalg.vector_norm(part, dtype=torch.float32) for part in self.gradient.split(self.slice)]
        excess = (torch.linalg.vector_norm(torch.stack(norms)) / _MAX_GRADIENT_NORM).clamp(min=1)
        slices = (flat.split(self.slice) for flat in (self.working, self.gradient, *self.state.values()))
        for working, gradient, exact, mean, square in zip(*slices, strict=True):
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
        self.working.copy_(self.state["exact"])

    def settle(self) -> Tensor:
        """End training: round the model as a scorer will, free the moments, and give the exact weights."""
        exact = self.state["exact"]
        self.state.clear()
        if self.working.dtype != exact.dtype:
            round_unbiased(exact, out=self.working)
        return exact
