"""What models cost and how much they read, from the table that the genai-prices package keeps."""

from functools import cache
from typing import Any, NamedTuple

from subground.errors import SubgroundError
from subground.models.endpoints import Endpoint
from subground.models.settings import Filled
from subground.models.tokens import Tokens

BATCH_SHARE = 0.5
_UNKNOWN_CONTEXT = 4096
_LONGEST_CONTEXT = 128_000  # some models charge more beyond this, and no Reddit post needs it
_PROBE = 1000


class Tariff(NamedTuple):
    """Dollars a token. A server may read input from its prompt cache, or write it there, at other prices."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def of(self, tokens: Tokens, read: int = 0, written: int = 0) -> float:
        plain = tokens.input - read - written
        return plain * self.input + read * self.cache_read + written * self.cache_write + tokens.output * self.output


def find_tariff(target: Filled, endpoint: Endpoint) -> Tariff:
    """The role's own price, or else the table's. A billed model with neither cannot be capped, so it is refused."""
    if target.price or not endpoint.billed:
        prices = target.price or (0.0,)
        input_price, output_price = prices[0] / 1e6, prices[-1] / 1e6
        return Tariff(input_price, output_price, input_price, input_price)
    if (listed := _listed(target.model, endpoint.kind, endpoint.url)) is None:
        raise SubgroundError(
            f"No price is known for {target.model} at {endpoint}, so the cap cannot hold. "
            f"Set {target.setting('price')}=[IN,OUT] in dollars a million tokens; [0,0] if it is free."
        )
    return listed[0]


def context_tokens(target: Filled, endpoint: Endpoint) -> int:
    """A server of one's own is often started with a short context, so the table does not speak for it."""
    listed = _listed(target.model, endpoint.kind, endpoint.url) if endpoint.billed else None
    return target.context or min(listed[1] if listed else _UNKNOWN_CONTEXT, _LONGEST_CONTEXT)


@cache
def _listed(model: str, kind: str, url: str) -> tuple[Tariff, int] | None:
    from genai_prices import Usage, calc_price

    provider: dict[str, Any] = {"provider_api_url": url} if kind == "hosted" else {"provider_id": kind}
    probes = (
        Usage(input_tokens=_PROBE),
        Usage(output_tokens=_PROBE),
        Usage(input_tokens=_PROBE, cache_read_tokens=_PROBE),
        Usage(input_tokens=_PROBE, cache_write_tokens=_PROBE),
    )
    try:
        found = [calc_price(usage, model, **provider) for usage in probes]
    except LookupError:
        return None
    tariff = Tariff(*(float(price.total_price) / _PROBE for price in found))
    return (tariff, found[0].model.context_window or _UNKNOWN_CONTEXT) if tariff.input else None
