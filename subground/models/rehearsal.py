"""A store for rehearsing a run: it shows a real store's files, and keeps all that is written in a scratch folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from subground.store import File, Store
from subground.store.files import Entry
from subground.store.manifest import STAGES


class Ordered(NamedTuple):
    model: str
    batch: bool


class Rehearsal(Store):
    """A stage that runs in this store calls no server: it gets placeholders, and is charged as if they were real.

    `orders` holds what each attempt would have sent its requests to.
    """

    def __init__(self, real: Store, scratch: Path) -> None:
        super().__init__(scratch)
        self.real = real
        self.orders: dict[str, Ordered] = {}

    def list(self, folder: str) -> dict[str, Entry]:
        """The real store's jobs and leases are not shown, so a rehearsal neither waits for them nor tidies them."""
        hidden = folder.startswith(STAGES) or folder.endswith("/leases")
        return dict(sorted((({} if hidden else self.real.list(folder)) | super().list(folder)).items()))

    def read(self, path: str) -> bytes:
        return super().read(path) if self._own(path) else self.real.read(path)

    def read_if_there(self, path: str) -> bytes | None:
        return None if "/checkpoints/" in path and not self._own(path) else super().read_if_there(path)

    def read_many(self, paths: Sequence[str]) -> Sequence[bytes]:
        theirs = [path for path in paths if not self._own(path)]
        found = dict(zip(theirs, self.real.read_many(theirs), strict=True))
        return [found[path] if path in found else self.read(path) for path in paths]

    def scan(self, files: Sequence[File], **options: Any) -> pl.LazyFrame:
        own = all(self._own(file.path) for file in files)
        return super().scan(files, **options) if own else self.real.scan(files, **options)

    def _own(self, path: str) -> bool:
        return Path(self.full(path)).exists()
