"""Token counts without a tokenizer: a server's own is often gated, unpublished or a download away."""

import math
import string
from typing import NamedTuple

_PLAIN = (string.ascii_lowercase + " ").encode()


class Tokens(NamedTuple):
    input: int
    output: int


def likely_tokens(text: str) -> int:
    """About what a current tokenizer counts in English prose. For estimates."""
    plain, other = _bytes(text.replace('"', " "))  # in JSON, a quotation mark merges with its neighbour
    return math.ceil(plain * 0.205 + other * 0.7)


def most_tokens(text: str) -> int:
    """More than a tokenizer counts in any language, though not in random letters. For contexts, queues and the cap."""
    plain, other = _bytes(text)
    return math.ceil(max(plain / 3, text.count(" ")) + other)


def _bytes(text: str) -> tuple[int, int]:
    """Lower-case letters and spaces merge into long tokens; any other byte may be a token by itself."""
    data = text.encode()
    other = len(data.translate(None, _PLAIN))
    return len(data) - other, other
