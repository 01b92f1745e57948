"""What a run would add to the bill, found by rehearsing the studies' own flows with placeholder replies."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from subground.corpus import Corpus
from subground.errors import TooLittleData
from subground.flows.studies import STUDIES
from subground.models.rehearsal import Rehearsal
from subground.settings import Settings, changed
from subground.store import Job, Runner, Stage
from subground.store.stage import Settled


class StageCost(BaseModel):
    stage: str
    model: str
    batch: bool
    requests: int
    input_tokens: int
    output_tokens: int
    dollars: float


class Estimate(BaseModel):
    """`stages` are those that would send a request. Replies that the store holds cost nothing."""

    stages: list[StageCost]
    dollars: float
    cap: float
    notes: list[str]


class _NothingMoreToPay(Exception):
    """Ends a rehearsal."""


class _Rehearser(Runner):
    """Reuses the real store's outputs, and builds the others in the scratch folder."""

    def __init__(self, rehearsal: Rehearsal, last: Stage[Any]) -> None:
        super().__init__(rehearsal)
        self.rehearsal, self.last = rehearsal, last
        self.costs: list[StageCost] = []

    def settle(self, job: Job) -> Settled:
        if job.stage.pool == "gpu":
            raise _NothingMoreToPay
        if output := job.finished(self.rehearsal.real):
            settled = Settled(output, cached=True)
        else:
            settled = super().settle(job)
            if ordered := self.rehearsal.orders.get(settled.output.attempt):
                usage = settled.output.usage.model_dump() | ordered._asdict()
                self.costs.append(StageCost(stage=job.label, requests=usage.pop("model_calls"), **usage))
        if job.stage is self.last:
            raise _NothingMoreToPay
        return settled


def estimate_run(corpus: Corpus, settings: Settings) -> Estimate:
    """The requests, tokens and dollars that both studies would add. No server is called, and the store is unchanged."""
    # Nothing is scored here, so the scored models' revisions need not be looked up.
    scored = (settings.perplexity.model, *settings.perplexity.other_models)
    settings = changed(settings, {"perplexity.revisions": dict.fromkeys(scored, "0" * 40)})
    stages, notes = [], []
    with TemporaryDirectory(prefix="subground-") as scratch:
        store = Rehearsal(corpus.store, Path(scratch))
        for name, study in STUDIES.items():
            models = [getattr(settings.models, role) for role in study.roles]
            if any(model.model and model.endpoint for model in models):
                run = _Rehearser(store, study.last_to_ask)
                try:
                    with suppress(_NothingMoreToPay):
                        study.flow(run, corpus, settings)
                except TooLittleData as reason:
                    notes.append(f"The {name} study would be skipped. {reason}")
                stages += run.costs
    dollars, cap = sum(stage.dollars for stage in stages), settings.models.cap
    if dollars > cap:
        notes.append(f"That passes the cap of ${cap:g}, so the run would stop on the way. Raise models.cap.")
    return Estimate(stages=stages, dollars=dollars, cap=cap, notes=notes)
