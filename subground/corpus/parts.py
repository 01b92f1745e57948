"""Parts: the Parquet files that hold one dump's rows, and the index that says what is in each."""

import io

import polars as pl

from subground.corpus.schema import SCHEMAS, TIME, Kind, stored
from subground.store import Attempt

HELD_BYTES = 128 << 20
OWN_FILE_BYTES = 4 << 20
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
    """Holds rows until there are enough for large files, and writes them sorted by subreddit and time.

    Each time, a subreddit with many rows gets a file of its own, and the others share one.
    """

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.held: dict[Kind, list[pl.DataFrame]] = {kind: [] for kind in SCHEMAS}
        self.held_bytes = dict.fromkeys(SCHEMAS, 0)
        self.index = [INDEX.to_frame()]

    def add(self, kind: Kind, rows: pl.DataFrame) -> None:
        if rows.height:
            self.held[kind].append(rows)
            self.held_bytes[kind] += rows.select(_row_bytes().sum()).item()
        if sum(self.held_bytes.values()) >= HELD_BYTES:
            self._flush(max(self.held_bytes, key=self.held_bytes.__getitem__))

    def finish(self) -> pl.DataFrame:
        """Write what is left, and return the index."""
        for kind in SCHEMAS:
            if self.held[kind]:
                self._flush(kind)
        return pl.concat(self.index)

    def _flush(self, kind: Kind) -> None:
        rows = pl.concat(self.held[kind]).sort("subreddit", "created", "id", "precedence")
        self.held[kind], self.held_bytes[kind] = [], 0
        large = _row_bytes().sum().over("subreddit") >= OWN_FILE_BYTES
        for part in rows.with_columns(owner=pl.when(large).then("subreddit")).partition_by("owner"):
            name, buffer = f"{kind}-{len(self.index):05}", io.BytesIO()
            part.select(stored(kind).names()).write_parquet(buffer, compression_level=1, row_group_size=_ROW_GROUP)
            self.attempt.write(name, buffer.getvalue(), ".parquet")
            listed = part.group_by("subreddit", maintain_order=True).agg(
                pl.col("synthetic").any(),
                rows=pl.len().cast(pl.Int64),
                first=pl.col("created").min(),
                last=pl.col("created").max(),
            )
            self.index.append(listed.with_columns(part=pl.lit(name), kind=pl.lit(kind)).select(INDEX.names()))


def _row_bytes() -> pl.Expr:
    """About what a row takes in memory."""
    return pl.sum_horizontal(pl.col("title", "body").str.len_bytes().cast(pl.Int64)) + 150
