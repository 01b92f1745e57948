"""The keyless matcher: which pairs of values a story pits, and which value a sentence appeals to.

It learns from the synthetic quarrels and reasons, for whichever embedding model is set. The default model's comes
fitted, and `python -m subground.solar.matcher` fits that one again.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from pydantic import BaseModel

from subground.models.settings import Embedder, Models
from subground.solar.catalogue import CATALOGUE, QUARRELS, REASONS, catalogue, quarrels, reasons
from subground.solar.kernel import predicted, regression
from subground.solar.logistic import Floats
from subground.solar.vectors import SITUATION_TEXT, Matrix, embedded_columns, unit
from subground.solar.voices import deed
from subground.store import Attempt, File, Store, stage
from subground.store.attempt import parquet_bytes
from subground.store.fingerprint import fingerprint

FITTED = Path(__file__).with_name("fitted")
_VERSION = 1  # raise it with any change to the fitting, here or in kernel.py
_LEARNED_FROM = (CATALOGUE, QUARRELS, REASONS)

# These were set on real stories, with model-labelled values.
_STORY_WEIGHT, _ACT_WEIGHT = 0.8, 0.45  # beside the deed's 1
_LABEL_WEIGHTS = (1.0, 0.6, 0.4)  # of a side's first value, its second and its third
_RARE_PAIR = 25.0  # a pair with less weight in all the quarrels is scored by its two values alone
_QUARREL_LANDMARKS, _REASON_LANDMARKS = 2400, 1200


class Matcher(BaseModel):
    """A fitted matcher, as a stage takes it."""

    embedder: Embedder
    table: File


def _act(deeds: pl.Expr) -> pl.Expr:
    """The first two words. An embedding says more of the subject than of whether it was refused or demanded."""
    return deeds.str.to_lowercase().str.extract(r"\S+(\s+\S+)?", 0).fill_null("this").alias("act")


def _features(subjects: Matrix, acts: Matrix) -> Matrix:
    return unit(np.hstack([unit(subjects), _ACT_WEIGHT * acts]))


def _weighted(labels: pl.Series) -> Floats:
    """(rows, values), from each row's list of values."""
    weights = np.zeros((len(labels), len(catalogue().families)))
    for row, named in zip(weights, labels.to_list(), strict=True):
        row[named] = _LABEL_WEIGHTS[: len(named)]
    return weights


def _pairs(titled: pl.DataFrame) -> Floats:
    """(quarrels, poster's value by other value), where one more value on each side stands for any."""
    poster, other = (np.column_stack([_weighted(side), np.ones(len(side))]) for side in titled["poster", "other"])
    pairs: Floats = (poster[:, :, None] * other[:, None, :]).reshape(titled.height, -1)
    pairs[:, pairs.sum(axis=0) < _RARE_PAIR] = 0
    return pairs


def fit(attempt: Attempt, embedder: Embedder) -> pl.DataFrame:
    """Two regressions in one table: one `of` stories, and one `of` sentences."""
    titled, said = quarrels(), reasons()
    texts = *titled.select("deed", _act(pl.col("deed"))), said["text"]
    deeds, acts, sentences = embedded_columns(attempt, embedder, *texts)
    fitted = {
        "stories": regression(_features(deeds, acts), _pairs(titled), _QUARREL_LANDMARKS),
        "sentences": regression(sentences, _weighted(said["values"]), _REASON_LANDMARKS),
    }
    return pl.concat(rows.with_columns(of=pl.lit(name)) for name, rows in fitted.items())


def fitted_file(embedder: Embedder) -> Path:
    """Named for all that shapes it, so that it is never taken for another model's, or for other quarrels'."""
    texts = [path.read_text(encoding="utf-8") for path in _LEARNED_FROM]
    return FITTED / f"{fingerprint(_VERSION, texts, embedder)}.parquet"


def matcher_for(attempt: Attempt, embedder: Embedder) -> pl.DataFrame:
    fitted = fitted_file(embedder)
    return pl.read_parquet(fitted.read_bytes()) if fitted.exists() else fit(attempt, embedder)


@stage("solar.matcher", version=_VERSION, reads=_LEARNED_FROM)
def fit_matcher(attempt: Attempt, embedder: Embedder) -> None:
    attempt.table("matcher", matcher_for(attempt, embedder))


def story_texts(stories: pl.DataFrame) -> pl.DataFrame:
    """What `pair_scores` needs embedded."""
    done = deed(pl.col("title"))
    return stories.select(done.alias("deed"), _act(done), SITUATION_TEXT.alias("whole"))


def pair_scores(matcher: pl.DataFrame, deeds: Matrix, acts: Matrix, wholes: Matrix) -> Floats:
    """(stories, poster's value, other value): how well each pair fits, from about 0 to about 2."""
    features = _features(deeds + _STORY_WEIGHT * wholes, acts)
    values = len(catalogue().families)
    found = predicted(matcher.filter(of="stories"), features).reshape(-1, values + 1, values + 1)
    scores: Floats = found[:, :-1, :-1] + found[:, :-1, -1:].clip(0) * found[:, -1:, :-1].clip(0)
    scores[:, range(values), range(values)] = -np.inf
    return scores


def appeals(matcher: pl.DataFrame, sentences: Matrix) -> Floats:
    """(sentences, values): how clearly each appeals to each, from 0 to about 1."""
    return predicted(matcher.filter(of="sentences"), sentences).clip(0)


if __name__ == "__main__":
    default = Models().embedder()
    with TemporaryDirectory(prefix="subground-") as scratch:
        table = fit(Attempt(Store(scratch), "matcher", "matcher"), default)
    for stale in FITTED.glob("*.parquet"):
        stale.unlink()
    fitted_file(default).write_bytes(parquet_bytes(table))
