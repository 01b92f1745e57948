"""Expiring leases, so that two runs do not both pay for one job."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from subground.progress import progress
from subground.store.files import Store

RUNS = "runs"
"""Each run holds a lease below this folder while it lasts, also between its stages."""
LEASE_SECONDS = 60.0
_POLL_SECONDS = 0.5


@contextmanager
def lease(store: Store, folder: str, label: str) -> Iterator[None]:
    """Hold the lease on `folder`, after waiting for any holder that is alive.

    Leases are numbered, create-only files, so only one rival can take over from a dead holder.
    """
    holder = {"id": uuid.uuid4().hex, "host": socket.gethostname(), "process": os.getpid()}

    def claim(seconds: float) -> bytes:
        return json.dumps(holder | {"expires": time.time() + seconds}).encode()

    def take() -> str | None:
        earlier = list(store.list(f"{folder}/leases"))
        if earlier and _is_live(store, earlier[-1]):
            return None
        number = int(PurePosixPath(earlier[-1]).stem) + 1 if earlier else 0
        path, mine = f"{folder}/leases/{number:06}.json", claim(LEASE_SECONDS)
        return path if store.create_or_read(path, mine) == mine else None

    if (path := take()) is None:
        with progress(f"Waiting for another run to finish {label}"):
            while (path := take()) is None:
                time.sleep(_POLL_SECONDS)

    def extend(seconds: float) -> None:
        with suppress(Exception):  # the store may be down for a while; the lease then runs out by itself
            store.write(path, claim(seconds))

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            extend(LEASE_SECONDS)

    done = threading.Event()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        extend(-LEASE_SECONDS)


def held_below(store: Store, folder: str) -> list[str]:
    """The folders, at or below `folder`, whose lease somebody holds now."""
    fresh = time.time() - 2 * LEASE_SECONDS  # a holder rewrites its lease often, so older ones need no reading
    leases = [path for path, found in store.list(folder).items() if "/leases/" in path and found.modified > fresh]
    return [path.partition("/leases/")[0] for path in leases if _is_live(store, path)]


def _is_live(store: Store, path: str) -> bool:
    """Whether the lease at `path` is still held. A holder that died on this machine is known at once."""
    text = store.read_if_there(path)
    if text is None:  # caught while being written, or its writer was killed just then
        time.sleep(_POLL_SECONDS)
        text = store.read_if_there(path)
    if text is None or (held := json.loads(text))["expires"] < time.time():
        return False
    if held["host"] == socket.gethostname():
        try:
            os.kill(held["process"], 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            return True
    return True
