"""A Prefect server that lasts as long as the command that starts it, on a socket that it inherits."""

import fcntl
import gc
import os
import socket
import sys
import threading
import time


def _serve(descriptor: int, lock_path: str) -> None:
    gc.disable()  # a quarter of the start would go to scanning objects that all stay
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
    lock = os.open(lock_path, os.O_CREAT | os.O_WRONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # two commands at once must not both set up a new database

    def follow_command() -> None:
        while not server.started:
            time.sleep(0.05)
        os.close(lock)
        gc.freeze()
        gc.enable()
        os.read(sys.stdin.fileno(), 1)  # returns when the command ends, even if it was killed
        server.should_exit = True

    threading.Thread(target=follow_command, daemon=True).start()
    server.run(sockets=[socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]), sys.argv[2])
