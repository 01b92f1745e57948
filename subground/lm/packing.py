"""Windows laid end to end without padding, with each distinct `given` written once."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from subground.lm.windows import Window


class Span(NamedTuple):
    """The tokens at `own` attend to all those at `before`, and causally to each other."""

    before: range
    own: range


class Pack(NamedTuple):
    """One input sequence. The output at `rows[i]` predicts `targets[i]`; these follow the windows' order."""

    tokens: list[int]
    positions: list[int]
    spans: list[Span]
    rows: list[int]
    targets: list[int]


def pack(windows: Sequence[Window]) -> Pack:
    packed = Pack([], [], [], [], [])

    def append(tokens: tuple[int, ...], before: range) -> range:
        own = range(len(packed.tokens), len(packed.tokens) + len(tokens))
        packed.tokens.extend(tokens)
        packed.positions.extend(range(len(before), len(before) + len(own)))
        if own:
            packed.spans.append(Span(before, own))
        return own

    places: dict[tuple[int, ...], range] = {}
    for given, scored in windows:
        if given not in places:
            places[given] = append(given, range(0))
        packed.rows.extend((places[given][-1], *append(scored[:-1], places[given])))
        packed.targets.extend(scored)
    return packed


def packed_batches(windows: Sequence[Window], budget: int) -> Iterator[list[Window]]:
    """Batches whose packs hold about `budget` tokens. Windows with one `given` stay together where that pays."""
    batch: list[Window] = []
    size = 0
    ordered = sorted(windows, key=lambda window: (-len(window.given), window.given, -len(window.scored), window.scored))
    for given, grouped in groupby(ordered, key=lambda window: window.given):
        group = list(grouped)
        # Splitting a group computes its `given` twice, which costs more than a short batch once that is long.
        keep_whole = len(given) > budget // 16
        if batch and keep_whole and size + len(given) + sum(len(window.scored) for window in group) > budget:
            yield batch
            batch, size = [], 0
        for window in group:
            if batch and size + len(window.scored) > budget:
                yield batch
                batch, size = [], 0
            # A batch's first `given` is free, so that a question longer than the budget is still shared.
            size += len(window.scored) + (len(given) if batch and batch[-1].given != given else 0)
            batch.append(window)
    if batch:
        yield batch
