"""The catalogue of values that stands in for a chat model, with synthetic quarrels and reasons to learn them from."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

CATALOGUE = Path(__file__).with_suffix(".toml")
QUARRELS = Path(__file__).with_name("quarrels.txt")
REASONS = Path(__file__).with_name("reasons.txt")


class Catalogue(NamedTuple):
    families: list[str]
    """The values' names. The tables refer to them by position."""
    keys: list[str]
    cues: pl.DataFrame
    """family, value (the family's name with a facet), schwartz, and text: what its advocate might say. By family."""


@cache
def catalogue() -> Catalogue:
    values = tomllib.loads(CATALOGUE.read_text(encoding="utf-8"))["values"]
    cues = [
        (family, f"{name}: {facet}" if facet else name, facets["schwartz"], text)
        for family, (name, facets) in enumerate(values.items())
        for facet, texts in facets.items()
        if facet not in ("key", "schwartz")
        for text in texts
    ]
    return Catalogue(
        list(values),
        [facets["key"] for facets in values.values()],
        pl.DataFrame(cues, schema=["family", "value", "schwartz", "text"], orient="row"),
    )


def quarrels() -> pl.DataFrame:
    """`poster` and `other` (lists of families, best first), and the `deed` that sets them against each other."""
    return _labelled(QUARRELS, "poster", "other", text="deed")


def reasons() -> pl.DataFrame:
    """A sentence's `text`, and the `values` that it appeals to: one family, or none."""
    return _labelled(REASONS, "values", text="text")


def _labelled(path: Path, *labels: str, text: str) -> pl.DataFrame:
    keys, schema = catalogue().keys, dict.fromkeys([*labels, text], pl.String)
    lines = pl.read_csv(
        path.read_bytes(), has_header=False, schema=schema, separator="|", quote_char=None, comment_prefix="#"
    )
    family = pl.element().replace_strict(keys, range(len(keys)))
    return lines.with_columns(pl.col(labels).str.split(",").fill_null([]).list.eval(family))
