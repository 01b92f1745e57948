"""The TOML file that holds settings and endpoints."""

import tomllib
from pathlib import Path
from typing import Any

from subground.errors import SubgroundError

CONFIG_VARIABLE = "SUBGROUND_CONFIG"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SubgroundError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise SubgroundError(f"The config file {path} is not TOML in UTF-8: {error}.") from None
