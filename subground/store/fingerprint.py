"""Digests of everything that shapes a result."""

import json
from collections.abc import Mapping
from datetime import date
from hashlib import sha256
from typing import Any

from pydantic import BaseModel

from subground.section import RunOnly
from subground.store.files import File


def shaping(value: object) -> Any:
    """`value` as JSON data, less what cannot change a result: where a file lies, and run-only settings."""
    match value:
        case File():
            return value.digest
        case BaseModel():
            fields = type(value).model_fields
            return {name: shaping(getattr(value, name)) for name in fields if RunOnly not in fields[name].metadata}
        case Mapping():
            return {key: shaping(item) for key, item in value.items()}
        case list() | tuple():
            return [shaping(item) for item in value]
        case date():
            return value.isoformat()
        case None | bool() | int() | float() | str():
            return value
    raise TypeError(f"A {type(value).__name__} cannot be part of a fingerprint; pass settings, files or JSON data.")


def fingerprint(*parts: object) -> str:
    """A digest of `parts` that is the same in every process and on every machine."""
    return sha256(json.dumps(shaping(parts), sort_keys=True).encode()).hexdigest()[:24]
