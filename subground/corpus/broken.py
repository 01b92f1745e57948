"""A dump's broken lines, and when they are so many that the file is refused."""

import polars as pl

from subground.corpus.dumps import Dump
from subground.errors import SubgroundError

FAULTS = pl.Schema({"line": pl.Int64, "fault": pl.String})
_EXAMPLES = 10


class BrokenLines:
    """Counts them all, and keeps the first few positions. `opening` is how many lines a file is first judged by."""

    def __init__(self, dump: Dump, opening: int) -> None:
        self.dump = dump
        self.opening = opening
        self.count = 0
        self.among_opening = 0
        self.last_line = 0
        self.examples = FAULTS.to_frame()

    def add(self, faults: pl.DataFrame) -> None:
        if faults.height:
            self.count += faults.height
            self.among_opening += faults.filter(pl.col("line") <= self.opening).height
            self.last_line = faults.select(pl.col("line").max()).item()
            self.examples = pl.concat([self.examples, faults]).sort("line").head(_EXAMPLES)

    def refuse_if_most(self, broken: int, lines: int, which: str) -> None:
        if 2 * broken > lines:
            line, fault = self.examples.row(0)
            verdict = "is not a Reddit dump" if broken == lines else "is mostly broken"
            hint = " This is all one line, as a JSON array is, or a file whose lines end in CR alone." * (lines == 1)
            raise SubgroundError(
                f"{self.dump.url} {verdict}: {broken:,} of {which} {lines:,} lines cannot be read (line {line:,} "
                f"{fault}). A dump has one post or comment on each line, as JSON.{hint}"
            )
