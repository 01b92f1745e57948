"""The store: a folder or S3 prefix, the stages that write to it, and the per-row cache."""

from subground.store.attempt import Attempt
from subground.store.files import File, Store
from subground.store.fingerprint import fingerprint
from subground.store.funnel import Funnel, FunnelStep
from subground.store.manifest import Output
from subground.store.rows import RowCache
from subground.store.runner import Runner, StageRun
from subground.store.stage import Job, Stage, stage

__all__ = [
    "Attempt",
    "File",
    "Funnel",
    "FunnelStep",
    "Job",
    "Output",
    "RowCache",
    "Runner",
    "Stage",
    "StageRun",
    "Store",
    "fingerprint",
    "stage",
]
