"""Kernel ridge regression on embeddings, in Nystrom's approximation: a text is compared with some landmarks only."""

import numpy as np
import polars as pl

from subground.solar.logistic import Floats
from subground.solar.vectors import Matrix, unit

_SHARPNESS, _PENALTY = 1.5, 0.5
_GRID = 256  # what is kept is rounded to it, which costs no accuracy and compresses well
_ROWS_AT_ONCE = 2048


def regression(features: Matrix, targets: Floats, landmarks: int) -> pl.DataFrame:
    """A row for each of about so many landmarks: its `vector`, and its `weights` for the targets."""
    kept = features[:: max(len(features) // landmarks, 1)]
    # The identity keeps it solvable where a model embeds two landmarks alike.
    penalty = _PENALTY * _likeness(kept, kept) + 1e-4 * np.eye(len(kept))
    alike = _likeness(features, kept)
    weights = np.linalg.solve(alike.T @ alike + penalty, alike.T @ targets)
    return pl.DataFrame({"vector": _rounded(kept), "weights": _rounded(weights)}).select(pl.all().arr.to_list())


def predicted(fitted: pl.DataFrame, features: Matrix) -> Floats:
    """(rows, targets)"""
    kept, weights = (fitted[name].explode().to_numpy().reshape(fitted.height, -1) for name in ("vector", "weights"))
    blocks = np.array_split(features, len(features) // _ROWS_AT_ONCE + 1)
    return np.vstack([_likeness(block, kept) @ weights for block in blocks])


def _likeness(features: Matrix, landmarks: Matrix) -> Floats:
    """(rows, landmarks). Centring evens out the embedding models, some of which find all texts alike."""
    centre = landmarks.mean(axis=0, dtype=np.float64)
    cosines = unit(features - centre) @ unit(landmarks - centre).T
    return np.exp(_SHARPNESS * (cosines - 1), dtype=np.float64)


def _rounded(numbers: Matrix | Floats) -> Matrix:
    return np.asarray(np.rint(numbers * _GRID).astype(np.int32) / _GRID, np.float32)
