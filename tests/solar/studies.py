"""Small simulated studies for the tests."""

import shutil

import polars as pl

from benchmarks.solar_quality import Finished
from subground.report.chapter import Chapter
from subground.solar.history import ITEM

CHAT = (
    *(f"models.{role}.model=gpt-4o-mini" for role in ("values", "names", "judge")),
    "models.embeddings.model=text-embedding-3-small",
    "models.embeddings.endpoint=openai",
    "models.embeddings.dimensions=64",
)


def study(folder, simulation, *overrides, rows_of=None):
    """Run the study in a new store. `rows_of` lends it another run's row cache, and none of its stages."""
    if rows_of:
        shutil.copytree(rows_of.store.full("rows"), folder / "store" / "rows")
    return Finished(folder, simulation.posts, simulation.comments, "solar.resamples=500", *overrides)


def chapter(finished):
    return Chapter.model_validate(finished.store.json(finished.study.chapter["chapter"]))


def predictions(finished):
    """Without pseudonyms, which differ between stores, and without labels."""
    comments = finished.table("verdicts", "verdicts").select(*ITEM, "comment_id")
    return finished.table("evaluation", "predictions").join(comments, on=ITEM).drop("redditor", "label").sort(pl.all())
