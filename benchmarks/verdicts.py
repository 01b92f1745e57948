"""Reading verdicts, beside the usual one-pattern parsers, and the time and memory of selecting from 20 M comments."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.clock import peak_memory
from benchmarks.table import REAL_DATA, Row, main
from subground.corpus import Extract
from subground.corpus.parts import PartWriter
from subground.corpus.schema import stored
from subground.sample.redditors import simulate
from subground.solar.settings import Selection
from subground.solar.situations import select_verdicts
from subground.solar.verdicts import with_verdicts
from subground.store import Attempt, Runner, Store

_USUAL_PATTERN = r"(?i)\b(NTA|YTA|ESH|NAH|YWBTA|YWNBTA|INFO)\b"
_COMMENTS_A_POST = 50
_CHUNK = 200_000
_ROW = pl.col("row")


def measure(quick: bool = False) -> list[Row]:
    return [*_reading(20_000 if quick else 1_000_000), _selecting(100_000 if quick else 20_000_000)]


def _texts() -> tuple[pl.Series, pl.Series]:
    """Stories and comments."""
    if REAL_DATA.is_dir():
        stories = pl.read_parquet(REAL_DATA / "tables" / "aita-crowd-verdicts-2019.parquet")["selftext"]
        return stories, pl.read_parquet(REAL_DATA / "tables" / "aitah-threads-2023.parquet")["body"]
    simulation = simulate(verdicts=2000)
    return simulation.situations["story"], pl.Series([comment["body"] for comment in simulation.comments])


def _varied(texts: pl.Series) -> pl.Expr:
    """A text for each row, made distinct so that no dictionary encoding can spare the work."""
    return pl.format("{} {}", pl.lit(texts).gather(_ROW.hash() % texts.len()), _ROW)


def _reading(count: int) -> list[Row]:
    import duckdb

    comments = pl.select(row=pl.int_range(count)).select(body=_varied(_texts()[1]))
    bodies, usual, database = comments["body"].to_list(), re.compile(_USUAL_PATTERN), duckdb.connect()
    database.from_arrow(comments.to_arrow()).create("comments")
    query = "select count(*) filter (regexp_extract(body, ?) != '') from comments"
    ours = with_verdicts(comments.lazy()).select(pl.col("verdict").count())
    ways: list[tuple[str, Callable[[], object], str]] = [
        ("subground", lambda: ours.collect(engine="streaming"), "with quotations, mentions, conflicts and edits"),
        ("DuckDB", lambda: database.execute(query, [_USUAL_PATTERN]).fetchall(), "the first code only"),
        ("Python's re", lambda: [usual.search(body) for body in bodies], "the first code only"),
    ]
    rows = []
    for way, read, note in ways:
        started = time.perf_counter()
        read()
        rows.append(Row(f"Read the verdicts of {count:,} comments", way, time.perf_counter() - started, note))
    return rows


def _selecting(count: int) -> Row:
    # A process for each step, so that the peak is the selection's own.
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool,
    ):
        extract = pool.submit(write_extract, folder, count).result()
        seconds, peak = pool.submit(select, folder, extract).result()
    return Row(f"Select from {count:,} comments", "subground", seconds, peak)


def write_extract(folder: str, count: int) -> Extract:
    """Parts as ingestion writes them. All comments are top-level, which is the worst case for the tally."""
    attempt, (stories, bodies) = Attempt(Store.open(folder, create=True), "input", "benchmark"), _texts()
    writer = PartWriter(attempt, ThreadPoolExecutor(1))
    long_tail = ((_ROW.hash(1) % 2**32 / 2**32) ** 2 * count / 5).cast(pl.Int64)
    for start in range(0, count, _CHUNK):
        rows = pl.select(row=pl.int_range(start, min(start + _CHUNK, count))).with_columns(
            id=_ROW.cast(pl.String).str.zfill(8),
            post_id=(_ROW // _COMMENTS_A_POST).cast(pl.String),
            subreddit=pl.lit("amitheasshole"),
            author=long_tail.hash().cast(pl.String).str.head(16),
            created=datetime(2020, 1, 1, tzinfo=UTC) + pl.duration(seconds=_ROW),
            title=pl.lit(None, pl.String),
            top_level=True,
            **dict.fromkeys(["removed", "edited", "bot", "moderator", "stickied", "is_submitter", "synthetic"], False),
        )
        absent = {name: pl.lit(None, stored("posts")[name]) for name in ("score", "score_age", "precedence")}
        writer.add("comments", rows.with_columns(body=_varied(bodies), **absent))
        heads = rows.filter(_ROW % _COMMENTS_A_POST == 0)
        writer.add(
            "posts",
            heads.with_columns(id="post_id", title=pl.format("AITA {}?", _ROW), body=_varied(stories), **absent),
        )
    writer.finish()
    post_files, comment_files = (
        tuple(file for name, file in attempt.files.items() if name.startswith(kind)) for kind in ("posts", "comments")
    )
    return Extract(scope=Selection(), post_files=post_files, comment_files=comment_files, synthetic=True)


def select(folder: str, extract: Extract) -> tuple[float, str]:
    """The seconds that the stage takes, and this process's peak memory."""
    output = Runner(Store.open(folder))(select_verdicts(extract, 8, Selection()))
    return output.seconds, peak_memory()


if __name__ == "__main__":
    main(measure)
