"""Runs jobs against a store, and remembers what ran."""

import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from pydantic import BaseModel

from subground.errors import SubgroundError
from subground.progress import progress
from subground.store.files import Store
from subground.store.manifest import Output
from subground.store.stage import Job, Settled


class StageRun(BaseModel):
    name: str
    cached: bool
    seconds: float
    output: Output


class Runner:
    """Runs jobs in this process, with no Prefect. `subground.tasks.TaskRunner` runs the same jobs as tasks."""

    def __init__(self, store: Store, run: str | None = None) -> None:
        self.store = store
        self.run = run or uuid.uuid4().hex
        self.history: list[StageRun] = []

    def __call__(self, job: Job) -> Output:
        started = time.perf_counter()
        with progress(job.label):
            output, cached = self.settle(job)
        self.history.append(
            StageRun(name=job.label, cached=cached, seconds=time.perf_counter() - started, output=output)
        )
        return output

    def settle(self, job: Job) -> Settled:
        return job.settle(self.store, self.run)

    def width(self, jobs: Sequence[Job], workers: int) -> int:
        """How many of `jobs` run at once, where this machine has room for `workers`."""
        return workers

    def each(self, jobs: Sequence[Job], workers: int = 1) -> list[Output | SubgroundError]:
        """Run independent jobs. One that fails for a reason that the user can mend does not stop the others."""

        def outcome(job: Job) -> Output | SubgroundError:
            try:
                return self(job)
            except SubgroundError as error:
                return error

        width = min(self.width(jobs, workers), len(jobs))
        if width <= 1:
            return [outcome(job) for job in jobs]
        pool = ThreadPoolExecutor(width)
        try:
            futures = [pool.submit(copy_context().run, outcome, job) for job in jobs]
            return [future.result() for future in futures]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def all(self, jobs: Sequence[Job]) -> list[Output]:
        """Run independent jobs that each fill a machine: in turn here, side by side when deployed."""
        if self.width(jobs, 1) == 1:
            return [self(job) for job in jobs]
        outputs = []
        for outcome in self.each(jobs):
            if isinstance(outcome, SubgroundError):
                raise outcome
            outputs.append(outcome)
        return outputs

    @property
    def model_calls(self) -> int:
        return sum(ran.output.usage.model_calls for ran in self.history if not ran.cached)
