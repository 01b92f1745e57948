"""Files in a store, which is a folder or an `s3://` prefix."""

import hashlib
import io
import json
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import fsspec
import polars as pl
from pydantic import BaseModel, ConfigDict

from subground.errors import SubgroundError, is_passing

FORMAT_VERSION = 1
FORMAT_FILE = "format.json"
_WRITE_GRACE_SECONDS = 1.0
_REQUESTS_AT_ONCE = 16


class File(BaseModel):
    """A reference to a stage's file. A fingerprint sees only its digest, so equal content is equal input."""

    model_config = ConfigDict(frozen=True)

    path: str
    size: int
    digest: str


class Entry(NamedTuple):
    """A file as a listing shows it. `stamp` changes whenever the file is written."""

    size: int
    stamp: str
    modified: float


def filesystem(url: str) -> tuple[Any, str]:
    """The fsspec file system behind a path or an `s3://` URL, and the path within it."""
    if url.startswith("s3://"):
        # With its listings cache, s3fs misses new objects and finds deleted ones.
        found: tuple[Any, str] = fsspec.url_to_fs(url, use_listings_cache=False)
        return found
    if "://" in url:
        raise SubgroundError(f"{url} is neither a path nor an s3:// URL.")
    return fsspec.filesystem("file", auto_mkdir=True), str(Path(url).expanduser().absolute())


def entry(info: dict[str, Any]) -> Entry:
    """Read fsspec's description of a file."""
    if "ETag" in info:
        return Entry(info["size"], info["ETag"], info["LastModified"].timestamp())
    return Entry(info["size"], repr(info["mtime"]), info["mtime"])


class Store:
    """All paths are relative to the store's root, so a store can be moved or copied."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        self.fs, root = filesystem(os.fspath(url))
        self.root = root.rstrip("/")
        self.on_s3 = os.fspath(url).startswith("s3://")
        self.url = f"s3://{self.root}" if self.on_s3 else self.root

    @classmethod
    def open(cls, url: str | os.PathLike[str], *, create: bool = False) -> Self:
        """Open a store whose format this release reads; with `create`, start one where there is none."""
        from botocore.exceptions import BotoCoreError

        store = cls(url)
        try:
            marker = store.read_if_there(FORMAT_FILE)
            if marker is None and create:
                marker = store.create_or_read(FORMAT_FILE, json.dumps({"version": FORMAT_VERSION}).encode())
        except (OSError, BotoCoreError) as error:
            if is_passing(error):
                raise
            raise SubgroundError(f"Cannot use the store {store.url}: {error}. Check the path and its access.") from None
        if marker is None:
            raise SubgroundError(f"The store {store.url} is empty. Run `subground ingest DUMP` first, or set --store.")
        try:
            version = json.loads(marker)["version"]
        except (ValueError, KeyError, TypeError):
            raise SubgroundError(f"{store.url_of(FORMAT_FILE)} is damaged, or not a store's. Check --store.") from None
        if version != FORMAT_VERSION:
            raise SubgroundError(f"The store {store.url} has format {version}. Upgrade subground to open it.")
        return store

    def full(self, path: str) -> str:
        """The path as `self.fs` takes it."""
        return f"{self.root}/{path}"

    def url_of(self, path: str) -> str:
        """The path as a user or another program takes it."""
        return f"{self.url}/{path}"

    def list(self, folder: str) -> dict[str, Entry]:
        """Every file below `folder`, by path, in order."""
        found = self.fs.find(self.full(folder), detail=True)
        return {name[len(self.root) + 1 :]: entry(found[name]) for name in sorted(found)}

    def read(self, path: str) -> bytes:
        return bytes(self.fs.cat_file(self.full(path)))

    def read_if_there(self, path: str) -> bytes | None:
        """A file's content; None where it is missing, or created but not yet written."""
        try:
            return self.read(path) or None
        except FileNotFoundError:
            return None

    def read_many(self, paths: Sequence[str]) -> Sequence[bytes]:
        """The files' contents in order, fetched concurrently from S3."""
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            return list((pool.map if self.on_s3 else map)(self.read, paths))

    def write(self, path: str, data: bytes) -> None:
        self.fs.pipe_file(self.full(path), data)

    def create_or_read(self, path: str, data: bytes) -> bytes:
        """Write a small file unless it exists, and return what it then holds. Of racing writers, one wins."""
        try:
            with self.fs.open(self.full(path), "xb") as file:
                file.write(data)
        except OSError:  # s3fs reports the conflict as an invalid argument
            if not self.fs.exists(self.full(path)):
                raise
        else:
            return data
        deadline = time.monotonic() + _WRITE_GRACE_SECONDS
        while (content := self.read_if_there(path)) is None and time.monotonic() < deadline:
            time.sleep(0.01)
        if content is None:  # its writer was killed between creating it and writing it
            self.remove(path)
            return self.create_or_read(path, data)
        return content

    def remove(self, *paths: str) -> None:
        for path in paths:
            try:
                self.fs.rm_file(self.full(path))
            except FileNotFoundError:
                continue

    def content(self, file: File) -> bytes:
        """A stage's file, exactly as it was written."""
        data = self.read_if_there(file.path) or b""
        if hashlib.sha256(data).hexdigest() != file.digest:
            raise SubgroundError(f"{self.url_of(file.path)} is missing or damaged. Run its study again to rebuild it.")
        return data

    def table(self, file: File) -> pl.DataFrame:
        return pl.read_parquet(io.BytesIO(self.content(file)))

    def json(self, file: File) -> Any:
        return json.loads(self.content(file))

    def scan(self, files: Sequence[File], **options: Any) -> pl.LazyFrame:
        """Parquet files too large to hold. `options` go to `polars.scan_parquet`."""
        return pl.scan_parquet(
            [self.url_of(file.path) for file in files],
            glob=False,
            hive_partitioning=False,
            **(self._s3_access() if self.on_s3 else {}),
            **options,
        )

    def _s3_access(self) -> dict[str, Any]:
        """Point polars where s3fs goes, which an AWS profile may decide."""
        client = self.fs.s3.meta
        own = {"aws_endpoint_url": client.endpoint_url, "aws_region": client.region_name, "aws_allow_http": "true"}
        return {
            "credential_provider": _s3_credentials,
            "storage_options": None if ".amazonaws.com" in client.endpoint_url else own,
        }

    @contextmanager
    def local_folder(self, files: Sequence[File]) -> Iterator[Path]:
        """A folder on this machine that holds `files`, which share one folder in the store. Do not write to it."""
        if not self.on_s3:
            yield Path(self.full(files[0].path)).parent
            return
        with TemporaryDirectory(prefix="subground-") as folder:
            for file in files:
                self.fs.get_file(self.full(file.path), str(Path(folder, Path(file.path).name)))
            yield Path(folder)


def _s3_credentials() -> tuple[dict[str, str], int | None]:
    """Give polars the credentials that s3fs uses. Left alone, it would ask the cloud's metadata service."""
    from botocore.session import get_session

    keys = get_session().get_credentials().get_frozen_credentials()
    found = {"aws_access_key_id": keys.access_key, "aws_secret_access_key": keys.secret_key}
    if keys.token:
        found["aws_session_token"] = keys.token
    return found, int(time.time()) + 300
