"""Attention within a pack, which transformers' models call in place of their own.

A layout is worked out once for a pack and serves every layer. Queries are [tokens, heads, width]; keys and values are
[tokens, key heads, width].
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from subground.lm.packing import Span

IMPLEMENTATION = "subground_packed"

_QUERIES_IN_PIECE = 64
# In query-key pairs: the padding that costs as much as one more block, and the block whose scores stay in cache.
_PADDING_IN_BLOCK = 6_000
_PAIRS_IN_BLOCK = 100_000


class FlashLayout:
    """For CUDA in bfloat16: one call of the variable-length flash kernel.

    A span's keys are those of `before` and then its own. The kernel aligns its causal mask with the last key, so each
    query sees all of `before`.
    """

    def __init__(self, spans: Sequence[Span], device: torch.device) -> None:
        queries = [len(span.own) for span in spans]
        keys = [len(span.before) + len(span.own) for span in spans]
        places = np.concatenate([np.arange(part.start, part.stop) for span in spans for part in span])
        self.keys = torch.as_tensor(places, device=device)
        self.bounds = [torch.tensor([0, *accumulate(n)], dtype=torch.int32, device=device) for n in (queries, keys)]
        self.longest = max(queries), max(keys)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        from torch.nn.attention.varlen import varlen_attn

        output = varlen_attn(
            query.contiguous(),
            key.index_select(0, self.keys),
            value.index_select(0, self.keys),
            self.bounds[0],
            self.bounds[1],
            *self.longest,
            scale=scale,
            window_size=(-1, 0),
            enable_gqa=query.shape[1] != key.shape[1],
        )
        assert isinstance(output, Tensor)
        return output


class _Piece(NamedTuple):
    """A few of a span's queries, and the keys that all of them see."""

    earlier: np.ndarray
    own: range


class _Block(NamedTuple):
    """Pieces of like shape, padded to one. Indices are rows of [tokens * key heads, ...]."""

    queries: Tensor  # [key heads * pieces * queries]
    keys: Tensor  # [key heads * pieces * (earlier + queries)]
    padding: Tensor  # [key heads * pieces, 1, earlier + queries], -inf or 0
    future: Tensor  # [queries * heads in a group, queries], -inf or 0


class BlockLayout:
    """For any device and dtype: a few batched matrix products, whose work follows the spans and not the pack.

    On a CPU this is about three times as fast as `scaled_dot_product_attention` on such short sequences.
    """

    def __init__(self, spans: Sequence[Span], device: torch.device) -> None:
        self.device = device
        self.tokens = spans[-1].own.stop
        self.groups = list(_alike(_pieces(spans)))
        self.blocks: list[_Block] = []

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        _, key_heads, width = key.shape
        if not self.blocks:
            self._index(key_heads, query.shape[1] // key_heads, query.dtype)
        queries = query.reshape(self.tokens * key_heads, -1)
        # Softmax ignores a shift. Measured from the start token's, the scores that matter are small, and round finely.
        keys, values = (key - key[0].detach()).reshape(-1, width), value.reshape(-1, width)
        outputs = []
        for block in self.blocks:
            shape = (len(block.padding), -1, width)
            asked, offered = queries.index_select(0, block.queries), keys.index_select(0, block.keys)
            scores = torch.baddbmm(block.padding, asked.view(shape), offered.view(shape).mT, alpha=scale)
            scores[..., -block.future.shape[1] :].add_(block.future)
            mixed = torch.bmm(scores.softmax(-1), values.index_select(0, block.keys).view(shape))
            outputs.append(mixed.view_as(asked))
        return torch.cat(outputs).index_select(0, self.restore).view(query.shape)

    def _index(self, key_heads: int, heads_in_group: int, dtype: torch.dtype) -> None:
        heads = np.arange(key_heads)[:, None, None]
        restore, done = np.empty((key_heads, self.tokens), np.int64), 0
        for pieces in self.groups:
            # Few distinct shapes mean few kernels to compile, and softmax is thrice as fast on whole vectors of 32.
            own = _rounded(max(len(piece.own) for piece in pieces), 8)
            earlier = _rounded(max(len(piece.earlier) for piece in pieces) + own, 32) - own
            keys = np.zeros((len(pieces), earlier + own), np.int64)
            padding = np.zeros((key_heads, len(pieces), earlier + own), np.float32)
            outputs = done + np.arange(key_heads * len(pieces) * own).reshape(key_heads, len(pieces), own)
            done += outputs.size
            for row, piece in enumerate(pieces):
                keys[row, : len(piece.earlier)] = piece.earlier
                keys[row, earlier : earlier + len(piece.own)] = piece.own
                padding[:, row, len(piece.earlier) : earlier] = -np.inf
                restore[:, piece.own.start : piece.own.stop] = outputs[:, row, : len(piece.own)]
            rows = torch.as_tensor(keys * key_heads + heads, device=self.device)
            future = torch.full((own, own), -torch.inf).triu(1).repeat_interleave(heads_in_group, dim=0)
            masks = (mask.to(self.device, dtype) for mask in (torch.as_tensor(padding).flatten(0, 1)[:, None], future))
            self.blocks.append(_Block(rows[..., earlier:].flatten(), rows.flatten(), *masks))
        self.restore = torch.as_tensor(restore.T.flatten(), device=self.device)


def _rounded(length: int, step: int) -> int:
    return -(-length // step) * step


def _pieces(spans: Sequence[Span]) -> list[_Piece]:
    return [
        _Piece(
            np.concatenate([np.arange(before.start, before.stop), np.arange(own.start, own.start + offset)]),
            own[offset : offset + _QUERIES_IN_PIECE],
        )
        for before, own in spans
        for offset in range(0, len(own), _QUERIES_IN_PIECE)
    ]


def _alike(pieces: list[_Piece]) -> Iterator[list[_Piece]]:
    group: list[_Piece] = []
    queries = earlier = needed = 0
    for piece in sorted(pieces, key=lambda piece: (-len(piece.own) // 16, -len(piece.earlier), -len(piece.own))):
        pairs = len(piece.own) * (len(piece.earlier) + len(piece.own))
        queries, earlier, needed = max(queries, len(piece.own)), max(earlier, len(piece.earlier)), needed + pairs
        padded = (len(group) + 1) * queries * (earlier + queries)
        if group and (padded - needed > _PADDING_IN_BLOCK or padded > _PAIRS_IN_BLOCK):
            yield group
            group, queries, earlier, needed = [], len(piece.own), len(piece.earlier), pairs
        group.append(piece)
    yield group


Layout = FlashLayout | BlockLayout


def _packed_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    scaling: float,
    layout: Layout,
    **_: Any,
) -> tuple[Tensor, None]:
    """transformers passes [1, heads, tokens, width] and takes back [1, tokens, heads, width]."""
    dtype = value.dtype
    query, key, value = (states.squeeze(0).transpose(0, 1).to(dtype) for states in (query, key, value))
    return layout.attend(query, key, value, scaling)[None], None


AttentionInterface.register(IMPLEMENTATION, _packed_attention)
