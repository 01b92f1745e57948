"""Clustering beside stock UMAP and HDBSCAN, and retrieval beside scikit-learn's nearest neighbours."""

import warnings
from collections.abc import Callable

import numpy as np
import polars as pl
from hdbscan import HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from umap import UMAP

from benchmarks.clock import timed
from benchmarks.table import Row, main
from subground.solar.clustering import Labels, group
from subground.solar.methods import FIVE_SHOT, PLAIN_RETRIEVAL
from subground.solar.retrieval import retrieve
from subground.solar.settings import Clustering
from subground.solar.vectors import Matrix, unit

_WIDTH = 256


def planted(values: int, clusters: int) -> tuple[Matrix, Labels]:
    """Synthetic clusters of unequal sizes, in families of five that lie near each other."""
    random = np.random.default_rng(0)
    centres = (
        random.normal(size=(clusters, _WIDTH)) + 1.5 * random.normal(size=(clusters, _WIDTH))[np.arange(clusters) // 5]
    )
    sizes = random.uniform(1, 3, clusters)
    truth = random.choice(clusters, values, p=sizes / sizes.sum())
    return unit(centres[truth] + 1.7 * random.normal(size=(values, _WIDTH))), truth


def stock(vectors: Matrix) -> Labels:
    with warnings.catch_warnings(action="ignore"):
        reduced = UMAP(n_neighbors=30, min_dist=0, n_components=5, metric="cosine", random_state=0).fit_transform(
            vectors
        )
    return np.asarray(HDBSCAN(100).fit_predict(reduced))


def clustering(values: int, clusters: int) -> list[Row]:
    vectors, truth = planted(values, clusters)
    ways: dict[str, Callable[[Matrix], Labels]] = {
        "subground": lambda given: group(given, Clustering()).cluster,
        "seeded UMAP and HDBSCAN": stock,
    }
    rows = []
    for way, cluster in ways.items():
        cluster(vectors[: min(values // 4, 4200)])  # compiles it; from 4,096 rows, stock UMAP takes its large path
        seconds, found = timed(lambda: cluster(vectors))  # noqa: B023
        note = f"adjusted Rand {adjusted_rand_score(truth, found):.3f}; {(found < 0).mean():.1%} unplaced"
        rows.append(Row(f"Cluster {values:,} values ({clusters} planted groups)", way, seconds, note))
    return rows


def retrieval(items: int, past: int, people: int = 8) -> list[Row]:
    random = np.random.default_rng(0)
    queries, keys = (unit(random.normal(size=(rows, _WIDTH))) for rows in (items, past))
    asked, history = (
        pl.select(post_id=pl.int_range(rows).cast(pl.String), redditor=(pl.int_range(rows) % people).cast(pl.String))
        for rows in (items, past)
    )
    history = history.with_columns(comment_id="post_id", label=random.random(past) < 0.66)

    def ours(*methods: str) -> None:
        for method in methods:
            retrieve(FIVE_SHOT[method], asked, history, (queries, keys), 5)

    def peer() -> None:
        for person in range(people):
            NearestNeighbors(n_neighbors=5, metric="cosine").fit(keys[person::people]).kneighbors(
                queries[person::people]
            )

    task = f"Five examples for {items:,} items from {past:,} verdicts"
    return [
        Row(task, "subground", timed(lambda: ours(PLAIN_RETRIEVAL))[0]),
        Row(task, "scikit-learn's NearestNeighbors", timed(peer)[0], "indices only"),
        Row(f"{task}, by all seven methods", "subground", timed(lambda: ours(*FIVE_SHOT))[0]),
    ]


def measure(quick: bool = False) -> list[Row]:
    if quick:
        return [*clustering(1000, 5), *retrieval(400, 800)]
    return [*clustering(40_000, 110), *retrieval(5600, 11_200)]


if __name__ == "__main__":
    main(measure)
