"""Hands a job to a work pool's workers, which share nothing with the sender but the store and the server."""

from importlib import import_module
from typing import Any, get_type_hints

from prefect.deployments import run_deployment
from pydantic import BaseModel, TypeAdapter

from subground.errors import PassingFault, SubgroundError
from subground.store import Job, Stage, Store
from subground.store.stage import Settled

STAGE_FLOW = "subground-stage"
REFUSED = "Refused"
"""The name of a failed state whose message is a `SubgroundError`'s."""


class Parcel(BaseModel):
    """A job on its way to a worker. The arguments wait in the store, because Prefect limits a parameter's size."""

    store: str
    path: str
    label: str
    run: str


class _Packed(BaseModel):
    module: str
    function: str
    arguments: dict[str, Any]
    fingerprint: str


def hand_off(job: Job, store: Store, run: str) -> Settled:
    """Have the job's pool settle it, and wait. A worker that died is a passing fault, so the job is sent again."""
    if output := job.finished(store):
        return Settled(output, cached=True)
    parcel = pack(job, store, run)
    child: Any = run_deployment(
        f"{STAGE_FLOW}/{job.stage.pool}",
        parameters={"parcel": parcel.model_dump()},
        flow_run_name=job.label,
        poll_interval=1,
    )
    if output := job.finished(store):
        return Settled(output, cached=False)
    if child.state.name == REFUSED:
        raise SubgroundError(child.state.message)
    fault = PassingFault if child.state.is_crashed() else RuntimeError
    raise fault(f"{job.label} ended as {child.state.name} on the {job.stage.pool} pool: {child.state.message}")


def pack(job: Job, store: Store, run: str) -> Parcel:
    adapters = _adapters(job.stage)
    packed = _Packed(
        module=job.stage.build.__module__,
        function=job.stage.build.__name__,
        arguments={name: adapters[name].dump_python(value, mode="json") for name, value in job.arguments.items()},
        fingerprint=job.fingerprint,
    )
    path = f"{job.folder}/parcels/{run}.json"
    store.write(path, packed.model_dump_json().encode())
    return Parcel(store=store.url, path=path, label=job.label, run=run)


def unpack(parcel: Parcel, store: Store) -> Job:
    packed = _Packed.model_validate_json(store.read(parcel.path))
    ours = packed.module.startswith("subground.")
    stage = getattr(import_module(packed.module), packed.function, None) if ours else None
    if isinstance(stage, Stage):
        adapters = _adapters(stage)
        arguments = {name: adapters[name].validate_python(value) for name, value in packed.arguments.items()}
        if (job := Job(stage, arguments, parcel.label)).fingerprint == packed.fingerprint:
            return job
    raise SubgroundError(f"This worker's {parcel.label} differs from the sender's. Install one release everywhere.")


def _adapters(stage: Stage[Any]) -> dict[str, TypeAdapter[Any]]:
    hints = list(get_type_hints(stage.build).items())[1:]
    return {name: TypeAdapter(hint) for name, hint in hints if name != "return"}
