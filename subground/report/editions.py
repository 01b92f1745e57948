"""The numbered reports that a store keeps: `reports/0001/`, `reports/0002/`, and `reports/latest.html`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel, ValidationError

from subground.report.chapter import Study
from subground.store import Store

REPORTS = "reports"
LATEST = f"{REPORTS}/latest.html"
_RECORD = re.compile(rf"{REPORTS}/(\d+)/edition\.json")


class Edition(BaseModel):
    """The record beside one report: what it was made from."""

    number: int
    created: datetime
    key: str
    """A digest of its studies and settings. A run that would repeat the newest edition adds none."""
    studies: dict[str, Study]
    outputs: list[str]
    """The folders of the stage outputs that it rests on, which `prune` keeps."""

    def path(self, name: str) -> str:
        return f"{REPORTS}/{self.number:04}/{name}"


def editions(store: Store) -> Iterator[Edition]:
    """Newest first; each is read only when it is reached. One whose record is damaged is passed over."""
    records = _records(store)
    for number in sorted(records, reverse=True):
        with suppress(ValidationError):
            yield Edition.model_validate_json(store.read(records[number]))


def next_number(store: Store) -> int:
    return max(_records(store), default=0) + 1


def _records(store: Store) -> dict[int, str]:
    return {int(match[1]): path for path in store.list(REPORTS) if (match := _RECORD.fullmatch(path))}


def newest_with(store: Store, study: str, before: int | None = None) -> Edition | None:
    """The newest edition that holds `study`, among those numbered below `before`."""
    return next((e for e in editions(store) if study in e.studies and (before is None or e.number < before)), None)


def current_studies(store: Store) -> dict[str, Edition]:
    """For each study that the store has finished, the newest edition that holds it."""
    found: dict[str, Edition] = {}
    for edition in editions(store):
        found = dict.fromkeys(edition.studies, edition) | found
    return found


def current_outputs(current: dict[str, Edition]) -> set[str]:
    """The locations of the stage outputs that each study's newest report rests on."""
    return {location for edition in current.values() for location in edition.outputs}
