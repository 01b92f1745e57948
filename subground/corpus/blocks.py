"""A dump as blocks of whole lines. They are decoded on a thread that does nothing else, since it sets the pace."""

import mmap
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from typing import NamedTuple

from subground.corpus.compression import END, Decoded, damaged, decoded
from subground.corpus.dumps import Dump
from subground.progress import Advance

LINE_LIMIT = 16 << 20
BLOCK_BYTES = 2 << 20
_BLOCKS_AHEAD = 3  # more would not fit in the processor's cache, which slows the decoder


class Block(NamedTuple):
    """Lines that each end in a newline. A line past `LINE_LIMIT` may be shortened, but stays past it.

    `data` is overwritten after the next block is asked for. `open_ended` marks the last line of a plain file that
    has no final newline: if that line is broken, the file was cut.
    """

    data: memoryview
    open_ended: bool = False


def blocks(dump: Dump, advance: Advance) -> Generator[Block]:
    """The dump's blocks in order. Raises at the end, or before, if the file is not whole."""
    with decoded(dump, advance) as stream:
        source, decoder = _split(dump, stream), ThreadPoolExecutor(1, "decode")
        try:
            ahead = deque(decoder.submit(next, source, None) for _ in range(_BLOCKS_AHEAD))
            while block := ahead.popleft().result():
                ahead.append(decoder.submit(next, source, None))
                yield block
        finally:
            decoder.shutdown(cancel_futures=True)


def _split(dump: Dump, stream: Decoded) -> Iterator[Block]:
    longest = LINE_LIMIT + 1 + len(END)
    # Pages of these buffers take memory only once a long line reaches them.
    ring = cycle([mmap.mmap(-1, longest + BLOCK_BYTES, mmap.MAP_PRIVATE) for _ in range(_BLOCKS_AHEAD + 1)])
    buffer, held = next(ring), 0
    while count := stream.readinto(memoryview(buffer)[held : held + BLOCK_BYTES]):
        whole = buffer.rfind(b"\n", held, held + count) + 1
        held += count
        if whole:
            yield Block(memoryview(buffer)[:whole])
            rest, buffer, held = buffer[whole:held], next(ring), held - whole
            buffer[:held] = rest
        if held > longest:  # drop the line's middle, but not its last bytes, which may be END
            buffer.move(longest - len(END), held - len(END), len(END))
            held = longest
    last = held - len(END)
    if last < 0 or buffer[last:held] != END:
        raise damaged(dump)
    if last:
        buffer[last] = ord("\n")
        yield Block(memoryview(buffer)[: last + 1], open_ended=not stream.compressed)
