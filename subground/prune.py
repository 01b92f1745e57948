"""Removes the stage outputs that no current report rests on."""

from pathlib import PurePosixPath
from typing import NamedTuple

from subground.errors import SubgroundError
from subground.report.editions import current_outputs, current_studies
from subground.store import Store
from subground.store.lease import RUNS, held_below
from subground.store.manifest import STAGES, standings


class Pruned(NamedTuple):
    files: int
    size: int


def prune(store: Store, *, dry_run: bool = False) -> Pruned:
    """Keeps the corpus, every report, the per-row cache, each study's newest outputs, and its work since then.

    Work since a study's newest report belongs to a run that stopped, and that may be resumed.
    """
    if held_below(store, RUNS) or held_below(store, STAGES):
        raise SubgroundError(f"A run is working in the store {store.url}. Prune when it has finished.")
    current = current_studies(store)
    reported = {study: edition.created.timestamp() for study, edition in current.items()}
    reported["report"] = max(reported.values(), default=0.0)
    listing, jobs = store.list(STAGES), standings(store, STAGES)
    # A stage's name starts with its study's. The corpus is no study, so all of it counts as newer than its report.
    kept = {_job(path) for path, found in listing.items() if found.modified > reported.get(_owner(path), 0.0)}
    kept |= {_job(path) for path in current_outputs(current)}

    def needed(path: str) -> bool:
        job = _job(path)
        if job in kept and job in jobs and (output := jobs[job].output):
            part = PurePosixPath(path).parts[3]
            return part in (output.attempt, "verified") or part.startswith("manifest-")
        return job in kept

    unneeded = {path: found for path, found in listing.items() if not needed(path)} | store.list(RUNS)
    if not dry_run:
        store.remove(*unneeded)
    return Pruned(len(unneeded), sum(found.size for found in unneeded.values()))


def _job(path: str) -> str:
    return "/".join(PurePosixPath(path).parts[:3])


def _owner(path: str) -> str:
    return PurePosixPath(path).parts[1].partition(".")[0]
