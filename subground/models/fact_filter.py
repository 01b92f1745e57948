"""Is a question fact-driven? A chat model decides, or with no key, a classifier over sentence embeddings."""

import math
import tomllib
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from subground.models.chat import ask_yes_no
from subground.models.embeddings import Vectors, embed, encode
from subground.models.prompts import TEMPLATES, Prompt
from subground.models.settings import Chat, FactFilter, Models
from subground.store import Attempt
from subground.texts import Texts, as_texts

_QUESTION = TEMPLATES / "fact_question.jinja"
_EXAMPLES = Path(__file__).parent / "fact_examples.toml"
READS = (_QUESTION, _EXAMPLES)

# Both were chosen on one half of the SemEval-2019 questions. The threshold is moved to 0.5 in the output.
_INVERSE_PENALTY = 4.0
_THRESHOLD = 0.6
_COLUMNS = pl.Schema({"fact_probability": pl.Float64, "outcome": pl.String})


def fact_probability(questions: Texts) -> NDArray[np.float64]:
    """The keyless filter's probability that each question is fact-driven; 0.5 and above counts as one.

    A question is a post's title, followed by its body if it has one.
    """
    return _default_classifier()(as_texts(questions, "questions"))


def classify(attempt: Attempt, fact_filter: FactFilter, questions: pl.DataFrame) -> pl.DataFrame:
    """`fact_probability` and `outcome` for each `title` and `body`. The probability is null unless "answered"."""
    if isinstance(fact_filter.by, Chat):
        prompts = [Prompt(_QUESTION, **post) for post in questions.select("title", "body").iter_rows(named=True)]
        replies = ask_yes_no(attempt, fact_filter.by, prompts)
        return pl.DataFrame([(reply.value, reply.outcome) for reply in replies], schema=_COLUMNS, orient="row")
    texts = questions.select(pl.concat_str("title", "body", separator="\n", ignore_nulls=True).str.strip_chars())
    probability = _fit(partial(embed, attempt, fact_filter.by))(texts.to_series().to_list())
    return pl.DataFrame({"fact_probability": probability, "outcome": ["answered"] * texts.height}, schema=_COLUMNS)


def _fit(vectors_of: Callable[[Sequence[str]], Vectors]) -> Callable[[Sequence[str]], NDArray[np.float64]]:
    from sklearn.linear_model import LogisticRegression

    examples = tomllib.loads(_EXAMPLES.read_text(encoding="utf-8"))
    fact_driven, subjective = examples["fact_driven"], examples["subjective"]
    labels = [True] * len(fact_driven) + [False] * len(subjective)
    model = LogisticRegression(C=_INVERSE_PENALTY, tol=1e-8, max_iter=1000)
    model.fit(vectors_of(fact_driven + subjective).astype(np.float64), labels)
    model.intercept_ -= math.log(_THRESHOLD / (1 - _THRESHOLD))
    return lambda texts: model.predict_proba(vectors_of(texts))[:, 1] if texts else np.zeros(0)


@cache
def _default_classifier() -> Callable[[Sequence[str]], NDArray[np.float64]]:
    return _fit(partial(encode, Models().embedder()))
