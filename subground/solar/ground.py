"""The subjective ground: all that retrieval and the judge may know."""

from typing import Generic, Self, TypeVar

import polars as pl
from pydantic import BaseModel, ConfigDict

from subground.store import File, Store

T = TypeVar("T")


class Tables(BaseModel, Generic[T]):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    history: T
    stories: T
    situation_vectors: T
    conflicts: T
    trade_offs: T
    value_vectors: T
    schwartz: T


class GroundFiles(Tables[File]):
    """The ground as a stage takes it."""


class Ground(Tables[pl.DataFrame]):
    @classmethod
    def read(cls, store: Store, files: GroundFiles) -> Self:
        return cls(**{name: store.table(file) for name, file in files})

    def including(self, **rows: pl.DataFrame) -> Self:
        """With more rows in the named tables."""
        longer = {name: pl.concat([getattr(self, name), more], how="diagonal") for name, more in rows.items()}
        return self.model_copy(update=longer)
