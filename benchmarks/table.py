"""The table that every benchmark prints."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


class Row(NamedTuple):
    """One way of doing a task. A task's first row is subground's, and the others are compared with it."""

    task: str
    way: str
    seconds: float
    note: str = ""


def markdown(rows: Sequence[Row]) -> str:
    ours: dict[str, float] = {}
    lines = ["| Task | Way | Seconds | Times subground's | Note |", "|---|---|---:|---:|---|"]
    for row in rows:
        task = "" if row.task in ours else row.task
        ratio = row.seconds / ours.setdefault(row.task, row.seconds)
        lines.append(f"| {task} | {row.way} | {row.seconds:.2f} | {ratio:.2f} | {row.note} |")
    return "\n".join(lines)


def main(measure: Callable[[bool], list[Row]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that it runs")
    print(markdown(measure(parser.parse_args().quick)))
