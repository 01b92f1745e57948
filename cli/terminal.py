"""What the commands show: results on standard output, progress on standard error."""

import json
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.padding import Padding
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from subground.progress import Advance, shown_on

STARTING = "Starting Prefect"
_LOGGED_FROM_SECONDS = 1.0


def say(text: str = "", style: str = "", indent: int = 0) -> None:
    """Print plain text. On a terminal it is wrapped; in a pipe a line stays whole."""
    console = Console(highlight=False)
    if console.is_terminal and indent:
        console.print(Padding(Text(text, style), (0, 0, 0, indent), expand=False))
    else:
        console.print(Text(" " * indent + text, style), soft_wrap=True)


def say_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, numbers_from: int | None = None) -> None:
    table = Table(box=None, pad_edge=False)
    for index, header in enumerate(headers):
        numeric = numbers_from is not None and index >= numbers_from
        table.add_column(header, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if Console().is_terminal else 200).print(table)


def say_json(result: object) -> None:
    print(json.dumps(result, indent=2))


@contextmanager
def progress_bars() -> Iterator[None]:
    """Live bars on a terminal. Work that took a while leaves one line, in a log too."""
    console = Console(stderr=True, highlight=False)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    bars = Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=4,
    )
    nesting = threading.local()

    @contextmanager
    def display(label: str, total: float | None) -> Iterator[Advance]:
        depth, started = getattr(nesting, "depth", 0), time.monotonic()
        task, nesting.depth = bars.add_task("  " * depth + label, total=total), depth + 1
        try:
            yield lambda amount: bars.advance(task, amount)
        finally:
            bars.remove_task(task)
            nesting.depth = depth
        if depth == 0 and label != STARTING and (seconds := time.monotonic() - started) >= _LOGGED_FROM_SECONDS:
            console.print(Text(f"{seconds:6.1f} s  {label}", "dim"), soft_wrap=True)

    with bars, shown_on(display):
        yield
