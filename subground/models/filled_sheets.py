"""Reads a filled-in labelling sheet, as spreadsheets save it."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from subground.errors import SubgroundError

_LARGEST_FILE = 200_000_000
_CODE = re.compile(r"([a-z_-]+)-[0-9a-f]{10}")
# What a spreadsheet or a hurried person makes of yes and no.
_SPELLINGS = {"y": "yes", "true": "yes", "1": "yes", "n": "no", "false": "no", "0": "no"}


def read_labels(path: Path, sheets: Mapping[str, Sequence[str]]) -> tuple[str, dict[str, str]]:
    """Which of `sheets` (each with its choices) a file is, and its label for each item: "" where it was left blank."""
    sheet, labels = None, dict[str, str]()
    for number, item, typed in _cells(path):
        where = f"{path}, row {number}"
        code = _CODE.fullmatch(item)
        if not code or code[1] not in sheets or (sheet and code[1] != sheet):
            raise SubgroundError(f"{where}: {item[:40]!r} is not an item of this store's sheet. Restore the item cell.")
        sheet = code[1]
        choices = {choice.lower(): choice for choice in sheets[sheet]} | {"": ""}
        label = choices.get(typed, choices.get(_SPELLINGS.get(typed, typed)))
        if label is None:
            raise SubgroundError(f"{where}: the label {typed[:40]!r} must be {' or '.join(sheets[sheet])}, or blank.")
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
