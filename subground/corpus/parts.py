"""Parts: the Parquet files that hold one dump's rows, and the index that says what is in each."""

import io
from concurrent.futures import Executor, Future

import polars as pl

from subground.corpus.schema import SCHEMAS, TIME, Kind, stored
from subground.store import Attempt

HELD_BYTES = 64 << 20
OWN_FILE_BYTES = 4 << 20
_ROW_BYTES = 150  # about what a row takes in memory, besides its text
_ROW_GROUP = 1 << 14

INDEX = pl.Schema(
    {
        "part": pl.String(),
        "kind": pl.String(),
        "subreddit": pl.String(),
        "rows": pl.Int64(),
        "first": TIME,
        "last": TIME,
        "synthetic": pl.Boolean(),
    }
)


class PartWriter:
    """Holds rows until there are enough for large files, and then has `thread` write them while more arrive.

    Each time, a subreddit with many rows gets a file of its own, and the others share one.
    """

    def __init__(self, attempt: Attempt, thread: Executor) -> None:
        self.attempt, self.thread = attempt, thread
        self.held: dict[Kind, list[pl.DataFrame]] = {kind: [] for kind in SCHEMAS}
        self.held_bytes = dict.fromkeys(SCHEMAS, 0)
        self.writing: Future[None] = thread.submit(lambda: None)
        self.index = [INDEX.to_frame()]

    def add(self, kind: Kind, rows: pl.DataFrame) -> None:
        if rows.height:
            size = pl.sum_horizontal(pl.col("title", "body").str.len_bytes()).cast(pl.Int64) + _ROW_BYTES
            self.held[kind].append(rows.select(*stored(kind), "synthetic", size=size))
            self.held_bytes[kind] += int(self.held[kind][-1]["size"].sum())
        if sum(self.held_bytes.values()) >= HELD_BYTES:
            self._flush(max(self.held_bytes, key=self.held_bytes.__getitem__))

    def finish(self) -> pl.DataFrame:
        """Write what is left, and return the index."""
        for kind in SCHEMAS:
            if self.held[kind]:
                self._flush(kind)
        self.writing.result()
        return pl.concat(self.index)

    def _flush(self, kind: Kind) -> None:
        self.writing.result()
        self.writing = self.thread.submit(self._write, kind, pl.concat(self.held[kind]))
        self.held[kind], self.held_bytes[kind] = [], 0

    def _write(self, kind: Kind, rows: pl.DataFrame) -> None:
        large = pl.col("size").sum().over("subreddit") >= OWN_FILE_BYTES
        for part in rows.with_columns(owner=pl.when(large).then("subreddit")).partition_by("owner"):
            name, buffer = f"{kind}-{len(self.index):05}", io.BytesIO()
            ordered = part.select(stored(kind).names()).sort("subreddit", "created", maintain_order=True)
            ordered.write_parquet(buffer, compression_level=1, row_group_size=_ROW_GROUP)
            self.attempt.write(name, buffer.getvalue(), ".parquet")
            listed = part.group_by("subreddit").agg(
                pl.col("synthetic").any(),
                part=pl.lit(name),
                kind=pl.lit(kind),
                rows=pl.len().cast(pl.Int64),
                first=pl.col("created").min(),
                last=pl.col("created").max(),
            )
            self.index.append(listed.select(INDEX.names()).sort("subreddit"))
