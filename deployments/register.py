"""Registers the work pools, deployments and automations on a Prefect server. It can be repeated."""

from collections.abc import Sequence
from datetime import timedelta
from importlib.metadata import version
from typing import Any

from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.schedules import IntervalSchedule
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.events.schemas.events import ResourceSpecification
from prefect.exceptions import ObjectNotFound
from prefect.workers.process import ProcessWorker

from subground.deployments.pools import QUEUES, Queue
from subground.flows import pipeline
from subground.flows.stage import stage
from subground.tasks.handoff import REFUSED

TAG = "subground"
HEARTBEAT_SECONDS = 30
SILENCE_SECONDS = 75


def register(
    store: str,
    profile: str,
    settings: Sequence[str],
    *,
    watched: str | None = None,
    every_minutes: float = 10,
    quiet_minutes: float = 5,
    command: str | None = None,
) -> list[str]:
    """Returns the deployments' names. `store`, `profile` and `settings` become their forms' defaults.

    A pool that exists, such as a Kubernetes one, is left as it is. `command` starts a flow run on a worker.
    """
    setup = {"store": store, "profile": profile, "settings": list(settings)}
    watching = setup | {"quiet_minutes": quiet_minutes} | ({"folder": watched} if watched else {})
    every = timedelta(minutes=every_minutes) if watched else None
    variables: dict[str, Any] = {"env": {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_SECONDS)}}
    variables |= {"command": command} if command else {}
    with get_client(sync_client=True) as client:

        def deploy(
            flow: Flow[..., Any], name: str, queue: Queue, defaults: dict[str, Any], every: timedelta | None = None
        ) -> str:
            client.create_deployment(
                flow_id=client.create_flow(flow),
                name=name,
                version=version("subground"),
                description=flow.description,
                tags=[TAG],
                entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
                # Without a pull step, a worker would copy its whole working folder for each run, as if it were code.
                pull_steps=[{"prefect.deployments.steps.set_working_directory": {"directory": "/"}}],
                work_pool_name=queue.pool,
                work_queue_name=queue.name,
                job_variables=variables,
                parameters=defaults,
                parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
                enforce_parameter_schema=True,
                schedules=[DeploymentScheduleCreate(schedule=IntervalSchedule(interval=every))] if every else [],
            )
            return f"{flow.name}/{name}"

        for pool in {queue.pool for queue in QUEUES.values()}:
            _ensure_pool(client, pool)
        _ensure_crash_detection(client)
        return [
            deploy(pipeline.run, "run", QUEUES["flows"], setup),
            deploy(pipeline.ingest, "ingest", QUEUES["flows"], setup),
            deploy(pipeline.perplexity, "perplexity", QUEUES["flows"], setup),
            deploy(pipeline.solar, "solar", QUEUES["flows"], setup),
            deploy(pipeline.predict, "predict", QUEUES["flows"], {"store": store}),
            deploy(pipeline.watch, "watch", QUEUES["flows"], watching, every),
            deploy(stage, "cpu", QUEUES["cpu"], {}),
            deploy(stage, "gpu", QUEUES["gpu"], {}),
        ]


def _ensure_pool(client: SyncPrefectClient, name: str) -> None:
    try:
        client.read_work_pool(name)
    except ObjectNotFound:
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))


def _ensure_crash_detection(client: SyncPrefectClient) -> None:
    """A run whose worker died would stay Running for ever, and its parent would wait as long."""
    endings = ("Completed", "Cached", "Failed", REFUSED, "TimedOut", "Cancelled", "Crashed", pipeline.NOTHING_NEW)
    automation = AutomationCore(
        name="subground: mark silent runs as crashed",
        description=f"A run sends a heartbeat every {HEARTBEAT_SECONDS} s. One that stops has lost its worker.",
        trigger=EventTrigger(
            match=ResourceSpecification({"prefect.resource.id": "prefect.flow-run.*"}),
            match_related=ResourceSpecification(
                {"prefect.resource.role": "tag", "prefect.resource.id": f"prefect.tag.{TAG}"}
            ),
            after={"prefect.flow-run.heartbeat"},
            expect={"prefect.flow-run.heartbeat", *(f"prefect.flow-run.{ending}" for ending in endings)},
            for_each={"prefect.resource.id"},
            posture=Posture.Proactive,
            threshold=1,
            within=timedelta(seconds=SILENCE_SECONDS),
        ),
        actions=[ChangeFlowRunState(state=StateType.CRASHED, message="Its worker stopped sending heartbeats.")],
    )
    if existing := client.read_automations_by_name(automation.name):
        client.update_automation(existing[0].id, automation)
    else:
        client.create_automation(automation)
