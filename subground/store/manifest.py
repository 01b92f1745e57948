"""Manifests, which alone decide what is reused.

A job's folder holds `manifest-0000.json`, `manifest-0001.json` and so on. Each is create-only, and the highest counts;
a further one is written only when the files of the one before are missing or damaged.
"""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from subground.store.digests import stream_digest
from subground.store.files import Entry, File, Store
from subground.store.fingerprint import fingerprint
from subground.store.funnel import FunnelStep

STAGES = "stages"
_MANIFEST = re.compile(r"(.*)/manifest-(\d+)\.json")


class Usage(BaseModel):
    """What a stage asked of models. A call is one row or request that a model computed, or one training step."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0


class Output(BaseModel):
    """A finished stage, as its manifest records it. `output["answers"]` refers to one of its files."""

    stage: str
    fingerprint: str
    attempt: str
    arguments: dict[str, Any]
    files: dict[str, File]
    stamps: dict[str, str]
    funnel: list[FunnelStep]
    metrics: dict[str, Any]
    previews: dict[str, list[dict[str, Any]]]
    usage: Usage
    seconds: float
    finished: datetime

    def __getitem__(self, name: str) -> File:
        return self.files[name]

    @property
    def location(self) -> str:
        """The folder that holds its files."""
        return f"{job_folder(self.stage, self.fingerprint)}/{self.attempt}"

    def folder(self, name: str) -> list[File]:
        """The files that were kept under `name/`."""
        return [file for key, file in self.files.items() if key.startswith(f"{name}/")]


class Standing(NamedTuple):
    """What the store holds for one job: its newest manifest, if readable, and whether the files match it."""

    output: Output | None
    whole: bool
    next_number: int


def job_folder(stage: str, job_fingerprint: str) -> str:
    return f"{STAGES}/{stage}/{job_fingerprint}"


def standings(store: Store, folder: str) -> dict[str, Standing]:
    """The standing of each job below `folder` that has a manifest, by the job's folder. It takes one listing."""
    listing = store.list(folder)
    newest = {match[1]: match for path in listing if (match := _MANIFEST.fullmatch(path))}
    found = {}
    for (job, match), text in zip(newest.items(), store.read_many([m[0] for m in newest.values()]), strict=True):
        try:
            output = Output.model_validate_json(text)
        except ValidationError:
            output = None
        found[job] = Standing(output, output is not None and _whole(store, output, listing), int(match[2]) + 1)
    return found


def standing(store: Store, folder: str) -> Standing:
    return standings(store, folder).get(folder, Standing(None, False, 0))


def publish(store: Store, output: Output, number: int) -> Output:
    """Write the manifest, last of all. Returns the winner's output, which is a rival's if that came first."""
    path = f"{job_folder(output.stage, output.fingerprint)}/manifest-{number:04}.json"
    return Output.model_validate_json(store.create_or_read(path, output.model_dump_json().encode()))


def _whole(store: Store, output: Output, listing: Mapping[str, Entry]) -> bool:
    """Whether every file is as it was written. Only a file that was touched since is read, and only once."""
    for name, file in output.files.items():
        found = listing.get(file.path)
        if found is None or found.size != file.size:
            return False
        verified = f"{job_folder(output.stage, output.fingerprint)}/verified/{fingerprint(file.path, found.stamp)}"
        if found.stamp == output.stamps[name] or verified in listing:
            continue
        if stream_digest(store.fs.open(store.full(file.path))) != file.digest:
            return False
        store.write(verified, b"{}")
    return True
