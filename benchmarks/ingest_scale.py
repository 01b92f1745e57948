"""Time and peak memory of ingestion at ten times the size, and of reading 20 M comments back without duplicates."""

import io
import multiprocessing
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import zstandard

import subground
from benchmarks.clock import peak_memory, timed
from benchmarks.ingest_dump import WANTED, comments, texts, write_month
from benchmarks.table import Row, main

_FIELDS = ["id", "subreddit", "author", "body", "link_id", "parent_id", "score", "created_utc", "retrieved_on"]


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, str]:
    return timed(lambda: work(*arguments))[0], peak_memory()


def in_new_process(task: str, work: Callable[..., Any], *arguments: Any) -> Row:
    with multiprocessing.get_context("forkserver").Pool(1) as process:
        return Row(task, "subground", *process.apply(_timed, (work, *arguments)))


def growth(month: Path, gigabytes: float) -> list[Row]:
    """The larger file is the month ten times over, which a single job cannot tell from ten months."""
    larger = month.with_name("larger.zst")
    larger.write_bytes(month.read_bytes() * 10)
    rows = []
    for share, wanted in {"3%": WANTED, "all": ()}.items():
        for size, dump in {gigabytes: month, 10 * gigabytes: larger}.items():
            with TemporaryDirectory() as store:
                task = f"Ingest {size:g} GB in a new process, {share} wanted"
                rows.append(in_new_process(task, subground.ingest, dump, store, wanted))
    return rows


def write_comments(path: Path, rows: int, captured_after: int) -> None:
    """One subreddit's first `rows` comments, with only the fields that are kept."""
    step = min(rows, 250_000)
    some = comments(0, step, texts()).with_columns(subreddit=pl.lit("AskReddit"))
    with zstandard.open(path, "wb", cctx=zstandard.ZstdCompressor(level=-5)) as file:
        for first in range(0, rows, step):
            number, lines = pl.int_range(first, first + step), io.BytesIO()
            created = pl.col("created_utc").first() + number
            some.with_columns(
                id=number.cast(pl.String).str.zfill(8), created_utc=created, retrieved_on=created + captured_after
            ).select(_FIELDS).write_ndjson(lines)
            file.write(lines.getbuffer())


def fill(folder: Path, rows: int) -> None:
    """A store of `rows` comments, a quarter of which a second dump has captured again."""
    write_comments(folder / "all.zst", rows, captured_after=60)
    write_comments(folder / "again.zst", rows // 4, captured_after=3600)
    subground.ingest([folder / "all.zst", folder / "again.zst"], folder / "store")


def read_back(store: Path, rows: int) -> None:
    found = subground.open_store(store).comments()
    again = (pl.col("score_age").dt.total_seconds() == 3600).sum()
    totals = found.select(pl.len(), again, pl.col("body").str.len_chars().mean()).collect(engine="streaming")
    assert totals.row(0)[:2] == (rows, rows // 4), "the latest captures were not the ones kept"


def measure(quick: bool = False) -> list[Row]:
    gigabytes, rows = (0.01, 100_000) if quick else (2.1, 20_000_000)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_month(folder / "month.zst", gigabytes)
        fill(folder, rows)
        task = f"Read {rows:,} comments back, a quarter of them stored twice"
        return [*growth(folder / "month.zst", gigabytes), in_new_process(task, read_back, folder / "store", rows)]


if __name__ == "__main__":
    main(measure)
