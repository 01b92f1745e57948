"""Settings of the SolAr study."""

from datetime import date
from typing import Any, Literal

from pydantic import Field, field_validator

from subground.corpus.settings import Scope
from subground.corpus.subreddits import VERDICTS
from subground.lm.settings import Dtype
from subground.models.hub import Pinned
from subground.section import Section
from subground.solar.methods import BASELINES, DEFAULT_METHODS

METHODS = (*DEFAULT_METHODS, *BASELINES)


class Selection(Scope):
    """Which verdicts are studied, and how their situations are split."""

    subreddits: tuple[str, ...] = Field(default=(VERDICTS,), min_length=1)
    """Subreddits whose comments give r/AmItheAsshole's verdict codes, such as aitah."""
    split: Literal["hash", "time"] = "hash"
    """60/10/30 by a hash of the post's id, which new data cannot move, or by time, with the newest posts as tests."""
    seed: int = Field(default=0, ge=0)
    """Another seed gives another split by hash."""
    min_judges: int = Field(default=10, ge=1)
    """With fewer other judges than this, whether a situation is controversial is unknown."""
    controversial_below: float = Field(default=0.7, gt=0.5, le=1)
    """A situation is controversial when the majority of its other judges is a smaller share than this."""


class Training(Section):
    """AdamW, with a learning rate that falls linearly to zero, and gradients clipped to norm 1."""

    batch_size: int = Field(default=16, ge=1)
    """Verdicts in one step."""
    learning_rate: float = Field(default=1.895e-5, gt=0, le=1)
    """The learning rate of the first step."""
    epochs: int = Field(default=10, ge=1)
    """The most passes over a redditor's training verdicts. The one with the least validation loss is kept."""
    patience: int = Field(default=3, ge=1)
    """Training stops after this many passes that do not lower the validation loss."""
    lora_rank: int = Field(default=4, ge=1)
    """The rank of RoBERTa's adapters."""
    lora_alpha: int = Field(default=16, ge=1)
    """The scale of RoBERTa's adapters."""
    story_tokens: int = Field(default=512, ge=8, le=512)
    """A title with its story is cut to this many tokens."""
    comment_tokens: int = Field(default=128, ge=8, le=512)
    """A comment, real or generated, is cut to this many tokens."""
    dtype: Dtype = "auto"
    """The arithmetic of the forward and backward passes. Weights stay in float32."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the new layers, dropout and the order of the verdicts."""


class Baselines(Section):
    """Each model is a name on Hugging Face with its revision, or a folder."""

    distilbert: Pinned = Pinned(name="distilbert/distilbert-base-uncased", revision="main")
    """The encoder of the method distilbert."""
    roberta: Pinned = Pinned(name="FacebookAI/roberta-base", revision="main")
    """The encoder of roberta_lora."""
    deberta: Pinned = Pinned(name="microsoft/deberta-v3-base", revision="main")
    """The encoder of deberta, bart_deberta and flan_t5_deberta."""
    bart: Pinned = Pinned(name="facebook/bart-base", revision="main")
    """The encoder-decoder of bart and bart_deberta."""
    flan_t5: Pinned = Pinned(name="google/flan-t5-base", revision="main")
    """The encoder-decoder of flan_t5 and flan_t5_deberta."""
    training: Training = Training()


class Clustering(Section):
    neighbours: int = Field(30, ge=2, le=200)
    """Neighbours of each value in UMAP's graph. A small corpus gets fewer."""
    min_distance: float = Field(0.0, ge=0, le=1)
    """UMAP's minimum distance."""
    dimensions: int = Field(5, ge=2, le=20)
    """Dimensions that UMAP reduces to before HDBSCAN."""
    cluster_size: int = Field(100, ge=3)
    """Fewest values in one of HDBSCAN's clusters, given 40,000 distinct values or more. A small corpus needs fewer."""
    join_distance: float = Field(1.0, ge=0, le=2)
    """A leftover value joins a cluster whose centroid is this near (Euclidean, between unit vectors).
    It depends on the embedding model: 1.0 for all-MiniLM-L6-v2, 0.95 for text-embedding-3-small."""


class Solar(Section):
    redditors: int = Field(8, ge=1, le=1000)
    """How many of the busiest redditors to study."""
    methods: tuple[str, ...] = Field(DEFAULT_METHODS, min_length=1)
    """The methods to evaluate. The fine-tuned baselines are GPU work, and run only when named."""
    shots: int = Field(5, ge=1, le=50)
    """Past verdicts shown to the judge for each prediction."""
    resamples: int = Field(2000, ge=200, le=20_000)
    """Resamples behind each interval and each test. With under 500, a corrected p may be unable to reach 0.05."""
    selection: Selection = Selection()
    """Which verdicts are studied, and how they are split."""
    clustering: Clustering = Clustering()
    """How values are grouped into abstract ones."""
    baselines: Baselines = Baselines()
    """The fine-tuned baselines."""

    @field_validator("methods")
    @classmethod
    def _known_and_in_order(cls, methods: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [method for method in methods if method not in METHODS]:
            raise ValueError(f"there is no method {unknown[0]!r}; choose from {', '.join(METHODS)}")
        return tuple(method for method in METHODS if method in methods)


_HOSTED_EMBEDDINGS = {"clustering": {"join_distance": 0.95}}
PROFILES: dict[str, dict[str, Any]] = {
    "paper": {
        **_HOSTED_EMBEDDINGS,
        "methods": METHODS,
        "selection": {"since": date(2014, 11, 1), "until": date(2023, 6, 30)},
    },
    "openai": _HOSTED_EMBEDDINGS,
}
