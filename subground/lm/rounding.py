"""From float32 to bfloat16, without losing what fine-tuning changed."""

from functools import cache

import torch
from torch import Tensor

_PERIOD = 262_139  # A prime, so that the noise does not line up with a matrix's rows.


def round_unbiased(exact: Tensor, out: Tensor) -> None:
    """Round up with a chance that equals the remainder. The result is the same on every call and machine.

    Most models are published in bfloat16, and a short fine-tune moves most weights by less than half of that type's
    step. Rounding to the nearest value would put those back where they began; this keeps each change on average.
    """
    noise = _noise().to(exact.device)
    for source, target in zip(exact.reshape(-1).split(_PERIOD), out.view(-1).split(_PERIOD), strict=True):
        bits = source.view(torch.int32) + noise[: len(source)]
        target.copy_(bits.bitwise_and_(-(1 << 16)).view(torch.float32))


@cache
def _noise() -> Tensor:
    return torch.randint(1 << 16, (_PERIOD,), dtype=torch.int32, generator=torch.Generator().manual_seed(0))
