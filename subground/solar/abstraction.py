"""Value abstraction: open-ended values are embedded, clustered and named. Only training posts shape the clusters."""

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from subground.models.chat import ask, unanswered
from subground.models.prompts import Prompt
from subground.models.settings import Chat, Embedder
from subground.sampling import draw
from subground.solar.catalogue import CATALOGUE, catalogue
from subground.solar.clustering import STEPS, centroids, distance, group, layout
from subground.solar.settings import Clustering
from subground.solar.sides import SIDES, values_in
from subground.solar.values import TEMPLATES
from subground.solar.vectors import embedded, matrix
from subground.store import Attempt, File, stage

_PROMPT = TEMPLATES / "name.jinja"
_MEMBERS_SHOWN = 30
_MAP_POINTS = 4000
_POSTS_TO_BE_GENERAL = 3  # a phrase written for fewer posts than this may quote one of them


class AbstractFiles(BaseModel):
    """The clusters, and the conflicts and trade-offs between them."""

    members: File
    centroids: File
    names: File
    conflicts: File
    trade_offs: File


class Naming(BaseModel):
    name: str
    criterion: str
    examples: list[int] = Field(max_length=2)


@stage("solar.value_vectors", version=1, reads=[CATALOGUE])
def embed_values(attempt: Attempt, conflicts: File, stories: File, embedder: Embedder, from_catalogue: bool) -> None:
    """Write `vectors` for every value, `vocabulary` for those to cluster, and `sources`: the posts behind those.

    The vocabulary is the training posts' values, or else the whole catalogue, whose clusters no new data can move.
    """
    found = attempt.store.table(conflicts)
    training = found.join(attempt.store.table(stories).filter("training"), on="post_id", how="semi")
    vocabulary = catalogue().cues.select("value").unique() if from_catalogue else values_in(training)
    values = pl.concat([values_in(found), vocabulary]).unique().sort("value")
    vectors = embedded(attempt, embedder, values, "value", pl.col("value"))
    attempt.table("vectors", vectors)
    attempt.table("vocabulary", vectors.join(vocabulary, on="value", how="semi", maintain_order="left"))
    sources = pl.concat(training.select("post_id", value=side) for side in SIDES).unique()
    attempt.table("sources", sources.sort("value", "post_id"))
    attempt.metrics.update(values=values.height, to_cluster=vocabulary.height)


@stage("solar.clusters", version=1)
def cluster_values(attempt: Attempt, vocabulary: File, settings: Clustering) -> None:
    """Write `members` (the most central of a cluster first), `centroids`, and `map`: a sample laid out in a plane."""
    values = attempt.store.table(vocabulary)
    vectors = matrix(values)
    cluster, step, smallest = group(vectors, settings)
    centres = centroids(vectors, cluster)
    members = values.with_columns(
        cluster=cluster, step=pl.Series(STEPS).gather(step), distance=distance((vectors * centres[cluster]).sum(axis=1))
    )
    attempt.table("members", members.drop("vector").sort("cluster", "distance", "value"), preview=["cluster", "step"])
    attempt.table("centroids", pl.DataFrame({"cluster": np.arange(len(centres)), "vector": pl.Series(centres)}))
    sample = members.sort(draw(pl.col("value"), "map")).head(_MAP_POINTS)
    x, y = layout(matrix(sample), 2, settings).T
    attempt.table("map", sample.select("cluster", x=x, y=y))
    attempt.metrics.update(
        values=values.height,
        clusters=len(centres),
        smallest_cluster=smallest,
        placed={name: float((step == number).mean()) for number, name in enumerate(STEPS)},
    )


def abstracted(
    frame: pl.DataFrame, vectors: pl.DataFrame, members: pl.DataFrame, centres: pl.DataFrame
) -> pl.DataFrame:
    """`frame` with a cluster in place of each side's value, less the rows whose two sides are one cluster.

    A value that was not clustered, such as a test post's, takes the nearest centroid's.
    """
    new = vectors.join(members, on="value", how="anti")
    nearest = new.select("value").with_columns(cluster=(matrix(new) @ matrix(centres).T).argmax(axis=1))
    value, cluster = pl.concat([members.select("value", "cluster"), nearest])
    mapped = frame.with_columns(pl.col(SIDES).replace_strict(value, cluster, return_dtype=pl.Int64))
    return mapped.filter(pl.col("poster_value") != pl.col("other_value"))


