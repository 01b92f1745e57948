"""JSON lines to a table of the fields that the corpus uses.

DuckDB parses them. It takes two thirds of polars' time, reads a field whose type drifts between eras, and gives null
for a line that it cannot read, where polars gives up on the whole batch.
"""

import json
from functools import cache

import duckdb
import polars as pl
import pyarrow as pa

from subground.texts import well_formed

_FIELDS = {
    **dict.fromkeys(("id", "subreddit", "author", "title", "selftext", "body"), "VARCHAR"),
    **dict.fromkeys(("link_id", "parent_id", "distinguished"), "VARCHAR"),
    **dict.fromkeys(("created_utc", "score", "updated_on", "retrieved_on", "retrieved_utc"), "DOUBLE"),
    **dict.fromkeys(("edited", "stickied", "is_submitter", "synthetic"), "BOOLEAN"),
    "_meta": {"retrieved_2nd_on": "DOUBLE", "was_deleted_later": "BOOLEAN"},
}
_RECORD = f"try(json_transform(line, '{json.dumps(_FIELDS)}')) AS record"
_OFFLINE = dict.fromkeys(("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"), False)
_PADDING = b"\0 \t\r\n"
_LINES_AT_ONCE = 128  # few enough for their parse trees to stay in the processor's cache


def parse(lines: pa.ChunkedArray, numbers: pl.Series) -> pl.DataFrame:
    """A row for each line that is not blank: its `line` number, its fields, and why it is `unreadable`, if so."""
    parsed = _records(lines).with_columns(line=numbers, unreadable=pl.lit(None, pl.String))
    failed = parsed["record"].is_null()
    if failed.any():
        texts = pl.Series(lines.cast(pa.large_binary())).filter(failed)
        mended = pl.DataFrame(
            [_mend(text) for text in texts], {"text": pl.String, "unreadable": pl.String}, orient="row"
        )
        again = _records(pa.chunked_array([mended["text"].to_arrow()]))
        again = again.with_columns(line=numbers.filter(failed), unreadable=mended["unreadable"])
        parsed = pl.concat([parsed.filter(~failed), again.filter(mended["text"].ne_missing(""))])
    return parsed.unnest("record").unnest("_meta")


def _records(lines: pa.ChunkedArray) -> pl.DataFrame:
    table = pa.table([lines], names=["line"]).to_reader(_LINES_AT_ONCE)
    with _database().cursor() as cursor:
        return pl.DataFrame(cursor.from_arrow(table.__arrow_c_stream__()).select(_RECORD).to_arrow_table())


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """It has no threads of its own: each query runs on the thread that asks."""
    return duckdb.connect(config={**_OFFLINE, "threads": 1})


def _mend(line: bytes) -> tuple[str | None, str | None]:
    """The line as strict JSON ("" if it is blank), or why it cannot be read.

    Real lines have NUL bytes or a byte-order mark around them, and halves of surrogate pairs inside.
    """
    try:
        text = line.strip(_PADDING).decode("utf-8-sig")
        if not text:
            return "", None
        text = json.dumps(json.loads(text), ensure_ascii=False)
    except UnicodeDecodeError:
        return None, "is not UTF-8 text"
    except (ValueError, RecursionError):
        return None, "is not JSON"
    return well_formed(text), None
