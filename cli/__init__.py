"""The commands. Each loads its own imports when it runs, so that `--help` loads none."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from subground.cli.parser import build_parser
from subground.config_file import CONFIG_VARIABLE, read_toml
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
    # Prefect and torch make millions of lasting objects as they load, which the collector would scan again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    module, function = arguments.handler.split(".")
    try:
        # Endpoints are read wherever a model is called. A file that has none must not hide those of another.
        for config in getattr(arguments, "config", []):
            if "endpoints" in read_toml(config):
                os.environ[CONFIG_VARIABLE] = str(config.absolute())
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
        if not (advice := _advice(error)):
            raise
        print(
            f"subground: {(str(error).strip() or type(error).__name__).splitlines()[0].rstrip('.')}. {advice}",
            file=sys.stderr,
        )
        return 1
    return 0


def _advice(error: Exception) -> str | None:
    """What to do about a fault of the machine. Any other is ours, and keeps its traceback."""
    if is_passing(error):
        return "Check that the server is up, then run again."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "Free some space, perhaps with `subground prune`, then run again."
    return "Check who may write there." if isinstance(error, PermissionError) else None
