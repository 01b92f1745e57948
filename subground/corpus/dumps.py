"""Finding dump files, and telling one from another without reading it."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict

from subground.errors import SubgroundError, is_passing
from subground.section import RunOnly
from subground.store.files import FORMAT_FILE, entry, filesystem

Locations = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_MONTHLY = re.compile(r"(?P<kind>R[CS])_(?:v2_)?(?P<whole>\d{4}-\d{2})", re.IGNORECASE)
_PER_SUBREDDIT = re.compile(r"(?:r_)?(?P<whole>.+)_(?P<kind>comments|submissions|posts)(?:\.|$)", re.IGNORECASE)
_DUMP_NAME = re.compile(
    r".*\.(zst|zstd|zst_blocks|bz2|xz|gz|jsonl|ndjson|json)|R[CS]_(v2_)?\d{4}-\d{2}|.+_(comments|submissions|posts)",
    re.IGNORECASE,
)


class Dump(BaseModel):
    """One version of a file. `stamp` is its time of writing on a disk, and its ETag on S3."""

    model_config = ConfigDict(frozen=True)

    url: str
    size: int
    stamp: str
    modified: Annotated[float, RunOnly]

    @property
    def name(self) -> str:
        return PurePosixPath(self.url).name

    @property
    def monthly(self) -> bool:
        return bool(_MONTHLY.match(self.name))

    def same_as(self, other: "Dump") -> bool:
        return (self.url, self.size, self.stamp) == (other.url, other.size, other.stamp)

    def check_unchanged(self) -> None:
        fs, path = filesystem(self.url)
        with reaching(self.url):
            now = _dump(self.url, fs.info(path))
        if not self.same_as(now):
            raise SubgroundError(f"{self.url} is still being written. Ingest it once it is complete.")


def half_of(url: str) -> tuple[str, bool] | None:
    """The month or subreddit that a dump's name says it is one half of, and whether it is the comments."""
    name = PurePosixPath(url).name.lower()
    match = _MONTHLY.match(name) or _PER_SUBREDDIT.match(name)
    return (match["whole"], match["kind"] in ("rc", "comments")) if match else None


def find_dumps(locations: Locations) -> list[Dump]:
    """The dumps at these files, folders, globs and `s3://` URLs, in order. A location may hold none."""
    found = [search(location)[0] for location in each_location(locations)]
    return distinct(dump for dumps in found for dump in dumps)


def each_location(locations: Locations) -> list[str]:
    return [os.fspath(one) for one in ([locations] if isinstance(locations, str | os.PathLike) else locations)]


def distinct(dumps: Iterable[Dump]) -> list[Dump]:
    return sorted(set(dumps), key=lambda dump: dump.url)


def search(location: str) -> tuple[list[Dump], list[str]]:
    """The dumps at one location, and the names of a folder's other files. A file that is named is always a dump."""
    fs, path = filesystem(location)
    scheme = "s3://" if location.startswith("s3://") else ""
    dumps, others = [], []
    with reaching(location):
        for match in fs.glob(path) if glob.has_magic(path) and not fs.exists(path) else [path]:
            if fs.isfile(match):
                dumps.append(_dump(scheme + match, fs.info(match)))
                continue
            for info in _files_below(fs, match) if fs.isdir(match) else ():
                if _DUMP_NAME.fullmatch(name := PurePosixPath(info["name"]).name):
                    dumps.append(_dump(scheme + info["name"], info))
                else:
                    others.append(name)
    return dumps, others


@contextmanager
def reaching(location: str) -> Iterator[None]:
    """Turn a lasting failure to reach `location` into a message."""
    try:
        yield
    except Exception as error:
        from botocore.exceptions import BotoCoreError

        if not isinstance(error, OSError | BotoCoreError) or is_passing(error):
            raise
        raise SubgroundError(f"Cannot read {location}: {error}. Check the path and its access.") from None


def _files_below(fs: Any, folder: str) -> Iterator[dict[str, Any]]:
    """A folder's files at any depth, less hidden ones and those of a store."""
    children = {info["name"].removeprefix(folder).lstrip("/"): info for info in fs.ls(folder, detail=True)}
    if FORMAT_FILE in children:
        return
    for name, info in sorted(children.items()):
        if not name or name.startswith("."):
            continue
        if info["type"] == "directory":
            yield from _files_below(fs, info["name"])
        else:
            yield info


def _dump(url: str, info: dict[str, Any]) -> Dump:
    size, stamp, modified = entry(info)
    return Dump(
        url=url if url.startswith("s3://") else os.path.realpath(url), size=size, stamp=stamp, modified=modified
    )
