"""The Batch API: half the price, within a day.

A ticket in the store names an uploaded file and its requests before the batch is created. So whenever a run dies, the
next one finds the batch by its file, and does not submit it again.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from openai import APIError
from openai.types import Batch
from pydantic import BaseModel

from subground.errors import SubgroundError
from subground.models.faults import Fault, Pace, diagnose, fault_of
from subground.models.order import Json, Order, Request
from subground.models.prices import BATCH_SHARE
from subground.models.tokens import Tokens
from subground.progress import progress
from subground.store import fingerprint

T = TypeVar("T")

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000
_URL = "/v1/chat/completions"
_ENDED = ("completed", "expired", "failed", "cancelled")
_QUEUE_FULL = "token_limit_exceeded"
_TRIES = 4
_FIRST_POLL, _LONGEST_POLL = 0.2, 60.0


class Ticket(BaseModel):
    file: str
    uploaded: int
    """By the server's clock."""
    keys: list[str]


class _Open(NamedTuple):
    """A batch that has not been collected, with its queued tokens and the dollars held for it."""

    id: str
    path: str
    requests: dict[str, Request]
    tokens: int
    held: float


def call_in_batches(order: Order, requests: Sequence[Request], tickets: str, *, submit: bool) -> list[Request]:
    """Collect the batches that earlier runs left; with `submit`, send the other requests too. Returns those left."""
    batches = _Batches(order, requests, tickets)
    batches.attach()
    if submit and not batches.open:
        order.check_cap(list(batches.waiting.values()), BATCH_SHARE)
    poll = _FIRST_POLL
    with progress("Waiting for batches: up to 24 hours. You may stop, and run again later to collect them"):
        while batches.open or (submit and batches.waiting):
            if not (submit and batches.waiting and batches.submit()):
                time.sleep(poll)
                poll = _FIRST_POLL if batches.collect_ended() else min(poll * 1.5, _LONGEST_POLL)
    return list(batches.waiting.values())


