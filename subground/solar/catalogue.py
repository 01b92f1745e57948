"""The catalogue of values that stands in for a chat model, and synthetic quarrels between them."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

CATALOGUE = Path(__file__).with_suffix(".toml")
QUARRELS = Path(__file__).with_name("quarrels.txt")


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
    keys, columns = catalogue().keys, dict.fromkeys(["poster", "other", "deed"], pl.String)
    written = pl.read_csv(
        QUARRELS.read_bytes(), has_header=False, schema=columns, separator="|", quote_char=None, comment_prefix="#"
    )
    family = pl.element().replace_strict(keys, range(len(keys)))
    return written.with_columns(pl.col("poster", "other").str.split(",").list.eval(family))
