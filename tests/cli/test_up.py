import json
import signal
import subprocess

import httpx
import psutil

from subground.sample import FOLDER
from tests.commands import PROGRAM
from tests.servers import free_port, wait_until


def test_up_runs_a_deployment_on_loopback_and_ctrl_c_leaves_no_process(tmp_path):
    command = [PROGRAM, "up", "--port", str(free_port()), "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as up:
        try:
            address = json.loads("".join(iter(up.stdout.readline, "}\n")) + "}")["address"]
            api = httpx.Client(base_url=f"{address}/api", timeout=60)
            assert "<html" in httpx.get(address).text
            foreign = api.options(
                "/flows/", headers={"Origin": "http://other.test", "Access-Control-Request-Method": "POST"}
            )
            assert "access-control-allow-origin" not in foreign.headers

            deployment = api.get("/deployments/name/subground-ingest/ingest").json()["id"]
            parameters = {"parameters": {"dumps": [str(FOLDER / "RS_2023-01.zst")]}}
            run = api.post(f"/deployments/{deployment}/create_flow_run", json=parameters).json()["id"]
            wait_until(
                lambda: api.get(f"/flow_runs/{run}").json()["state_type"] == "COMPLETED", 180, "the run", pause=1
            )
            assert list(tmp_path.glob("subground-store/stages/corpus.ingest/*/manifest-0000.json"))

            family = psutil.Process(up.pid).children(recursive=True)
            sockets = [each for process in family if process.is_running() for each in process.net_connections()]
            assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        finally:
            up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0
    assert len(family) >= 4
    assert [process for process in family if process.is_running() and process.status() != "zombie"] == []