class _Batches:
    def __init__(self, order: Order, requests: Sequence[Request], tickets: str) -> None:
        self.order, self.tickets, self.store = order, tickets, order.cache.store
        self.waiting = {request.keys[0].hex(): request for request in requests}
        self.open: list[_Open] = []
        self.tries: Counter[str] = Counter()
        self.queue = float(order.target.delivery.batch_queue_tokens)
        self.queue_pace = Pace(order.target, order.endpoint)

    def attach(self) -> None:
        for path in self.store.list(self.tickets):
            text = self.store.read_if_there(path)  # empty if its run died while writing it, before any batch existed
            ticket = Ticket.model_validate_json(text) if text else None
            if ticket and self.waiting.keys().isdisjoint(ticket.keys):
                continue
            if ticket and (batch := self._find(ticket)):
                self._watch(batch, path, ticket)
            else:
                self.store.remove(path)

    def submit(self) -> bool:
        """Send as many waiting requests as the limits allow. False if it is better to wait for an open batch."""
        lines = self._next_lines()
        if not lines:
            return False
        client, content = self.order.client, b"".join(lines.values())
        upload = self._persist(lambda: client.files.create(file=("subground.jsonl", content), purpose="batch"))
        ticket = Ticket(file=upload.id, uploaded=upload.created_at, keys=list(lines))
        path = f"{self.tickets}/{fingerprint(upload.id)}.json"
        self.store.write(path, ticket.model_dump_json().encode())
        tried = False

        def create() -> Batch:
            nonlocal tried
            if tried and (batch := self._find(ticket)):  # the server may have made it and lost the reply
                return batch
            tried = True
            terms: Json = {"input_file_id": upload.id, "endpoint": _URL, "completion_window": "24h"}
            try:
                return client.batches.create(**terms)
            except APIError as error:
                if error.code != _QUEUE_FULL:
                    raise
                # Some servers refuse at once what OpenAI's accepts and then fails.
                failed = {"id": "", "object": "batch", "created_at": 0, "status": "failed"}
                return Batch.model_validate(terms | failed | {"errors": {"data": [error.body]}})

        batch = self._persist(create)
        self._watch(batch, path, ticket)
        if batch.status in _ENDED:
            self._collect(self.open[-1], batch)
        return True

    def collect_ended(self) -> bool:
        """Collect each batch that has ended, and say whether there was one."""
        before = list(self.open)
        for watched in before:
            batch = self._persist(partial(self.order.client.batches.retrieve, watched.id))
            if batch.status in _ENDED:
                self._collect(watched, batch)
        return len(self.open) < len(before)

    def _next_lines(self) -> dict[str, bytes]:
        order, lines, size = self.order, dict[str, bytes](), 0
        tokens = self.queue - sum(batch.tokens for batch in self.open)
        dollars = order.ledger.room(sum(self._worst_cost(request) for request in self.waiting.values()))
        for key, request in self.waiting.items():
            line = json.dumps({"custom_id": key, "method": "POST", "url": _URL, "body": order.body(request)}) + "\n"
            if len(lines) == MOST_REQUESTS or (size := size + len(line)) > MOST_BYTES:
                break
            tokens, dollars = tokens - request.most.input, dollars - self._worst_cost(request)
            if self.open and min(tokens, dollars) < 0:
                return {}
            if dollars < 0 and not lines:
                raise order.over_cap(list(self.waiting.values()), BATCH_SHARE)
            if min(tokens, dollars) < 0 and lines:
                break
            lines[key] = line.encode()
        return lines

    def _worst_cost(self, request: Request) -> float:
        return self.order.tariff.of(request.most) * BATCH_SHARE

    def _watch(self, batch: Batch, path: str, ticket: Ticket) -> None:
        """Another job's requests in the batch have no body here. Their replies are kept, and nothing else."""
        nothing = Tokens(0, 0)
        requests = {
            key: self.waiting.pop(key, Request([bytes.fromhex(key)], {}, nothing, nothing)) for key in ticket.keys
        }
        held = sum(self._worst_cost(request) for request in requests.values())
        self.order.ledger.held += held
        self.open.append(_Open(batch.id, path, requests, sum(each.most.input for each in requests.values()), held))

    def _collect(self, watched: _Open, batch: Batch) -> None:
        """Replies are saved before the ticket goes, and the ticket before any fault can stop the run."""
        order, unanswered, errors = self.order, dict(watched.requests), {}
        for line in self._lines(batch):
            key, response = line["custom_id"], line.get("response") or {}
            if response.get("status_code", 200) != 200:
                errors[key] = response
            elif key in unanswered and not order.accept(unanswered[key], response.get("body"), BATCH_SHARE):
                del unanswered[key]
        order.save()
        self.store.remove(watched.path)
        self.open.remove(watched)
        order.ledger.held -= watched.held
        for file in filter(None, (batch.input_file_id, batch.output_file_id, batch.error_file_id)):
            with suppress(APIError):  # tidiness only: the files hold Reddit text, and count against a quota
                order.client.files.delete(file)
        unanswered = {key: request for key, request in unanswered.items() if request.body}
        if batch.status == "cancelled":
            raise SubgroundError(f"The batch {batch.id} was cancelled. What it finished is kept; run again to go on.")
        if batch.status == "failed":
            self._after_failure(watched, batch)
            self.waiting |= unanswered
            return
        self.queue_pace.success()
        self.queue = min(self.queue * 1.1, order.target.delivery.batch_queue_tokens)
        for key, request in unanswered.items():
            fault = Fault("passing", f"batches keep ending as {batch.status} without its reply")
            if key in errors:
                body = errors[key].get("body") or {}
                fault = diagnose(errors[key]["status_code"], body.get("error"), order.target, order.endpoint)
            # That a batch ran out of time while it made progress is not held against the requests left.
            self.tries[key] += key in errors or len(unanswered) == len(watched.requests)
            if order.try_again(request, fault, tries_left=self.tries[key] < _TRIES):
                self.waiting[key] = request

    def _after_failure(self, watched: _Open, batch: Batch) -> None:
        """The batch never ran. If the account's queue was too short, later ones are smaller."""
        error = batch.errors.data[0].model_dump() if batch.errors and batch.errors.data else {}
        fault = diagnose(400, error, self.order.target, self.order.endpoint)
        if error.get("code") != _QUEUE_FULL:
            raise self.order.breakdown(fault)
        self.queue = min(self.queue, sum(other.tokens for other in self.open) + watched.tokens / 2)
        if len(watched.requests) == 1 and not self.open:  # other people's batches fill it
            self._pause(self.queue_pace, fault)
            self.queue = self.order.target.delivery.batch_queue_tokens

    def _lines(self, batch: Batch) -> Iterator[Json]:
        def download(file: str) -> bytes:
            return self._persist(lambda: self.order.client.files.content(file).content, if_missing=b"")

        for file in filter(None, (batch.output_file_id, batch.error_file_id)):  # kept by the server for 30 days
            for line in download(file).splitlines():
                with suppress(ValueError):  # its request is tried again
                    yield json.loads(line)

    def _find(self, ticket: Ticket) -> Batch | None:
        def search() -> list[Batch]:
            for batch in self.order.client.batches.list(limit=100):  # newest first
                if batch.input_file_id == ticket.file:
                    return [batch]
                if batch.created_at < ticket.uploaded - 3600:
                    break
            return []

        return next(iter(self._persist(search)), None)

    def _persist(self, call: Callable[[], T], if_missing: T | None = None) -> T:
        order = self.order
        pace = Pace(order.target, order.endpoint)
        if self.open:
            pace.success()
        while True:
            try:
                return call()
            except APIError as error:
                try:
                    fault = fault_of(error, order.target, order.endpoint)
                except SubgroundError as stop:
                    raise stop from None
            if fault.kind == "missing" and if_missing is not None:
                return if_missing
            if fault.kind not in ("busy", "unreachable", "passing", "lost"):
                raise SubgroundError(
                    f"The Batch API is not usable at {order.endpoint} ({fault.words}). Set models.batch=false."
                )
            self._pause(pace, fault)

    @staticmethod
    def _pause(pace: Pace, fault: Fault) -> None:
        pace.slow_down(fault, time.monotonic())
        time.sleep(max(0.0, pace.resume - time.monotonic()))
