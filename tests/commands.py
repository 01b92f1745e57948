"""The `subground` command, run as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("subground"))


def subground(*arguments, environment=None, program=PROGRAM, **options):
    command = [str(program), *map(str, arguments)]
    return subprocess.run(command, env=os.environ | (environment or {}), capture_output=True, text=True, **options)


def outcome(*arguments, **options):
    result = subground(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def rebuilt(result):
    return {stage["name"].partition(" (")[0] for stage in result["stages"] if not stage["cached"]}


def refusal(*arguments, **options):
    """The one line that a command fails with."""
    result = subground(*arguments, **options)
    assert (result.returncode != 0, result.stdout) == (True, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("subground: ")
    return line
