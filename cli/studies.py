"""The commands that run flows: `demo`, `run`, `ingest`, `perplexity` and `solar`."""

import os
import shlex
import sys
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from subground.cli.options import chosen
from subground.cli.terminal import STARTING, progress_bars, say, say_json
from subground.corpus import Corpus
from subground.corpus.ingestion import require_dumps
from subground.errors import SubgroundError
from subground.progress import progress
from subground.sample import FOLDER
from subground.store import Store
from subground.tasks.server import recording_server

if TYPE_CHECKING:
    from subground.flows.studies import Outcome

_FINDINGS_SHOWN = 3


def demo(arguments: Namespace) -> None:
    chosen(arguments)
    store = Store.open(arguments.store, create=True)
    if not Corpus(store).subreddits()["synthetic"].all():
        raise SubgroundError(f"{store.url} holds real data, which the sample would mix with. Choose another --store.")
    _run_flow("run", arguments, dumps=(str(FOLDER),))
    if not arguments.json:
        say(f'Next: subground predict 1 "AITA for ...? What happened." --store {shlex.quote(arguments.store)}', "dim")


def run(arguments: Namespace) -> None:
    _run_flow("run", arguments, dumps=_dumps(arguments))


def ingest(arguments: Namespace) -> None:
    _run_flow("ingest", arguments, dumps=_dumps(arguments))


def perplexity(arguments: Namespace) -> None:
    _run_flow("perplexity", arguments)


def solar(arguments: Namespace) -> None:
    _run_flow("solar", arguments)


def _dumps(arguments: Namespace) -> tuple[str, ...]:
    require_dumps(arguments.dumps)
    return tuple(Store(location).url for location in arguments.dumps)


def _run_flow(name: str, arguments: Namespace, **parameters: Any) -> None:
    """What can be refused quickly is refused before Prefect starts."""
    settings, overrides = chosen(arguments)
    store = Store.open(arguments.store, create="dumps" in parameters)
    # A failure is one line here. Prefect's log, with its tracebacks, still goes to the server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with progress_bars(), recording_server() as ready:
        with progress(STARTING):
            from subground.flows import pipeline
            from subground.flows.studies import Incomplete

            ready()
        try:
            flow = getattr(pipeline, name)
            outcome = flow(store=store.url, profile=settings.profile, settings=overrides, **parameters)
        except Incomplete as incomplete:
            outcome = incomplete.outcome
    _tell(outcome, arguments.json)
    if outcome.failures:
        raise SubgroundError("\nsubground: ".join(outcome.failures))


def _tell(outcome: "Outcome", as_json: bool) -> None:
    for notice in outcome.notices:
        print(notice, file=sys.stderr)
    if as_json:
        say_json(outcome.model_dump(mode="json", exclude={"chapters"}))
        return
    for dump in outcome.dumps:
        counts = [f"{rows:,} {kind}" for kind, rows in (("posts", dump.posts), ("comments", dump.comments)) if rows]
        say(
            f"{dump.url.rpartition('/')[2]}: {', '.join(counts) or 'no rows'}{' (already ingested)' * dump.cached}",
            "dim",
        )
    for chapter in outcome.chapters:
        say()
        say(chapter.title + " (synthetic data)" * chapter.synthetic, "bold")
        for finding in chapter.findings[:_FINDINGS_SHOWN]:
            say(finding, indent=2)
        for caution in chapter.cautions:
            say(caution, "yellow", indent=2)
    if outcome.outputs:
        reused = sum(stage.cached for stage in outcome.stages)
        spent = f", ${outcome.dollars:.2f}" * (outcome.dollars > 0)
        say()
        say(f"{len(outcome.stages)} stages, {reused} reused; {outcome.model_calls:,} model calls{spent}.", "dim")
        say(f"Report: {outcome.outputs['report']}", "bold")
