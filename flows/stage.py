"""The flow in which a pool's worker settles one job for another run."""

from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Failed

from subground.errors import SubgroundError
from subground.tasks.handoff import REFUSED, STAGE_FLOW, Parcel, unpack
from subground.tasks.runner import task_runner


@flow(name=STAGE_FLOW)
def stage(parcel: Parcel) -> State[Any] | None:
    """One stage of another run. The pipeline starts these; there is no need to start one by hand."""
    try:
        with task_runner(parcel.store, on_behalf_of=parcel.run) as run:
            run(unpack(parcel, run.store))
    except SubgroundError as error:
        return Failed(name=REFUSED, message=str(error))
    return None
