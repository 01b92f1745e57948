"""What the SolAr chapter is written from."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import polars as pl
from pydantic import BaseModel

from subground.solar.methods import BASELINES, FIVE_SHOT, TITLES
from subground.solar.settings import Solar
from subground.store import File, FunnelStep, Output, Store

ALL_TITLES = {**TITLES, **{name: baseline.title for name, baseline in BASELINES.items()}}

FEWEST_TEST_ITEMS = 30
"""For each redditor, on average. Below it, the study draws no conclusion."""

_FILES = {
    "solar.verdicts": ["situations"],
    "solar.history": ["history"],
    "solar.trade_offs": ["choices"],
    "solar.clusters": ["members", "map"],
    "solar.names": ["names"],
    "solar.abstract_values": ["trade_offs"],
    "solar.evaluation": ["scores", "comparisons", "brier"],
    "solar.preferences": ["value_wins", "pair_wins", "consistency"],
    "solar.release": ["redditors"],
}
_FACTS = {"solar.verdicts", "solar.history", "solar.clusters", "solar.judge", "solar.evaluation", "solar.preferences"}


class Evidence(BaseModel):
    settings: Solar
    files: dict[str, File]
    facts: dict[str, Any]
    """The metrics of the stages that the chapter reports on."""
    roles: dict[str, str | None]
    """The model in each role, or None for the keyless stand-in."""
    funnel: list[FunnelStep]
    synthetic: bool
    include_text: bool

    @classmethod
    def of(
        cls, outputs: Sequence[Output], settings: Solar, roles: dict[str, Any], *, synthetic: bool, include_text: bool
    ) -> Self:
        """Gather it from the outputs of the study's stages."""
        by_stage = {output.stage: output for output in outputs}
        facts = {key: value for output in outputs if output.stage in _FACTS for key, value in output.metrics.items()}
        return cls(
            settings=settings,
            files={name: by_stage[stage][name] for stage, names in _FILES.items() for name in names},
            facts=facts,
            roles={role: model and str(model) for role, model in roles.items()},
            funnel=[step for output in outputs for step in output.funnel],
            synthetic=synthetic,
            include_text=include_text,
        )


class Results:
    """The evidence, read."""

    def __init__(self, store: Store, evidence: Evidence) -> None:
        self.store, self.evidence, self.facts = store, evidence, evidence.facts

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.store.table(self.evidence.files[name])

    @cached_property
    def scores(self) -> pl.DataFrame:
        return self["scores"]

    @cached_property
    def methods(self) -> list[str]:
        return self.scores["method"].unique(maintain_order=True).to_list()

    @property
    def thin(self) -> bool:
        return bool(self.facts["test_instances"] < FEWEST_TEST_ITEMS * self.facts["redditors"])

    def score(self, method: str, rule: str) -> dict[str, Any]:
        return self.scores.filter(subset="overall", rule=rule, method=method).row(0, named=True)

    def comparison(self, method: str, against: str, rule: str = "tuned") -> dict[str, Any] | None:
        return next(iter(self["comparisons"].filter(rule=rule, method=method, against=against).to_dicts()), None)

    def best_five_shot(self) -> str | None:
        ran = [method for method in self.methods if method in FIVE_SHOT]
        return max(ran, key=lambda method: self.score(method, "tuned")["f1"], default=None)

    def named(self, table: str) -> pl.DataFrame:
        """A table with `who` (the report's label for its redditor) and names for its values, by redditor."""
        cluster, name = self["names"].select("cluster", "name")
        people = self["redditors"].select("redditor", who="label")
        rows = people.join(self[table], on="redditor", maintain_order="left_right")
        values = [column for column in ("value", "rival", "poster_value", "other_value") if column in rows.columns]
        return rows.with_columns(pl.col(values).replace_strict(cluster, name, return_dtype=pl.String))
