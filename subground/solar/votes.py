"""Every judge's vote on every situation, tallied in a fixed share of the memory that the comments would take."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl

from subground.corpus.schema import NOT_A_PERSONS_TEXT
from subground.errors import TooLittleData
from subground.progress import progress
from subground.solar.verdicts import ACCEPTABLE, with_verdicts
from subground.store import Funnel

_PARTS = 32
_COMMENTS = "comments"

_NOT_A_VERDICT = {
    "a reply to another comment": ~pl.col("top_level"),
    **NOT_A_PERSONS_TEXT,
    "deleted or removed": NOT_A_PERSONS_TEXT["deleted or removed"] | pl.col("author").is_null(),
}
_NOT_A_VOTE = {
    "on no situation": pl.col("situation").is_null(),
    "by the poster": pl.col("is_submitter") | (pl.col("author") == pl.col("poster")),
    "codes of both sides": pl.col("verdict").is_null() & pl.col("torn"),
    "no verdict code": pl.col("verdict").is_null(),
    "INFO": pl.col("verdict") == "INFO",
}


class Votes(NamedTuple):
    """`busiest`: redditor, post_id, comment_id, created, label. `crowd`: post_id, judges, acceptable (a count)."""

    busiest: pl.DataFrame
    crowd: pl.DataFrame


def tally(comments: pl.LazyFrame, posters: pl.DataFrame, redditors: int, funnel: Funnel) -> Votes:
    """The votes of the busiest `redditors` on the situations in `posters` (post_id, poster), and everyone else's.

    The comments stream once. Their verdicts go to scratch files, divided by post so that each can be settled alone.
    """
    with TemporaryDirectory(prefix="subground-votes-") as scratch:
        _divide(comments, Path(scratch))
        parts = sorted(Path(scratch).glob("*/"))
        counted = Funnel()
        with progress("Tallying votes", len(parts)) as advance:
            for part in parts:
                _settle(pl.read_parquet(part / "*.parquet"), posters, counted).write_parquet(part / "votes")
                advance(1)
        dropped: Counter[str] = Counter()
        for step in counted.steps:
            dropped[step.reason] += step.dropped
        votes = pl.scan_parquet([part / "votes" for part in parts], glob=False, hive_partitioning=False)
        total = votes.select(pl.len()).collect().item() if parts else 0
        if not total:
            raise TooLittleData("No comment gives a verdict on a situation. Ingest the comments with their posts.")
        chosen = pl.col("redditor").is_in(_busiest(votes, redditors).implode())
        busiest = votes.filter(chosen).collect(engine="streaming")
        crowd = (
            votes.filter(~chosen & pl.col("post_id").is_in(busiest["post_id"].unique().implode()))
            .group_by("post_id")
            .agg(judges=pl.len(), acceptable=pl.col("label").sum())
            .collect(engine="streaming")
        )
    others = {"by a redditor who is not among the busiest": total - busiest.height}
    funnel.count(_COMMENTS, total + dropped.total(), {**dropped, **others})
    return Votes(busiest, crowd)


def _divide(comments: pl.LazyFrame, folder: Path) -> None:
    flags = {reason: condition.fill_null(False) for reason, condition in _NOT_A_VERDICT.items()}
    worth_reading = pl.when(~pl.any_horizontal(*flags)).then("body")
    (
        with_verdicts(comments.with_columns(**flags).with_columns(body=worth_reading))
        .select("id", "post_id", "author", "created", "is_submitter", "verdict", "torn", *flags)
        .sink_parquet(
            pl.PartitionBy(folder, key={"part": pl.col("post_id").hash() % _PARTS}, include_key=False),
            compression="lz4",
            row_group_size=1 << 15,
            mkdir=True,
        )
    )


def _settle(comments: pl.DataFrame, posters: pl.DataFrame, funnel: Funnel) -> pl.DataFrame:
    """One vote for each author and post: the first that they gave."""
    comments = comments.join(posters.with_columns(situation=True), on="post_id", how="left")
    reasons = {**{reason: pl.col(reason) for reason in _NOT_A_VERDICT}, **_NOT_A_VOTE}
    given = funnel.drop(comments, _COMMENTS, reasons).select(
        "post_id", "created", redditor="author", comment_id="id", label=pl.col("verdict").is_in(ACCEPTABLE)
    )
    votes = given.sort("created", "comment_id").unique(["redditor", "post_id"], keep="first")
    funnel.count(_COMMENTS, given.height, {"a second verdict on the same post": given.height - votes.height})
    return votes


def _busiest(votes: pl.LazyFrame, redditors: int) -> pl.Series:
    """Pseudonyms differ from store to store, so a tie goes by comment id: the same dumps give the same people."""
    counts = votes.group_by("redditor").agg(pl.len(), pl.col("comment_id").min())
    return counts.top_k(redditors, by=["len", "comment_id"], reverse=[False, True]).collect(engine="streaming")[
        "redditor"
    ]
