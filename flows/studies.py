"""From a corpus to a report, and what a run tells its caller."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from subground.corpus import Corpus, Ingested
from subground.corpus.ingestion import IngestedFile
from subground.errors import SubgroundError, TooLittleData
from subground.flows.perplexity import perplexity_study
from subground.flows.solar import solar_study
from subground.perplexity.fact_driven import label_questions
from subground.report.chapter import Chapter, Study
from subground.report.page import read_chapter
from subground.report.publish import publish
from subground.settings import Settings, as_toml, changed
from subground.solar.judge import judge
from subground.store import Runner, Stage


class Plan(NamedTuple):
    """A study's flow. `estimate` rehearses it if one of its `roles` is served, as far as the stage `last_to_ask`."""

    flow: Callable[[Runner, Corpus, Settings], Study]
    roles: tuple[str, ...]
    last_to_ask: Stage[Any]


STUDIES = {
    "perplexity": Plan(perplexity_study, ("filter",), label_questions),
    "solar": Plan(solar_study, ("values", "names", "judge", "embeddings"), judge),
}


class StageTime(BaseModel):
    name: str
    cached: bool
    seconds: float


class Outcome(BaseModel):
    """What a run made. `--json` prints it, less the chapters."""

    outputs: dict[str, str] = {}
    stages: list[StageTime] = []
    model_calls: int = 0
    dollars: float = 0.0
    metrics: dict[str, Any] = {}
    dumps: list[IngestedFile] = []
    notices: list[str] = []
    failures: list[str] = []
    chapters: list[Chapter] = []


class Incomplete(SubgroundError):
    """Some dumps failed. `outcome` is what the run made of the others."""

    def __init__(self, message: str, outcome: Outcome | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome


def study(run: Runner, settings: Settings, names: Sequence[str], ingested: Ingested | None = None) -> Outcome:
    """Run each of the named studies that the store can feed, and report on them."""
    corpus, studies, skipped = Corpus(run.store, frozen=True), [], {}
    outcome = Outcome()
    if ingested:
        outcome = Outcome(dumps=ingested.files, notices=ingested.notices, failures=list(ingested.failures.values()))
        names = names if ingested.files else ()
    for name in names:
        try:
            studies.append(STUDIES[name].flow(run, corpus, settings))
        except TooLittleData as reason:
            skipped[name] = str(reason)
    if skipped and not studies:
        raise TooLittleData(" ".join([*outcome.failures, *outcome.notices, *skipped.values()]))
    if studies:
        left_out = [f"The {name} study was skipped. {reason}" for name, reason in skipped.items()]
        _report(run, corpus, studies, settings, [*outcome.failures, *left_out], outcome)
        outcome.notices = [*outcome.notices, *left_out]
    outcome.stages = [StageTime(name=r.name, cached=r.cached, seconds=round(r.seconds, 3)) for r in run.history]
    outcome.model_calls = run.model_calls
    outcome.dollars = sum(ran.output.usage.dollars for ran in run.history if not ran.cached)
    return outcome


def _report(
    run: Runner, corpus: Corpus, studies: Sequence[Study], settings: Settings, notices: list[str], outcome: Outcome
) -> None:
    pinned = {f"models.{key}": value for key, value in settings.models.pinned().items()}
    pinned |= {key: value for each in studies for key, value in each.pinned.items()}
    edition = publish(run, studies, corpus.sources(), notices, as_toml(changed(settings, pinned)))
    outcome.outputs = {
        "report": run.store.url_of(edition.path("report.html")),
        "settings": run.store.url_of(edition.path("settings.toml")),
        **{name: run.store.url_of(data.file.path) for each in studies for name, data in each.datasets.items()},
    }
    outcome.metrics = {each.name: each.metrics for each in studies}
    outcome.chapters = [read_chapter(run.store, each.chapter.files) for each in studies]
