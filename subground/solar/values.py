"""Open-ended values: the conflicts in each situation, and the trade-offs in each training comment."""

from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field

from subground.errors import SubgroundError
from subground.models.chat import ask, unanswered
from subground.models.prompts import Prompt
from subground.models.settings import Chat
from subground.models.sheets import Sheet, offer
from subground.solar.catalogue import CATALOGUE
from subground.solar.history import ITEM
from subground.solar.matcher import Matcher
from subground.solar.matching import matched_conflicts, matched_trade_offs
from subground.solar.sides import CONFLICTS, SIDES, TRADE_OFFS, WINNER
from subground.store import Attempt, File, stage

TEMPLATES = Path(__file__).parent / "templates"
_CONFLICTS_PROMPT = TEMPLATES / "conflicts.jinja"
_TRADE_OFFS_PROMPT = TEMPLATES / "trade_offs.jinja"

STORY_CHARACTERS = 3000  # the subreddit's own limit, which keeps a prompt's cost in bounds
_COMMENT_CHARACTERS = 1500
_VALUE_CHARACTERS = 80

SHEET = Sheet(
    name="trade_offs",
    question="Which of the two values does the comment put first? Say neither if they are not at stake in the story.",
    choices=("first", "second", "neither"),
)


class Conflict(BaseModel):
    poster_value: str
    other_value: str


class Conflicts(BaseModel):
    conflicts: list[Conflict] = Field(max_length=3)


class TradeOff(BaseModel):
    conflict: int = Field(ge=1, le=3)
    put_first: Literal["poster", "other"]


class TradeOffs(BaseModel):
    trade_offs: list[TradeOff] = Field(max_length=3)
    values: list[str] = Field(max_length=3)


def _tidy(value: pl.Expr) -> pl.Expr:
    """One spelling for "Family  Loyalty." and "family loyalty"."""
    text = value.str.replace_all(r"\s+", " ").str.head(_VALUE_CHARACTERS).str.strip_chars(' ."').str.to_lowercase()
    return text.str.head(1).str.to_uppercase() + text.str.slice(1)


def asked_conflicts(attempt: Attempt, chat: Chat, stories: pl.DataFrame) -> pl.DataFrame:
    """The conflicts that a chat model names in each story."""
    shown = stories.select("title", pl.col("story").str.head(STORY_CHARACTERS))
    replies = ask(attempt, chat, [Prompt(_CONFLICTS_PROMPT, **story) for story in shown.to_dicts()], Conflicts)
    named = [
        (post_id, conflict.poster_value, conflict.other_value)
        for post_id, reply in zip(stories["post_id"], replies, strict=True)
        if reply.value
        for conflict in reply.value.conflicts
    ]
    poster, other = map(pl.col, SIDES)
    weight = 1 / (pl.col("rank") + 1)
    conflicts = (
        pl.DataFrame(named, schema=dict.fromkeys(["post_id", *SIDES], pl.String), orient="row")
        .with_columns(_tidy(poster), _tidy(other))
        .filter(poster != "", other != "", poster != other)
        .unique(maintain_order=True)
        .with_columns(rank=pl.int_range(pl.len()).over("post_id"))
        .with_columns(weight=weight / weight.sum().over("post_id"), fit=pl.lit(None, pl.Float64))
    )
    lost = unanswered(replies)
    lost["no conflict named"] = stories.height - sum(lost.values()) - conflicts["post_id"].n_unique()
    attempt.funnel.count("situations to annotate", stories.height, lost)
    return conflicts.select(CONFLICTS.names())


@stage("solar.conflicts", version=3, reads=[_CONFLICTS_PROMPT, CATALOGUE])
def find_conflicts(attempt: Attempt, stories: File, by: Chat | Matcher) -> None:
    """Write `conflicts`, for every situation. They come from the story alone."""
    table = attempt.store.table
    if isinstance(by, Matcher):
        conflicts = matched_conflicts(attempt, by.embedder, table(by.table), table(stories))
    else:
        conflicts = asked_conflicts(attempt, by, table(stories))
    if conflicts.is_empty():
        raise SubgroundError(f"{by} named no conflict of values in any story. Set models.values.model to an abler one.")
    attempt.table("conflicts", conflicts.sort("post_id", "rank"), preview=["rank", *SIDES, "weight"])
    attempt.metrics.update(conflicts=conflicts.height, situations=conflicts["post_id"].n_unique())


