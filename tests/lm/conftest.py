import pytest
import torch

from tests.lm.tiny import write_tiny


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("llama"), "llama")


@pytest.fixture(scope="session")
def gpt2(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("gpt2"), "gpt2")


@pytest.fixture(scope="session", params=["llama", "gpt2"])
def tiny(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def one_thread(request):
    """Tiny models gain nothing from threads, and on a busy machine lose much."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if "real" in request.node.name else 1)
    yield
    torch.set_num_threads(threads)
