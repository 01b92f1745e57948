from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subground.errors import SubgroundError
from subground.settings import as_toml, fields, load_settings, override, read_config


def test_later_layers_win(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('profile = "paper"\n[solar]\nredditors = 3\nshots = 2\n')
    settings = load_settings(None, [*read_config(config), "solar.shots=4"])
    assert (settings.models.judge.model, settings.solar.redditors, settings.solar.shots) == ("gpt-4o", 3, 4)
    assert load_settings("local", read_config(config)).models.judge.model == ""


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("perplexity.model=gpt2", "gpt2"),
        ("perplexity.model = 'a b'", "a b"),
        ("models.embeddings.revision=1234567", "1234567"),
        ("perplexity.other_models=a/b, c", ("a/b", "c")),
        ('perplexity.other_models=["a,b"]', ("a,b",)),
        ("models.judge.price=0.1,0.5", (0.1, 0.5)),
        ("perplexity.recipe.learning_rate=2e-4", 2e-4),
        ("models.cap=.5", 0.5),
        ("models.batch=True", True),
        ("ingest.since=2020-02-03", date(2020, 2, 3)),
    ],
)
def test_values_are_read_as_people_type_them(typed, value):
    settings = load_settings(None, [typed])
    assert {key: found for key, found, _ in fields(settings)}[typed.partition("=")[0].strip()] == value


@given(st.text(min_size=1))
def test_any_text_survives_as_an_override(text):
    assert load_settings(None, [override("perplexity.model", text)]).perplexity.model == text


@pytest.mark.parametrize("profile", ["local", "paper", "openai"])
@pytest.mark.parametrize("resave", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_written_settings_read_back_the_same(tmp_path, profile, resave):
    settings = load_settings(profile, [override("perplexity.revisions", {"org/model-1.3B": "abc"})])
    (tmp_path / "settings.toml").write_bytes(resave(as_toml(settings)).encode())
    assert load_settings(None, read_config(tmp_path / "settings.toml")) == settings


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("solar.reditors=3", "There is no setting solar.reditors. Did you mean solar.redditors?"),
        ("solr.redditors=3", "There is no setting solr.redditors. Did you mean solar.redditors?"),
        ("redditors=3", "There is no setting redditors. Did you mean solar.redditors?"),
        ("solar.redditors=many", "The setting solar.redditors is not valid"),
        ("solar.redditors", "has no value"),
        ("solar..redditors=3", "is not a setting's name"),
        ("profile=papers", "There is no profile 'papers'"),
    ],
)
def test_a_mistake_is_named(typed, message):
    with pytest.raises(SubgroundError) as raised:
        load_settings(None, [typed])
    assert message in str(raised.value)


def test_endpoints_never_become_overrides(tmp_path):
    (tmp_path / "settings.toml").write_text('include_text = true\n[endpoints.lab]\napi_key = "secret"\n')
    assert read_config(tmp_path / "settings.toml") == ["include_text=true"]


def test_every_setting_has_help():
    assert [key for key, _, about in fields(load_settings()) if not about] == []
