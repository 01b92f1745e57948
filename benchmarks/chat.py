"""Live calls against a loopback imitation of the API, and stored replies read from a real S3 server."""

import asyncio
import json
import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import polars as pl
from openai import AsyncOpenAI

from benchmarks.table import Row, main
from subground.models.chat import ChatService
from subground.models.prompts import Prompt
from subground.store import RowCache, Store
from subground.store.rows import row_keys
from tests.models.asking import TEMPLATE, judge, verdicts
from tests.models.imitation import Imitation
from tests.servers import Minio

_LATENCY, _CONNECTIONS = 0.2, 64
_STORY = "My sister borrowed my car for the weekend and brought it back with a dent, so I asked her to pay. " * 50
_REPLIES_IN_A_CHUNK = 100  # three seconds' worth, under a modest rate limit


def measure(quick: bool = False) -> list[Row]:
    with TemporaryDirectory() as folder, _imitation():
        live = _live(Path(folder), 128 if quick else 3200)
        return [*live, *_stored(Path(folder), 1000 if quick else 100_000)]


def _prompts(count: int) -> list[Prompt]:
    return [Prompt(TEMPLATE, story=f"{number}. {_STORY}") for number in range(count)]


def _serve(pipe: Connection) -> None:
    with Imitation(latency=_LATENCY, count=lambda text: len(text) // 4) as server:
        pipe.send(server.environment)
        pipe.recv()


@contextmanager
def _imitation() -> Iterator[None]:
    """In a process of its own, so that it does not share the client's interpreter."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    try:
        with patch.dict(os.environ, ours.recv() | {"SUBGROUND_CONFIG": ""}):
            yield
    finally:
        ours.send(None)
        process.join()


def _live(folder: Path, count: int) -> list[Row]:
    prompts, ideal = _prompts(count), count / _CONNECTIONS * _LATENCY

    async def with_the_sdk() -> None:
        places = asyncio.Semaphore(_CONNECTIONS)

        async def one(text: str) -> None:
            async with places:
                await client.chat.completions.create(
                    model="gpt-4o",
                    messages=[{"role": "user", "content": text}],
                    max_completion_tokens=8,
                    logprobs=True,
                    top_logprobs=5,
                )

        async with AsyncOpenAI() as client:
            await asyncio.gather(*(one(prompt.render()) for prompt in prompts))

    verdicts(Store(folder / "warm"), prompts[:2])
    ways = {
        "subground, with its cache and cap": lambda: verdicts(Store(folder / "live"), prompts, cap=100),
        "AsyncOpenAI and a semaphore, storing nothing": lambda: asyncio.run(with_the_sdk()),
    }
    rows = []
    for way, call in ways.items():
        started = time.perf_counter()
        call()
        seconds = time.perf_counter() - started
        task = f"{count:,} live requests, 200 ms each, 64 at once"
        rows.append(Row(task, way, seconds, f"{ideal / seconds:.0%} of the ideal"))
    return rows


def _stored(folder: Path, count: int) -> list[Row]:
    minio = Minio(folder / "minio")
    with patch.dict(os.environ, minio.environment):
        minio.start()
        try:
            store = Store("s3://replies/store")
            store.fs.mkdir("replies")
            return _read_back(store, count)
        finally:
            minio.stop()


def _read_back(store: Store, count: int) -> list[Row]:
    prompts, service = _prompts(count), ChatService(judge(), None)
    cache = RowCache(store, "replies", service.recipe)
    verdicts(store, prompts[:1])
    keys = row_keys(pl.DataFrame({"prompt": [prompt.render() for prompt in prompts]}))
    reply = cache.load(keys[:1]).drop("key")
    for chunk in keys.to_frame().join(reply, how="cross").iter_slices(_REPLIES_IN_A_CHUNK):
        cache.save(chunk)

    def seconds_to_ask() -> tuple[float, str]:
        started = time.perf_counter()
        verdicts(store, prompts, cap=0)
        return time.perf_counter() - started, f"objects: {len(store.list(cache.folder)):,}; renders and reads each"

    scattered = seconds_to_ask()
    cache.compact()
    joined = seconds_to_ask()

    some = {store.full(f"each/{key.hex()}"): json.dumps(reply.row(0)).encode() for key in keys[: count // 100]}
    store.fs.pipe(some)
    started = time.perf_counter()
    store.fs.cat(list(some))
    each = (time.perf_counter() - started) * 100
    task = f"{count:,} stored replies from S3"
    return [
        Row(task, "subground", *joined),
        Row(task, "subground, after a killed run", *scattered),
        Row(task, "one object for each reply, fetched concurrently", each, "scaled up from 1% of them"),
    ]


if __name__ == "__main__":
    main(measure)
