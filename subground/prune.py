"""Removes the stage outputs that no current report rests on."""

from pathlib import PurePosixPath
from typing import NamedTuple

from subground.errors import SubgroundError
from subground.report.editions import current_studies, editions
from subground.store import Store
from subground.store.lease import held_below
from subground.store.manifest import STAGES, standings

_CORPUS = f"{STAGES}/corpus."


class Pruned(NamedTuple):
    files: int
    size: int


def prune(store: Store, *, dry_run: bool = False) -> Pruned:
    """Keeps the corpus, every report, the per-row cache, each study's newest outputs, and whatever came after them.

    What came after them may belong to a run that is between two stages, or that will be resumed.
    """
    if held := held_below(store, STAGES):
        raise SubgroundError(f"A run is working on {held[0]} in this store. Prune when it has finished.")
    current = current_studies(store).values() if any(editions(store)) else []
    reported = max((edition.created.timestamp() for edition in current), default=0.0)
    used = {_job(path) for edition in current for path in edition.outputs}
    listing = store.list(STAGES)
    jobs = standings(store, STAGES)
    kept = used | {job for job in jobs if job.startswith(_CORPUS)}
    kept |= {_job(path) for path, found in listing.items() if found.modified > reported and reported}

    def needed(path: str) -> bool:
        job = _job(path)
        if job not in kept:
            return False
        output = jobs[job].output if job in jobs else None
        if output is None:
            return True
        part = PurePosixPath(path).parts[3]
        return part in (output.attempt, "verified") or part.startswith("manifest-")

    if not current:  # with no report yet, every finished stage and checkpoint is work towards the first
        kept |= {_job(path) for path in listing if not path.startswith(_CORPUS)}
    unneeded = [path for path in listing if not needed(path)]
    if not dry_run:
        store.remove(*unneeded)
    return Pruned(len(unneeded), sum(listing[path].size for path in unneeded))


def _job(path: str) -> str:
    return "/".join(PurePosixPath(path).parts[:3])
