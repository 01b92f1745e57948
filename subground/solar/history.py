"""The wall between what a method may know and what it is tested on.

Every later stage but the evaluation reads these tables, none of which holds a test item's verdict or comment.
"""

import polars as pl

from subground.errors import TooLittleData
from subground.store import Attempt, File, stage

ITEM = ["redditor", "post_id"]
PROBABILITIES = pl.Schema({**dict.fromkeys([*ITEM, "method", "split"], pl.String), "probability": pl.Float64})


def base_rate(history: pl.DataFrame) -> pl.Expr:
    """The share of a `redditor`'s past verdicts that are "acceptable". A thin history is drawn towards everyone's."""
    everyone = (history["label"].sum() + 1) / (history.height + 2)
    redditor, rate = history.group_by("redditor").agg((pl.col("label").sum() + 2 * everyone) / (pl.len() + 2))
    return pl.col("redditor").replace_strict(redditor, rate, default=everyone)


def keep_probabilities(attempt: Attempt, rows: pl.DataFrame) -> None:
    """How every method hands on its probabilities of "acceptable", for validation and test items."""
    table = rows.select(PROBABILITIES.names()).cast(PROBABILITIES)
    attempt.table("probabilities", table, preview=["method", "split", "probability"])


@stage("solar.history", version=1)
def divide(attempt: Attempt, situations: File, verdicts: File) -> None:
    """Write `stories`, `history` (the training verdicts), `items` (what to predict) and `validation` (its labels)."""
    given = attempt.store.table(verdicts).sort(ITEM)
    split, day = pl.col("split"), pl.col("created").dt.to_string("%F")
    history, items = given.filter(split == "train"), given.filter(split != "train")
    if history.is_empty() or given.filter(split == "test").is_empty():
        raise TooLittleData(
            f"The busiest redditors gave {given.height} verdicts, too few to split into a history and a test. "
            "Ingest more of r/AmItheAsshole."
        )
    stories = attempt.store.table(situations).select("post_id", "title", "story", training=split == "train")
    attempt.table("stories", stories.sort("post_id"))
    attempt.table("history", history.select(*ITEM, "comment_id", "comment", "label"))
    attempt.table("items", items.select(*ITEM, "split"))
    attempt.table("validation", items.filter(split == "validation").select(*ITEM, "label"))
    attempt.metrics.update(
        history=history.height,
        items=items.height,
        redditors_with_history=history["redditor"].n_unique(),
        **given.select(first_day=day.min(), last_day=day.max()).row(0, named=True),
    )
