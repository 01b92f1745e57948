"""Grouping vectors as the paper does: UMAP, HDBSCAN, leftovers to a near centroid, and k-means for the rest."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subground.solar.settings import Clustering
from subground.solar.vectors import Matrix, summed, unit

Labels = NDArray[np.int64]

STEPS = ("HDBSCAN", "near a centroid", "k-means")
_FULL_SIZE = 40_000
_SMALLEST_CLUSTER, _FEWEST_NEIGHBOURS = 3, 4
_FEWEST_TO_REDUCE = 25
_SIMILARITIES_AT_ONCE = 1 << 24
_STRIPES = 16


class Grouping(NamedTuple):
    cluster: Labels
    step: Labels
    """Which of `STEPS` placed each vector."""
    smallest: int
    """The minimum cluster size that HDBSCAN was given."""


def nearest_neighbours(vectors: Matrix, count: int) -> tuple[Labels, Matrix]:
    """Each unit vector's `count` nearest, itself first, and their cosine distances. Exact, by matrix product."""
    total = len(vectors)
    stripes = _STRIPES if total >= _STRIPES * count else 1
    width = -(-total // stripes)
    padded = np.vstack([vectors, np.zeros((stripes * width - total, vectors.shape[1]), np.float32)])
    indices, similarities = [], []
    for rows in np.array_split(np.arange(total), -(-total * total // _SIMILARITIES_AT_ONCE)):
        similarity = vectors[rows] @ padded.T  # (rows, stripes * width)
        similarity[:, total:] = -2
        similarity[np.arange(len(rows)), rows] = 2
        # The best `count` lie in the `count` columns with the highest maxima, which are far cheaper to select from.
        columns = np.argpartition(similarity.reshape(len(rows), stripes, width).max(axis=1), -count)[:, -count:]
        candidates = (np.sort(columns)[:, None, :] + width * np.arange(stripes)[:, None]).reshape(len(rows), -1)
        best = np.argsort(-np.take_along_axis(similarity, candidates, axis=1), kind="stable")[:, :count]
        indices.append(np.take_along_axis(candidates, best, axis=1))
        similarities.append(np.take_along_axis(similarity, indices[-1], axis=1))
    return np.vstack(indices), np.maximum(1 - np.vstack(similarities), 0)


def _scaled(full: int, least: int, vectors: Matrix, power: float) -> int:
    return max(min(least, full), round(full * min(1.0, len(vectors) / _FULL_SIZE) ** power))


def layout(vectors: Matrix, dimensions: int, settings: Clustering) -> Matrix:
    """UMAP's layout of the vectors, or the principal components of a handful."""
    if len(vectors) < _FEWEST_TO_REDUCE:
        left, lengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
        return np.pad(left * lengths, ((0, 0), (0, dimensions)))[:, :dimensions]
    from umap.umap_ import UMAP

    neighbours = min(_scaled(settings.neighbours, _FEWEST_NEIGHBOURS, vectors, 1 / 3), len(vectors) - 1)
    model = UMAP(
        n_neighbors=neighbours,
        n_components=dimensions,
        min_dist=settings.min_distance,
        metric="cosine",
        precomputed_knn=nearest_neighbours(vectors, neighbours),
        init="pca",
        optimizer="adam",  # seeded and yet parallel
        n_epochs=100 if len(vectors) > 10_000 else None,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "precomputed_knn")  # that `transform` will not work
        return np.asarray(model.fit_transform(vectors), np.float32)


def centroids(vectors: Matrix, cluster: Labels) -> Matrix:
    return unit(summed(cluster, vectors, cluster.max() + 1))


def distance(cosine: NDArray[np.floating]) -> NDArray[np.floating]:
    """The Euclidean distance between unit vectors with this cosine."""
    return np.asarray(np.sqrt(np.maximum(2 - 2 * cosine, 0)))


def group(vectors: Matrix, settings: Clustering) -> Grouping:
    """Give every unit vector a cluster. The result does not depend on their order."""
    from hdbscan import HDBSCAN
    from sklearn.cluster import KMeans

    as_bytes = np.ascontiguousarray(vectors).view(f"V{vectors.shape[1] * vectors.itemsize}").ravel()
    _, firsts, position = np.unique(as_bytes, return_index=True, return_inverse=True)
    vectors = vectors[firsts]
    smallest = _scaled(settings.cluster_size, _SMALLEST_CLUSTER, vectors, 0.75)
    cluster, step = np.full(len(vectors), -1), np.zeros(len(vectors), np.int64)
    if len(vectors) >= _FEWEST_TO_REDUCE:
        finder = HDBSCAN(smallest, min_samples=max(1, smallest // 4), core_dist_n_jobs=1)
        cluster[:] = finder.fit_predict(layout(vectors, settings.dimensions, settings))

    if (placed := cluster >= 0).any():
        similarity = vectors @ centroids(vectors[placed], cluster[placed]).T
        near = ~placed & (distance(similarity.max(axis=1)) <= settings.join_distance)
        cluster[near], step[near] = similarity.argmax(axis=1)[near], 1
    if (rest := cluster < 0).any():
        groups = KMeans(max(1, round(rest.sum() / smallest)), random_state=0).fit_predict(vectors[rest])
        cluster[rest], step[rest] = cluster.max() + 1 + np.unique(groups, return_inverse=True)[1], 2
    return Grouping(cluster[position], step[position], smallest)
