"""The corpus: every post and comment that a store has ingested."""

import os
from collections.abc import Iterable
from datetime import date
from functools import cache, partial
from pathlib import PurePosixPath
from typing import NamedTuple

import polars as pl

from subground.corpus.extract import Extract
from subground.corpus.pseudonyms import Pseudonyms
from subground.corpus.schema import Kind, in_days, in_subreddits
from subground.corpus.settings import Day, Scope, checked_scope
from subground.corpus.sources import index_of, receipt_of, whole_sources
from subground.store import File, Store, fingerprint

_ASKED = "corpus/asked"


class Input(NamedTuple):
    """A dump's file name, how many of its rows were kept, and a digest of those rows as the store holds them."""

    name: str
    rows: int
    digest: str


class Corpus:
    """Each call sees the store as it is then, and raises if one of its sources is damaged.

    A `frozen` corpus keeps its first view, so that a dump which lands during a run is in none of its results.
    """

    def __init__(self, store: Store, *, frozen: bool = False) -> None:
        self.store = store
        self._sources = cache(partial(whole_sources, store)) if frozen else partial(whole_sources, store)

    def posts(self) -> pl.LazyFrame:
        """Every post, as last captured. `extract` is quicker for a few subreddits or days of a large store."""
        return self._extract(Scope()).posts(self.store)

    def comments(self) -> pl.LazyFrame:
        """Every comment, as last captured. `extract` is quicker for a few subreddits or days of a large store."""
        return self._extract(Scope()).comments(self.store)

    def extract(self, subreddits: str | Iterable[str], since: Day = None, until: Day = None) -> Extract:
        """The files that hold these subreddits from one day to another, both included. It reads none of them."""
        scope = checked_scope(subreddits, since, until)
        if not scope.subreddits:
            return Extract(scope=scope, post_files=(), comment_files=(), synthetic=False)
        return self._extract(scope)

    def subreddits(self) -> pl.DataFrame:
        """For each `subreddit`: `posts`, `comments`, `first`, `last`, `synthetic` and `given`. It reads no rows.

        A row that two different dumps hold counts twice. `given` is true if the user named the subreddit or gave a
        file that was kept whole, and false if it came only by the default for monthly files.
        """
        outputs = self._sources()
        kept_whole = [number for number, output in enumerate(outputs) if not receipt_of(output).scope.subreddits]
        index = index_of(self.store, outputs)
        digests = [outputs[source][part].digest for source, part in index.select("source", "part").iter_rows()]
        rows = pl.col("rows").filter
        first_copy = pl.col("digest").is_first_distinct()
        return (
            index.with_columns(digest=pl.Series(digests, dtype=pl.String))
            .group_by("subreddit")
            .agg(
                posts=rows(first_copy, kind="posts").sum(),
                comments=rows(first_copy, kind="comments").sum(),
                first=pl.col("first").min(),
                last=pl.col("last").max(),
                synthetic=pl.col("synthetic").any(),
                given=pl.col("source").is_in(kept_whole).any(),
            )
            .with_columns(pl.col("given") | pl.col("subreddit").is_in(self._asked()))
            .sort("subreddit")
        )

    def last_day(self, subreddits: Iterable[str], until: date) -> date:
        """The day of the last row in any of these subreddits, or `until` if that is earlier."""
        last: date = max(self.subreddits().filter(pl.col("subreddit").is_in(list(subreddits)))["last"]).date()
        return min(last, until)

    def sources(self) -> list[Input]:
        """What each dump gave, by name."""
        inputs = {
            Input(
                receipt_of(output).dump.name,
                output.metrics["posts"] + output.metrics["comments"],
                fingerprint(output.files),
            )
            for output in self._sources()
        }
        return sorted(inputs)

    def pseudonym(self, username: str) -> str:
        """The `author` of this redditor's rows. The name may have `u/` before it."""
        return Pseudonyms(self.store).of(username.strip().rstrip("/").rpartition("/")[2])

    def remember_asked(self, subreddits: Iterable[str]) -> None:
        """Note that the user named these subreddits."""
        for name in set(subreddits).difference(self._asked()):
            self.store.write(f"{_ASKED}/{name}.json", b"{}")

    def _asked(self) -> list[str]:
        return [PurePosixPath(path).stem for path in self.store.list(_ASKED)]

    def _extract(self, scope: Scope) -> Extract:
        outputs = self._sources()
        needed = index_of(self.store, outputs).filter(in_subreddits(scope), in_days(scope, "first", "last"))

        def files(kind: Kind) -> tuple[File, ...]:
            """In an order that only their content decides. Two copies of a dump give equal parts, which count once."""
            parts = needed.filter(kind=kind).group_by("source", "part").agg(pl.col("first").min())
            found = [(first, outputs[source][part]) for source, part, first in parts.iter_rows()]
            found.sort(key=lambda pair: (pair[0], pair[1].digest, pair[1].path))
            return tuple({file.digest: file for _, file in found}.values())

        synthetic = needed["synthetic"].any()
        return Extract(scope=scope, post_files=files("posts"), comment_files=files("comments"), synthetic=synthetic)


def open_store(url: str | os.PathLike[str]) -> Corpus:
    """The corpus in a store, which is a folder or an `s3://` prefix."""
    return Corpus(Store.open(url))
