"""Schwartz's ten basic values, in two steps: open-ended values first, then each of those mapped to one of the ten."""

from typing import Literal, get_args

import polars as pl
from pydantic import BaseModel, Field

from subground.models.chat import ask, unanswered
from subground.models.prompts import Prompt
from subground.models.settings import Chat
from subground.solar.catalogue import CATALOGUE, catalogue
from subground.solar.history import ITEM
from subground.solar.sides import SIDES
from subground.solar.values import TEMPLATES
from subground.store import Attempt, File, stage

_PROMPT = TEMPLATES / "schwartz.jinja"

Basic = Literal[
    "self-direction",
    "stimulation",
    "hedonism",
    "achievement",
    "power",
    "security",
    "conformity",
    "tradition",
    "benevolence",
    "universalism",
]
BASIC_VALUES: tuple[str, ...] = get_args(Basic)


class Nearest(BaseModel):
    basic_values: list[Basic] = Field(max_length=6)


def situation_values(conflicts: pl.DataFrame) -> pl.DataFrame:
    """Each situation's values, in the form of a comment's, with "" for a redditor."""
    return pl.concat(conflicts.select(redditor=pl.lit(""), post_id="post_id", value=side) for side in SIDES).unique()


def basic_values(attempt: Attempt, values: pl.DataFrame, chat: Chat | None) -> pl.DataFrame:
    """`values` (redditor, post_id, value) with the nearest `schwartz` value. A situation or a comment is one request.

    With no `chat`, only the catalogue's values are mapped.
    """
    values = values.sort(*ITEM, "value")
    if chat is None:
        return values.join(catalogue().cues.select("value", "schwartz").unique(), on="value", maintain_order="left")
    texts = values.group_by(ITEM, maintain_order=True).agg("value")
    replies = ask(attempt, chat, [Prompt(_PROMPT, values=listed) for listed in texts["value"].to_list()], Nearest)
    attempt.funnel.count("texts to map to Schwartz's values", texts.height, unanswered(replies))
    rows = [
        (*item, *pair)
        for (*item, listed), reply in zip(texts.rows(), replies, strict=True)
        if reply.value
        for pair in zip(listed, reply.value.basic_values, strict=False)
    ]
    return pl.DataFrame(rows, schema={**values.schema, "schwartz": pl.String}, orient="row")


def basic_conflicts(conflicts: pl.DataFrame, schwartz: pl.DataFrame) -> pl.DataFrame:
    """The conflicts, with a basic value on each side, or none where it was not mapped."""
    for side in SIDES:
        mapped = schwartz.filter(redditor="").select("post_id", "schwartz", pl.col("value").alias(side))
        joined = conflicts.join(mapped, on=["post_id", side], how="left", maintain_order="left")
        conflicts = joined.drop(side).rename({"schwartz": side})
    return conflicts


@stage("solar.schwartz", version=2, reads=[_PROMPT, CATALOGUE])
def map_to_schwartz(attempt: Attempt, conflicts: File, comment_values: File, chat: Chat | None) -> None:
    """Write `schwartz`, for the values of situations and of training comments."""
    seen = [situation_values(attempt.store.table(conflicts)), attempt.store.table(comment_values)]
    mapped = basic_values(attempt, pl.concat(seen), chat)
    attempt.table("schwartz", mapped, preview=["value", "schwartz"])
    attempt.metrics.update(dict(mapped["schwartz"].value_counts().sort("schwartz").iter_rows()))
