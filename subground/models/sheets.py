"""Labelling sheets: a random sample goes out as CSV without the model's labels, and people's labels come back."""

import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

import polars as pl
from pydantic import BaseModel

from subground.errors import SubgroundError
from subground.models.filled_sheets import read_labels
from subground.sampling import draw
from subground.spreadsheet import csv_bytes
from subground.store import Attempt, File, Store, fingerprint
from subground.store.attempt import parquet_bytes
from subground.store.manifest import STAGES, Output, standings

LABELS = "labels"
MODEL = "model"
LARGEST_SHEET = 2000
_LONGEST_CELL = 32_000  # Excel splits a row at a longer one


class Sheet(BaseModel, frozen=True):
    """A kind of sheet: what labellers are asked about each item, and what they may answer."""

    name: str
    question: str
    choices: tuple[str, ...]

    def codes(self, items: pl.Series) -> pl.Series:
        """What stands for each item on a sheet: it leads back to no post, and no spreadsheet takes it for a number."""
        return pl.Series("item", [f"{self.name}-{fingerprint(item)[:10]}" for item in items], dtype=pl.String)


class Labelled(BaseModel):
    """What one sheet that came back held."""

    sheet: str
    labeller: str
    labelled: int
    blank: int


def offer(attempt: Attempt, sheet: Sheet, items: pl.DataFrame) -> None:
    """Within a stage, keep the sample that sheets are cut from: a unique `item`, and the columns that labellers see."""
    sample = items.sort(draw(pl.col("item"), f"sheet {sheet.name}"), "item").head(LARGEST_SHEET)
    attempt.table(f"sheet-{sheet.name}", sample.with_columns(sheet.codes(sample["item"])))
    attempt.json(f"sheet-{sheet.name}-form", sheet.model_dump(mode="json"))


def stored_labels(store: Store, sheet: Sheet) -> list[File]:
    """Each labeller's latest table of `item`, `label` and `labeller`, to pass to a stage."""
    listing = store.list(f"{LABELS}/{sheet.name}")
    latest = {PurePosixPath(path).parent: path for path in listing}
    return [File(path=p, size=listing[p].size, digest=PurePosixPath(p).stem.split("-")[1]) for p in latest.values()]


def write_sheet(store: Store, name: str, path: Path, size: int = 100, reported: Collection[str] = ()) -> int:
    """Write the first `size` items of a sample, and return how many there were.

    It is the latest sample of that name, by preference among the outputs whose locations are `reported`.
    """
    if not 0 < size <= LARGEST_SHEET:
        raise SubgroundError(f"A sheet holds from 1 to {LARGEST_SHEET} items, not {size}.")
    offers = _offers(store, reported)
    if name not in offers:
        known = f"It has: {', '.join(sorted(offers))}." if offers else "Run a study first."
        raise SubgroundError(f"The store {store.url} has no sheet called {name}. {known}")
    sheet, output = offers[name]
    items = store.table(output[f"sheet-{name}"]).head(size)
    header = f"label ({' or '.join(sheet.choices)}): {sheet.question}"
    shown = items.select("item", pl.exclude("item").cast(pl.String).str.head(_LONGEST_CELL))
    try:
        with path.open("xb") as file:
            file.write(csv_bytes(shown.with_columns(pl.lit(None, pl.String).alias(header))))
    except FileExistsError:
        raise SubgroundError(f"{path} exists, and may hold someone's labels. Choose another name.") from None
    except OSError as error:
        raise SubgroundError(f"Cannot write {path}: {error.strerror}.") from None
    return items.height


def read_sheets(store: Store, paths: Sequence[Path]) -> list[Labelled]:
    """Store the labels in filled-in sheets, or if one is at fault, none of them.

    A file's name is its labeller's. Labels add to that labeller's earlier ones, and replace those for the same item.
    """
    sheets = {name: sheet for name, (sheet, _) in _offers(store).items()}
    found: dict[tuple[Sheet, str], dict[str, str]] = {}
    for path in paths:
        name, labels = read_labels(path, {name: sheet.choices for name, sheet in sheets.items()})
        sheet = sheets[name]
        if path.stem == MODEL or (sheet, path.stem) in found:
            raise SubgroundError(f"The name {path.stem} is taken. Rename {path} after the person who labelled it.")
        found[sheet, path.stem] = labels
    results = []
    for (sheet, labeller), labels in found.items():
        given = {item: label for item, label in labels.items() if label}
        _save(store, sheet, labeller, given)
        blank = len(labels) - len(given)
        results.append(Labelled(sheet=sheet.name, labeller=labeller, labelled=len(given), blank=blank))
    return results


def _save(store: Store, sheet: Sheet, labeller: str, labels: dict[str, str]) -> None:
    folder = f"{LABELS}/{sheet.name}/{fingerprint(labeller)}"
    table = pl.DataFrame({"item": list(labels), "label": list(labels.values())}).with_columns(labeller=pl.lit(labeller))
    earlier = [store.table(file) for file in stored_labels(store, sheet) if file.path.startswith(folder)]
    data = parquet_bytes(pl.concat([table, *earlier]).unique("item", keep="first").sort("item"))
    store.write(f"{folder}/{len(store.list(folder)):04}-{hashlib.sha256(data).hexdigest()}.parquet", data)


def _offers(store: Store, reported: Collection[str] = ()) -> dict[str, tuple[Sheet, Output]]:
    """The most recently made sample of each name."""
    outputs = [found.output for found in standings(store, STAGES).values() if found.output and found.whole]
    latest = {
        name: output
        for output in sorted(outputs, key=lambda output: (output.location in reported, output.finished))
        for name in output.files
        if name.startswith("sheet-") and name.endswith("-form")
    }
    offers = [(Sheet(**store.json(output[name])), output) for name, output in latest.items()]
    return {sheet.name: (sheet, output) for sheet, output in offers}
