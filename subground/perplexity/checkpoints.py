"""Fine-tuning's checkpoints, kept in the store so that any worker can resume."""

import json
import uuid
from pathlib import Path

from subground.store import Store
from subground.store.digests import folder_digests

_MARKER = ".complete.json"


class StoredCheckpoints:
    """Each checkpoint is a folder below `folder`. It counts once its marker, which holds the digests, is written."""

    def __init__(self, store: Store, folder: str) -> None:
        self.store = store
        self.folder = folder

    def save(self, folder: Path, step: int) -> None:
        older = self.store.list(self.folder)
        target = f"{self.folder}/{step:09}-{uuid.uuid4().hex[:8]}"
        for file in folder.iterdir():
            self.store.fs.put_file(str(file), self.store.full(f"{target}/{file.name}"))
        self.store.write(target + _MARKER, json.dumps(folder_digests(folder)).encode())
        self.store.remove(*older)

    def restore(self, folder: Path) -> bool:
        """Fill `folder` with the latest checkpoint that is whole, if there is one."""
        listing = self.store.list(self.folder)
        for marker in sorted((path for path in listing if path.endswith(_MARKER)), reverse=True):
            for path in listing:
                if path.startswith(marker.removesuffix(_MARKER) + "/"):
                    self.store.fs.get_file(self.store.full(path), str(folder / Path(path).name))
            if json.dumps(folder_digests(folder)).encode() == self.store.read(marker):
                return True
            for file in folder.iterdir():
                file.unlink()
        return False
