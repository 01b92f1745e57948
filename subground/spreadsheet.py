"""CSV that a spreadsheet opens as data."""

import polars as pl


def csv_bytes(frame: pl.DataFrame) -> bytes:
    """`frame` as UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    as_text = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    inert = as_text.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"))
    return inert.write_csv().encode("utf-8-sig")  # without the mark, Excel reads UTF-8 as its local code page
