"""Embeddings of situations and of values, as tables with a `vector` column."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from subground.models.embeddings import embed
from subground.models.settings import Embedder
from subground.store import Attempt, File, stage

Matrix = NDArray[np.float32]

SITUATION_TEXT = pl.concat_str("title", "story", separator="\n")
_GRID = 2048


def unit(vectors: NDArray[np.floating]) -> Matrix:
    """Rows of length one, rounded to a grid on which float32 dot products are exact. A zero row stays zero.

    With exact products, no ranking depends on the order of rows, on how many there are, or on the BLAS in use.
    """
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(np.rint(vectors / np.maximum(lengths, 1e-9) * _GRID) / _GRID, dtype=np.float32)


def embedded(attempt: Attempt, embedder: Embedder, frame: pl.DataFrame, key: str, text: pl.Expr) -> pl.DataFrame:
    """`key` and the `vector` of each row's `text`."""
    texts = frame.select(text).to_series().to_list()
    return frame.select(key).with_columns(vector=pl.Series(unit(embed(attempt, embedder, texts))))


def embedded_columns(attempt: Attempt, embedder: Embedder, *columns: pl.Series) -> list[Matrix]:
    """One matrix for each column of texts. They share a call, which reads the row cache once."""
    vectors = unit(embed(attempt, embedder, pl.concat(columns).to_list()))
    return np.split(vectors, np.cumsum([len(column) for column in columns[:-1]]))


def matrix(table: pl.DataFrame, keys: pl.DataFrame | None = None) -> Matrix:
    """The table's vectors: all of them, or one for each row of `keys`, which is zero where the table has none."""
    vectors: Matrix = table["vector"].to_numpy()
    if keys is None:
        return vectors
    rows = keys.join(table.select(keys.columns).with_row_index(), on=keys.columns, how="left", maintain_order="left")
    known = rows["index"].is_not_null().to_numpy()
    found = np.zeros((keys.height, vectors.shape[1]), dtype=np.float32)
    found[known] = vectors[rows["index"].drop_nulls().to_numpy()]
    return found


def summed(groups: NDArray[np.integer], vectors: NDArray[np.floating], count: int) -> NDArray[np.float64]:
    """The sum of the vectors in each of `count` groups."""
    sums = np.zeros((count, vectors.shape[1]))
    np.add.at(sums, groups, vectors.astype(np.float64))
    return sums


@stage("solar.situation_vectors", version=1)
def embed_situations(attempt: Attempt, stories: File, embedder: Embedder) -> None:
    vectors = embedded(attempt, embedder, attempt.store.table(stories), "post_id", SITUATION_TEXT)
    attempt.table("vectors", vectors)
    attempt.metrics.update(situations=vectors.height, dimensions=matrix(vectors).shape[1])
