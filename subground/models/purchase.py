"""The one way to a served model: take what the store has, and buy the rest once."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

import polars as pl

from subground.models.live import call_live
from subground.models.order import Order, Request, Service
from subground.models.prices import BATCH_SHARE
from subground.models.rehearsal import Ordered, Rehearsal
from subground.models.spending import Ledger
from subground.progress import progress
from subground.store import Attempt, RowCache, fingerprint
from subground.store.lease import lease
from subground.store.rows import ROWS, row_keys

_ORDERS = f"{ROWS}/orders"
# Somebody waits for so few rows, as for one prediction. They go live, and do not queue behind another run's batches.
_FEW = 8


def buy(attempt: Attempt, service: Service, rows: pl.DataFrame, *, kind: str, batch: bool = False) -> pl.DataFrame:
    """The value of each of `rows`, in order; null where its request failed, which is not stored."""
    target = service.target
    target.require_same_server()
    cache = RowCache(attempt.store, kind, service.recipe)
    keyed = rows.with_columns(row_keys(rows))
    distinct = keyed.unique("key", maintain_order=True)
    values = [pl.DataFrame(schema={"key": pl.Binary, **service.columns})]
    folder = f"{_ORDERS}/{fingerprint(service.recipe)}"
    at_once = distinct.height <= _FEW

    def missing() -> pl.DataFrame:
        values[:] = [pl.concat([values[0].clear(), cache.load(distinct["key"])], how="diagonal")]
        return distinct.join(values[0], on="key", how="anti", maintain_order="left")

    with ExitStack() as stack:
        ledger = stack.enter_context(closing(Ledger(attempt, target.delivery.cap)))
        chunks = attempt.store.list(cache.folder)
        wanted = missing()
        if wanted.height and not at_once:  # different jobs may want the same rows
            stack.enter_context(lease(attempt.store, folder, f"its requests to {target.model}"))
            if attempt.store.list(cache.folder) != chunks:
                wanted = missing()
        if wanted.height:
            advance = stack.enter_context(progress(f"{target.role}: {target.model}", wanted.height))
            order = Order(service, cache, ledger, distinct.height, advance)
            try:
                requests = service.requests(wanted, values[0])
                _deliver(order, requests, None if at_once else f"{folder}/tickets", batch=batch and not at_once)
            finally:
                order.save()
            values += order.bought
            if not at_once and not isinstance(attempt.store, Rehearsal):
                cache.compact()
    known = pl.concat(values).unique("key", keep="first")
    return keyed.select("key").join(known, on="key", how="left", maintain_order="left").drop("key")


def _deliver(order: Order, requests: Sequence[Request], tickets: str | None, *, batch: bool) -> None:
    store = order.cache.store
    if isinstance(store, Rehearsal):
        store.orders[order.ledger.attempt.id] = Ordered(order.target.model, batch)
        for request in requests:
            order.accept(request, order.service.pretend(request), BATCH_SHARE if batch else 1.0)
        return
    # A run that is now set to live calls still collects the batches that were paid for.
    if tickets and (batch or store.list(tickets)):
        from subground.models.batch import call_in_batches

        requests = call_in_batches(order, requests, tickets, submit=batch)
    if requests:
        order.check_cap(requests, 1.0)
        call_live(order, requests)
