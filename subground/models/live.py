"""Live calls, many at once. Threads only wait for the server; one loop makes every decision."""

import heapq
import json
import time
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NamedTuple

from subground.errors import SubgroundError
from subground.models.faults import Fault, Pace, backoff, fault_of
from subground.models.order import Order, Request

_SAVE_SECONDS = 3.0
_TICK_SECONDS = 0.05
_FAILURES_IN_SILENCE = 8


class _Try(NamedTuple):
    """Ordered by when it is due. New requests are due at once, in their order."""

    due: float
    number: int
    faults: int


class _Return(NamedTuple):
    attempt: _Try
    sent: float
    result: str | Exception


def call_live(order: Order, requests: Sequence[Request]) -> None:
    """Send until each request is answered or has failed. What is in flight when the run must stop is still kept."""
    calls = _Calls(order, requests)
    stop: SubgroundError | None = None
    saved = time.monotonic()
    while calls.flying or (calls.unsent and not stop):
        try:
            if not stop:
                calls.dispatch()
            calls.receive()
        except SubgroundError as error:
            stop = stop or error
        if time.monotonic() - saved > _SAVE_SECONDS:
            saved = time.monotonic()
            order.save()
    if stop:
        raise stop from None


class _Calls:
    def __init__(self, order: Order, requests: Sequence[Request]) -> None:
        self.order, self.requests, self.client = order, requests, order.client
        self.pace = Pace(order.target, order.endpoint)
        self.fresh = 0
        self.retries: list[_Try] = []
        self.put_off: list[_Try] = []
        self.returns: SimpleQueue[_Return] = SimpleQueue()
        self.flying = 0
        self.at_cap = False
        self.failures_in_silence = 0

    @property
    def unsent(self) -> int:
        return len(self.retries) + len(self.put_off) + len(self.requests) - self.fresh

    def dispatch(self) -> None:
        now, ledger = time.monotonic(), self.order.ledger
        while self.put_off and self.fresh == len(self.requests):
            heapq.heappush(self.retries, self.put_off.pop())
        # Requests that wait for another try keep their place, so a broken server is not handed all the others.
        while not self.at_cap and self.flying < int(self.pace.width) and now >= self.pace.resume:
            again = bool(self.retries) and self.retries[0].due <= now
            if not again and (self.fresh == len(self.requests) or len(self.retries) > 4 * self.pace.width):
                return
            attempt = self.retries[0] if again else _Try(now, self.fresh, 0)
            dollars = self.order.tariff.of(self.requests[attempt.number].most)
            if not ledger.allows(dollars):
                self.at_cap = True
                if not self.flying:
                    left = [*(self.requests[retry.number] for retry in self.retries), *self.requests[self.fresh :]]
                    raise self.order.over_cap(left, 1.0)
                return
            if again:
                heapq.heappop(self.retries)
            else:
                self.fresh += 1
            ledger.held += dollars
            self.flying += 1
            # A daemon, so that Ctrl-C does not wait for the server.
            Thread(
                target=self._call, args=(attempt, self.order.body(self.requests[attempt.number])), daemon=True
            ).start()

    def receive(self) -> None:
        try:
            attempt, sent, result = self.returns.get(timeout=_TICK_SECONDS)
        except Empty:
            return
        order, request = self.order, self.requests[attempt.number]
        self.flying, self.at_cap = self.flying - 1, False
        order.ledger.held -= order.tariff.of(request.most)
        if isinstance(result, Exception):
            self._after(fault_of(result, order.target, order.endpoint), attempt, sent)
        elif fault := order.accept(request, _parsed(result)):
            self._after(fault, attempt, sent)
        else:
            self.pace.success()
            self.failures_in_silence = 0

    def _call(self, attempt: _Try, body: object) -> None:
        sent = time.monotonic()
        try:
            # The SDK's typed methods spend longer on converting a request than on sending it.
            result: str | Exception = self.client.post(self.order.service.path, body=body, cast_to=str)
        except Exception as error:
            result = error
        self.returns.put(_Return(attempt, sent, result))

    def _after(self, fault: Fault, attempt: _Try, sent: float) -> None:
        order, request = self.order, self.requests[attempt.number]
        if fault.kind in ("busy", "unreachable"):
            heapq.heappush(self.retries, attempt)
            self.pace.slow_down(fault, sent)
            return
        if fault.kind == "lost":
            order.ledger.spent += order.tariff.of(request.likely)
        spare = order.target.delivery.retries + (fault.kind == "option") - attempt.faults
        # A request that met an outage gets one more try after all the others, so that the outage leaves no hole.
        others_first = spare == 0 and self.fresh < len(self.requests)
        again = order.try_again(request, fault, tries_left=spare > 0 or others_first)
        retry = _Try(time.monotonic() + max(fault.wait, backoff(attempt.faults)), attempt.number, attempt.faults + 1)
        if again and not others_first:
            heapq.heappush(self.retries, retry)
        elif fault.kind != "refused" and self.fresh < len(self.requests):
            self.put_off += [retry] * again
            self.failures_in_silence += 1
            if self.failures_in_silence > _FAILURES_IN_SILENCE + order.target.delivery.connections:
                raise order.breakdown(fault)


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return None
