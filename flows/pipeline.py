"""The Prefect flows. A flow's docstring is its description in the dashboard."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import flow, get_client
from prefect.artifacts import create_table_artifact
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed

from subground.corpus import Ingested, find_dumps
from subground.corpus.ingestion import ingest_dumps
from subground.errors import SubgroundError
from subground.flows import form
from subground.flows.arrivals import Arrivals
from subground.flows.studies import STUDIES, Incomplete, Outcome, study
from subground.settings import Settings, load_settings, override
from subground.store import Store, fingerprint
from subground.store.lease import held_below, lease
from subground.tasks.runner import TaskRunner, task_runner

NOTHING_NEW = "NothingNew"


@flow(name="subground")
def run(
    dumps: form.Dumps, store: form.StoreUrl, profile: form.ProfileName = "local", settings: form.Overrides = ()
) -> Outcome:
    """Ingest dumps, run each study that the data allows, and write the report."""
    chosen = load_settings(profile, settings)
    with task_runner(store, create=True) as runner:
        return _finish(runner, chosen, list(STUDIES), ingest_dumps(runner, dumps, chosen.ingest))


@flow(name="subground-ingest")
def ingest(
    dumps: form.Dumps,
    store: form.StoreUrl,
    subreddits: form.Subreddits = (),
    profile: form.ProfileName = "local",
    settings: form.Overrides = (),
) -> Outcome:
    """Add dumps to the store. A file that is already there is not read again."""
    chosen = _settings(profile, settings, {"ingest.subreddits": subreddits})
    with task_runner(store, create=True) as runner:
        return _finish(runner, chosen, [], ingest_dumps(runner, dumps, chosen.ingest))


@flow(name="subground-perplexity")
def perplexity(
    store: form.StoreUrl,
    subreddits: form.Subreddits = (),
    profile: form.ProfileName = "local",
    settings: form.Overrides = (),
) -> Outcome:
    """Compare a language model's perplexity on answers with their scores."""
    chosen = _settings(profile, settings, {"perplexity.subreddits": subreddits})
    with task_runner(store) as runner:
        return _finish(runner, chosen, ["perplexity"])


@flow(name="subground-solar")
def solar(
    store: form.StoreUrl,
    redditors: form.Redditors = 0,
    methods: form.Methods = (),
    profile: form.ProfileName = "local",
    settings: form.Overrides = (),
) -> Outcome:
    """Learn the values that the busiest redditors trade off, and predict their verdicts."""
    chosen = _settings(profile, settings, {"solar.redditors": redditors, "solar.methods": methods})
    with task_runner(store) as runner:
        return _finish(runner, chosen, ["solar"])


@flow(name="subground-predict")
def predict(redditor: form.Redditor, story: form.Story, store: form.StoreUrl) -> None:
    """How a studied redditor would judge a story. Their past comments, which identify them, are not shown here."""
    from subground.solar.predict import predict as judge

    prediction = judge(redditor, story, store=store)
    create_table_artifact([prediction.model_dump(exclude={"conflicts", "comments"})], description="Verdict")
    if prediction.conflicts:
        create_table_artifact([each.model_dump() for each in prediction.conflicts], description="Values in conflict")


@flow(name="subground-watch")
def watch(
    folder: form.Folder,
    store: form.StoreUrl,
    quiet_minutes: form.QuietMinutes = 5,
    profile: form.ProfileName = "local",
    settings: form.Overrides = (),
) -> Outcome | State[Any]:
    """Look for new dumps. If any have arrived whole, ingest them and bring both studies up to date."""
    chosen, opened = load_settings(profile, settings), Store.open(store, create=True)
    memory, present = f"watch/{fingerprint(folder, chosen)}", find_dumps(folder)
    if not present and not folder.startswith("s3://") and not Path(folder).expanduser().is_dir():
        raise SubgroundError(f"There is no folder {folder} on this worker. Check the watcher's folder.")
    if held_below(opened, memory):
        return Completed(name=NOTHING_NEW, message="An earlier run is still at work.")
    if not (arrivals := Arrivals(opened, memory)).ready(present, quiet_minutes * 60):
        names = ", ".join(dump.name for dump in arrivals.given_up(present))
        given_up = f" Every try at {names} crashed: start subground/run on them." if names else ""
        return Completed(name=NOTHING_NEW, message=f"No dump is ready.{given_up}")
    with lease(opened, memory, "the dumps that came before"), task_runner(store) as runner:
        arrivals = Arrivals(opened, memory)
        if not (dumps := arrivals.ready(present, quiet_minutes * 60)):
            return Completed(name=NOTHING_NEW, message="Another run has just taken the new dumps.")
        get_client(sync_client=True).set_flow_run_name(flow_run.id, ", ".join(dump.name for dump in dumps)[:200])
        with arrivals.working_on(dumps):
            ingested = ingest_dumps(runner, [dump.url for dump in dumps], chosen.ingest)
            return _finish(runner, chosen, list(STUDIES), ingested)


def _settings(profile: str, overrides: Sequence[str], fields: dict[str, object]) -> Settings:
    return load_settings(profile, [*overrides, *(override(key, value) for key, value in fields.items() if value)])


def _finish(
    runner: TaskRunner, settings: Settings, studies: Sequence[str], ingested: Ingested | None = None
) -> Outcome:
    outcome = study(runner, settings, studies, ingested)
    lines = [("report", outcome.outputs["report"])] if outcome.outputs else []
    lines += [("failed", line) for line in outcome.failures] + [("notice", line) for line in outcome.notices]
    for chapter in outcome.chapters:
        lines += [("caution", "The data is synthetic.")] * chapter.synthetic
        lines += [("finding", line) for line in chapter.findings] + [("caution", line) for line in chapter.cautions]
    runner.dashboard.table("Findings", [{"kind": kind, "text": text} for kind, text in lines], "subground-findings")
    if outcome.failures:
        raise Incomplete(" ".join(outcome.failures), outcome)
    return outcome