@stage("solar.abstract_values", version=1)
def abstract(attempt: Attempt, conflicts: File, trade_offs: File, vectors: File, members: File, centres: File) -> None:
    """Write `conflicts` and `trade_offs` again, between clusters."""
    known = [attempt.store.table(file) for file in (vectors, members, centres)]
    attempt.table("conflicts", abstracted(attempt.store.table(conflicts), *known), preview=["rank", *SIDES, "weight"])
    given = attempt.store.table(trade_offs)
    between = abstracted(given, *known)
    distinct = between.unique(maintain_order=True)
    lost = {"both values in one cluster": given.height - between.height, "repeated": between.height - distinct.height}
    attempt.funnel.count("trade-offs", given.height, lost)
    attempt.table("trade_offs", distinct)


@stage("solar.names", version=1, reads=[_PROMPT, CATALOGUE])
def name_clusters(attempt: Attempt, members: File, sources: File, chat: Chat | None) -> None:
    """Write `names`: each cluster's name, criterion, two examples and size.

    These stand beside people's profiles, so none may lead back to a post: only phrases that are the catalogue's, or
    were written for several posts, are shown, and a model names only a cluster that several posts gave rise to.
    """
    clustered, posts = attempt.store.table(members), attempt.store.table(sources)
    value = pl.col("value")
    several = pl.col("post_id").drop_nulls().n_unique() >= _POSTS_TO_BE_GENERAL
    general = value.is_in(catalogue().cues["value"].implode()) | several.over("value")
    clusters = (
        clustered.join(posts, on="value", how="left", maintain_order="left")
        .with_columns(general=general)
        .group_by("cluster", maintain_order=True)
        .agg(
            size=value.n_unique(),
            central=value.unique(maintain_order=True).head(_MEMBERS_SHOWN),
            general=value.filter("general").unique(maintain_order=True),
            nameable=several | pl.col("general").all(),
        )
    )
    written = _written(attempt, chat, clusters.filter("nameable")) if chat else pl.DataFrame(schema=_WRITTEN)
    # A catalogue phrase is "Value: facet", and the value alone is the better name for a group of its facets.
    central = pl.col("general").list.first()
    plain = central.str.split(": ").list.first()
    name = pl.coalesce("name", plain, pl.format("Value {}", pl.col("cluster") + 1))
    chosen = pl.col("chosen").fill_null([]).list.concat("general").list.unique(maintain_order=True)
    names = (
        clusters.join(written, on="cluster", how="left", maintain_order="left")
        .with_columns(name=name, examples=chosen.list.head(2))
        .with_columns(number=pl.int_range(1, pl.len() + 1).over("name"))
        .select(
            "cluster",
            name=pl.when(pl.col("number") > 1).then(pl.format("{} ({})", "name", "number")).otherwise("name"),
            criterion=pl.coalesce("criterion", pl.format('Its meaning is near "{}".', central), pl.lit("")),
            examples=pl.col("examples").list.join("; "),
            size="size",
        )
    )
    attempt.table("names", names, preview=names.columns)


_WRITTEN = pl.Schema(
    {"cluster": pl.Int64(), "name": pl.String(), "criterion": pl.String(), "chosen": pl.List(pl.String)}
)


def _written(attempt: Attempt, chat: Chat, clusters: pl.DataFrame) -> pl.DataFrame:
    replies = ask(attempt, chat, [Prompt(_PROMPT, values=shown) for shown in clusters["central"].to_list()], Naming)
    attempt.funnel.count("clusters to name", clusters.height, unanswered(replies))
    rows = []
    for (cluster, shown, general), reply in zip(clusters["cluster", "central", "general"].rows(), replies, strict=True):
        if naming := reply.value:
            chosen = [value for number, value in enumerate(shown, 1) if number in naming.examples and value in general]
            rows.append((cluster, " ".join(naming.name.split())[:60] or None, naming.criterion, chosen))
    return pl.DataFrame(rows, schema=_WRITTEN, orient="row")
