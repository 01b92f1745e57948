"""The Prefect server that a command's run is recorded on: the user's own, or one that lasts as long as the command.

Prefect's own temporary server starts only after the client has imported all of it, which doubles the wait, and it
outlives a killed command. So we start our own.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from subground.errors import SubgroundError

START_SECONDS = 180
_DRAIN_SECONDS = 10


def api_url(port: int) -> str:
    return f"http://127.0.0.1:{port}/api"


def loopback_settings(port: int) -> dict[str, str]:
    """For a server with no password: no web page but its own may call it from the user's browser."""
    return {
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://127.0.0.1:{port},http://localhost:{port}",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }


@contextmanager
def recording_server() -> Iterator[Callable[[], None]]:
    """Point Prefect at a server. Call the yielded function before the first flow: until then, the server starts."""
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    settings = get_current_settings()
    if settings.api.url:
        yield lambda: require_server(timeout=5)
        return
    settings.home.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as listener, (settings.home / "subground-server.log").open("w") as log:
        port = listener.getsockname()[1]
        server = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "subground.tasks.temporary_server",
                str(listener.fileno()),
                str(settings.home / "subground-server.lock"),
            ],
            env=os.environ
            | loopback_settings(port)
            | {"PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.2"},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C must leave it alive long enough to record the interruption
        )

    def ready() -> None:
        try:
            require_server(timeout=START_SECONDS)
        except SubgroundError:
            raise SubgroundError(f"Prefect's temporary server did not start. See {log.name}.") from None

    try:
        with temporary_settings({PREFECT_API_URL: api_url(port)}):
            yield ready
    finally:
        _send_queued_logs_and_events()
        server.terminate()
        server.communicate()


def require_server(timeout: float) -> None:
    """Fail with one line unless the configured server answers and accepts our password."""
    import httpx
    from prefect.settings import get_current_settings

    api = get_current_settings().api
    if not api.url:
        raise SubgroundError("No Prefect server is set. Set PREFECT_API_URL, or start one with `subground up`.")
    if api.key:  # Prefect Cloud, whose client reports for itself
        return
    user, _, password = api.auth_string.get_secret_value().partition(":") if api.auth_string else ("", "", "")
    verify = not api.tls_insecure_skip_verify and api.url.startswith("https")
    try:
        reply = httpx.get(f"{api.url}/admin/version", auth=(user, password), timeout=timeout, verify=verify)
    except httpx.TransportError:
        raise SubgroundError(f"No Prefect server answers at {api.url}. Start it, or unset PREFECT_API_URL.") from None
    if reply.status_code == 401:
        raise SubgroundError(f"The Prefect server at {api.url} needs its password. Set PREFECT_API_AUTH_STRING.")
    if not reply.is_success:
        raise SubgroundError(f"{api.url} is not a Prefect API. PREFECT_API_URL should end in /api.")


def _send_queued_logs_and_events() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=_DRAIN_SECONDS)
    APILogWorker.drain_all(timeout=_DRAIN_SECONDS)
