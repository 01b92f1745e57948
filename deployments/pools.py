"""The work pools, their queues, and the workers that serve them."""

import os
import sys
from typing import NamedTuple


class Queue(NamedTuple):
    pool: str
    name: str
    limit: int | None
    """How many runs one worker takes at a time."""


# Flows wait for the stages that they hand off. In one limited queue, waiting flows could take every slot for ever.
QUEUES = {
    "flows": Queue("subground-cpu", "flows", None),
    "cpu": Queue("subground-cpu", "stages", 2),
    "gpu": Queue("subground-gpu", "stages", 1),
}


def worker_command(role: str, limit: int | None = None) -> list[str]:
    queue = QUEUES[role]
    command = [
        sys.executable,
        "-P",
        "-m",
        "prefect",
        "worker",
        "start",
        "--pool",
        queue.pool,
        "--work-queue",
        queue.name,
    ]
    command += ["--install-policy", "never", "--no-create-pool-if-not-found"]
    return command + (["--limit", str(limit)] if (limit := limit or queue.limit) else [])


def worker_environment() -> dict[str, str]:
    """Prefect's workers look for runs every ten seconds, which every hand-off would wait for."""
    return {"PREFECT_WORKER_QUERY_SECONDS": "1.5"} | dict(os.environ)
