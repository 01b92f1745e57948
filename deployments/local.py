"""A Prefect server and its workers on this machine, on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from subground.deployments.pools import worker_command, worker_environment
from subground.errors import SubgroundError
from subground.tasks.server import START_SECONDS, api_url, loopback_settings

_STOP_SECONDS = 8


class Service:
    """A process, with everything that it starts, logging to a file."""

    def __init__(self, name: str, command: Sequence[str], environment: Mapping[str, str], logs: Path) -> None:
        self.name = name
        self.command = command
        self.environment = environment
        self.log = logs / f"{name}.log"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C goes to us alone, and we stop the workers before their server
            )

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def family(self) -> list[psutil.Process]:
        if self.process is None or not self.running:
            return []
        head = psutil.Process(self.process.pid)
        return [head, *head.children(recursive=True)]


def stop(services: Iterable[Service], grace_seconds: float = _STOP_SECONDS) -> None:
    """Ask the services and their children to end, and kill those that are left after the grace."""
    processes = [process for service in services for process in service.family()]
    for process in processes if grace_seconds else []:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    for process in psutil.wait_procs(processes, timeout=grace_seconds)[1]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=2)


def server(port: int, logs: Path) -> Service:
    command = [sys.executable, "-P", "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    environment = dict(os.environ) | loopback_settings(port) | {"PREFECT_API_URL": api_url(port)}
    environment["PREFECT_SERVER_UI_API_URL"] = "/api"
    environment["PREFECT_SERVER_UI_STATIC_DIRECTORY"] = str(logs / "ui")
    return Service("server", [*command, "--analytics-off"], environment, logs)


def worker(role: str, port: int, logs: Path) -> Service:
    return Service(
        f"{role}-worker", worker_command(role), worker_environment() | {"PREFECT_API_URL": api_url(port)}, logs
    )


def require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise SubgroundError(f"Port {port} is taken or not allowed. Choose another with --port.") from None


def await_server(service: Service, port: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while service.running and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise SubgroundError(f"The Prefect server did not start. See {service.log}.")
