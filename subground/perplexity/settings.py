"""The perplexity study's settings."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from subground.corpus.settings import LATEST, Scope
from subground.corpus.subreddits import CATEGORIES
from subground.lm.settings import Dtype, Recipe
from subground.models.hub import Pinned, pin
from subground.section import RunOnly, Section

Context = Literal["none", "question"]

FEWEST_QUESTIONS = 10
"""Fewer give no estimate at all."""


class Selection(Section):
    """Which questions and answers are studied."""

    thread_share: float = Field(default=1.0, gt=0, le=1)
    """The share of threads to keep, drawn by a hash of the post's id."""
    max_characters: int = Field(default=10_000, ge=1)
    """Longer questions and answers are left out."""
    min_answers: int = Field(default=3, ge=2)
    """A question needs this many top-level answers."""
    min_score_age_hours: float = Field(default=24, ge=0)
    """An answer whose score was recorded sooner than this after it was written is left out. Unknown ages stay."""


class Training(Section):
    """The text that the model is fine-tuned on."""

    comments: int = Field(default=120, ge=0)
    """How many r/AskReddit comments to train on. With 0, only the plain model is studied."""
    held_out: int = Field(default=24, ge=1)
    """At most this many more comments, from other threads, measure the loss before and after."""
    file: str = ""
    """Take the text from here instead: .txt with one text a line, or .parquet, .csv or .jsonl with a `body` column."""


class Scoring(Section):
    """How answers are scored."""

    contexts: tuple[Context, ...] = Field(default=("none", "question"), min_length=1)
    """What the model reads before an answer: nothing, as in the paper, or the question."""
    dtype: Dtype = "auto"
    """The precision of the weights. `auto` takes bfloat16 where the hardware is fast at it."""
    save_every: Annotated[int, RunOnly] = Field(default=512, ge=1)
    """Scores are saved after this many answers, so a crash loses no more."""

    @field_validator("contexts")
    @classmethod
    def _papers_first(cls, contexts: tuple[Context, ...]) -> tuple[Context, ...]:
        return tuple(sorted(set(contexts)))


class Analysis(Section):
    """The statistics. Changing these scores nothing again."""

    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """The level of every interval."""
    resamples: int = Field(default=2000, ge=100, le=20_000)
    """How often the bootstrap resamples the questions."""
    seed: int = Field(default=0, ge=0)
    """Seeds the bootstrap."""
    min_questions: int = Field(default=30, ge=FEWEST_QUESTIONS)
    """A claim gets no verdict from fewer questions than this."""
    training_cutoff: date = LATEST
    """The last day of the model's training data. Where it is set, answers before and after it are compared."""


class Perplexity(Scope):
    """Does a language model find well-rated answers less surprising?"""

    subreddits: tuple[str, ...] = ()
    """The subreddits to study. Empty means the question subreddits that the store was given."""
    model: str = Field(default="HuggingFaceTB/SmolLM2-135M", min_length=1)
    """The causal language model that is scored plain and fine-tuned: a Hugging Face name or a folder."""
    other_models: tuple[str, ...] = ()
    """More models to score beside it, without fine-tuning."""
    revisions: dict[str, str] = Field(default_factory=dict)
    """A commit, tag or branch for any of the models, by name. The others use `main`."""
    shard_answers: int = Field(default=50_000, ge=1)
    """Answers are scored in shards of about this many, which spread over the GPU workers."""
    selection: Selection = Selection()
    training: Training = Training()
    recipe: Recipe = Recipe()
    scoring: Scoring = Scoring()
    analysis: Analysis = Analysis()

    def pinned(self, model: str) -> Pinned:
        return pin(model, self.revisions.get(model, "main"))


PROFILES: dict[str, dict[str, Any]] = {
    "paper": {
        "subreddits": tuple(name for names in CATEGORIES.values() for name in names),
        "model": "princeton-nlp/Sheared-LLaMA-1.3B",
        "since": date(2011, 1, 1),
        "selection": {"thread_share": 0.5},
        "training": {"comments": 100_000, "held_out": 2000},
        "scoring": {"save_every": 8192},
    },
    "openai": {},
}
