import pytest

from tests.models.imitation import Imitation


@pytest.fixture
def server(monkeypatch):
    """A new imitation, which the default endpoint points at."""
    with Imitation() as imitation:
        for name, value in imitation.environment.items():
            monkeypatch.setenv(name, value)
        yield imitation


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("subground.models.faults._FIRST_WAIT", 0.002)
    monkeypatch.setattr("subground.models.batch._FIRST_POLL", 0.005)
