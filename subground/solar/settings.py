"""Settings of the SolAr study."""

from datetime import date
from typing import Any

from pydantic import Field, field_validator

from subground.section import Section
from subground.solar.baselines import BASELINES, Baselines
from subground.solar.methods import DEFAULT_METHODS
from subground.solar.situations import Selection

METHODS = (*DEFAULT_METHODS, *BASELINES)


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
