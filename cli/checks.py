"""The commands that look before a run: `estimate`, `doctor` and `settings`."""

import uuid
from argparse import Namespace
from collections.abc import Callable

from subground.cli.options import chosen
from subground.cli.terminal import progress_bars, say, say_json, say_table
from subground.corpus import Corpus, open_store
from subground.errors import SubgroundError, is_passing
from subground.settings import fields, override
from subground.store import Store


def estimate(arguments: Namespace) -> None:
    from subground.flows.estimate import estimate_run

    with progress_bars():
        result = estimate_run(open_store(arguments.store), chosen(arguments).settings)
    if arguments.json:
        say_json(result.model_dump(mode="json"))
        return
    if result.stages:
        rows = [
            [
                each.stage,
                each.model + " (batch)" * each.batch,
                *(f"{count:,}" for count in (each.requests, each.input_tokens, each.output_tokens)),
                f"{each.dollars:,.3f}",
            ]
            for each in result.stages
        ]
        say_table(["Stage", "Model", "Requests", "Tokens in", "Tokens out", "Dollars"], rows, numbers_from=2)
    say(f"A run would add ${result.dollars:,.2f}. Its cap, models.cap, is ${result.cap:,.2f}.", "bold")
    for note in result.notes:
        say(note)


def doctor(arguments: Namespace) -> None:
    from subground.models.doctor import check_roles

    models = chosen(arguments).settings.models
    found = [_check("store", lambda: _store(arguments.store)), _check("server", _server)]
    found += [(f"{each.role} model", each.state, each.detail) for each in check_roles(models)]
    found += [_check("scored model", lambda: _scored_model(arguments)), _check("device", _device)]
    if arguments.json:
        say_json({"checks": [{"name": name, "state": state, "detail": detail} for name, state, detail in found]})
    else:
        say_table(["Check", "State", "Detail"], found)
    if failed := [name for name, state, _ in found if state == "failed"]:
        raise SubgroundError(f"These checks failed: {', '.join(failed)}.")


def settings(arguments: Namespace) -> None:
    for key, value, about in fields(chosen(arguments).settings):
        say(f"# {about}", "dim")
        say(override(key, value).replace("=", " = ", 1))


def _check(name: str, look: Callable[[], str]) -> tuple[str, str, str]:
    try:
        return name, "ok", look()
    except Exception as error:
        if not (isinstance(error, SubgroundError | OSError) or is_passing(error)):
            raise
        return name, "failed", str(error)


def _store(url: str) -> str:
    from subground.corpus.pseudonyms import Pseudonyms

    store, probe = Store(url), f".doctor-{uuid.uuid4().hex}"
    if not store.on_s3 and not store.fs.exists(store.root):
        return f"{store.url} will be made by the first run"
    store.create_or_read(probe, b"first")
    kept = store.create_or_read(probe, b"second")
    store.remove(probe)
    if kept != b"first":
        raise SubgroundError(f"{store.url} ignores create-only writes, which keep two runs apart. Use a newer server.")
    if not (sources := Corpus(store).sources()):
        return f"{store.url} is writable, and holds no dump yet"
    Pseudonyms(Store.open(url))
    return f"{store.url} is writable, and holds {sum(source.rows for source in sources):,} rows of {len(sources)} dumps"


def _server() -> str:
    from prefect.settings import get_current_settings

    from subground.tasks.server import require_server

    if not (url := get_current_settings().api.url):
        return "none is set, so each command starts a temporary one"
    require_server(timeout=5)
    return f"{url} answers"


def _scored_model(arguments: Namespace) -> str:
    study = chosen(arguments).settings.perplexity
    return str(study.pinned(study.model))


def _device() -> str:
    import torch

    from subground.lm.devices import resolve_device, resolve_dtype

    device = resolve_device()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else {"mps": "Apple silicon"}.get(device.type)
    return f"{name or 'no GPU, so models run on the CPU'}, in {resolve_dtype()}"
