import ast
import subprocess
import sys

import pytest

from tests.conftest import ROOT

# A module may import from its own line and from those below it.
LAYERS = [{"cli"}, {"deployments"}, {"flows"}, {"tasks"}]
LIBRARY = [
    {"settings", "prune", "sample"},
    {"perplexity", "solar", "report"},
    {"models"},
    {"lm"},
    {"corpus"},
    {"store"},
]


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)


def above(layers, package):
    index = next(index for index, layer in enumerate(layers) if package in layer)
    return tuple(f"subground.{name}." for layer in layers[:index] for name in layer)


@pytest.mark.parametrize("package", ["deployments", "flows", "tasks"])
def test_the_outer_layers_import_only_downwards(package):
    assert [found for found in imports(package) if f"{found[1]}.".startswith(above(LAYERS, package))] == []


@pytest.mark.parametrize("package", ["perplexity", "solar", "report", "lm", "models", "corpus", "store"])
def test_the_library_imports_only_downwards(package):
    barred = above(LIBRARY, package)
    assert [found for found in imports(f"subground/{package}") if f"{found[1]}.".startswith(barred)] == []


def test_the_library_knows_nothing_of_prefect():
    barred = ("prefect.", *(f"subground.{name}." for layer in LAYERS for name in layer))
    assert [found for found in imports("subground") if f"{found[1]}.".startswith(barred)] == []


@pytest.mark.parametrize("arguments", [["-c", "import subground"], ["-m", "subground.cli", "--help"]])
def test_importing_and_help_load_nothing_heavy(arguments):
    log = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    assert "subground" in loaded
    assert not loaded & {"torch", "prefect", "polars", "pydantic"}
