"""Picks out the lines that are worth parsing, by their bytes alone."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import hyperscan
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from subground.corpus import blocks
from subground.corpus.blocks import Block

OPENING_LINES = 1000
_NAMES_IN_A_PATTERN = 64  # a pattern's size is limited

Numbers = NDArray[np.int64]


class Nominated(NamedTuple):
    """Some of a block's lines, copied out, with their line numbers from 1; and those that are too long to parse."""

    lines: pa.Array
    numbers: Numbers
    too_long: Numbers


class Sieve:
    """With no `subreddits`, nominates every line that is not empty.

    Otherwise it nominates those that name one of them, as a crosspost elsewhere may too. It adds the opening lines,
    by which a file is judged, and those that are not enclosed in braces, so that they are counted if broken.
    """

    def __init__(self, subreddits: Sequence[str]) -> None:
        self.names: Any = _database(subreddits) if subreddits else None
        self.lines = 0
        self.empty = 0
        self.opening = 0

    def nominate(self, block: Block) -> Nominated:
        data = np.frombuffer(block.data, np.uint8)
        newlines = _newlines(data)
        offsets = np.concatenate([[0], newlines + 1])
        starts = offsets[:-1]
        ends = newlines - (data[newlines - 1] == ord("\r"))
        too_long = newlines - starts > blocks.LINE_LIMIT
        chosen = filled = ends > starts
        numbers = np.arange(self.lines + 1, self.lines + 1 + len(newlines))
        opening = numbers <= OPENING_LINES
        if self.names is not None and not block.open_ended:
            hits: list[int] = []
            self.names.scan(block.data, match_event_handler=lambda _id, _start, end, *_: hits.append(end))
            chosen = opening | (data[starts] != ord("{")) | (data[ends - 1] != ord("}"))
            chosen[np.searchsorted(newlines, hits)] = True
        self.lines += len(newlines)
        self.empty += len(newlines) - int(filled.sum())
        self.opening += int((filled & opening).sum())
        picked = np.flatnonzero(chosen & filled & ~too_long)
        lines = pa.Array.from_buffers(pa.large_string(), len(newlines), [None, *map(pa.py_buffer, (offsets, data))])
        # pa.array would import pandas, which takes longer than a small dump does.
        indices = pa.Array.from_buffers(pa.int64(), len(picked), [None, pa.py_buffer(picked)])
        return Nominated(lines.take(indices), numbers[picked], numbers[too_long])


def _newlines(data: NDArray[np.uint8]) -> Numbers:
    """Their positions. They are rare, so it pays to look through them as bits."""
    packed = np.packbits(data == ord("\n"))
    groups = np.flatnonzero(packed != 0)
    bits = np.flatnonzero(np.unpackbits(packed[groups]) != 0)
    return groups[bits // 8] * 8 + bits % 8


def _database(subreddits: Sequence[str]) -> hyperscan.Database:
    """Matches each name, and any name with an escape in it.

    The latter also makes hyperscan search for the key and not for the names, which is three times as fast.
    """
    names = [re.escape(name) for name in subreddits]
    groups = ["|".join(names[at : at + _NAMES_IN_A_PATTERN]) for at in range(0, len(names), _NAMES_IN_A_PATTERN)]
    database = hyperscan.Database()
    database.compile([rf'"subreddit"\s*:\s*"((?i:{group})"|[^"\\]*\\)'.encode() for group in groups])
    return database
