"""SHA-256 digests of files."""

import hashlib
from pathlib import Path
from typing import Any


def stream_digest(opened: Any) -> str:
    """Read a file that is open for bytes to its end, and close it."""
    with opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def folder_digests(folder: Path) -> dict[str, str]:
    """The digest of each file below a folder on this machine, by its path within the folder."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): stream_digest(path.open("rb")) for path in files}
