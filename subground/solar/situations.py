"""The study's data: the busiest redditors, their verdicts, and the situations that they judged."""

from typing import Any

import polars as pl

from subground.corpus import Extract
from subground.corpus.schema import NOT_A_PERSONS_TEXT
from subground.errors import TooLittleData
from subground.solar.settings import Selection
from subground.solar.splits import repost_marks, split_by, with_originals
from subground.solar.stories import is_situation, story_of, without_flair
from subground.solar.verdicts import without_codes
from subground.solar.votes import tally
from subground.store import Attempt, Funnel, stage


@stage("solar.verdicts", version=2)
def select_verdicts(attempt: Attempt, extract: Extract, redditors: int, selection: Selection) -> None:
    """Write the tables `situations` and `verdicts`. `extract` holds the selection's subreddits and dates.

    A situation's `judges` and `controversial` count none of the studied redditors, so no label shapes them.
    """
    posts, comments = extract.posts(attempt.store), extract.comments(attempt.store)
    candidates = _candidates(posts, attempt.funnel)
    counted = Funnel()
    votes = tally(comments, candidates.select("post_id", "poster"), redditors, counted)
    unjudged = ~pl.col("post_id").is_in(votes.busiest["post_id"].implode())
    judged = attempt.funnel.drop(candidates, "posts", {"judged by none of the busiest redditors": unjudged})
    attempt.funnel.steps.extend(counted.steps)

    stories = _rows(posts, judged["post_id"]).select(
        post_id="id", title=without_flair(pl.col("title")), story=story_of(pl.col("body"))
    )
    judges, acceptable = pl.col("judges").fill_null(0), pl.col("acceptable")
    majority = pl.max_horizontal(acceptable, judges - acceptable) / judges
    situations = (
        judged.join(stories, on="post_id")
        .join(votes.crowd, on="post_id", how="left")
        .select(
            "post_id",
            "created",
            "title",
            "story",
            split=split_by(selection.split, selection.seed),
            judges=judges,
            controversial=pl.when(judges >= selection.min_judges).then(majority < selection.controversial_below),
        )
        .sort("post_id")
    )
    reasons = _rows(comments, votes.busiest["comment_id"]).select(
        comment_id="id", comment=without_codes(pl.col("body"))
    )
    verdicts = (
        votes.busiest.join(reasons, on="comment_id")
        .join(situations.select("post_id", "split"), on="post_id")
        .select("redditor", "post_id", "comment_id", "created", "comment", "label", "split")
        .sort("redditor", "post_id")
    )
    attempt.table("situations", situations, preview=["split", "judges", "controversial"])
    attempt.table("verdicts", verdicts)
    attempt.table("redditors", by_redditor(verdicts), preview=["redditor", "verdicts", "acceptable_share"])
    attempt.metrics.update(_table_one(situations, verdicts))


def by_redditor(verdicts: pl.DataFrame) -> pl.DataFrame:
    """Each redditor's `verdicts` and `acceptable_share`, and whether they are one of the two most `skewed`."""
    skew = (pl.col("acceptable_share") - 0.5).abs().round(12)
    return (
        verdicts.group_by("redditor")
        .agg(pl.col("comment_id").min(), verdicts=pl.len(), acceptable_share=pl.col("label").mean())
        .sort(skew, "verdicts", "comment_id", descending=[True, True, False])
        .with_columns(skewed=pl.int_range(pl.len()) < 2)
        .sort("verdicts", "comment_id", descending=[True, False])  # a pseudonym would differ between stores
        .drop("comment_id")
    )


def _candidates(posts: pl.LazyFrame, funnel: Funnel) -> pl.DataFrame:
    """Every post that is a situation, without its text, which would not fit in memory."""
    title, story = pl.col("title"), pl.col("story")
    reasons = {
        **NOT_A_PERSONS_TEXT,
        "an update, meta or forum post": ~is_situation(title),
        "no story": story == "",
    }
    described = (
        posts.with_columns(story=story_of(pl.col("body")))
        .select(
            "created",
            post_id="id",
            poster="author",
            **repost_marks(without_flair(title), story, pl.col("author")),
            **reasons,
        )
        .collect(engine="streaming")
    )
    kept = funnel.drop(described, "posts", {reason: pl.col(reason) for reason in reasons}).drop(*reasons)
    if kept.is_empty():
        raise TooLittleData("The store has no post that asks for a verdict. Ingest r/AmItheAsshole's posts too.")
    return with_originals(kept)


def _rows(frame: pl.LazyFrame, ids: pl.Series) -> pl.DataFrame:
    return frame.filter(pl.col("id").is_in(ids.implode())).collect(engine="streaming")


def _table_one(situations: pl.DataFrame, verdicts: pl.DataFrame) -> dict[str, Any]:
    redditors = by_redditor(verdicts)
    skewed = verdicts.join(redditors.filter("skewed"), on="redditor", how="semi")
    return {
        "redditors": redditors.height,
        "instances": verdicts.height,
        "situations": situations.height,
        "most_instances": redditors["verdicts"].max(),
        "fewest_instances": redditors["verdicts"].min(),
        "acceptable": verdicts["label"].sum(),
        "unacceptable": (~verdicts["label"]).sum(),
        "skewed_acceptable": skewed["label"].sum(),
        "skewed_unacceptable": (~skewed["label"]).sum(),
        "controversial_situations": situations["controversial"].sum(),
        "situations_of_unknown_controversy": situations["controversial"].null_count(),
        **{f"{split}_instances": (verdicts["split"] == split).sum() for split in ("train", "validation", "test")},
    }
