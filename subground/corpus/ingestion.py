"""Ingestion of many dumps: which jobs they need, how many run at once, and what came of each."""

import logging
import os
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from pydantic import BaseModel

from subground.corpus.catalogue import Corpus
from subground.corpus.dumps import Dump, Locations, distinct, each_location, search
from subground.corpus.pseudonyms import Pseudonyms
from subground.corpus.settings import EARLIEST, LATEST, Day, Ingestion, Scope, checked_scope
from subground.corpus.sources import VERSION, Source, index_of, ingest_file, sources, write_receipts
from subground.corpus.subreddits import STUDIED
from subground.errors import SubgroundError
from subground.store import Output, Runner, Store

_GB = 1 << 30


class Found(NamedTuple):
    """The dumps to ingest, and a notice for each folder that has other files too."""

    dumps: list[Dump]
    notices: list[str]


class IngestedFile(BaseModel):
    """What the store holds from one dump. `cached` means that it was not read again."""

    url: str
    cached: bool
    posts: int
    comments: int
    broken_lines: int


class Ingested(BaseModel):
    """The dumps that landed, a line for each URL that did not, and lines about what the user may not expect."""

    files: list[IngestedFile]
    failures: dict[str, str]
    notices: list[str]


def ingest(
    dumps: Locations,
    store: str | os.PathLike[str] | Store,
    subreddits: str | Iterable[str] | None = None,
    since: Day = None,
    until: Day = None,
) -> Ingested:
    """Add dumps (files, folders, globs or `s3://` URLs) to a store, and log any notices as warnings.

    With no `subreddits`, monthly files give those that the studies need, and other files are kept whole. `since` and
    `until` are days in UTC, both included. If a file fails, the others still land, and then this raises.
    """
    settings = Ingestion(**checked_scope(subreddits, since, until).model_dump())
    found = require_dumps(dumps)
    run = Runner(store if isinstance(store, Store) else Store.open(store, create=True))
    ingested = ingest_found(run, found, settings)
    for notice in ingested.notices:
        logging.getLogger("subground").warning(notice)
    if ingested.failures:
        raise SubgroundError(" ".join(ingested.failures.values()))
    return ingested


def ingest_dumps(run: Runner, dumps: Locations, settings: Ingestion) -> Ingested:
    """Add the dumps to the run's store. A file that fails is among the result's `failures`, and stops no other."""
    return ingest_found(run, require_dumps(dumps), settings)


def ingest_found(run: Runner, found: Found, settings: Ingestion) -> Ingested:
    """Run a job for each dump. A missing or wrong pseudonym key raises before any does."""
    dumps, notices = found.dumps, list(found.notices)
    Pseudonyms(run.store)
    known = sources(run.store)
    plan = [(dump, scope) for dump in dumps for scope in _scopes(dump, settings, known)]
    jobs = [ingest_file(dump, scope).named(dump.name) for dump, scope in plan]
    done = {source.fingerprint for source in known if source.output}
    unread = [dump for (dump, _), job in zip(plan, jobs, strict=True) if job.fingerprint not in done]
    outcomes = run.each(jobs, files_at_once(unread, settings))
    outputs = [outcome for outcome in outcomes if isinstance(outcome, Output)]
    write_receipts(run.store, outputs)
    Corpus(run.store).remember_asked(settings.subreddits)
    # A dump's last job is the one that answers this request. Any before it mend damaged sources.
    answers = {dump: outcome for (dump, _), outcome in zip(plan, outcomes, strict=True)}
    landed = {dump: outcome for dump, outcome in answers.items() if isinstance(outcome, Output)}
    files = [
        IngestedFile.model_validate({"url": dump.url, "cached": output.fingerprint in done, **output.metrics})
        for dump, output in landed.items()
    ]
    for dump, output in landed.items():
        notices += _file_notices(dump, output, settings)
    if outputs and settings.subreddits:
        notices += _unmatched(settings, index_of(run.store, outputs)["subreddit"])
    failures = {dump.url: str(outcome) for dump, outcome in answers.items() if dump not in landed}
    return Ingested(files=files, failures=failures, notices=notices)


def files_at_once(dumps: Sequence[Dump], settings: Ingestion) -> int:
    """As many as there are workers, if the most demanding of `dumps` fit in memory together; at least one."""
    if len(dumps) <= 1:
        return 1
    from subground.corpus.compression import window_bytes

    needs = sorted((_GB + window_bytes(dump) for dump in dumps), reverse=True)
    fitting = sum(total <= settings.memory_gb * _GB for total in accumulate(needs))
    return max(1, min(fitting, settings.workers or os.cpu_count() or 1))


def require_dumps(locations: Locations) -> Found:
    """Raises if a location has no dump."""
    dumps, notices = [], []
    for location in each_location(locations):
        found, others = search(location)
        if not found:
            advice = "Name the files themselves, or end their names in .jsonl or .zst" if others else "Check the path"
            raise SubgroundError(f"There is no dump at {location}. {advice}.")
        dumps += found
        if others:
            names = ", ".join(others[:3]) + (f" and {len(others) - 3:,} more" if len(others) > 3 else "")
            notices.append(f"Skipped what is not named like a dump in {location}: {names}.")
    return Found(distinct(dumps), notices)


def _scopes(dump: Dump, settings: Ingestion, known: Sequence[Source]) -> list[Scope]:
    """What to keep of a dump: what its damaged sources held, and the request, or an earlier one that covers it."""
    names = settings.subreddits or (STUDIED if dump.monthly else ())
    request = Scope(subreddits=names, since=settings.since, until=settings.until)
    damaged, reusable = [], []
    for _, receipt, output in known:
        if output is None and (receipt.dump.name, receipt.dump.size) == (dump.name, dump.size):
            damaged.append(receipt.scope)
        elif receipt.dump.same_as(dump) and receipt.version == VERSION:
            reusable.append(receipt.scope)
    request = next((scope for scope in reusable + damaged if scope.covers(request)), request)
    return [*dict.fromkeys(scope for scope in damaged if not request.covers(scope)), request]


def _file_notices(dump: Dump, output: Output, settings: Ingestion) -> list[str]:
    notices = []
    if broken := output.metrics["broken_lines"]:
        first = output.metrics["first_broken_lines"]
        where = "; ".join(f"line {example['line']} {example['fault']}" for example in first)
        count = f"{broken:,} broken line" + "s" * (broken > 1)
        notices.append(f"Skipped {count} in {dump.url}: {where}{'; and more' * (broken > len(first))}.")
    if not settings.subreddits and not output.metrics["posts"] + output.metrics["comments"]:
        wanted = "of the studies' subreddits" if dump.monthly else "with a subreddit"
        advice = " Name others with --subreddit." * dump.monthly
        notices.append(f"{dump.url} has no rows {wanted}{_days(settings)}.{advice}")
    return notices


def _unmatched(settings: Ingestion, found: Iterable[str]) -> list[str]:
    missing = sorted(set(settings.subreddits).difference(found))
    return [f"r/{name} matches nothing in these dumps{_days(settings)}. Check its spelling." for name in missing]


def _days(scope: Scope) -> str:
    return f" since {scope.since}" * (scope.since != EARLIEST) + f" until {scope.until}" * (scope.until != LATEST)
