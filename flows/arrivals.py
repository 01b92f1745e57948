"""Which dumps in a watched folder are ready, and which have been dealt with."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydantic import BaseModel, TypeAdapter

from subground.corpus import Dump
from subground.errors import SubgroundError
from subground.store import Store

MOST_TRIES = 3
_HALF = re.compile(r"(RC|RS)_(?:v2_)?(\d{4}-\d\d)[^/]*$")


class Seen(BaseModel):
    """A file that the watcher has started on."""

    stamp: str
    done: bool
    tries: int


_LEDGER = TypeAdapter(dict[str, Seen])


class Arrivals:
    """The watcher's memory, which lives in the store. Change it only while holding the lease on `folder`."""

    def __init__(self, store: Store, folder: str) -> None:
        self.store = store
        self.path = f"{folder}/seen.json"
        self.seen = _LEDGER.validate_json(store.read_if_there(self.path) or b"{}")

    def ready(self, dumps: Sequence[Dump], quiet_seconds: float) -> list[Dump]:
        """The files to work on now: new or changed, no longer growing, and with the other half of their month."""
        still = [dump for dump in dumps if time.time() - dump.modified >= quiet_seconds]
        growing = {_half(dump.url) for dump in set(dumps).difference(still)}
        halves = {_half(url) for url in [*(dump.url for dump in still), *self.seen]} - growing

        def paired(dump: Dump) -> bool:
            half = _half(dump.url)
            return half is None or {("RC", half[1]), ("RS", half[1])} <= halves

        return [dump for dump in still if paired(dump) and self._is_new(dump)]

    @contextmanager
    def working_on(self, dumps: Sequence[Dump]) -> Iterator[None]:
        """After a crash, the files are ready again. After a refusal (a cut file, a spent cap), they are not."""
        self._mark(dumps, done=False)
        try:
            yield
        except SubgroundError:
            self._mark(dumps, done=True)
            raise
        self._mark(dumps, done=True)

    def _mark(self, dumps: Sequence[Dump], *, done: bool) -> None:
        for dump in dumps:
            tries = seen.tries if (seen := self._same(dump)) else 0
            self.seen[dump.url] = Seen(stamp=dump.stamp, done=done, tries=tries + (not done))
        self.store.write(self.path, _LEDGER.dump_json(self.seen))

    def _same(self, dump: Dump) -> Seen | None:
        seen = self.seen.get(dump.url)
        return seen if seen and seen.stamp == dump.stamp else None

    def _is_new(self, dump: Dump) -> bool:
        seen = self._same(dump)
        return seen is None or (not seen.done and seen.tries < MOST_TRIES)


def _half(url: str) -> tuple[str, str] | None:
    """("RC", "2024-01") for a month's comments, ("RS", "2024-01") for its posts."""
    match = _HALF.search(url)
    return (match[1], match[2]) if match else None
