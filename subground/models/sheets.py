"""Labelling sheets: a random sample goes out as CSV without the model's labels, and people's labels come back."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import polars as pl
from pydantic import BaseModel

from subground.errors import SubgroundError
from subground.sampling import draw
from subground.spreadsheet import csv_bytes
from subground.store import Attempt, File, Store, fingerprint
from subground.store.attempt import parquet_bytes
from subground.store.manifest import STAGES, Output, standings

LABELS = "labels"
MODEL = "model"
LARGEST_SHEET = 2000
_LONGEST_CELL = 32_000  # Excel splits a row at a longer one
_LARGEST_FILE = 200_000_000
_CODE = re.compile(r"([a-z_-]+)-[0-9a-f]{10}")
# What a spreadsheet or a hurried person makes of yes and no.
_SPELLINGS = {"y": "yes", "true": "yes", "1": "yes", "n": "no", "false": "no", "0": "no"}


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


def write_sheet(store: Store, name: str, path: Path, size: int = 100) -> int:
    """Write the first `size` items of the latest sample of that name, and return how many there were."""
    if not 0 < size <= LARGEST_SHEET:
        raise SubgroundError(f"A sheet holds from 1 to {LARGEST_SHEET} items, not {size}.")
    offers = _offers(store)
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
        sheet, labels = _read(path, sheets)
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


def _offers(store: Store) -> dict[str, tuple[Sheet, Output]]:
    """The most recently made sample of each name."""
    outputs = [found.output for found in standings(store, STAGES).values() if found.output and found.whole]
    latest = {
        name: output
        for output in sorted(outputs, key=lambda output: output.finished)
        for name in output.files
        if name.startswith("sheet-") and name.endswith("-form")
    }
    offers = [(Sheet(**store.json(output[name])), output) for name, output in latest.items()]
    return {sheet.name: (sheet, output) for sheet, output in offers}


def _read(path: Path, sheets: dict[str, Sheet]) -> tuple[Sheet, dict[str, str]]:
    """A file's sheet, and its label for each item: "" where it was left blank."""
    sheet, labels = None, dict[str, str]()
    for number, item, typed in _cells(path):
        where = f"{path}, row {number}"
        code = _CODE.fullmatch(item)
        if not code or code[1] not in sheets or (sheet and code[1] != sheet.name):
            raise SubgroundError(f"{where}: {item[:40]!r} is not an item of this store's sheet. Restore the item cell.")
        sheet = sheets[code[1]]
        choices = {choice.lower(): choice for choice in sheet.choices} | {"": ""}
        label = choices.get(typed, choices.get(_SPELLINGS.get(typed, typed)))
        if label is None:
            raise SubgroundError(f"{where}: the label {typed[:40]!r} must be {' or '.join(sheet.choices)}, or blank.")
        if label and labels.get(item, "") not in ("", label):
            raise SubgroundError(f"{where}: {item} has another label in an earlier row. Keep one of them.")
        labels[item] = label or labels.get(item, "")
    if sheet is None or not any(labels.values()):
        raise SubgroundError(f"{path} has no labels. Fill in its label column, and save it as CSV.")
    return sheet, labels


def _cells(path: Path) -> Iterator[tuple[int, str, str]]:
    """The number, item and label of each row below the header that has either, trimmed and in lower case."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise SubgroundError(f"{path} is too large to be a labelling sheet.")
        data = path.read_bytes()
    except OSError as error:
        raise SubgroundError(f"Cannot read {path}: {error.strerror}.") from None
    # The two columns that matter are ASCII, so a spreadsheet's local code page does no harm.
    text = data.decode(json.detect_encoding(data), errors="replace")
    for delimiter in ",;\t|":
        columns = None
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for number, row in enumerate(rows, start=1):
                cells = [cell.strip().lower() for cell in row]
                if header := _header(cells, path):
                    columns = header
                elif columns:
                    item, label = (cells[column] if column < len(cells) else "" for column in columns)
                    if label or any(_CODE.fullmatch(cell) for cell in cells):
                        yield number, item, label.rstrip(".")
        except csv.Error as error:
            if columns:
                raise SubgroundError(f"{path}, line {rows.line_num}: {error}. Save it again as CSV.") from None
        if columns:
            return
    raise SubgroundError(f"{path} has no header with the columns item and label. Save the sheet as CSV.")


def _header(cells: list[str], path: Path) -> tuple[int, int] | None:
    labels = [index for index, cell in enumerate(cells) if cell.startswith("label")]
    if "item" not in cells or not labels:
        return None
    if len(labels) > 1:
        raise SubgroundError(f"{path} has {len(labels)} label columns. Give each labeller a file of their own.")
    return cells.index("item"), labels[0]
