"""Offline checks of infra/. They show that the files are valid, not that a cluster runs them."""

import json
import os
import re
import shutil
import subprocess

import kubernetes_validate
import pytest
import yaml
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.utilities.templating import apply_values

from subground.cli.parser import build_parser
from tests.conftest import ROOT

INFRA = ROOT / "infra"
PASSWORDS = {"PREFECT_PASSWORD": "a" * 12, "S3_PASSWORD": "b" * 12, "POSTGRES_PASSWORD": "c" * 12}


def tool(*command, environment=None):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not on PATH")
    environment = {"PATH": os.environ["PATH"], **(environment or {})}
    return subprocess.run(command, env=environment, capture_output=True, text=True, cwd=INFRA)


def compose(passwords):
    files = ["-f", "compose.yaml", "-f", "compose.cuda.yaml", "--env-file", os.devnull]
    return tool("docker-compose", *files, "config", "--format", "json", environment=passwords)


def validate(resource):
    kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)


def test_compose_is_valid_and_publishes_on_loopback_only():
    result = compose(PASSWORDS)
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    stages = re.findall(r"^FROM \S+ AS (\w+)", (INFRA / "Dockerfile").read_text(), re.MULTILINE)
    assert {service["build"]["target"] for service in services if "build" in service} <= set(stages)
    workers = [service["command"][1:] for service in services if (service["command"] or [""])[0] == "subground"]
    assert {build_parser().parse_args(command).role for command in workers} == {"flows", "cpu", "gpu"}


@pytest.mark.parametrize("missing", PASSWORDS)
def test_compose_has_no_password_of_its_own(missing):
    result = compose({name: value for name, value in PASSWORDS.items() if name != missing})
    assert result.returncode != 0
    assert f"Set {missing}" in result.stderr


def test_no_image_runs_as_root():
    for stage in re.split(r"^FROM ", (INFRA / "Dockerfile").read_text(), flags=re.MULTILINE):
        if "\nCMD " in stage:
            assert re.findall(r"^USER (\S+)", stage, re.MULTILINE)[-1] not in ("root", "0")


def test_the_kubernetes_resources_are_valid_and_hold_no_secret():
    result = tool("kubectl", "kustomize", "kubernetes")
    assert result.returncode == 0, result.stderr
    resources = list(yaml.safe_load_all(result.stdout))
    for resource in resources:
        validate(resource)
    assert "Secret" not in {resource["kind"] for resource in resources}
    pods = [resource["spec"]["template"]["spec"] for resource in resources if "template" in resource.get("spec", {})]
    variables = [variable for pod in pods for container in pod["containers"] for variable in container["env"]]
    secret = [variable for variable in variables if re.search("PASSWORD|AUTH_STRING|API_KEY|TOKEN", variable["name"])]
    assert secret
    assert all("secretKeyRef" in variable["valueFrom"] for variable in secret)


@pytest.mark.parametrize(("pool", "gpus"), [("cpu", None), ("a100", 1)])
def test_a_pool_s_template_makes_a_valid_job(pool, gpus):
    template = json.loads((INFRA / "kubernetes" / f"{pool}-pool.json").read_text())
    WorkPoolCreate(name=pool, type="kubernetes", base_job_template=template)
    values = {"name": "run", "labels": {}, "image": "image", "command": ["prefect"], "env": []}
    job = apply_values(template["job_configuration"]["job_manifest"], values)
    pod = job["spec"]["template"]["spec"]
    del pod["parallelism"], pod["completions"]  # Prefect's worker insists on these here, and Kubernetes ignores them
    validate(job)
    assert pod["containers"][0]["resources"].get("limits", {}).get("nvidia.com/gpu") == gpus
