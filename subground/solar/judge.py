"""Judgment prediction: a chat model reads the examples, or without one, the examples vote."""

from collections.abc import Sequence

import polars as pl

from subground.errors import SubgroundError
from subground.models.chat import ask_yes_no, unanswered
from subground.models.embeddings import embed
from subground.models.prompts import Prompt
from subground.models.settings import Chat, Embedder
from subground.solar.ground import Ground, GroundFiles
from subground.solar.history import ITEM, base_rate, keep_probabilities
from subground.solar.logistic import sigmoid
from subground.solar.methods import RETRIEVALS
from subground.solar.sides import SIDES, TRADE_OFF
from subground.solar.values import STORY_CHARACTERS, TEMPLATES
from subground.solar.vectors import matrix, unit
from subground.store import Attempt, File, stage

_PROMPT = TEMPLATES / "judge.jinja"
_TITLE_CHARACTERS, _COMMENT_CHARACTERS = 150, 320

_SPREAD = 0.1  # an example that is this much less similar than another weighs 1/e as much
_UNDECIDED = 0.25  # a vote for each verdict, in units of the nearest example's, so that no vote is certain
_POLES = ("I was wronged, and I had every right to do what I did.", "I was selfish and cruel, and I hurt someone.")

_CASE = ["method", *ITEM]


def vote(prior: pl.Expr, strength: float) -> pl.Expr:
    """The share of a group of examples that is acceptable, weighted by similarity and drawn towards `prior`."""
    similarity = pl.col("similarity").cast(pl.Float64)
    weight = ((similarity - similarity.max()) / _SPREAD).exp()
    return (((weight * pl.col("label")).sum() + strength * prior) / (weight.sum() + strength)).round(9)


def _voted(
    attempt: Attempt, embedder: Embedder, ground: Ground, cases: pl.DataFrame, examples: pl.DataFrame
) -> pl.Series:
    votes = examples.group_by(_CASE).agg(probability=vote(pl.lit(0.5), 2 * _UNDECIDED))
    voted = cases.join(votes, on=_CASE, how="left", maintain_order="left")["probability"]
    if not voted.has_nulls():
        return voted
    # With no example, the story is compared with a blameless one and a guilty one.
    blameless, guilty = unit(embed(attempt, embedder, _POLES))
    lean = matrix(ground.situation_vectors) @ (blameless - guilty)
    unaided = cases["post_id"].replace_strict(ground.situation_vectors["post_id"], sigmoid(lean / _SPREAD).round(9))
    return voted.fill_null(unaided)


def _shortened(column: str, characters: int) -> pl.Expr:
    text = pl.col(column).str.replace_all(r"\s+", " ")
    return pl.when(text.str.len_chars() > characters).then(text.str.head(characters) + "...").otherwise(text)


def precedents(ground: Ground) -> pl.DataFrame:
    """Each row of the history, as `past`, with its title, its comment, and the values that the comment shows."""
    made = ground.trade_offs.group_by(ITEM).agg(trade_offs=TRADE_OFF.str.join("; "))
    basic = ground.schwartz.group_by(ITEM)
    return (
        ground.history.with_row_index("past")
        .join(ground.stories.select("post_id", "title"), on="post_id")
        .join(made, on=ITEM, how="left")
        .join(basic.agg(pl.col("schwartz").unique().sort().str.join(", ")), on=ITEM, how="left")
        .select("past", "title", "comment", "trade_offs", "schwartz")
    )


def prompts_for(ground: Ground, cases: pl.DataFrame, examples: pl.DataFrame) -> list[Prompt]:
    """A prompt for each case (method, redditor, post_id). None holds a cluster's name, or names a person."""
    past = precedents(ground).with_columns(
        _shortened("title", _TITLE_CHARACTERS), _shortened("comment", _COMMENT_CHARACTERS)
    )
    by_row = {row["past"]: row for row in past.join(examples.select("past", "label").unique(), on="past").to_dicts()}
    opposed = pl.concat_str(SIDES, separator=" vs. ").str.join("; ")
    stories = ground.stories.select("post_id", "title", pl.col("story").str.head(STORY_CHARACTERS)).join(
        ground.conflicts.group_by("post_id").agg(conflicts=opposed), on="post_id", how="left"
    )
    by_post = stories.rows_by_key("post_id", named=True, unique=True)
    asked = cases.join(examples.group_by(_CASE).agg("past"), on=_CASE, how="left", maintain_order="left")
    return [
        Prompt(_PROMPT, shows=RETRIEVALS[method].shows, examples=[by_row[row] for row in rows or ()], **by_post[post])
        for method, post, rows in asked.select("method", "post_id", "past").iter_rows()
    ]


def judged(
    attempt: Attempt,
    by: Chat | Embedder,
    ground: Ground,
    items: pl.DataFrame,
    examples: pl.DataFrame,
    methods: Sequence[str],
) -> pl.DataFrame:
    """The `probability` of "acceptable" for each method and item.

    An item that a chat model leaves unanswered is counted, and gets the person's base rate: leaving it out would
    score the methods on different items.
    """
    cases = pl.DataFrame({"method": methods}).join(items, how="cross", maintain_order="left_right")
    if isinstance(by, Embedder):
        return cases.with_columns(probability=_voted(attempt, by, ground, cases, examples))
    replies = ask_yes_no(attempt, by, prompts_for(ground, cases, examples))
    attempt.funnel.count("prompts to the judge", cases.height, unanswered(replies))
    answers = pl.Series("probability", [reply.value for reply in replies], dtype=pl.Float64)
    if answers.null_count() == len(answers):
        raise SubgroundError(f"The judge {by} gave no yes or no. Set models.judge.model to an abler one.")
    attempt.metrics["unanswered"] = answers.null_count()
    return cases.with_columns(answers).with_columns(pl.col("probability").fill_null(base_rate(ground.history)))


@stage("solar.judge", version=1, reads=[_PROMPT])
def judge(
    attempt: Attempt, ground: GroundFiles, items: File, examples: File, methods: tuple[str, ...], by: Chat | Embedder
) -> None:
    """Write `probabilities`, for validation and test items. All methods share the stage, and so one batch."""
    tables = attempt.store.table(items), attempt.store.table(examples)
    probabilities = judged(attempt, by, Ground.read(attempt.store, ground), *tables, methods)
    keep_probabilities(attempt, probabilities)
    attempt.metrics["judgments"] = probabilities.height
