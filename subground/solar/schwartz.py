"""Schwartz's ten basic values, in two steps: open-ended values first, then each of those mapped to one of the ten."""

from typing import Literal, get_args

import numpy as np
import polars as pl
from pydantic import BaseModel

from subground.models.chat import ask, unanswered
from subground.models.prompts import Prompt
from subground.models.settings import Chat
from subground.solar.catalogue import CATALOGUE, catalogue
from subground.solar.sides import values_in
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
    basic_value: Basic


def basic_values(attempt: Attempt, values: pl.DataFrame, chat: Chat | None) -> pl.DataFrame:
    """Each `value` with its `schwartz` value, and that as a `vector`."""
    if chat is None:
        mapped = values.join(catalogue().cues.select("value", "schwartz").unique(), on="value", maintain_order="left")
    else:
        replies = ask(attempt, chat, [Prompt(_PROMPT, value=value) for value in values["value"]], Nearest)
        attempt.funnel.count("values to map to Schwartz's", values.height, unanswered(replies))
        nearest = pl.Series([reply.value and reply.value.basic_value for reply in replies], dtype=pl.String)
        mapped = values.with_columns(schwartz=nearest).drop_nulls()
    position = mapped["schwartz"].cast(pl.Enum(BASIC_VALUES)).to_physical().to_numpy()
    return mapped.with_columns(vector=pl.Series(np.eye(len(BASIC_VALUES), dtype=np.float32)[position]))


@stage("solar.schwartz", version=1, reads=[_PROMPT, CATALOGUE])
def map_to_schwartz(attempt: Attempt, conflicts: File, comment_values: File, chat: Chat | None) -> None:
    """Write `schwartz`, for the values of situations and of training comments. With no `chat`, the catalogue's only."""
    seen = [values_in(attempt.store.table(conflicts)), attempt.store.table(comment_values).select("value")]
    mapped = basic_values(attempt, pl.concat(seen).unique().sort("value"), chat)
    attempt.table("schwartz", mapped, preview=["value", "schwartz"])
    attempt.metrics.update(dict(mapped["schwartz"].value_counts().sort("schwartz").iter_rows()))
