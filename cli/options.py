"""From the shared options to settings."""

from argparse import Namespace
from typing import NamedTuple

from subground.settings import Settings, load_settings, override, read_config


class Chosen(NamedTuple):
    """Checked settings, and the changes to their profile that give them: a flow takes those as parameters."""

    settings: Settings
    overrides: tuple[str, ...]


def chosen(arguments: Namespace) -> Chosen:
    overrides = [*(line for path in arguments.config for line in read_config(path)), *arguments.set]
    overrides += [override(key, value) for key, value in vars(arguments).items() if "." in key and value is not None]
    if getattr(arguments, "include_text", False):
        overrides.append(override("include_text", True))
    return Chosen(load_settings(arguments.profile, overrides), tuple(overrides))
