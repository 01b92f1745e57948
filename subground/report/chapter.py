"""What a study hands to the report, the dashboard and `subground export`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, Field

from subground.report.style import image_bytes
from subground.store import Attempt, File, FunnelStep, Output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Prose(BaseModel):
    kind: Literal["heading", "paragraph"]
    text: str


class Exhibit(BaseModel):
    """A figure, kept as `<name>.png` and `<name>.pdf`, or a table, kept as `<name>`."""

    kind: Literal["figure", "table"]
    name: str
    title: str
    caption: str
    quotes_reddit: bool = False


class Chapter(BaseModel):
    """One study's part of the report. All of its text is plain text."""

    title: str
    findings: list[str] = []
    """A few plain sentences with their intervals, the headline first. The command prints them too."""
    cautions: list[str] = []
    """Why a finding may not hold: thin data, an unchecked filter."""
    blocks: list[Annotated[Prose | Exhibit, Field(discriminator="kind")]] = []
    funnel: list[FunnelStep] = []
    models: dict[str, str] = {}
    """The model, with its revision, that filled each role."""
    methods: str = ""
    """A methods paragraph, made from the settings that were used."""
    synthetic: bool = False
    identifying: bool = False
    """Whether it ties a quotation, title or id to a person's value profile."""


class ChapterWriter:
    """Writes a chapter's files within a stage. Fill in `chapter`, add blocks in reading order, then `close`."""

    def __init__(self, attempt: Attempt, title: str) -> None:
        self.attempt = attempt
        self.chapter = Chapter(title=title)

    def heading(self, text: str) -> None:
        self.chapter.blocks.append(Prose(kind="heading", text=text))

    def paragraph(self, text: str) -> None:
        self.chapter.blocks.append(Prose(kind="paragraph", text=text))

    def figure(self, name: str, title: str, caption: str, figure: "Figure") -> None:
        """Add a figure made with `subground.report.style.new_figure`."""
        for kind in ("png", "pdf"):
            self.attempt.write(f"{name}.{kind}", image_bytes(figure, kind))
        self.chapter.blocks.append(Exhibit(kind="figure", name=name, title=title, caption=caption))

    def table(self, name: str, title: str, caption: str, frame: pl.DataFrame, *, quotes_reddit: bool = False) -> None:
        """Add a table whose column names are its headers. Keep numbers as numbers, rounded as they should be shown.

        `quotes_reddit` marks one that holds Reddit text, which an export leaves out by default.
        """
        self.attempt.table(name, frame, preview=frame.columns)
        self.chapter.blocks.append(
            Exhibit(kind="table", name=name, title=title, caption=caption, quotes_reddit=quotes_reddit)
        )

    def close(self) -> None:
        self.attempt.json("chapter", self.chapter.model_dump(mode="json"))


class Dataset(BaseModel):
    """A Parquet table that a study releases."""

    file: File
    about: str
    columns: dict[str, str]
    """What each column means, for the data card."""
    withheld: Sequence[str] = ()
    """Columns that hold Reddit text or tie an id to a person. They are exported only with `--include-text`."""
    rounded: Sequence[str] = ()
    """Columns that could be recomputed from a post, and so name it. Without `--include-text` they keep two decimals."""


class Study(BaseModel):
    """A finished study."""

    name: str
    chapter: Output
    """The output of the stage that wrote its chapter."""
    datasets: dict[str, Dataset]
    metrics: dict[str, Any]
    """The headline numbers, flat: `--json` prints them, and the next report compares with them."""
    pinned: dict[str, Any] = {}
    """Settings, by dotted key, that fix what this run left open: model revisions, and the last date of its data."""
