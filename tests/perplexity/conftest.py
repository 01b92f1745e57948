import pytest

from tests.perplexity.threads import Threads


@pytest.fixture
def threads(tmp_path, store):
    return Threads(tmp_path, store)
