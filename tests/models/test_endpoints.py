import re

import pytest

from subground.errors import SubgroundError
from subground.models.doctor import check_roles
from subground.models.embeddings import embed
from subground.models.endpoints import find_endpoint
from subground.models.settings import PROFILES, Models
from subground.settings import load_settings, read_config
from subground.store import Attempt, fingerprint
from tests.conftest import ROOT
from tests.models.asking import conflicts, judge, stories, verdicts
from tests.models.imitation import Imitation

LLAMA = "meta-llama/Llama-2-70b-chat-hf"


@pytest.fixture
def other():
    with Imitation() as imitation:
        yield imitation


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def write(text):
        (tmp_path / "config.toml").write_text(text)
        monkeypatch.setenv("SUBGROUND_CONFIG", str(tmp_path / "config.toml"))

    return write


@pytest.mark.parametrize("way", ["key", "key_variable", "environment"])
def test_each_key_goes_only_to_its_own_endpoint_and_never_to_the_store(
    server, other, store, configure, monkeypatch, way
):
    secrets = {name: f"secret-{name}" for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY")}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: secret-gateway")
    monkeypatch.setenv("VLLM_API_KEY", other.key)
    if way == "environment":
        monkeypatch.setenv("VLLM_BASE_URL", other.url)
    else:
        configure(f'[endpoints.vllm]\nurl = "{other.url}"\n{way} = "{other.key if way == "key" else "VLLM_API_KEY"}"')
    verdicts(store, stories(3))
    verdicts(store, stories(3), {"model": LLAMA, "endpoint": "vllm"})
    assert other.asked.total() == 3
    assert "secret-gateway" in str(server.headers)
    assert "secret-" not in str(other.headers)
    assert server.key not in str(other.headers)
    assert other.key not in str(server.headers)
    stored = b"".join(store.read_many(list(store.list("")))) + judge().model_dump_json().encode()
    assert not any(word.encode() in stored for word in (server.key, other.key, "127.0.0.1"))


def test_the_environments_key_does_not_follow_an_address_from_the_config_file(server, other, store, configure):
    configure(f'[endpoints.openai]\nurl = "{other.url}"')
    with pytest.raises(SubgroundError, match=r"no key.*\[endpoints\.openai\]"):
        verdicts(store, stories(3))
    assert not other.calls


def test_a_server_of_ones_own_is_free_live_and_shown_the_schema(other, store, configure):
    configure(f'[endpoints.lab]\nkind = "ollama"\nurl = "{other.url}"\nkey = "{other.key}"')
    replies = conflicts(store, stories(3), {"model": LLAMA, "endpoint": "lab"}, batch=True, cap=0)
    assert {reply.outcome for reply in replies} == {"answered"}
    body = other.bodies[0]
    assert body.keys() == {"model", "messages", "temperature", "max_tokens", "response_format"}
    assert '"required":["first","second"]' in body["messages"][0]["content"]


def test_replies_belong_to_their_server_unless_it_is_declared_the_same(server, other, store, configure):
    verdicts(store, stories(3))
    before = fingerprint(judge())
    table = f'[endpoints.openai]\nurl = "{other.url}"\nkey = "{other.key}"\n'
    configure(f'{table}same_as = "{server.url}/"')
    verdicts(store, stories(3))
    assert (other.asked.total(), fingerprint(judge())) == (0, before)
    configure(table)
    verdicts(store, stories(3))
    assert other.asked.total() == 3
    assert fingerprint(judge()) != before


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ('url = "{url}"\napi_key = "sk-secret"', "cannot take that api_key"),
        ('key = "sk-secret"', "with a url"),
        ('url = "{url}?key=sk-secret"', "no password or query"),
        ('url = "{url}"\nkey = "sk-secret\\nmore"', "unusual character"),
        ('url = "{url}"\nkey_variable = "sk-secret"', "must name an environment variable"),
        ('url = "{url}"\nkind = "sk-secret"', "must be one of"),
        ('url = "{url}"\nkey = sk-secret', "is not TOML"),
    ],
)
def test_a_slip_in_the_config_file_is_named_without_quoting_it(server, store, configure, table, advice):
    configure("[endpoints.openai]\n" + table.format(url=server.url))
    with pytest.raises(SubgroundError, match=advice) as stop:
        verdicts(store, stories(2))
    assert "sk-secret" not in str(stop.value)
    assert not server.calls


def test_each_example_in_the_manual_defines_an_endpoint_that_a_role_uses(configure, tmp_path):
    kinds = []
    for example in re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "models.md").read_text(), re.DOTALL):
        configure(example)
        models = load_settings("paper", read_config(tmp_path / "config.toml")).models
        used = [find_endpoint(role.endpoint) for role in (models.filter, models.values, models.judge)]
        kinds += [endpoint.kind for endpoint in used if f'"{endpoint.url}"' in example]
    assert kinds == ["azure", "vllm", "llamacpp", "ollama"]


def test_doctor_reports_on_each_role(server, monkeypatch):
    monkeypatch.delenv("VLLM_BASE_URL", raising=False)
    server.shutdown_dates["gpt-4o"] = "2027-01-14"
    del server.models["gpt-4o-mini"]
    checks = {check.role: check for check in check_roles(Models(**PROFILES["paper"]))}
    assert {role: check.state for role, check in checks.items()} == {
        "filter": "failed",
        "values": "warning",
        "names": "failed",
        "judge": "warning",
        "embeddings": "ok",
    }
    assert "VLLM_BASE_URL" in checks["filter"].detail
    assert "models.names.model" in checks["names"].detail
    assert "2027-01-14" in checks["judge"].detail
    assert "vectors of 256" in checks["embeddings"].detail
    assert server.dollars < 0.001


def test_doctor_passes_the_keyless_profile_without_a_request(server):
    assert [check.state for check in check_roles(Models())] == ["ok"] * 5
    assert not server.calls


def test_text_goes_to_no_other_server_than_the_one_that_the_run_chose(server, store, configure):
    chosen = load_settings("openai").models.embedder()
    configure(f'[endpoints.openai]\nurl = "{server.url}"\nsame_as = "http://127.0.0.1:1/v1"')
    with pytest.raises(SubgroundError, match="another address"):
        embed(Attempt(store, "job", "run"), chosen, ["A story."])
    assert not server.calls
