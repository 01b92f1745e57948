"""The commands. Each loads its own imports when it runs, so that `--help` loads none."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from subground.cli.parser import build_parser
from subground.errors import SubgroundError, is_passing

# The terminal shows our progress and findings, not the libraries' own.
_QUIET = {
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TRANSFORMERS_VERBOSITY": "error",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    if config := getattr(arguments, "config", None):  # its endpoints are read wherever a model is called
        os.environ["SUBGROUND_CONFIG"] = str(config.absolute())
    module, function = arguments.handler.split(".")
    try:
        getattr(import_module(f"subground.cli.{module}"), function)(arguments)
    except SubgroundError as error:
        print(f"subground: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("subground: Stopped. Finished work is kept, and the same command goes on from there.", file=sys.stderr)
        os._exit(130)  # an ordinary exit would wait for the threads that are still reading dumps
    except BrokenPipeError:  # the reader of our output, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if not is_passing(error):
            raise
        print(f"subground: {str(error).rstrip('.')}. Check that the server is up, then run again.", file=sys.stderr)
        return 1
    return 0
