"""Reading what a chat model wrote."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ValidationError

T = TypeVar("T")
Schema = TypeVar("Schema", bound=BaseModel)
Outcome = Literal["answered", "refused", "unreadable", "failed"]

REASONS: dict[Outcome, str] = {
    "refused": "the model refused",
    "unreadable": "the model's reply was unreadable",
    "failed": "the request kept failing",
}
# "No one can say" and "Yes and no" are not answers.
_YES_OR_NO = re.compile(
    r"""[\W_]* (?:answer[\W_]*)? (yes|no)
    (?! [\W_]* (?:and|or|/) \s* (?:yes|no)\b )
    (?: _*[^\w\s-] | _*\s*$ | \s*\n | \s+- | \s+(?:because|he|i|it|she|that|the|they|this)\b )""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Reply(Generic[T]):
    """`value` is None unless the outcome is "answered"."""

    outcome: Outcome
    value: T | None = None


def unanswered(replies: Iterable[Reply[Any]]) -> dict[str, int]:
    """How many replies went unanswered for each reason, as `Funnel.count` takes it."""
    counts = Counter(reply.outcome for reply in replies)
    return {reason: counts[outcome] for outcome, reason in REASONS.items()}


def read_json(text: str, schema: type[Schema]) -> Schema | None:
    """Servers that do not enforce a schema let the model wrap its object in a fence or a sentence."""
    try:
        return schema.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError:
        return None


def read_yes_or_no(text: str, logprobs: str | None) -> float | None:
    """The probability of yes against no where the answer's token came with its rivals; otherwise 1 or 0."""
    if not (said := _YES_OR_NO.match(text)):
        return None
    answer = said[1].lower()
    for token, rivals in json.loads(logprobs or "[]"):
        if _word(token) == answer:
            yes, no = (sum(math.exp(logprob) for rival, logprob in rivals if _word(rival) == w) for w in ("yes", "no"))
            if yes + no:
                return float(yes / (yes + no))
    return float(answer == "yes")


def _word(token: str) -> str:
    return token.strip(' \n▁Ġ*_."').lower()
