"""One try at a job: the folder that it writes to, and what it reports."""

import hashlib
import io
import json
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from subground.store.digests import stream_digest
from subground.store.files import File, Store
from subground.store.funnel import Funnel
from subground.store.manifest import Usage

_PREVIEW_ROWS = 20
_PREVIEW_CHARACTERS = 200


class Attempt:
    """What a stage function is handed. Nothing written through it counts until the manifest is published.

    `funnel`, `metrics` (JSON data) and `usage` go into the manifest, and from there to the dashboard.
    `run` names the whole run, across workers. `checkpoints` is a folder that later attempts at the job see too;
    it is emptied once the job is done.
    """

    def __init__(self, store: Store, job_folder: str, run: str) -> None:
        self.store = store
        self.run = run
        self.id = uuid.uuid4().hex[:12]
        self.folder = f"{job_folder}/{self.id}"
        self.checkpoints = f"{job_folder}/checkpoints"
        self.files: dict[str, File] = {}
        self.previews: dict[str, list[dict[str, Any]]] = {}
        self.funnel = Funnel()
        self.metrics: dict[str, Any] = {}
        self.usage = Usage()

    def write(self, name: str, data: bytes, suffix: str = "") -> File:
        """Keep `data` as `output[name]`."""
        path = f"{self.folder}/{name}{suffix}"
        self.store.write(path, data)
        self.files[name] = File(path=path, size=len(data), digest=hashlib.sha256(data).hexdigest())
        return self.files[name]

    def table(self, name: str, frame: pl.DataFrame, *, preview: Sequence[str] = ()) -> File:
        """Keep a table. Sort it first: equal bytes are what keeps later stages cached.

        The dashboard shows the first rows of the `preview` columns, so these must not tie text or ids to a person.
        """
        if preview:
            rows = frame.select(preview).head(_PREVIEW_ROWS)
            shortened = rows.with_columns(pl.col(pl.String).str.head(_PREVIEW_CHARACTERS))
            self.previews[name] = json.loads(shortened.write_json())
        return self.write(name, parquet_bytes(frame), ".parquet")

    def json(self, name: str, value: object) -> File:
        return self.write(name, json.dumps(value, sort_keys=True).encode(), ".json")

    def keep(self, name: str, local: Path) -> None:
        """Copy a file, or a folder's files, from this machine. `output.folder(name)` lists the latter."""
        if local.is_dir():
            for child in sorted(local.iterdir()):
                self.keep(f"{name}/{child.name}", child)
            return
        path = f"{self.folder}/{name}"
        self.store.fs.put_file(str(local), self.store.full(path))
        digest = stream_digest(local.open("rb"))
        self.files[name] = File(path=path, size=local.stat().st_size, digest=digest)


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    """Equal frames give equal bytes, however they are chunked."""
    buffer = io.BytesIO()
    frame.rechunk().write_parquet(buffer, row_group_size=1 << 17)
    return buffer.getvalue()
