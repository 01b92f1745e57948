"""Made-up replies of a typical size, so that a rehearsal can build the prompts that depend on them."""

import re
import zlib
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Drawn by Zipf's law, phrases of these words repeat as names of values do: 108,000 draws give 39,000 distinct ones.
_WORDS = re.findall(
    r"\w+",
    "personal family respect autonomy emotional boundaries honesty loyalty fairness support financial responsibility "
    "harmony care trust privacy safety self social mutual duty kindness freedom comfort friendship dignity empathy "
    "health shared tradition patience equality independence peace love work",
)
_WEIGHTS = [1 / rank for rank in range(1, len(_WORDS) + 1)]
_FEW = (2, 4)  # items in a list, and words in a phrase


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
            count = max(schema.get("minItems", 0), min(random.randint(*_FEW), schema.get("maxItems", _FEW[1])))
            return [placeholder(items, definitions, random) for _ in range(count)]
        case {"type": "integer" | "number"}:
            lowest = int(schema.get("minimum", 1))
            return random.randint(lowest, int(schema.get("maximum", lowest + 2)))
        case {"type": "boolean"}:
            return random.random() < 0.5
    return " ".join(random.choices(_WORDS, _WEIGHTS, k=random.randint(*_FEW)))[: schema.get("maxLength")]


def placeholder_vector(text: str, width: int) -> NDArray[np.float32]:
    """Hashed counts of the text's words, so that like texts lie near each other."""
    hashes = np.array([zlib.crc32(word.encode()) for word in {text, *re.findall(r"\w+", text.lower())}])
    vector = np.bincount(hashes % width, weights=np.where(hashes >> 31, 1.0, -0.9), minlength=width)
    return vector.astype(np.float32)
