"""`up`, `deploy` and `worker`."""

import os
import shlex
import signal
import sys
import time
from argparse import Namespace

from subground.cli.options import chosen
from subground.cli.terminal import say, say_json
from subground.deployments import local
from subground.deployments.pools import QUEUES, worker_command, worker_environment
from subground.store import Store
from subground.tasks.server import api_url, require_server

_RESTART_SECONDS = 3


def up(arguments: Namespace) -> None:
    chosen(arguments)
    local.require_free(arguments.port)
    Store.open(arguments.store, create=True)
    os.environ["PREFECT_API_URL"] = api_url(arguments.port)
    from prefect.settings import get_current_settings

    logs = get_current_settings().home / "subground"
    server = local.server(arguments.port, logs)
    workers = [local.worker(role, arguments.port, logs) for role in QUEUES]
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        server.start()
        local.await_server(server, arguments.port)
        # These workers share our interpreter, so a run can start without Prefect's two set-up processes.
        names = _register(arguments, command=shlex.join([sys.executable, "-P", "-m", "prefect.engine"]))
        for service in workers:
            service.start()
        address = f"http://127.0.0.1:{arguments.port}"
        if arguments.json:
            say_json({"address": address, "deployments": names, "logs": str(logs)})
        else:
            say(f"Dashboard: {address}", "bold")
            say(f"Start a run under Deployments. Logs are in {logs}. Ctrl-C stops everything.")
        sys.stdout.flush()
        while True:
            time.sleep(_RESTART_SECONDS)
            for service in [server, *workers]:
                if not service.running:
                    print(f"The {service.name} stopped; starting it again. See {service.log}.", file=sys.stderr)
                    service.start()
    except KeyboardInterrupt:
        print("Stopping.", file=sys.stderr)
    finally:
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # a second Ctrl-C must not leave any behind
            signal.signal(ending, signal.SIG_IGN)
        local.stop(workers)
        local.stop([server])


def deploy(arguments: Namespace) -> None:
    chosen(arguments)
    require_server(timeout=10)
    names = _register(arguments)
    if arguments.json:
        say_json({"deployments": names})
    else:
        say(f"Registered {', '.join(names)}.")
        say(
            "They need three kinds of worker: `subground worker flows`, `subground worker cpu`, `subground worker gpu`."
        )


def worker(arguments: Namespace) -> None:
    require_server(timeout=10)
    command = worker_command(arguments.role, arguments.limit)
    os.execve(command[0], command, worker_environment())


def _register(arguments: Namespace, command: str | None = None) -> list[str]:
    from subground.deployments.register import register

    settings, overrides = chosen(arguments)
    return register(
        Store(arguments.store).url,
        settings.profile,
        overrides,
        watched=arguments.watch and Store(arguments.watch).url,
        every_minutes=arguments.every,
        quiet_minutes=arguments.quiet,
        command=command,
    )
