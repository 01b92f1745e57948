"""Counts of the rows that a stage drops, by reason."""

from collections.abc import Mapping
from typing import TypeVar

import polars as pl
from pydantic import BaseModel

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


class FunnelStep(BaseModel):
    """Of `unit` (posts, answers, ...), `dropped` went for `reason`, and `left` remain."""

    unit: str
    reason: str
    dropped: int
    left: int


class Funnel:
    def __init__(self) -> None:
        self.steps: list[FunnelStep] = []

    def count(self, unit: str, total: int, dropped: Mapping[str, int]) -> None:
        """Record that of `total` rows, so many were dropped for each reason in turn."""
        for reason, rows in dropped.items():
            total -= rows
            self.steps.append(FunnelStep(unit=unit, reason=reason, dropped=rows, left=total))

    def drop(self, frame: Frame, unit: str, reasons: Mapping[str, pl.Expr]) -> Frame:
        """Remove the rows that meet any of `reasons`, counting each under the first. A null meets none.

        A lazy frame is streamed once for the counts, and stays lazy.
        """
        first = pl.coalesce(pl.when(condition).then(pl.lit(index)) for index, condition in enumerate(reasons.values()))
        rows = dict(frame.lazy().group_by(first.alias("reason")).len().collect(engine="streaming").iter_rows())
        self.count(unit, sum(rows.values()), {reason: rows.get(index, 0) for index, reason in enumerate(reasons)})
        return frame.filter(first.is_null())