def _asked_trade_offs(
    attempt: Attempt, chat: Chat, comments: pl.DataFrame, conflicts: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The trade-offs that a chat model finds in the comments, and the values that it sees in them."""
    listed = conflicts.group_by("post_id", maintain_order=True).agg(conflicts=pl.struct(SIDES))
    asked = comments.join(listed, on="post_id", maintain_order="left")
    shown = asked.select("title", "conflicts", pl.col("comment").str.head(_COMMENT_CHARACTERS), acceptable="label")
    replies = ask(attempt, chat, [Prompt(_TRADE_OFFS_PROMPT, **comment) for comment in shown.to_dicts()], TradeOffs)
    read = [(item, r.value) for item, r in zip(asked.select(ITEM).rows(), replies, strict=True) if r.value]
    made = [(*item, one.conflict - 1, one.put_first == "poster") for item, found in read for one in found.trade_offs]
    seen = [(*item, value) for item, found in read for value in found.values]
    item = dict.fromkeys(ITEM, pl.String)
    trade_offs = (
        pl.DataFrame(made, schema={**item, "rank": pl.Int64, "poster_wins": pl.Boolean}, orient="row")
        .unique([*ITEM, "rank"], keep="first")
        .join(conflicts, on=["post_id", "rank"])
    )
    lost = {"no conflict in its story": comments.height - asked.height, **unanswered(replies)}
    lost["takes no side on a listed conflict"] = comments.height - sum(lost.values()) - trade_offs.n_unique(ITEM)
    attempt.funnel.count("training comments to annotate", comments.height, lost)
    values = pl.DataFrame(seen, schema={**item, "value": pl.String}, orient="row").with_columns(_tidy(pl.col("value")))
    return trade_offs, values.filter(pl.col("value") != "").unique()


@stage("solar.trade_offs", version=3, reads=[_TRADE_OFFS_PROMPT, CATALOGUE])
def find_trade_offs(attempt: Attempt, history: File, stories: File, conflicts: File, by: Chat | Matcher) -> None:
    """Write `trade_offs` and `comment_values`, for the training comments, and offer the former for labelling."""
    table = attempt.store.table
    comments = table(history).join(table(stories), on="post_id", maintain_order="left")
    if isinstance(by, Matcher):
        trade_offs = matched_trade_offs(attempt, by.embedder, table(by.table), table(history), table(conflicts))
        values = trade_offs.select(*ITEM, value=WINNER)
    else:
        trade_offs, values = _asked_trade_offs(attempt, by, comments, table(conflicts))
    trade_offs = trade_offs.sort(*ITEM, "rank").select(TRADE_OFFS.names())
    attempt.table("trade_offs", trade_offs)
    attempt.table("comment_values", values.sort(*ITEM, "value"))
    attempt.metrics.update(trade_offs=trade_offs.height, poster_wins=trade_offs["poster_wins"].mean())

    # In alphabetical order, the two values tell a labeller nothing of the model's choice.
    sheet = (
        trade_offs.join(comments.filter(pl.col("comment") != ""), on=ITEM)
        .with_columns(first=pl.min_horizontal(SIDES), second=pl.max_horizontal(SIDES))
        .with_columns(item=pl.concat_str("comment_id", "first", "second", separator=" / "))
        .sort("item", "poster_wins")
        .unique("item", keep="first", maintain_order=True)
    )
    offer(attempt, SHEET, sheet.select("item", "title", "story", "comment", "first", "second"))
    choice = pl.when(pl.col("first") == WINNER).then(pl.lit("first")).otherwise(pl.lit("second"))
    attempt.table("choices", sheet.select("item", label=choice))
