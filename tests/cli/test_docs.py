import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from subground.cli.options import chosen
from subground.cli.parser import build_parser
from subground.sample import FOLDER
from subground.settings import load_settings, read_config
from tests.commands import PROGRAM
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages or not languages]


def having(language):
    return [pytest.param(page, id=page.stem) for page in PAGES if blocks(page, language)]


@pytest.fixture
def workplace(copy, server):
    """Runs a program where a reader would: the demo has run, and `dumps` has been studied."""
    (copy.parent / "subground-store").symlink_to(copy)
    (copy.parent / "dumps").symlink_to(FOLDER)
    environment = os.environ | server | {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}

    def run(*command):
        result = subprocess.run(command, cwd=copy.parent, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    return run


@pytest.mark.parametrize("page", having("sh"))
def test_shell_examples_run(page, workplace):
    workplace("bash", "-ec", "".join(blocks(page, "sh")))


@pytest.mark.parametrize("page", having("python"))
def test_python_examples_run(page, workplace):
    workplace(sys.executable, "-c", "".join(blocks(page, "python")))


@pytest.mark.parametrize("page", having("toml"))
def test_settings_examples_load(page, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "settings.toml").write_text(block)
        assert load_settings(None, read_config(tmp_path / "settings.toml")) != load_settings() or "[models" not in block


def test_commands_that_need_outside_things_have_real_options():
    text = "".join(block for page in PAGES for block in blocks(page, "console", "text", ""))
    commands = re.findall(r"^(?:\$ )?(?:\w+=\S+ )?(?:\.venv/bin/)?subground (.+)", text, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        arguments = build_parser().parse_args(shlex.split(command, comments=True))
        if "set" in arguments:
            chosen(arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
