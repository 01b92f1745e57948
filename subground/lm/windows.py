"""Which tokens are scored, and what the model sees before them."""

from collections.abc import Iterator
from typing import NamedTuple


class Window(NamedTuple):
    """Every token of `scored` is predicted from `given`, which begins with the start token, and those before it."""

    given: tuple[int, ...]
    scored: tuple[int, ...]

    @property
    def inputs(self) -> tuple[int, ...]:
        """What the model reads. The last token is predicted but never read."""
        return self.given + self.scored[:-1]


def slide(start: int, context: tuple[int, ...], text: tuple[int, ...], size: int) -> Iterator[Window]:
    """Windows of at most `size` inputs that score each token of `text` once.

    What fits is one window. Otherwise each window scores half a window of new tokens, after the start token and as
    much of what precedes them as fits.
    """
    tokens, stride = context + text, size // 2
    begin, end = len(context), max(size, len(context) + stride)
    while begin < len(tokens):
        end = min(end, len(tokens))
        yield Window((start, *tokens[max(0, end - size) : begin]), tokens[begin:end])
        begin, end = end, end + stride
