"""Real servers for the tests, on loopback."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, what="the condition", pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
    return result


def answers(url):
    try:
        with urllib.request.urlopen(url, timeout=2):
            return True
    except OSError:
        return False


class Minio:
    def __init__(self, folder):
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": "subground",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(12),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        self.process = subprocess.Popen(
            ["minio", "server", str(self.folder), "--address", self.address, "--quiet"],
            env=os.environ
            | {
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
                "MINIO_ROOT_USER": self.environment["AWS_ACCESS_KEY_ID"],
                "MINIO_ROOT_PASSWORD": self.environment["AWS_SECRET_ACCESS_KEY"],
            },
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: answers(f"http://{self.address}/minio/health/cluster"), what="MinIO")

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    """PostgreSQL will not run as root, so root runs it as nobody, in a folder that nobody can reach."""

    def __init__(self):
        self.folder = tempfile.mkdtemp(prefix="subground-postgres-")
        self.port = free_port()
        self.url = f"postgresql+asyncpg://prefect@127.0.0.1:{self.port}/postgres"
        self.options = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            self.options["user"] = "nobody"

    def start(self):
        subprocess.run(["initdb", "--no-sync", "-U", "prefect", "-E", "UTF8", "data"], check=True, **self.options)
        listening = ["-h", "127.0.0.1", "-p", str(self.port)]
        self.process = subprocess.Popen(["postgres", "-D", "data", "-F", "-k", "", *listening], **self.options)
        wait_until(
            lambda: subprocess.run(["pg_isready", *listening], **self.options).returncode == 0, what="PostgreSQL"
        )

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()
        shutil.rmtree(self.folder)
