"""`python -m benchmarks` runs every benchmark that needs no GPU, and prints the table of docs/performance.md."""

import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from benchmarks.table import Row, main, markdown

NAMES = ("ingest", "scoring", "finetuning", "commands", "solar", "chat", "verdicts", "ingest_scale")


def _measure_one(name: str, quick: bool) -> list[Row]:
    return list(import_module(f"benchmarks.{name}").measure(quick))


def measure(quick: bool = False) -> list[Row]:
    """Each runs in a process of its own, so that none inherits another's memory or threads."""
    rows = []
    for name in NAMES:
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
            found = process.submit(_measure_one, name, quick).result()
        print(markdown(found), file=sys.stderr)
        rows += found
    return rows


if __name__ == "__main__":
    main(measure)
