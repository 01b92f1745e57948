import pytest

from subground.sample.redditors import simulate
from tests.solar.studies import study


@pytest.fixture(scope="session")
def simulation():
    return simulate(3, redditors=4, verdicts=800, values=4)


@pytest.fixture(scope="session")
def keyless(tmp_path_factory, simulation, isolated_environment):
    """One keyless study with the real embedding model, which the tests share."""
    return study(tmp_path_factory.mktemp("keyless"), simulation, "solar.redditors=4")
