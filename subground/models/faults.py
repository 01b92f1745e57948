"""What a server's error means, and how long to wait before the next try. This is the only retry layer."""

import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal, NamedTuple

from subground.errors import SubgroundError, Unavailable
from subground.models.endpoints import Endpoint
from subground.models.settings import Filled

# A request is as good without these, so one that a server rejects is left out from then on.
OPTIONAL = {
    "logprobs": ("logprobs", "top_logprobs"),
    "top_logprobs": ("logprobs", "top_logprobs"),
    "prompt_cache_options": ("prompt_cache_options",),
    "store": ("store",),
}
_NO_MONEY = {
    "api_key_spend_limit_exceeded",
    "billing_hard_limit_reached",
    "billing_not_active",
    "credit_balance_exhausted",
    "insufficient_quota",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "usage_limit_exceeded",
}
_NO_MODEL = {"DeploymentNotFound", "model_deprecated", "model_not_found"}
_FILTERED = {"content_filter", "content_policy_violation", "invalid_prompt"}
_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.25, 60.0, 900.0
_TRIES_AT_FIRST_CONTACT = 3


class Fault(NamedTuple):
    """Why one request came to nothing.

    - busy, unreachable: nothing is wrong with the request, and all requests should wait.
    - passing: the server failed on it. lost: no reply came, so it may have been billed. Both are worth another try.
    - option: the server does not take `words`, one of `OPTIONAL`.
    - refused: a content filter stopped it. missing: there is no such thing. rejected: it is not acceptable as it is.
    """

    kind: Literal["busy", "unreachable", "passing", "lost", "option", "refused", "missing", "rejected"]
    words: str
    wait: float = 0.0


def fault_of(error: Exception, target: Filled, endpoint: Endpoint) -> Fault:
    """Read an error of the SDK. Raises a `SubgroundError` where no request can succeed."""
    import httpx2
    import openai

    if isinstance(error, openai.APIStatusError):
        return diagnose(error.status_code, error.body, target, endpoint, _retry_after(error.response.headers))
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
        return Fault("unreachable", endpoint.without_key(str(error.__cause__)))
    if isinstance(error, openai.APITimeoutError):
        return Fault("lost", f"no reply within {target.delivery.timeout:g} s (models.timeout)")
    if isinstance(error, openai.APIConnectionError):
        return Fault("lost", "the connection broke")
    raise error


def diagnose(status: int, error: object, target: Filled, endpoint: Endpoint, wait: float = 0.0) -> Fault:
    """Read a status with its error object, from a live reply or a line of a batch."""
    said: Mapping[str, Any] = error if isinstance(error, dict) else {"message": error}
    codes = {str(said.get("code")), str(said.get("type"))}
    words = endpoint.without_key(f"{status}: {said.get('message') or said.get('detail') or said.get('code')}")
    if codes & _NO_MONEY or status == 402:
        raise SubgroundError(f"The account at {endpoint} is out of credit or at its spending limit. Add funds there.")
    if codes & _NO_MODEL or status == 410:
        raise no_such_model(target, endpoint)
    if status in (401, 403):  # the server's own words may quote the key
        raise SubgroundError(f"The key was refused ({status}) by {endpoint}. Check {endpoint.key_place}.")
    if status == 429 or (status == 503 and wait):
        return Fault("busy", words, wait)
    if status >= 500 or status in (408, 409):
        return Fault("passing", words, wait)
    if codes & _FILTERED:
        return Fault("refused", words)
    if (option := str(said.get("param"))) in OPTIONAL:
        return Fault("option", option)
    return Fault("missing" if status == 404 else "rejected", words)


def no_such_model(target: Filled, endpoint: Endpoint) -> SubgroundError:
    return SubgroundError(
        f"The model {target.model} is retired or unknown at {endpoint}. "
        f"Set {target.setting('model')} to another; the replies already stored from it stay usable."
    )


def backoff(tries: int) -> float:
    return min(_FIRST_WAIT * 2.0**tries, _LONGEST_BACKOFF) * random.uniform(0.75, 1.25)


class Pace:
    """When to send and how much. A busy server pauses all requests and narrows them; replies widen them again."""

    def __init__(self, target: Filled, endpoint: Endpoint) -> None:
        self.delivery, self.endpoint = target.delivery, endpoint
        self.width = float(target.delivery.connections)
        self.resume = self.slowed = self.answered = 0.0
        self.pauses = 0

    def success(self) -> None:
        self.width = min(self.width + 4 / self.width, self.delivery.connections)
        self.pauses, self.answered = 0, time.monotonic()

    def slow_down(self, fault: Fault, sent: float) -> None:
        """Requests that were in flight together count as one signal. Raises once waiting has not helped."""
        now = time.monotonic()
        self.resume = max(self.resume, now + fault.wait)
        if sent >= self.slowed:
            self.slowed, self.width = now, max(1.0, self.width * 0.7)
            self.resume = max(self.resume, now + backoff(self.pauses) * (not fault.wait or self.pauses > 0))
            self.pauses += 1
        never_reached = fault.kind == "unreachable" and not self.answered and self.pauses >= _TRIES_AT_FIRST_CONTACT
        if never_reached or self.pauses > self.delivery.retries or fault.wait > _LONGEST_WAIT:
            if fault.kind == "unreachable":
                raise Unavailable(f"Cannot reach {self.endpoint}: {fault.words}. Check the server, and run again.")
            raise Unavailable(
                f"Requests are still turned away by {self.endpoint} ({fault.words}). "
                "All replies so far are kept; run again later."
            )


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds to wait: the header gives milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
