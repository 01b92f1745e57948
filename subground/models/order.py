"""An order for the rows that the store lacks. Live calls and batches both hand their replies to it."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import polars as pl

from subground.errors import SubgroundError
from subground.models.endpoints import Endpoint
from subground.models.faults import OPTIONAL, Fault, no_such_model
from subground.models.prices import find_tariff
from subground.models.settings import Filled
from subground.models.spending import Ledger
from subground.models.tokens import Tokens
from subground.progress import Advance
from subground.store import RowCache

if TYPE_CHECKING:
    from openai import OpenAI

Json = dict[str, Any]


class Request(NamedTuple):
    """One call, which answers the rows with these `keys`."""

    keys: Sequence[bytes]
    body: Json
    likely: Tokens
    most: Tokens


class Service(Protocol):
    """What differs between chat and embeddings."""

    path: str
    recipe: object
    columns: pl.Schema
    refusal: Json | None
    """The reply that stands for a content filter's refusal. A service without one must answer every row."""

    @property
    def target(self) -> Filled: ...

    @property
    def endpoint(self) -> Endpoint: ...

    def requests(self, rows: pl.DataFrame, stored: pl.DataFrame) -> list[Request]:
        """The requests for keyed `rows`. The values of other rows, in `stored`, may hint at the replies' size."""

    def read(self, reply: Json) -> list[tuple[Any, ...]]:
        """A reply's rows, in `columns`."""

    def pretend(self, request: Request) -> Json:
        """A made-up reply of the usual shape, for a rehearsal."""


class Order:
    def __init__(self, service: Service, cache: RowCache, ledger: Ledger, rows: int, advance: Advance) -> None:
        self.service, self.cache, self.ledger, self.advance = service, cache, ledger, advance
        self.target, self.endpoint = service.target, service.endpoint
        self.tariff = find_tariff(self.target, self.endpoint)
        self.bought: list[pl.DataFrame] = []
        self.unsaved: list[tuple[Any, ...]] = []
        self.left_out: set[str] = set()
        self.failures: list[Fault] = []
        # A few requests may fail for reasons of their own. More mean that the server or a setting is at fault.
        self.failures_allowed = min(max(3, rows // 50), rows - 1) if service.refusal else 0

    @cached_property
    def client(self) -> "OpenAI":
        return self.endpoint.connect(self.target.delivery.timeout)

    def body(self, request: Request) -> Json:
        return {name: value for name, value in request.body.items() if name not in self.left_out}

    def accept(self, request: Request, reply: Any, share: float = 1.0) -> Fault | None:
        """Keep a reply and count its cost, which is `share` of the list price."""
        try:
            self._keep(request, reply)
        except (LookupError, TypeError, ValueError, AttributeError):
            return Fault("lost", "the reply is not in the API's format")
        usage = reply.get("usage") or {}
        cached = usage.get("prompt_tokens_details") or {}
        billed = request.likely
        if usage.get("prompt_tokens"):
            billed = Tokens(usage["prompt_tokens"], usage.get("completion_tokens") or 0)
        dollars = self.tariff.of(billed, cached.get("cached_tokens") or 0, cached.get("cache_write_tokens") or 0)
        self.ledger.charge(billed, dollars * share)
        return None

    def try_again(self, request: Request, fault: Fault, *, tries_left: bool) -> bool:
        """Whether to send a request again after `fault`. If not, it is refused or has failed."""
        if fault.kind == "missing":
            raise no_such_model(self.target, self.endpoint)
        if fault.kind == "refused" and self.service.refusal:
            self._keep(request, self.service.refusal)
            return False
        if fault.kind == "option":
            self.left_out.update(OPTIONAL[fault.words])
        if tries_left and fault.kind not in ("refused", "rejected"):
            return True
        self.failures.append(fault)
        self.advance(len(request.keys))
        if len(self.failures) > self.failures_allowed:
            raise self.breakdown(fault)
        return False

    def breakdown(self, fault: Fault) -> SubgroundError:
        return SubgroundError(
            f"Requests to {self.target.model} fail at {self.endpoint} ({fault.words}). All replies so far are kept; "
            f"check the server and the settings under models.{self.target.role}, and run again."
        )

    def likely_cost(self, requests: Sequence[Request], share: float) -> float:
        return sum(self.tariff.of(request.likely) for request in requests) * share

    def check_cap(self, requests: Sequence[Request], share: float) -> None:
        """Stop before starting on requests that the run cannot afford to finish."""
        if not self.ledger.allows(self.likely_cost(requests, share)):
            raise self.over_cap(requests, share)

    def over_cap(self, requests: Sequence[Request], share: float) -> SubgroundError:
        what = f"{len(requests):,} more requests to {self.target.model}"
        return self.ledger.refusal(what, self.likely_cost(requests, share))

    def save(self) -> None:
        if self.unsaved:
            chunk = pl.DataFrame(self.unsaved, schema={"key": pl.Binary, **self.service.columns}, orient="row")
            self.cache.save(chunk)
            self.bought.append(chunk)
            self.unsaved = []
            self.ledger.record()

    def _keep(self, request: Request, reply: Json) -> None:
        self.unsaved += [(key, *row) for key, row in zip(request.keys, self.service.read(reply), strict=True)]
        self.ledger.attempt.usage.model_calls += 1
        self.advance(len(request.keys))
