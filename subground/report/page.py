"""The report: one HTML file that needs nothing beside it."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from subground.corpus.catalogue import Input
from subground.report.chapter import Chapter, Exhibit
from subground.store import Attempt, File, Store, stage
from subground.store.manifest import Usage

_TEMPLATES = Path(__file__).with_name("templates")


class Cost(BaseModel):
    """What a stage took when it was built."""

    stage: str
    seconds: float
    usage: Usage


class Change(BaseModel):
    """A headline number that differs from the one in report number `since`."""

    study: str
    metric: str
    since: int
    before: Any
    now: Any


class Contents(BaseModel):
    chapters: dict[str, dict[str, File]]
    """Each study's chapter files."""
    notices: list[str]
    """Dumps that failed and studies that were skipped."""
    compared_with: dict[str, int]
    """For each study, the number of the last earlier report that holds it."""
    changes: list[Change]
    sources: list[Input]
    costs: list[Cost]
    settings: str
    version: str


@stage("report", version=1, reads=sorted(_TEMPLATES.iterdir()))
def write_report(attempt: Attempt, contents: Contents) -> None:
    """Put the studies' chapters into one HTML file."""
    attempt.write("report", render(attempt.store, contents).encode(), ".html")


def read_chapter(store: Store, files: Mapping[str, File]) -> Chapter:
    return Chapter.model_validate(store.json(files["chapter"]))


def render(store: Store, contents: Contents) -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    def image(study: str, figure: Exhibit) -> str:
        return base64.b64encode(store.content(contents.chapters[study][f"{figure.name}.png"])).decode()

    def frame(study: str, table: Exhibit) -> pl.DataFrame:
        return store.table(contents.chapters[study][table.name])

    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = cell
    environment.tests["quantity"] = lambda value: isinstance(value, int | float) and not isinstance(value, bool)
    chapters = {study: read_chapter(store, files) for study, files in contents.chapters.items()}
    template = environment.get_template("report.html.jinja")
    return template.render(contents=contents, chapters=chapters, image=image, frame=frame, rows=shown_rows)


def cell(value: object, decimals: int | None = None) -> str:
    """A table's value as people read it."""
    match value:
        case None:
            return "\N{EN DASH}"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float() if value != value:
            return cell(None)
        case float():
            return f"{value:,.4g}" if decimals is None and abs(value) < 1000 else f"{value:,.{decimals or 0}f}"
    return str(value)


def shown_rows(frame: pl.DataFrame) -> list[list[tuple[object, str]]]:
    """Each cell's value and text. A column's numbers get as many decimals as its most exact one needs, up to four."""

    def decimals(column: pl.Series) -> int | None:
        if not column.dtype.is_float():
            return None
        return next((n for n in range(4) if not ((column.round(n) - column).abs().fill_nan(0) > 1e-6).any()), 4)

    places = [decimals(column) for column in frame]
    return [[(value, cell(value, n)) for value, n in zip(row, places, strict=True)] for row in frame.iter_rows()]
