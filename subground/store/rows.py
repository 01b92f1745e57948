"""The per-row cache: costly values, saved in chunks as they arrive."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256

import polars as pl

from subground.progress import progress
from subground.store.attempt import Attempt, parquet_bytes
from subground.store.files import Store
from subground.store.fingerprint import fingerprint

ROWS = "rows"
_CHUNKS_AT_ONCE = 64
_SMALL_CHUNK_BYTES = 1 << 20


def row_keys(rows: pl.DataFrame) -> pl.Series:
    """A key for each row's content, which must be JSON data."""
    keys = [sha256(json.dumps(row).encode()).digest()[:16] for row in rows.iter_rows()]
    return pl.Series("key", keys, dtype=pl.Binary)


class RowCache:
    """Values of one `kind`, such as embeddings, made by one `recipe`: all that shapes a value besides its row.

    A chunk is a Parquet file with a `key` column, named by its own digest, so a damaged one is seen and skipped.
    """

    def __init__(self, store: Store, kind: str, recipe: object) -> None:
        self.store = store
        self.folder = f"{ROWS}/{kind}/{fingerprint(recipe)}"

    def load(self, keys: pl.Series) -> pl.DataFrame:
        """One row for each of `keys` that has a saved value, in no order."""
        wanted = pl.DataFrame({"key": keys}).unique()
        try:
            found = [
                chunks.join(wanted, on="key", how="semi", maintain_order="left")
                for chunks in self._read(list(self.store.list(self.folder)))
            ]
        except FileNotFoundError:  # another run has just compacted them
            return self.load(keys)
        return pl.concat([wanted.clear(), *found], how="diagonal").unique("key", keep="first")

    def sample(self) -> pl.DataFrame:
        """The rows of one chunk, to show what the values are like. Empty if none is saved."""
        with suppress(FileNotFoundError):  # another run is compacting them
            for chunk in self._read([*self.store.list(self.folder)][:1]):
                return chunk
        return pl.DataFrame()

    def compact(self) -> None:
        """Join many small chunks into one, so that loading takes few requests. The joined one is saved first."""
        small = [path for path, found in self.store.list(self.folder).items() if found.size < _SMALL_CHUNK_BYTES]
        if len(small) > _CHUNKS_AT_ONCE // 2:
            with suppress(FileNotFoundError):  # another run is compacting them
                joined = pl.concat([pl.DataFrame(), *self._read(small)], how="diagonal")
                kept = self.save(joined)
                self.store.remove(*(path for path in small if path != kept))

    def _read(self, paths: list[str]) -> Iterator[pl.DataFrame]:
        """The chunks that are whole, some at a time."""
        for start in range(0, len(paths), _CHUNKS_AT_ONCE):
            group = paths[start : start + _CHUNKS_AT_ONCE]
            chunks = [
                pl.read_parquet(io.BytesIO(data))
                for path, data in zip(group, self.store.read_many(group), strict=True)
                if path == self._path(data)
            ]
            if chunks:
                yield pl.concat(chunks)

    def _path(self, data: bytes) -> str:
        return f"{self.folder}/{sha256(data).hexdigest()[:32]}.parquet"

    def save(self, values: pl.DataFrame) -> str | None:
        """Add a chunk, and return its path. `values` has a `key` column, and the same schema in every chunk."""
        if not values.height:
            return None
        data = parquet_bytes(values)
        self.store.write(path := self._path(data), data)
        return path

    def fill(
        self,
        attempt: Attempt,
        rows: pl.DataFrame,
        compute: Callable[[pl.DataFrame], pl.DataFrame],
        *,
        label: str,
        chunk_rows: int,
    ) -> pl.DataFrame:
        """The value of each of `rows`, in order. `compute` gets only distinct rows with no saved value, if any."""
        keyed = rows.with_columns(row_keys(rows))
        values = [self.load(keyed["key"])]
        missing = keyed.unique("key", maintain_order=True).join(values[0], on="key", how="anti", maintain_order="left")
        with progress(label, missing.height) as advance:
            for chunk in missing.iter_slices(chunk_rows):
                values.append(compute(chunk.drop("key")).with_columns(chunk["key"]))
                self.save(values[-1])
                attempt.usage.model_calls += chunk.height
                advance(chunk.height)
        if missing.height:
            self.compact()
        known = pl.concat(values, how="diagonal")
        return keyed.select("key").join(known, on="key", how="left", maintain_order="left").drop("key")
