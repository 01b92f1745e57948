"""`python -m benchmarks` runs every benchmark that needs no GPU, and prints the table of docs/performance.md."""

from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from benchmarks.table import Row, main

NAMES = ("ingest", "ingest_scale", "verdicts", "scoring", "finetuning", "solar", "chat", "commands")


def measure(quick: bool = False) -> list[Row]:
    """Each runs in a process of its own, so that none inherits another's memory or threads."""
    rows = []
    for name in NAMES:
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
            rows += process.submit(import_module(f"benchmarks.{name}").measure, quick).result()
    return rows


if __name__ == "__main__":
    main(measure)
