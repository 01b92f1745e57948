"""Each task's result and progress, as artifacts in the dashboard."""

import base64
import json
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, Self
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.runtime import flow_run, task_run

from subground.progress import Advance
from subground.store import Store
from subground.store.stage import Settled

_PROGRESS_SECONDS = 2.0
_HISTORY_SECONDS = 30.0
_VALUE_CHARACTERS = 400
_FILES_SHOWN = 12


class Dashboard:
    """Publishes on a thread of its own, so that no stage waits for the server or fails because it is away.

    Text goes into tables, which show it literally. Markdown, which would follow a link, holds only our own figures.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.flow_run = flow_run.id
        self.client = get_client(sync_client=True)
        self.publisher = ThreadPoolExecutor(1)
        self.context = copy_context()  # it names the server; on a thread without it, Prefect would start another

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.publisher.shutdown()

    def show(self, settled: Settled, task: UUID | None) -> None:
        """A cache hit runs no task code, so this is called for every job, after its task."""
        self._later(lambda: self._publish(settled, task))

    def await_history(self, tasks: int) -> None:
        """Wait until the server has recorded the end of so many tasks, which a server that stops would lose."""
        ended = {
            "flow_runs": {"id": {"any_": [str(self.flow_run)]}},
            "task_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}},
        }

        def wait() -> None:
            deadline = time.monotonic() + _HISTORY_SECONDS
            while self.client.request("POST", "/task_runs/count", json=ended).json() < tasks:
                if time.monotonic() > deadline:
                    raise TimeoutError("the server has not recorded every task")
                time.sleep(0.05)

        self._later(wait)

    def table(self, title: str, rows: list[dict[str, Any]], key: str | None = None) -> None:
        """A table for the whole run."""
        if rows:
            self._later(lambda: self._create("table", title, json.dumps(rows), None, key))

    @contextmanager
    def progress(self, label: str, total: float | None) -> Iterator[Advance]:
        """A bar on the current task's page. It appears once the work has lasted long enough to need one."""
        task, bars, done, shown = task_run.id, list[UUID](), 0.0, time.monotonic()

        def draw(percent: float) -> None:
            if bars:
                self.client.update_artifact(bars[0], ArtifactUpdate(data=percent))
            else:
                bars.append(self._create("progress", label, percent, task))

        def advance(amount: float) -> None:
            nonlocal done, shown
            done += amount
            if total and time.monotonic() - shown > _PROGRESS_SECONDS:
                shown, percent = time.monotonic(), min(100.0, 100 * done / total)
                self._later(lambda: draw(percent))

        yield advance
        self._later(lambda: draw(100.0) if bars else None)

    def _publish(self, settled: Settled, task: UUID | None) -> None:
        output = settled.output
        facts = {
            "output": self.store.url_of(output.location),
            "files": ", ".join(list(output.files)[:_FILES_SHOWN]) + (", ..." * (len(output.files) > _FILES_SHOWN)),
            "reused": settled.cached,
            "seconds to build": round(output.seconds, 2),
            **{name.replace("_", " "): amount for name, amount in output.usage if amount},
            **output.metrics,
        }
        tables = {
            "Result": [{"what": name, "value": _shown(value)} for name, value in facts.items()],
            "Rows dropped": [step.model_dump() for step in output.funnel],
            **{f"First rows of {name}": rows for name, rows in output.previews.items()},
        }
        for title, rows in tables.items():
            if rows:
                self._create("table", f"{output.stage}: {title}", json.dumps(rows), task)
        for name, file in output.files.items():
            if name.endswith(".png"):
                image = base64.b64encode(self.store.content(file)).decode()
                self._create("markdown", f"{output.stage}: {name}", f"![{name}](data:image/png;base64,{image})", task)

    def _create(self, kind: str, title: str, data: object, task: UUID | str | None, key: str | None = None) -> UUID:
        artifact = ArtifactCreate(
            type=kind, key=key, description=title, data=data, flow_run_id=self.flow_run, task_run_id=task
        )
        return self.client.create_artifact(artifact).id

    def _later(self, publish: Callable[[], object]) -> None:
        def attempt() -> None:
            try:
                publish()
            except Exception as error:
                logging.getLogger("prefect.subground").warning("The dashboard misses part of this run: %r", error)

        self.publisher.submit(self.context.run, attempt)


def _shown(value: object) -> str:
    return (value if isinstance(value, str) else json.dumps(value))[:_VALUE_CHARACTERS]
