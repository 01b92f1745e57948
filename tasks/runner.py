"""Runs each job as a Prefect task."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
from prefect import Task
from prefect.client.schemas.objects import State
from prefect.runtime import deployment, flow_run
from prefect.states import Completed
from pydantic import BaseModel

from subground.errors import is_passing
from subground.progress import shown_on
from subground.store import File, Job, Output, Runner, Store
from subground.store.lease import RUNS, lease
from subground.store.stage import Settled
from subground.tasks.artifacts import Dashboard
from subground.tasks.handoff import hand_off

RETRY_DELAYS = [2.0, 5.0, 15.0, 45.0, 120.0]
_HANDED_OFF_AT_ONCE = 64


def _worth_retrying(task: object, task_run: object, state: State[Any]) -> bool:
    error = state.data
    return isinstance(error, httpx.TransportError) or (isinstance(error, BaseException) and is_passing(error))


def retrying(function: Any, **options: Any) -> Task[..., Any]:
    """`function` as a task that is tried again, with backoff, after passing faults only."""
    return Task(
        function,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=_worth_retrying,
        **options,
    )


class TaskRunner(Runner):
    """With `hands_off`, a job that names a pool runs on that pool's workers; otherwise every job runs in place."""

    def __init__(self, store: Store, dashboard: Dashboard, *, run: str, hands_off: bool) -> None:
        super().__init__(store, run)
        self.dashboard = dashboard
        self.hands_off = hands_off
        self.ended: list[State[Any]] = []
        self._made_by: dict[str, State[Any]] = {}

    def width(self, jobs: Sequence[Job], workers: int) -> int:
        spread = self.hands_off and all(job.stage.pool for job in jobs)
        return _HANDED_OFF_AT_ONCE if spread else workers

    def settle(self, job: Job) -> Settled:
        settled = Settled(found, cached=True) if (found := self._finished(job)) else None

        def work() -> State[Any]:
            nonlocal settled
            with shown_on(self.dashboard.progress):
                settled = settled or self._build(job)
            return Completed(name="Cached" if settled.cached else "Completed", data={"folder": job.folder})

        task = retrying(
            work,
            name=job.stage.name,
            task_run_name=lambda: job.label,
            description=job.stage.build.__doc__,
            cache_key_fn=lambda context, parameters: job.fingerprint,
            refresh_cache=settled is None,
            result_serializer="json",
        )
        upstream = {id(state): state for file in _files(job.arguments) if (state := self._made_by.get(file.path))}
        state = task(return_state=True, wait_for=list(upstream.values()))
        self.ended.append(state)
        # The manifest decides. Prefect's own record of a result can be lost or damaged without failing the run.
        if settled is None:
            state.result()
            raise RuntimeError(f"{job.label} ended as {state} with no output")
        if state.is_completed():
            self._made_by.update(dict.fromkeys((file.path for file in settled.output.files.values()), state))
        self.dashboard.show(settled, state.state_details.task_run_id)
        return settled

    def _finished(self, job: Job) -> Output | None:
        try:
            return job.finished(self.store)
        except Exception as error:
            if is_passing(error):  # the task asks again, with its retries
                return None
            raise

    def _build(self, job: Job) -> Settled:
        if self.hands_off and job.stage.pool:
            return hand_off(job, self.store, self.run)
        return job.settle(self.store, self.run)


@contextmanager
def task_runner(url: str, *, create: bool = False, on_behalf_of: str | None = None) -> Iterator[TaskRunner]:
    """The runner for the current flow run. `on_behalf_of` names the run that handed a job to this one."""
    opened: list[Store] = []

    def open_store() -> None:
        opened.append(Store.open(url, create=create))

    retrying(open_store, task_run_name="open the store", persist_result=False)()
    with Dashboard(opened[0]) as dashboard, lease(opened[0], f"{RUNS}/{flow_run.id}", "itself"):
        hands_off = deployment.id is not None and on_behalf_of is None
        runner = TaskRunner(opened[0], dashboard, run=on_behalf_of or str(flow_run.id), hands_off=hands_off)
        try:
            yield runner
        finally:
            if deployment.id is None:
                dashboard.await_history(1 + len(runner.ended))


def _files(value: object) -> Iterator[File]:
    """The files among a job's arguments, whose makers are its upstream tasks."""
    if isinstance(value, File):
        yield value
    elif isinstance(value, BaseModel | Mapping):
        yield from _files(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _files(item)
