"""What makes two situations alike. Each way gives unit vectors, whose dot product is the likeness."""

from collections.abc import Callable

import numpy as np
import polars as pl

from subground.solar.ground import Ground
from subground.solar.history import ITEM
from subground.solar.methods import Closeness
from subground.solar.schwartz import BASIC_VALUES, basic_conflicts
from subground.solar.sides import SIDES
from subground.solar.vectors import Matrix, matrix, summed, unit

# Many situations share their values exactly, so a little of the story decides between them.
_STORY_WEIGHT = 0.4


def _situation(ground: Ground, items: pl.DataFrame) -> Matrix:
    return matrix(ground.situation_vectors, items.select("post_id"))


def _sided(ground: Ground, items: pl.DataFrame, conflicts: pl.DataFrame, values: pl.DataFrame) -> Matrix:
    """The poster's values beside the other's, so that a conflict is unlike its reverse."""
    keys = [key for key in ITEM if key in conflicts.columns]
    rows = items.select(keys).with_row_index().join(conflicts, on=keys, maintain_order="left_right")
    weight = rows["weight"].to_numpy()[:, None]
    sides = [summed(rows["index"].to_numpy(), matrix(values, rows.select(value=s)) * weight, len(items)) for s in SIDES]
    return unit(np.hstack([unit(np.hstack(sides)), _STORY_WEIGHT * _situation(ground, items)]))


def by_situation(ground: Ground, items: pl.DataFrame) -> tuple[Matrix, Matrix]:
    return _situation(ground, items), _situation(ground, ground.history)


def by_schwartz(ground: Ground, items: pl.DataFrame) -> tuple[Matrix, Matrix]:
    conflicts = basic_conflicts(ground.conflicts, ground.schwartz)
    axes = pl.DataFrame({"value": BASIC_VALUES, "vector": pl.Series(np.eye(len(BASIC_VALUES), dtype=np.float32))})
    return _sided(ground, items, conflicts, axes), _sided(ground, ground.history, conflicts, axes)


def by_conflict(ground: Ground, items: pl.DataFrame) -> tuple[Matrix, Matrix]:
    """A new situation's conflicts are compared with those that each past comment resolved."""
    resolved = ground.trade_offs.with_columns(weight=1.0)
    return (
        _sided(ground, items, ground.conflicts, ground.value_vectors),
        _sided(ground, ground.history, resolved, ground.value_vectors),
    )


CLOSENESS: dict[Closeness, Callable[[Ground, pl.DataFrame], tuple[Matrix, Matrix]]] = {
    "situation": by_situation,
    "schwartz": by_schwartz,
    "conflict": by_conflict,
}
"""Each gives a vector for every item, and one for every row of the history."""
