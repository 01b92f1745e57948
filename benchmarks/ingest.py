"""Ingestion beside the usual ways to filter a monthly dump, and beside decoding alone, which is the floor."""

import io
import json
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl
import zstandard

import subground
from benchmarks.ingest_dump import WANTED, write_month
from benchmarks.table import Row, main

# The fields from which the corpus's columns come. The peers only copy them: no pseudonyms, cleaning or sorting.
_COLUMNS = {
    **dict.fromkeys(("id", "subreddit", "author", "body", "link_id", "parent_id", "distinguished"), "VARCHAR"),
    **dict.fromkeys(("created_utc", "updated_on", "retrieved_on"), "DOUBLE"),
    **dict.fromkeys(("edited", "stickied", "is_submitter"), "BOOLEAN"),
    "score": "BIGINT",
    "_meta": "STRUCT(retrieved_2nd_on BIGINT, was_deleted_later BOOLEAN)",
}

Way = Callable[[Path, Sequence[str], Path], None]


def _decoded(dump: Path) -> Any:
    return zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(dump.open("rb"), read_size=1 << 18)


def ours(dump: Path, wanted: Sequence[str], out: Path) -> None:
    subground.ingest(dump, out, wanted)


def decoding(dump: Path, wanted: Sequence[str], out: Path) -> None:
    buffer = bytearray(1 << 20)
    with _decoded(dump) as stream:
        while stream.readinto(buffer):
            pass


def piped_duckdb(dump: Path, wanted: Sequence[str], out: Path) -> None:
    where = f"WHERE subreddit IN {tuple(wanted)}" if wanted else ""
    with subprocess.Popen(["zstd", "-dc", "--long=31", dump], stdout=subprocess.PIPE) as zstd, duckdb.connect() as db:
        assert zstd.stdout
        source = f"read_ndjson('/dev/fd/{zstd.stdout.fileno()}', columns={_COLUMNS})"
        db.sql(f"SET enable_progress_bar = false; COPY (FROM {source} {where}) TO '{out}' (FORMAT parquet)")


def json_loop(dump: Path, wanted: Sequence[str], out: Path) -> None:
    names = set(wanted)
    with io.TextIOWrapper(io.BufferedReader(_decoded(dump), 1 << 20), "utf-8") as lines:
        kept = [{name: row[name] for name in _COLUMNS} for row in map(json.loads, lines) if row["subreddit"] in names]
    pl.DataFrame(kept).write_parquet(out)


_WAYS: dict[Way, str] = {
    ours: "subground",
    decoding: "decoding alone (the floor)",
    piped_duckdb: "`zstd -dc` piped into DuckDB",
    json_loop: "`json.loads` on each line",
}


def race(task: str, dump: Path, wanted: Sequence[str], rounds: dict[Way, int]) -> list[Row]:
    """Each way's best time over its rounds, taken in turn. Fails unless all keep the same rows."""
    seconds: dict[Way, list[float]] = {way: [] for way in rounds}
    ids: list[pl.Series] = []
    for turn in range(max(rounds.values())):
        for way in (way for way in rounds if turn < rounds[way]):
            with TemporaryDirectory() as folder:
                out, started = Path(folder, "out"), time.perf_counter()
                way(dump, wanted, out)
                seconds[way].append(time.perf_counter() - started)
                if out.exists() and not turn:
                    rows = subground.open_store(out).comments() if way is ours else pl.scan_parquet(out)
                    ids.append(rows.select("id").collect()["id"].sort())
    assert all(found.equals(ids[0]) for found in ids), "the ways kept different rows"
    floor = min(seconds[ours]) / min(seconds[decoding])
    notes: dict[Way, str] = {ours: f"{len(ids[0]):,} rows; {floor:.2f} times the floor"}
    return [Row(task, _WAYS[way], min(times), notes.get(way, "")) for way, times in seconds.items()]


def measure(quick: bool = False) -> list[Row]:
    gigabytes, rounds = (0.05, 1) if quick else (2.1, 3)
    with TemporaryDirectory() as folder:
        dump = Path(folder, "month.zst")
        write_month(dump, gigabytes)
        ways: dict[Way, int] = {ours: rounds, decoding: rounds, piped_duckdb: rounds}
        return [
            *race(f"Ingest {gigabytes} GB of comments, 3% wanted", dump, WANTED, ways | {json_loop: 1}),
            *race(f"Ingest {gigabytes} GB of comments, all wanted", dump, (), ways),
        ]


if __name__ == "__main__":
    main(measure)
