"""The catalogue of values that stands in for a chat model."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

CATALOGUE = Path(__file__).with_suffix(".toml")


class Catalogue(NamedTuple):
    families: list[str]
    """The values' names. The tables refer to them by position."""
    cues: pl.DataFrame
    """family, value (the family's name with a facet), schwartz, and text: what its advocate might say. By family."""
    quarrels: pl.DataFrame
    """poster and other (families), and text: a title that tells of their conflict."""


@cache
def catalogue() -> Catalogue:
    written = tomllib.loads(CATALOGUE.read_text(encoding="utf-8"))
    families = list(written["values"])
    cues = [
        (family, f"{name}: {facet}" if facet else name, facets["schwartz"], text)
        for family, (name, facets) in enumerate(written["values"].items())
        for facet, texts in facets.items()
        if facet != "schwartz"
        for text in texts
    ]
    quarrels = [
        (families.index(poster), families.index(other), text)
        for poster, opponents in written["quarrels"].items()
        for other, texts in opponents.items()
        for text in texts
    ]
    return Catalogue(
        families,
        pl.DataFrame(cues, schema=["family", "value", "schwartz", "text"], orient="row"),
        pl.DataFrame(quarrels, schema=["poster", "other", "text"], orient="row"),
    )
