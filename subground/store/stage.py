"""The one stage mechanism: a function of its arguments, fingerprinted, and built at most once."""

import inspect
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate, Generic, Literal, NamedTuple, ParamSpec

from subground.store.attempt import Attempt
from subground.store.files import Store
from subground.store.fingerprint import fingerprint, shaping
from subground.store.lease import lease
from subground.store.manifest import Output, job_folder, publish, standing

P = ParamSpec("P")
Pool = Literal["cpu", "gpu"]


@dataclass(frozen=True)
class Stage(Generic[P]):
    """Calling a stage does no work: it gives the `Job` for those arguments, which a `Runner` takes."""

    name: str
    version: int
    build: Callable[Concatenate[Attempt, P], None]
    reads: Sequence[Path]
    pool: Pool | None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> "Job":
        bound = inspect.signature(self.build).bind(None, *args, **kwargs)
        bound.apply_defaults()
        return Job(self, dict(list(bound.arguments.items())[1:]), self.name)


def stage(
    name: str, *, version: int, reads: Sequence[Path] = (), pool: Pool | None = None
) -> Callable[[Callable[Concatenate[Attempt, P], None]], Stage[P]]:
    """Declare `function(attempt, ...)` a stage.

    Its arguments are all that it may depend on: settings, `File`s, other pydantic models and JSON data, annotated
    with types that exist at run time. Raise `version` with any change to the code that can change the result.
    `reads` are the package's own files that shape it, such as prompts. `pool` is the work pool that a deployed run
    hands it to; without one, it runs where the flow does.
    """
    return lambda function: Stage(name, version, function, reads, pool)


class Settled(NamedTuple):
    output: Output
    cached: bool


@dataclass(frozen=True)
class Job:
    """A stage with its arguments."""

    stage: Stage[Any]
    arguments: dict[str, Any]
    label: str

    def named(self, detail: str) -> "Job":
        """Tell this job apart from the stage's others, in the dashboard and in `--json`."""
        return replace(self, label=f"{self.stage.name} ({detail})")

    @cached_property
    def fingerprint(self) -> str:
        texts = [path.read_text(encoding="utf-8") for path in self.stage.reads]
        return fingerprint(self.stage.name, self.stage.version, texts, self.arguments)

    @property
    def folder(self) -> str:
        return job_folder(self.stage.name, self.fingerprint)

    def finished(self, store: Store) -> Output | None:
        """The job's output, if the store holds it whole."""
        found = standing(store, self.folder)
        return found.output if found.whole else None

    def settle(self, store: Store, run: str) -> Settled:
        """Reuse the job's output, or build it."""
        if output := self.finished(store):
            return Settled(output, cached=True)
        with lease(store, self.folder, self.label):
            found = standing(store, self.folder)  # the lease's last holder may have built it
            if found.output and found.whole:
                return Settled(found.output, cached=True)
            attempt = Attempt(store, self.folder, run)
            output = publish(store, self._build(attempt), found.next_number)
            store.remove(*store.list(attempt.checkpoints))
            return Settled(output, cached=False)

    def _build(self, attempt: Attempt) -> Output:
        started = time.perf_counter()
        try:
            self.stage.build(attempt, **self.arguments)
        except Exception:
            with suppress(Exception):  # `prune` removes whatever stays behind
                attempt.store.remove(*attempt.store.list(attempt.folder))
            raise
        written = attempt.store.list(attempt.folder)
        return Output(
            stage=self.stage.name,
            fingerprint=self.fingerprint,
            attempt=attempt.id,
            arguments=shaping(self.arguments),
            files=attempt.files,
            stamps={name: written[file.path].stamp for name, file in attempt.files.items()},
            funnel=attempt.funnel.steps,
            metrics=attempt.metrics,
            previews=attempt.previews,
            usage=attempt.usage,
            seconds=time.perf_counter() - started,
            finished=datetime.now(UTC),
        )
