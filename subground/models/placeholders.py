"""Made-up replies of a typical size, so that a rehearsal can build the prompts that depend on them."""

import re
import zlib
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WORDS = ("autonomy", "care", "duty", "fairness", "family", "honesty", "loyalty", "personal", "respect", "trust")
_ITEMS, _WORDS_IN_A_PHRASE = 3, 3


def placeholder(schema: dict[str, Any], definitions: dict[str, Any], random: Random) -> Any:
    """A value that fits a JSON Schema."""
    match schema:
        case {"$ref": reference}:
            return placeholder(definitions[reference.rpartition("/")[2]], definitions, random)
        case {"const": value}:
            return value
        case {"enum": values}:
            return random.choice(values)
        case {"anyOf": options}:
            return placeholder(options[0], definitions, random)
        case {"properties": properties}:
            return {name: placeholder(part, definitions, random) for name, part in properties.items()}
        case {"items": items}:
            count = max(schema.get("minItems", 0), min(_ITEMS, schema.get("maxItems", _ITEMS)))
            return [placeholder(items, definitions, random) for _ in range(count)]
        case {"type": "integer" | "number"}:
            return min(max(1, schema.get("minimum", 1)), schema.get("maximum", 1 << 30))
        case {"type": "boolean"}:
            return random.random() < 0.5
    return " ".join(random.sample(_WORDS, _WORDS_IN_A_PHRASE))[: schema.get("maxLength")]


def placeholder_vector(text: str, width: int) -> NDArray[np.float32]:
    """Hashed counts of the text's words, so that like texts lie near each other."""
    hashes = np.array([zlib.crc32(word.encode()) for word in {text, *re.findall(r"\w+", text.lower())}])
    vector = np.bincount(hashes % width, weights=np.where(hashes >> 31, 1.0, -0.9), minlength=width)
    return vector.astype(np.float32)
