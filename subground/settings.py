"""All settings: a profile's defaults, then a TOML file, then single `key=value` changes."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import tomli_w
from pydantic import BaseModel, ValidationError

from subground.config_file import read_toml
from subground.corpus import settings as corpus_settings
from subground.errors import SubgroundError
from subground.models import settings as model_settings
from subground.perplexity import settings as perplexity_settings
from subground.section import Section
from subground.solar import settings as solar_settings

Profile = Literal["local", "paper", "openai"]

_PROFILES = {
    "models": model_settings.PROFILES,
    "perplexity": perplexity_settings.PROFILES,
    "solar": solar_settings.PROFILES,
}


class Settings(Section):
    profile: Profile = "local"
    """The profile that gave the defaults."""
    include_text: bool = False
    """Quote Reddit beside people's value profiles. That identifies them, and the report is marked so."""
    ingest: corpus_settings.Ingestion = corpus_settings.Ingestion()
    models: model_settings.Models = model_settings.Models()
    perplexity: perplexity_settings.Perplexity = perplexity_settings.Perplexity()
    solar: solar_settings.Solar = solar_settings.Solar()


def load_settings(profile: str | None = None, overrides: Sequence[str] = ()) -> Settings:
    """Apply `overrides`, each `key=value`, to a profile in turn. `profile` outranks a `profile=` among them."""
    changes = [_parse(override) for override in overrides]
    name = profile or next((change["profile"] for change in reversed(changes) if "profile" in change), "local")
    if name not in get_args(Profile):
        raise SubgroundError(f"There is no profile {name!r}. Choose {', '.join(get_args(Profile))}.")
    values = Settings().model_dump()
    for change in [{section: known.get(name, {}) for section, known in _PROFILES.items()}, *changes, {"profile": name}]:
        values = _merge(values, change)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise SubgroundError(_complaint(error.errors()[0])) from None


def changed(settings: Settings, changes: Mapping[str, object]) -> Settings:
    """`settings` with other values under some dotted keys."""
    values = settings.model_dump()
    for key, value in changes.items():
        values = _merge(values, tomllib.loads(override(key, value)))
    return Settings.model_validate(values)


def override(key: str, value: object) -> str:
    """The `key=value` text that sets `key` to exactly `value`."""
    return f"{key}={_toml(value)}"


def read_config(path: Path) -> list[str]:
    """A settings file as overrides. Its `[endpoints]` stay behind: they are read only where a model is called."""
    values = read_toml(path)
    values.pop("endpoints", None)
    return [override(key, value) for key, value in _leaves(values)]


def as_toml(settings: Settings) -> str:
    """Every setting, as `--config` reads it."""
    return tomli_w.dumps(settings.model_dump(mode="json", exclude_none=True))


def fields(section: BaseModel, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Each setting's dotted key, value and help text."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            yield from fields(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value, " ".join((field.description or "").split())


def _toml(value: object) -> str:
    """A value as TOML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in _leaves(value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")


def _leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        key = prefix + tomli_w.dumps({name: 0}).removesuffix(" = 0\n")
        if isinstance(value, dict):
            yield from _leaves(value, f"{key}.")
        else:
            yield key, value


def _parse(text: str) -> dict[str, Any]:
    """Read one override. A value is TOML, or text as a shell leaves it: `gpt2`, or `a,b` for a list."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise SubgroundError(f"The setting {text!r} has no value. Write it as key=value.")
    default = next((default for name, default, _ in fields(Settings()) if name == key), None)
    if isinstance(default, tuple) and not value.startswith("["):
        readings = [override(key, [item.strip() for item in value.split(",") if item.strip()])]
    elif isinstance(default, str) and not value.startswith(('"', "'")):
        readings = [override(key, value)]
    else:
        readings = [text, override(key, value)]
    for reading in readings:
        try:
            return tomllib.loads(reading)
        except tomllib.TOMLDecodeError:
            continue
    raise SubgroundError(f"{key!r} is not a setting's name. `subground settings` lists them.")


def _merge(base: dict[str, Any], change: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in change.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _complaint(error: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in error["loc"] if isinstance(part, str))
    if error["type"] != "extra_forbidden":
        return f"The setting {key} is not valid: {error['msg'].removeprefix('Value error, ').rstrip('.')}."
    if isinstance(error["input"], dict):
        key = next((name for name, _ in _leaves(error["input"], f"{key}.")), key)
    known = [name for name, _, _ in fields(Settings())]
    close = [name for name in known if name.endswith(f".{key}")] or difflib.get_close_matches(key, known, n=1)
    hint = f"Did you mean {close[0]}?" if close else "`subground settings` lists them."
    return f"There is no setting {key}. {hint}"
