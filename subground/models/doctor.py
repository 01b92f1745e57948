"""Checks that each role's model can be used, before a run depends on it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from pydantic import BaseModel

from subground.errors import SubgroundError
from subground.models.chat import ask_yes_no
from subground.models.embeddings import embed
from subground.models.endpoints import find_endpoint
from subground.models.prices import find_tariff
from subground.models.prompts import TEMPLATES, Prompt
from subground.models.settings import Chat, ChatRole, Embedder, Models
from subground.store import Attempt, Store

State = Literal["ok", "warning", "failed"]

_PROBE = TEMPLATES / "probe.jinja"
_PATIENCE = {"retries": 1, "timeout": 60.0}


class RoleCheck(BaseModel):
    role: str
    model: str
    state: State
    detail: str


def check_roles(models: Models) -> list[RoleCheck]:
    """One result for each role. Each served model gets one request of about 60 tokens: nothing less proves that the
    key, the credit and the model are all there."""
    models = models.model_copy(update=_PATIENCE)
    targets: dict[str, Callable[[], Chat | Embedder | None]] = {
        **{role: partial(models.chat, role) for role in get_args(ChatRole)},
        "filter": lambda: models.fact_filter().by,
        "embeddings": models.embedder,
    }
    checks = []
    with TemporaryDirectory(prefix="subground-") as folder:  # roles that share a model share its reply
        for role, find_target in targets.items():
            try:
                state, detail = _check(Attempt(Store(folder), role, "doctor"), find_target())
            except SubgroundError as error:
                state, detail = "failed", str(error)
            checks.append(
                RoleCheck(role=role, model=getattr(models, role).model or "keyless", state=state, detail=detail)
            )
    return checks


def _check(attempt: Attempt, target: Chat | Embedder | None) -> tuple[State, str]:
    if target is None:
        return "ok", "needs no model of its own"
    if not target.endpoint:
        return "ok", f"runs {target} on this machine"
    if isinstance(target, Embedder):
        detail = f"gives vectors of {embed(attempt, target, ['A test.']).shape[1]}"
    else:
        (reply,) = ask_yes_no(attempt, target, [Prompt(_PROBE)])
        if reply.value is None:
            return "warning", f"answers, but its reply to a plain yes-or-no question was {reply.outcome}"
        detail = "answers" if reply.value in (0, 1) else "answers, with probabilities"
    endpoint = find_endpoint(target.endpoint)
    tariff = find_tariff(target, endpoint)
    detail += f", at {endpoint}; ${tariff.input * 1e6:g} in and ${tariff.output * 1e6:g} out a million tokens"
    if day := _shutdown_date(target):
        return "warning", f"{detail}; it shuts down on {day}, so plan to change {target.setting('model')}"
    return "ok", detail


def _shutdown_date(target: Chat | Embedder) -> str | None:
    from openai import APIError

    endpoint = find_endpoint(target.endpoint)
    with suppress(APIError):  # a key may be allowed to use a model and not to look it up
        if endpoint.kind == "openai":
            return endpoint.connect(target.delivery.timeout).models.retrieve(target.model).shutdown_date
    return None
