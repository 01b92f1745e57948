"""Which of a store's subreddits the study reads."""

from collections.abc import Collection

import polars as pl

from subground.corpus.subreddits import TRAINING, VERDICTS
from subground.errors import TooLittleData


def question_subreddits(stored: pl.DataFrame, named: Collection[str], for_verdicts: Collection[str]) -> list[str]:
    """Those of `named` that have posts and comments in `stored`, which is `Corpus.subreddits()`.

    With none named, it is all but those that serve for verdicts, or came only as fine-tuning text.
    """
    subreddit = pl.col("subreddit")
    if named:
        wanted = subreddit.is_in(list(named))
    else:
        wanted = ~subreddit.is_in([VERDICTS, *for_verdicts]) & (pl.col("given") | (subreddit != TRAINING))
    found = stored.filter(wanted, pl.col("posts") > 0, pl.col("comments") > 0)["subreddit"].to_list()
    if not found:
        which = ", ".join(f"r/{name}" for name in named) or "any question subreddit"
        raise TooLittleData(
            f"The store lacks the posts or the comments of {which}. Ingest both, or change --subreddit."
        )
    return found
