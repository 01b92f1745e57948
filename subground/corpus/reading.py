"""Reads one dump into parts: decode, pick out lines, parse them, write. The steps overlap on threads."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from subground.corpus import blocks, records
from subground.corpus.broken import BrokenLines
from subground.corpus.compression import damaged
from subground.corpus.dumps import Dump
from subground.corpus.parsing import parse
from subground.corpus.parts import PartWriter
from subground.corpus.pseudonyms import Pseudonyms
from subground.corpus.schema import in_days, in_subreddits
from subground.corpus.settings import Scope
from subground.corpus.sieve import OPENING_LINES, Nominated, Sieve
from subground.errors import SubgroundError
from subground.progress import progress
from subground.store import Attempt

BATCH_BYTES = 32 << 20
_PARSERS = min(os.cpu_count() or 1, 4)


class Batch(NamedTuple):
    """What some nominated lines came to."""

    rows: pl.DataFrame
    faults: pl.DataFrame
    dropped: dict[str, int]


class Reading:
    def __init__(self, attempt: Attempt, dump: Dump, scope: Scope) -> None:
        self.attempt, self.dump, self.scope = attempt, dump, scope
        self.pseudonyms = Pseudonyms(attempt.store)
        self.sieve = Sieve(scope.subreddits)
        self.writing = ThreadPoolExecutor(1, "write")
        self.writer = PartWriter(attempt, self.writing)
        self.broken = BrokenLines(dump, OPENING_LINES)
        self.dropped: Counter[str] = Counter()
        self.open_ended = False

    def run(self) -> pl.DataFrame:
        """Write the parts and the funnel, and return the parts' index."""
        with self.writing:
            self._read()
            lines = self.sieve.lines - self.sieve.empty - self.dropped["blank"]
            self._judge(lines)
            index = self.writer.finish()
        dropped = {"broken": self.broken.count, "no subreddit": self.dropped["no subreddit"]}
        other = lines - sum(dropped.values()) - self.dropped["days"] - int(index["rows"].sum())
        dropped |= {"another subreddit": other, "outside the dates": self.dropped["days"]}
        self.attempt.funnel.count("lines", lines, dropped)
        return index

    def _read(self) -> None:
        pending: deque[Future[Batch]] = deque()
        room = 1  # until the opening lines have shown that this is a dump
        with (
            progress(f"Reading {self.dump.name}", self.dump.size) as advance,
            closing(blocks.blocks(self.dump, advance)) as source,
            ThreadPoolExecutor(_PARSERS, "parse") as parsers,
        ):
            for group in self._groups(source):
                while pending and (pending[0].done() or (group and len(pending) >= room)):
                    self._keep(pending.popleft().result())
                    room = _PARSERS + 1
                if group:
                    pending.append(parsers.submit(self._convert, group))
            for future in pending:
                self._keep(future.result())

    def _judge(self, lines: int) -> None:
        if not lines:
            raise SubgroundError(f"{self.dump.url} is empty. Download it again, or remove it.")
        self.broken.refuse_if_most(self.broken.count, lines, "its")
        if self.open_ended and self.broken.last_line == self.sieve.lines:
            raise damaged(self.dump)

    def _groups(self, source: Iterable[blocks.Block]) -> Iterator[list[Nominated]]:
        """After each block, the nominated lines so far if they are worth a batch, and otherwise none."""
        group: list[Nominated] = []
        held = 0
        for block in source:
            opening, self.open_ended = self.sieve.lines < OPENING_LINES, block.open_ended
            nominated = self.sieve.nominate(block)
            if len(nominated.numbers) or len(nominated.too_long):
                group.append(nominated)
                held += nominated.lines.nbytes + 200 * len(nominated.numbers)
            held += len(block.data) // 8  # so that little is left to do when the file ends
            if held >= BATCH_BYTES or (opening and self.sieve.lines >= OPENING_LINES):
                yield group
                group, held = [], 0
            else:
                yield []
        yield group

    def _convert(self, group: list[Nominated]) -> Batch:
        lines, numbers, too_long = zip(*group, strict=True)
        parsed = parse(pa.chunked_array(lines), pl.Series(np.concatenate(numbers)))
        parsed = records.placed(parsed.lazy()).with_columns(fault=records.fault()).collect(engine="in-memory")
        overlong = pl.select(
            line=pl.Series(np.concatenate(too_long)), fault=pl.lit(f"is longer than {blocks.LINE_LIMIT >> 20} MiB")
        )
        sound = pl.col("fault").is_null()
        asked = sound & pl.col("subreddit").is_not_null() & in_subreddits(self.scope)
        dropped = parsed.select(
            (sound & pl.col("subreddit").is_null()).sum().alias("no subreddit"),
            days=(asked & ~in_days(self.scope)).sum(),
        ).row(0, named=True)
        rows = records.rows(parsed.lazy().filter(asked & in_days(self.scope))).collect(engine="in-memory")
        return Batch(
            rows.with_columns(self.pseudonyms.of_each(rows["author"])),
            pl.concat([parsed.select("line", "fault").drop_nulls(), overlong]),
            dropped | {"blank": sum(map(len, numbers)) - parsed.height},
        )

    def _keep(self, batch: Batch) -> None:
        self.broken.add(batch.faults)
        self.dropped.update(batch.dropped)
        if self.sieve.lines > OPENING_LINES:
            self.broken.refuse_if_most(self.broken.among_opening, self.sieve.opening, "its first")
        self.writer.add("posts", batch.rows.filter("is_post"))
        self.writer.add("comments", batch.rows.filter(~pl.col("is_post")))
