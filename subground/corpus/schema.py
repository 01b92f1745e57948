"""The columns of posts and comments, which are the same for every era."""

from datetime import UTC, datetime, time
from typing import Literal

import polars as pl

from subground.corpus.settings import EARLIEST, LATEST, Scope

Kind = Literal["posts", "comments"]

TIME = pl.Datetime("us", "UTC")
_SHARED = pl.Schema(
    {
        "id": pl.String(),
        "subreddit": pl.String(),
        "author": pl.String(),
        "created": TIME,
        "body": pl.String(),
        "removed": pl.Boolean(),
        "score": pl.Int64(),
        "score_age": pl.Duration("us"),
        "edited": pl.Boolean(),
        "bot": pl.Boolean(),
        "moderator": pl.Boolean(),
        "stickied": pl.Boolean(),
    }
)
SCHEMAS: dict[Kind, pl.Schema] = {
    "posts": pl.Schema({**_SHARED, "title": pl.String()}),
    "comments": pl.Schema({**_SHARED, "post_id": pl.String(), "top_level": pl.Boolean(), "is_submitter": pl.Boolean()}),
}


def stored(kind: Kind) -> pl.Schema:
    """The columns of the Parquet files. Of a row's copies, the one with the highest `precedence` counts."""
    return pl.Schema({**SCHEMAS[kind], "precedence": pl.UInt64()})


def in_subreddits(scope: Scope) -> pl.Expr:
    return pl.col("subreddit").is_in(scope.subreddits) if scope.subreddits else pl.lit(True)


def in_days(scope: Scope, first: str = "created", last: str = "created") -> pl.Expr:
    """Whether the times from column `first` to column `last` touch the scope's days."""
    if (scope.since, scope.until) == (EARLIEST, LATEST):
        return pl.lit(True)
    since, until = datetime.combine(scope.since, time.min, UTC), datetime.combine(scope.until, time.max, UTC)
    return (pl.col(last) >= since) & (pl.col(first) <= until)


TAKEN_DOWN = ("[deleted]", "[removed]")
"""What Reddit leaves in place of a text."""
NOT_A_PERSONS_TEXT = {
    "deleted or removed": pl.col("removed") | pl.col("body").is_null(),
    "by a bot, or a moderator's notice": pl.col("bot") | pl.col("moderator") | pl.col("stickied"),
}
"""The reasons for which every study drops a row."""
