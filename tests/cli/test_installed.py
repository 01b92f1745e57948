"""The package outside its checkout. It borrows this environment's libraries, so nothing but itself is installed."""

import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from tests.commands import outcome, rebuilt
from tests.conftest import ROOT

FOLDERS = {"subground": "", "cli": "cli/", "deployments": "deployments/", "flows": "flows/", "tasks": "tasks/"}


def run(*command, cwd=ROOT):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    folder = tmp_path_factory.mktemp("clone")
    run("git", "init", "-q", folder)
    git = ("git", "--git-dir", folder / ".git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    run(*git, "--work-tree", ROOT, "add", "--all")
    run(*git, "--work-tree", ROOT, "commit", "-qm", "The working tree")
    run("git", "checkout", "-q", ".", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", folder, clone)
    return next(folder.iterdir())


def test_the_wheel_holds_every_source_file_under_one_name(clone, wheel):
    packaged = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    tracked = [path.split("/", 1) for path in run("git", "ls-files", *FOLDERS, cwd=clone).splitlines()]
    assert packaged == {f"subground/{FOLDERS[folder]}{rest}" for folder, rest in tracked}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_demo_runs(source, wheel, clone, copy, server, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, requirement = tmp_path / "env/bin/python", wheel if source == "wheel" else f"git+{clone.as_uri()}"
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        requirement,
        cwd=tmp_path,
    )
    assert run(python, "-c", "import subground.flows as f; print(f.__file__)", cwd=tmp_path).startswith(str(packages))
    result = outcome("demo", program=tmp_path / "env/bin/subground", cwd=tmp_path, environment=server)
    assert set(result["metrics"]) == {"perplexity", "solar"}
    assert rebuilt(result) <= {"corpus.ingest", "report"}
