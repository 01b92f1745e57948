"""The keyless matcher: a kernel ridge regression from a story's embedding to the pairs of values that it pits.

It learns from the synthetic quarrels, for whichever embedding model is set. The default model's comes fitted, and
`python -m subground.solar.matcher` fits that one again.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from pydantic import BaseModel

from subground.models.settings import Embedder, Models
from subground.solar.catalogue import CATALOGUE, QUARRELS, catalogue, quarrels
from subground.solar.logistic import Floats
from subground.solar.vectors import SITUATION_TEXT, Matrix, embedded_columns, matrix, unit
from subground.solar.voices import deed
from subground.store import Attempt, File, Store, stage
from subground.store.attempt import parquet_bytes
from subground.store.fingerprint import fingerprint

FITTED = Path(__file__).with_name("fitted")
_VERSION = 1

# These were set on real stories, with model-labelled values.
_STORY_WEIGHT, _ACT_WEIGHT = 0.8, 0.45  # beside the deed's 1
_SHARPNESS, _PENALTY = 1.5, 0.5
_LABEL_WEIGHTS = (1.0, 0.6, 0.4)  # of a side's first value, its second and its third
_RARE_PAIR = 25.0  # a pair with less weight in all the quarrels is scored by its two values alone
_LANDMARK_EVERY = 4  # Nystrom's approximation: only every fourth quarrel is kept to compare stories with
_GRID = 256  # what is kept is rounded to it, which costs no accuracy and makes the file small


class Matcher(BaseModel):
    """A fitted matcher, as a stage takes it."""

    embedder: Embedder
    table: File


def _act(deeds: pl.Expr) -> pl.Expr:
    """The first two words. An embedding says more of the subject than of whether it was refused or demanded."""
    return deeds.str.to_lowercase().str.extract(r"\S+(\s+\S+)?", 0).fill_null("this").alias("act")


def _features(subjects: Matrix, acts: Matrix) -> Matrix:
    return unit(np.hstack([unit(subjects), _ACT_WEIGHT * acts]))


def _likeness(features: Matrix, landmarks: Matrix) -> Floats:
    """(rows, landmarks). Centring evens out the embedding models, some of which find all texts alike."""
    centre = landmarks.mean(axis=0, dtype=np.float64)
    cosines = unit(features - centre) @ unit(landmarks - centre).T
    return np.exp(_SHARPNESS * (cosines - 1), dtype=np.float64)


def _targets(written: pl.DataFrame) -> Floats:
    """(quarrels, poster's value, other value), where one more value on each side stands for any."""
    sides = np.zeros((2, written.height, len(catalogue().families) + 1))
    sides[:, :, -1] = 1
    for side, values in zip(sides, written.select("poster", "other"), strict=True):
        for row, named in zip(side, values.to_list(), strict=True):
            row[named] = _LABEL_WEIGHTS[: len(named)]
    pairs: Floats = sides[0][:, :, None] * sides[1][:, None, :]
    pairs[:, pairs.sum(axis=0) < _RARE_PAIR] = 0
    return pairs


def fit(attempt: Attempt, embedder: Embedder) -> pl.DataFrame:
    """Each landmark's `vector`, and its `weights` for the pairs of values."""
    written = quarrels()
    features = _features(*embedded_columns(attempt, embedder, *written.select("deed", _act(pl.col("deed")))))
    landmarks, targets = features[::_LANDMARK_EVERY], _targets(written).reshape(written.height, -1)
    alike = _likeness(features, landmarks)
    # The identity keeps it solvable where a model embeds two landmarks alike.
    penalty = _PENALTY * alike[::_LANDMARK_EVERY] + 1e-4 * np.eye(len(landmarks))
    weights = np.linalg.solve(alike.T @ alike + penalty, alike.T @ targets)
    return pl.DataFrame({"vector": _rounded(landmarks), "weights": _rounded(weights)})


def _rounded(numbers: Matrix | Floats) -> Matrix:
    return np.asarray(np.rint(numbers * _GRID).astype(np.int32) / _GRID, np.float32)


def fitted_file(embedder: Embedder) -> Path:
    """Named for all that shapes it, so that it is never taken for another model's, or for other quarrels'."""
    texts = [path.read_text(encoding="utf-8") for path in (CATALOGUE, QUARRELS)]
    return FITTED / f"{fingerprint(_VERSION, texts, embedder)}.parquet"


def matcher_for(attempt: Attempt, embedder: Embedder) -> pl.DataFrame:
    fitted = fitted_file(embedder)
    return pl.read_parquet(fitted.read_bytes()) if fitted.exists() else fit(attempt, embedder)


@stage("solar.matcher", version=_VERSION, reads=[CATALOGUE, QUARRELS])
def fit_matcher(attempt: Attempt, embedder: Embedder) -> None:
    attempt.table("matcher", matcher_for(attempt, embedder))


def story_texts(stories: pl.DataFrame) -> pl.DataFrame:
    """What `pair_scores` needs embedded."""
    done = deed(pl.col("title"))
    return stories.select(done.alias("deed"), _act(done), SITUATION_TEXT.alias("whole"))


def pair_scores(matcher: pl.DataFrame, deeds: Matrix, acts: Matrix, wholes: Matrix) -> Floats:
    """(stories, poster's value, other value): how well each pair fits, from about 0 to about 2."""
    alike = _likeness(_features(deeds + _STORY_WEIGHT * wholes, acts), matrix(matcher))
    values = len(catalogue().families)
    found = (alike @ matcher["weights"].to_numpy()).reshape(-1, values + 1, values + 1)
    scores: Floats = found[:, :-1, :-1] + found[:, :-1, -1:].clip(0) * found[:, -1:, :-1].clip(0)
    scores[:, range(values), range(values)] = -np.inf
    return scores


if __name__ == "__main__":
    default = Models().embedder()
    with TemporaryDirectory(prefix="subground-") as scratch:
        table = fit(Attempt(Store(scratch), "matcher", "matcher"), default)
    for stale in FITTED.glob("*.parquet"):
        stale.unlink()
    fitted_file(default).write_bytes(parquet_bytes(table))
