import os
import shutil
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from subground.store import Store
from tests.servers import Minio

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test sees the user's keys, endpoints or settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("OPENAI_", "AZURE_OPENAI_", "VLLM_", "SUBGROUND_", "PREFECT_API_", "AWS_PROFILE")):
                patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real Reddit data, which is not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real data beside the checkout")
    return folder


@pytest.fixture
def store(tmp_path):
    return Store.open(tmp_path / "store", create=True)


@pytest.fixture(scope="session")
def minio(tmp_path_factory, isolated_environment):
    """A real S3 server on loopback, which this process and its children are pointed at."""
    if not shutil.which("minio"):
        pytest.skip("minio is not on PATH")
    server = Minio(tmp_path_factory.mktemp("minio"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        server.start()
        yield server
        server.stop()


@pytest.fixture
def bucket(minio):
    """The URL of a new, empty bucket."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    Store(f"s3://{name}").fs.mkdir(name)
    return f"s3://{name}"


@pytest.fixture(params=["folder", "s3"])
def any_store(request):
    if request.param == "folder":
        return request.getfixturevalue("store")
    return Store.open(f"{request.getfixturevalue('bucket')}/store", create=True)
