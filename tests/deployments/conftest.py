"""A real Prefect server on PostgreSQL, real workers, and a store on MinIO."""

import os
import shlex
import shutil
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from subground.deployments import local
from subground.deployments.pools import QUEUES
from subground.deployments.register import register
from subground.sample import FOLDER
from subground.store import Store
from subground.store.manifest import standings
from subground.tasks.server import api_url
from tests.models.imitation import Imitation
from tests.perplexity.tiny import tiny_model
from tests.servers import Postgres, free_port, wait_until

ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class Cluster:
    def __init__(self, logs, model):
        self.port = free_port()
        self.server = local.server(self.port, logs)
        self.workers = {role: local.worker(role, self.port, logs) for role in QUEUES}
        self.api = httpx.Client(base_url=api_url(self.port), timeout=60)
        self.store, self.dumps = "s3://cluster/store", "s3://cluster/dumps"
        self.settings = [
            f"perplexity.model={model}",
            "perplexity.scoring.contexts=none",
            "solar.redditors=2",
            "solar.methods=trade_offs,calibrated",
        ]

    def start_server(self):
        self.server.start()
        local.await_server(self.server, self.port)

    def deploy(self, **options):
        """As `subground up` does."""
        with temporary_settings({PREFECT_API_URL: api_url(self.port)}):
            register(
                self.store,
                "openai",
                self.settings,
                command=shlex.join([sys.executable, "-P", "-m", "prefect.engine"]),
                **options,
            )

    @contextmanager
    def watching(self):
        self.deploy(watched=self.dumps, every_minutes=0.25, quiet_minutes=0)
        try:
            yield
        finally:
            self.deploy()

    def get(self, path):
        return self.api.get(path).raise_for_status().json()

    def find(self, kind, **filters):
        return self.api.post(f"/{kind}/filter", json=filters).raise_for_status().json()

    def deployment(self, name):
        return self.get(f"/deployments/name/{name}")

    def start(self, name, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.api.post(path, json={"parameters": parameters}).raise_for_status().json()["id"]

    def ended(self, run, seconds=400):
        wait_until(lambda: self.get(f"/flow_runs/{run}")["state_type"] in ENDED, seconds, "the run to end", pause=1)
        return self.get(f"/flow_runs/{run}")

    def children(self, run):
        return self.find("flow_runs", flow_runs={"parent_flow_run_id": {"any_": [run]}}, sort="EXPECTED_START_TIME_ASC")

    def tasks(self, run):
        return self.find("task_runs", flow_runs={"id": {"any_": [run]}})


@pytest.fixture(scope="package")
def api():
    """The paid API's imitation, for this process and its children."""
    with Imitation() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="package")
def cluster(minio, api, tmp_path_factory):
    if not shutil.which("initdb"):
        pytest.skip("PostgreSQL's initdb is not on PATH")
    folder, database = tmp_path_factory.mktemp("cluster"), Postgres()
    cluster = Cluster(folder, tiny_model(folder / "model"))
    cluster.server.environment |= {"PREFECT_SERVER_DATABASE_CONNECTION_URL": database.url}
    cluster.server.environment |= {"PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1"}
    for role, worker in cluster.workers.items():  # nothing on this machine's disk passes between them
        worker.environment |= {
            "PREFECT_HOME": str(folder / role),
            "OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "PASSIVE"),
        }
    cluster.database, cluster.folder = database, folder
    Store(cluster.store).fs.mkdir("cluster")
    database.start()
    try:
        cluster.start_server()
        cluster.deploy()
        for worker in cluster.workers.values():
            worker.start()
        yield cluster
    finally:
        local.stop([*cluster.workers.values(), cluster.server], grace_seconds=0)
        database.stop()


@pytest.fixture(scope="package")
def months(cluster, api):
    """What the watcher made of the sample's two months, dropped into the bucket one after the other."""
    bucket, store = Store(cluster.dumps), Store(cluster.store)

    def drop(*names):
        for name in names:
            bucket.write(name, (FOLDER / name).read_bytes())

    def watches(state):
        runs = cluster.find("flow_runs", flows={"name": {"any_": ["subground-watch"]}}, sort="START_TIME_ASC")
        return [run for run in runs if run["state_name"] == state]

    seen = SimpleNamespace()
    drop("RC_2023-01.zst")
    with cluster.watching():
        wait_until(lambda: watches("NothingNew"), 120, "the watcher's first look", pause=1)
        seen.stages_with_half_a_month = store.list("stages")
        bucket.write("cut.zst", (FOLDER / "RC_2023-02.zst").read_bytes()[:9000])
        drop("RS_2023-01.zst")
        wait_until(lambda: store.list("reports/0001"), 400, "the first report", pause=1)
        seen.requests_for_first = len(api.asked)
        drop("RC_2023-02.zst", "RS_2023-02.zst")
        seen.second = wait_until(lambda: watches("Completed"), 400, "the second month's run", pause=1)[0]
    seen.failed, seen.asked = watches("Failed"), api.asked.copy()
    seen.jobs = [job.output for job in standings(store, "stages").values()]
    seen.scores = {path: store.read(path) for path in store.list("rows/perplexities")}
    return seen
