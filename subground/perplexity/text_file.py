"""Fine-tuning text from a file of the user's."""

import io
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Self

import polars as pl

from subground.errors import SubgroundError
from subground.section import Section
from subground.store.files import entry, filesystem

_SETTING = "perplexity.training.file"
_READERS: dict[str, Callable[[bytes], pl.DataFrame]] = {
    ".txt": lambda data: pl.DataFrame({"body": _decoded(data).replace("\r\n", "\n").replace("\r", "\n").split("\n")}),
    ".csv": lambda data: pl.read_csv(io.StringIO(_decoded(data)), infer_schema=False),
    ".jsonl": lambda data: pl.read_ndjson(io.StringIO(_decoded(data)), schema={"body": pl.String}),
    ".parquet": lambda data: pl.read_parquet(io.BytesIO(data)),
}


class TextFile(Section):
    """A file as it stands now. Its size and stamp let a fingerprint see a change without reading it."""

    url: str
    size: int
    stamp: str

    @classmethod
    def find(cls, url: str) -> Self:
        files, path = filesystem(url)
        if PurePosixPath(path).suffix.lower() not in _READERS:
            raise SubgroundError(f"Cannot read {url} ({_SETTING}). Give a {', '.join(_READERS)} file.")
        if not files.isfile(path):
            raise SubgroundError(f"There is no file {url}. Check {_SETTING}.")
        found = entry(files.info(path))
        return cls(url=url, size=found.size, stamp=found.stamp)

    def texts(self) -> pl.Series:
        files, path = filesystem(self.url)
        try:
            table = _READERS[PurePosixPath(path).suffix.lower()](files.cat_file(path))
        except UnicodeDecodeError:
            raise SubgroundError(f"{self.url} is not in UTF-8. Save it so, or change {_SETTING}.") from None
        except pl.exceptions.PolarsError as error:
            raise SubgroundError(f"Cannot read {self.url} ({_SETTING}): {str(error).splitlines()[0]}") from None
        if table.schema.get("body") != pl.String or not (table["body"].str.strip_chars() != "").any():
            raise SubgroundError(f"{self.url} has no text. A table needs a column named `body`. Check {_SETTING}.")
        return table["body"]


def _decoded(data: bytes) -> str:
    return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
