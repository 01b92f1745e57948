"""Which dumps in a watched folder are ready, and which have been dealt with."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from pydantic import BaseModel, TypeAdapter, ValidationError

from subground.corpus import Dump
from subground.corpus.dumps import half_of
from subground.corpus.subreddits import TRAINING
from subground.errors import SubgroundError, Unavailable
from subground.store import Store

MOST_TRIES = 3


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
        self.seen: dict[str, Seen] = {}
        with suppress(ValidationError):  # without its memory, the watcher starts one run that finds everything cached
            self.seen = _LEDGER.validate_json(store.read_if_there(self.path) or b"{}")

    def ready(self, dumps: Sequence[Dump], quiet_seconds: float) -> list[Dump]:
        """The files to work on now: new or changed, no longer growing, and with their other half."""
        still = [dump for dump in dumps if time.time() - dump.modified >= quiet_seconds]
        growing = {half_of(dump.url) for dump in set(dumps).difference(still)}
        halves = {half_of(url) for url in [*(dump.url for dump in still), *self.seen]} - growing

        def paired(dump: Dump) -> bool:
            half = half_of(dump.url)  # text for fine-tuning needs no posts
            return half is None or half == (TRAINING, True) or {(half[0], True), (half[0], False)} <= halves

        return [dump for dump in still if paired(dump) and self._is_new(dump)]

    def given_up(self, dumps: Sequence[Dump]) -> list[Dump]:
        return [dump for dump in dumps if (seen := self._same(dump)) and not seen.done and seen.tries >= MOST_TRIES]

    @contextmanager
    def working_on(self, dumps: Sequence[Dump]) -> Iterator[None]:
        """After a crash or an outage, the files are ready again. After a cut file or a spent cap, they are not."""
        self._mark(dumps, done=False)
        try:
            yield
        except SubgroundError as error:
            if not isinstance(error, Unavailable):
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
