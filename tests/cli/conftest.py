import shutil
from types import SimpleNamespace

import pytest

from subground.deployments import local
from subground.tasks.server import api_url
from tests.commands import outcome
from tests.servers import free_port


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """`subground demo` as it ships, with its real models and no server."""
    folder = tmp_path_factory.mktemp("demo")
    result = outcome("demo", cwd=folder, environment={"PREFECT_HOME": str(folder / "prefect")})
    return SimpleNamespace(result=result, store=folder / "subground-demo", prefect_home=folder / "prefect")


@pytest.fixture
def copy(demo, tmp_path):
    """The demo's store, for a test that changes it."""
    yield shutil.copytree(demo.store, tmp_path / "subground-demo")
    shutil.rmtree(tmp_path / "subground-demo")  # the fine-tuned model is half a gigabyte


@pytest.fixture(scope="package")
def server(demo, tmp_path_factory):
    """The environment that points at a server, opened on the demo's Prefect home after the demo."""
    port = free_port()
    service = local.server(port, tmp_path_factory.mktemp("server"))
    service.environment |= {"PREFECT_HOME": str(demo.prefect_home)}
    service.start()
    try:
        local.await_server(service, port)
        yield {"PREFECT_API_URL": api_url(port)}
    finally:
        local.stop([service], grace_seconds=0)
