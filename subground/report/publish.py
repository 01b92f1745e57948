"""Turns finished studies into the store's next numbered report."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from subground.corpus.catalogue import Input
from subground.report.chapter import Study
from subground.report.editions import LATEST, Edition, editions, newest_with, next_number
from subground.report.page import Change, Contents, Cost, write_report
from subground.store import Runner, Store, fingerprint
from subground.store.lease import lease


def publish(
    run: Runner, studies: Sequence[Study], sources: Sequence[Input], notices: Sequence[str], settings: str
) -> Edition:
    """Write the report and, beside it, `settings`. A run that found nothing new keeps the newest report's number."""
    store = run.store
    # Dumps belong to the store and not to one run, so a run with and without them in its arguments is the same.
    ran = sorted((r for r in run.history if not r.output.stage.startswith("corpus.")), key=lambda r: r.name)
    outputs = [r.output.location for r in ran]
    key = fingerprint(outputs, sources, notices, settings)
    with lease(store, "reports", "its report"):
        newest = next(editions(store), None)
        number = newest.number if newest and newest.key == key else next_number(store)
        earlier = {study.name: found for study in studies if (found := newest_with(store, study.name, before=number))}
        contents = Contents(
            chapters={study.name: study.chapter.files for study in studies},
            notices=list(notices),
            compared_with={name: edition.number for name, edition in earlier.items()},
            changes=[c for study in studies if study.name in earlier for c in _changes(study, earlier[study.name])],
            sources=list(sources),
            costs=[Cost(stage=r.name, seconds=round(r.output.seconds, 1), usage=r.output.usage) for r in ran],
            settings=settings,
            version=version("subground"),
        )
        report = run(write_report(contents))
        edition = Edition(
            number=number,
            created=datetime.now(UTC),
            key=key,
            studies={study.name: study for study in studies},
            outputs=[*outputs, report.location],
        )
        page = store.content(report["report"])
        _keep(store, edition.path("report.html"), page)
        _keep(store, edition.path("settings.toml"), settings.encode())
        store.create_or_read(edition.path("edition.json"), edition.model_dump_json().encode())
        _keep(store, LATEST, page)
    return edition


def _changes(study: Study, earlier: Edition) -> list[Change]:
    before = earlier.studies[study.name].metrics
    return [
        Change(
            study=study.name, metric=name, since=earlier.number, before=before.get(name), now=study.metrics.get(name)
        )
        for name in study.metrics | before
        if before.get(name) != study.metrics.get(name)
    ]


def _keep(store: Store, path: str, data: bytes) -> None:
    if store.read_if_there(path) != data:
        store.write(path, data)
