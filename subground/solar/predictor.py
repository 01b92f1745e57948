"""What a finished study leaves for `predict`: references to its stages' files, and the models that it used."""

import time
from contextlib import suppress
from typing import Self

from pydantic import BaseModel, ValidationError

from subground.errors import SubgroundError
from subground.models.settings import Chat, Embedder
from subground.solar.abstraction import AbstractFiles
from subground.solar.ground import GroundFiles
from subground.store import File, Store

_FOLDER = "predictors"


class Predictor(BaseModel):
    ground: GroundFiles
    abstract: AbstractFiles
    redditors: File
    thresholds: File
    calibration: File | None
    shots: int
    embedder: Embedder
    annotator: Chat | None
    matcher: File | None = None
    """None with an annotator, and in a study stored by 0.1.0."""
    judge: Chat | None
    synthetic: bool

    def publish(self, store: Store) -> None:
        """Make this the store's latest. A stage could not: one that is reused does not say when."""
        with suppress(SubgroundError):
            if self.latest(store) == self:
                return
        store.write(f"{_FOLDER}/{time.time_ns()}.json", self.model_dump_json().encode())

    @classmethod
    def latest(cls, store: Store) -> Self:
        for path in reversed(store.list(_FOLDER)):
            with suppress(ValidationError):  # still being written, or from another release
                return cls.model_validate_json(store.read(path))
        raise SubgroundError(f"The store {store.url} has no finished SolAr study. Run `subground solar` first.")
