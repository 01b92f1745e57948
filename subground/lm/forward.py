"""The two ways to run a model on windows: packed, which is fast, and padded, which suits any causal model."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from subground.lm.attention import IMPLEMENTATION, Layout
from subground.lm.devices import autocast
from subground.lm.packing import pack, packed_batches
from subground.lm.windows import Window

_PADDING_STEP = 16


class Padded:
    """The model's own forward pass, on windows of nearly one length."""

    def __init__(self, model: Any, dtype: torch.dtype, window: int) -> None:
        self.model = model
        self.dtype = dtype
        self.window = window

    def batches(self, windows: Sequence[Window], budget: int) -> Iterator[list[Window]]:
        for length, grouped in groupby(sorted(windows, key=lambda w: (-self._length(w), w)), key=self._length):
            group, size = list(grouped), max(1, budget // length)
            yield from (group[start : start + size] for start in range(0, len(group), size))

    def losses(self, windows: Sequence[Window]) -> Tensor:
        """The negative log-probability of each scored token, in order and in float32."""
        return self.pick(self.logits(windows), windows)

    def logits(self, windows: Sequence[Window]) -> Any:
        length = max(map(self._length, windows))
        # A causal model never looks to the right, so padding there needs no mask.
        rows = [window.inputs + window.given[:1] * (length - len(window.inputs)) for window in windows]
        tokens = torch.tensor(rows, device=self.model.device)
        with autocast(tokens.device, self.dtype):
            return self.model(input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=False).logits

    @staticmethod
    def pick(logits: Tensor, windows: Sequence[Window]) -> Tensor:
        return torch.cat(
            [
                _token_losses(row[len(given) - 1 :][: len(scored)], torch.tensor(scored, device=logits.device))
                for row, (given, scored) in zip(logits, windows, strict=True)
            ]
        )

    def _length(self, window: Window) -> int:
        """Set by the window alone, since some models scale their positions by the length of the input."""
        return min(-(-len(window.inputs) // _PADDING_STEP) * _PADDING_STEP, self.window)


class Packed:
    """No padding, each distinct `given` computed once, and logits only where a token is scored."""

    def __init__(self, model: Any, dtype: torch.dtype, layout: type[Layout]) -> None:
        model.set_attn_implementation(IMPLEMENTATION)
        self.model = model
        self.dtype = dtype
        self.layout = layout

    def batches(self, windows: Sequence[Window], budget: int) -> Iterator[list[Window]]:
        return packed_batches(windows, budget)

    def losses(self, windows: Sequence[Window]) -> Tensor:
        """The negative log-probability of each scored token, in order and in float32."""
        packed, device = pack(windows), self.model.device
        tokens, positions, rows, targets = (
            torch.tensor(column, device=device)
            for column in (packed.tokens, packed.positions, packed.rows, packed.targets)
        )
        layout, head = self.layout(packed.spans, device), self.model.get_output_embeddings()
        at_once = 256 if device.type == "cpu" and not torch.is_grad_enabled() else 2048
        with autocast(device, self.dtype):
            output = self.model.base_model(
                input_ids=tokens[None], position_ids=positions[None], use_cache=False, layout=layout
            )
            hidden = output.last_hidden_state.squeeze(0).index_select(0, rows)
            parts = zip(hidden.split(at_once), targets.split(at_once), strict=True)
            return torch.cat([_token_losses(head(states), wanted) for states, wanted in parts])


Forward = Padded | Packed


def _token_losses(logits: Tensor, targets: Tensor) -> Tensor:
    """Log-softmax in float32. On a CPU, a few rows at a time keep the float32 copies in cache."""
    at_once = 8 if logits.is_cpu else 2048
    parts = zip(logits.split(at_once), targets.split(at_once), strict=True)
    return torch.cat([cross_entropy(part.float(), wanted, reduction="none") for part, wanted in parts])
