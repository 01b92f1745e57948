"""Saving and resuming a fine-tune."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

_FILE = "checkpoint.safetensors"


class Checkpoints(Protocol):
    """A place that outlives the process."""

    def save(self, folder: Path, step: int) -> None:
        """Keep the files of the flat `folder` as the latest checkpoint: all of them, or none."""

    def restore(self, folder: Path) -> bool:
        """Copy the latest checkpoint's files into the empty `folder`, and say whether there was one."""


class History(BaseModel):
    """What a run has done so far. `run` is a digest of all that decides its result."""

    run: str
    held_out_before: float | None = None
    losses: list[float] = []


def save(checkpoints: Checkpoints, state: dict[str, Tensor], history: History) -> None:
    with TemporaryDirectory() as folder:
        save_file(state, Path(folder, _FILE), metadata={"history": history.model_dump_json()})
        checkpoints.save(Path(folder), len(history.losses))


def restore(checkpoints: Checkpoints, state: dict[str, Tensor], run: str) -> History | None:
    """Fill `state` from the latest checkpoint, unless there is none, it is cut short, or it is another run's."""
    with TemporaryDirectory() as folder:
        if not checkpoints.restore(Path(folder)):
            return None
        try:
            saved = safe_open(Path(folder, _FILE), framework="pt")
        except (SafetensorError, FileNotFoundError):
            return None
        with saved:
            history = History.model_validate_json(saved.metadata()["history"])
            if history.run != run:
                return None
            for name, tensor in state.items():
                tensor.copy_(saved.get_tensor(name))
    return history
