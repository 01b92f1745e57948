"""Servers' addresses and keys. They are read on the machine that makes the call, and are never passed on or stored."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from subground.config_file import CONFIG_VARIABLE, read_toml
from subground.errors import SubgroundError

if TYPE_CHECKING:
    from openai import OpenAI

_OPENAI_URL = "https://api.openai.com/v1"
_FIELDS = ("url", "key", "key_variable", "kind", "same_as")
_ADDRESS = re.compile(r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/[^\s?#]*)?")


class Kind(NamedTuple):
    """`full_api` servers have the Batch API, take `max_completion_tokens` and show the model a reply's schema."""

    billed: bool
    full_api: bool


KINDS = {
    "openai": Kind(billed=True, full_api=True),
    "azure": Kind(billed=True, full_api=True),
    "hosted": Kind(billed=True, full_api=False),
    "vllm": Kind(billed=False, full_api=False),
    "llamacpp": Kind(billed=False, full_api=False),
    "ollama": Kind(billed=False, full_api=False),
    "own": Kind(billed=False, full_api=False),
}


@dataclass(frozen=True)
class Endpoint:
    """`identity` is the address under which its replies are stored. `key_place` says where its key is set."""

    name: str
    kind: str
    url: str
    identity: str
    key: str = field(repr=False)
    key_place: str

    @property
    def billed(self) -> bool:
        return KINDS[self.kind].billed

    @property
    def full_api(self) -> bool:
        return KINDS[self.kind].full_api

    def __str__(self) -> str:
        return f"the endpoint {self.name} ({self.url})"

    def without_key(self, words: str) -> str:
        """A server's words, fit for a one-line message."""
        return " ".join((words.replace(self.key, "[key]") if self.key else words).split())[:300]

    def connect(self, timeout: float) -> "OpenAI":
        """A client that makes no retries of its own. Only a request that must be sent needs an address or a key."""
        if not self.url:
            raise SubgroundError(
                f"The endpoint {self.name} has no address. "
                f"Set {self.name.upper()}_BASE_URL, or add [endpoints.{self.name}] to the config file."
            )
        if self.billed and not self.key:
            raise SubgroundError(f"There is no key for {self}. Set {self.key_place}.")
        if not re.fullmatch("[!-~]*", self.key):  # the HTTP library would quote it in its own error
            raise SubgroundError(f"The key in {self.key_place} holds a space or an unusual character. Copy it again.")

        import openai

        headers: dict[str, Any] = {}
        if self.key_place != "OPENAI_API_KEY":  # the SDK would send OpenAI's other credentials to any server
            custom = [line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines()]
            headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], openai.omit)
            headers["Authorization"] = f"Bearer {self.key or 'none'}"
        return openai.OpenAI(
            base_url=self.url,
            api_key=self.key or "none",
            default_headers=headers,
            max_retries=0,
            timeout=openai.Timeout(timeout, connect=10),
        )


def find_endpoint(name: str) -> Endpoint:
    """The config file's `[endpoints.NAME]`, or else `NAME_BASE_URL` with `NAME_API_KEY`.

    The two are never mixed, so a key reaches only the address that it was set beside.
    """
    table = _table(name)
    url_place = f"url under [endpoints.{name}]"
    if table is None:
        url_place = f"{name.upper()}_BASE_URL"
        url = os.getenv(url_place) or (_OPENAI_URL if name == "openai" else "")
        table = {"url": url, "key_variable": f"{name.upper()}_API_KEY"}
    url = table["url"].strip().rstrip("/")
    if url and not _ADDRESS.fullmatch(url):
        raise SubgroundError(f"Set {url_place} to an address such as https://host/v1, with no password or query.")
    variable = table.get("key_variable")
    return Endpoint(
        name=name,
        kind=table.get("kind", name if name in KINDS else "hosted"),
        url=url,
        identity=table.get("same_as", url).rstrip("/"),
        key=(os.getenv(variable, "") if variable else table.get("key", "")).strip(),
        key_place=variable or f"key or key_variable under [endpoints.{name}]",
    )


def _table(name: str) -> dict[str, str] | None:
    """No message here quotes a value, which could be a key."""
    if not (path := os.getenv(CONFIG_VARIABLE)):
        return None
    tables = read_toml(Path(path)).get("endpoints", {})
    table = tables.get(name) if isinstance(tables, dict) else tables
    if table is None:
        return None
    where = f"[endpoints.{name}] in {path}"
    if not isinstance(table, dict) or not table.get("url"):
        raise SubgroundError(f"{where} must be a table with a url.")
    if wrong := [key for key, value in table.items() if key not in _FIELDS or not isinstance(value, str)]:
        raise SubgroundError(f"{where} cannot take that {wrong[0]}. It takes text for {', '.join(_FIELDS)}.")
    if table.get("kind", "hosted") not in KINDS:
        raise SubgroundError(f"The kind of {where} must be one of {', '.join(KINDS)}.")
    if not re.fullmatch("[A-Z_][A-Z0-9_]*", table.get("key_variable", "KEY")):
        raise SubgroundError(f"The key_variable of {where} must name an environment variable, in capitals.")
    return table
