"""Sources: what was ingested from each dump. They are the user's data, so they outlive the dump and the code.

A source is one job of the ingestion stage. It also has a receipt outside the job's folder, so that a manifest that is
lost or damaged is an error that names the dump, and not a smaller corpus.
"""

from collections import defaultdict
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

import polars as pl
from pydantic import BaseModel, ValidationError

from subground.corpus.dumps import Dump
from subground.corpus.parts import INDEX
from subground.corpus.settings import Scope
from subground.errors import SubgroundError
from subground.store import Attempt, Output, Store, stage
from subground.store.manifest import STAGES, job_folder, standings

STAGE = "corpus.ingest"
VERSION = 1
_RECEIPTS = "corpus/sources"


class Receipt(BaseModel):
    """Which rows of which dump a source holds, and the version of the code that read them."""

    dump: Dump
    scope: Scope
    version: int

    def covers(self, other: "Receipt") -> bool:
        return self.version >= other.version and self.scope.covers(other.scope)


class Source(NamedTuple):
    """`output` is None if the source is damaged."""

    fingerprint: str
    receipt: Receipt
    output: Output | None

    def replaces(self, other: "Source") -> bool:
        """Whether this makes another source of the same name and size needless. A dump may move before it mends one."""
        same_dump = self.receipt.dump.same_as(other.receipt.dump) or other.output is None
        return self is not other and self.output is not None and same_dump and self.receipt.covers(other.receipt)


@stage(STAGE, version=VERSION, pool="cpu")
def ingest_file(attempt: Attempt, dump: Dump, scope: Scope) -> None:
    """Keep the dump's rows that are in `scope`, as parts, with their `index`."""
    from subground.corpus.reading import Reading

    dump.check_unchanged()
    reading = Reading(attempt, dump, scope)
    try:
        index = reading.run()
    finally:
        dump.check_unchanged()  # a file that is still arriving also looks cut, which would be the wrong advice
    attempt.table("index", index, preview=["part", "subreddit", "rows", "first", "last"])
    attempt.metrics = {
        "posts": index.filter(kind="posts")["rows"].sum(),
        "comments": index.filter(kind="comments")["rows"].sum(),
        "broken_lines": reading.broken.count,
        "first_broken_lines": reading.broken.examples.to_dicts(),
        "source": Receipt(dump=dump, scope=scope, version=VERSION).model_dump(mode="json"),
    }


def sources(store: Store) -> list[Source]:
    """Every source, whole or damaged, less those that another makes needless."""
    jobs = {PurePosixPath(folder).name: job for folder, job in standings(store, f"{STAGES}/{STAGE}").items()}
    receipts = {name: receipt_of(job.output) for name, job in jobs.items() if job.output}
    orphans = [path for path in store.list(_RECEIPTS) if PurePosixPath(path).stem not in receipts]
    for path, text in zip(orphans, store.read_many(orphans), strict=True):
        with suppress(ValidationError):  # its manifest is gone too, so nothing says what it was
            receipts[PurePosixPath(path).stem] = Receipt.model_validate_json(text)
    alike: dict[tuple[str, int], list[Source]] = defaultdict(list)
    for name, receipt in sorted(receipts.items()):
        output = jobs[name].output if name in jobs and jobs[name].whole else None
        alike[receipt.dump.name, receipt.dump.size].append(Source(name, receipt, output))
    for rivals in alike.values():
        for source in list(rivals):
            if any(rival.replaces(source) for rival in rivals):
                rivals.remove(source)
    return [source for _, rivals in sorted(alike.items()) for source in rivals]


def whole_sources(store: Store) -> list[Output]:
    """The manifests of the corpus. Raises if a source is damaged."""
    outputs = []
    for name, receipt, output in sources(store):
        if output is None:
            raise SubgroundError(
                f"The rows that {store.url} holds from {receipt.dump.url} are damaged or missing. Ingest that dump "
                f"again; or, to do without it, delete the store's {job_folder(STAGE, name)} and {_receipt_path(name)}."
            )
        outputs.append(output)
    return outputs


def receipt_of(output: Output) -> Receipt:
    return Receipt.model_validate(output.metrics["source"])


def write_receipts(store: Store, outputs: list[Output]) -> None:
    written = store.list(_RECEIPTS)
    for output in outputs:
        path, text = _receipt_path(output.fingerprint), receipt_of(output).model_dump_json().encode()
        if path not in written or written[path].size != len(text):
            store.write(path, text)


def index_of(store: Store, outputs: list[Output]) -> pl.DataFrame:
    """A row for each subreddit in each part of these sources; `source` is the position in `outputs`."""
    texts = store.read_many([output["index"].path for output in outputs])
    tables = [pl.read_parquet(text) for text in texts] or [INDEX.to_frame()]
    return pl.concat(table.with_columns(source=pl.lit(number, pl.Int64)) for number, table in enumerate(tables))


def _receipt_path(fingerprint: str) -> str:
    return f"{_RECEIPTS}/{fingerprint}.json"
