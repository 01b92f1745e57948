"""Subjective ground retrieval: which past verdicts stand as examples for each item."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from subground.sampling import draw
from subground.solar.closeness import CLOSENESS
from subground.solar.ground import Ground, GroundFiles
from subground.solar.history import ITEM
from subground.solar.methods import RETRIEVALS, Retrieval
from subground.solar.vectors import Matrix
from subground.store import Attempt, File, stage

Rows = NDArray[np.int64]

_AFFINITIES_AT_ONCE = 1 << 22
_FOUND = pl.Schema({"item": pl.UInt32, "rank": pl.Int64, "past": pl.UInt32, "similarity": pl.Float32})


def _drawn(frame: pl.DataFrame, columns: Sequence[str], salt: str) -> NDArray[np.float64]:
    return frame.select(draw(pl.concat_str(columns, separator="/"), salt)).to_series().to_numpy()


def _histories(method: Retrieval, items: pl.DataFrame, history: pl.DataFrame) -> Iterator[tuple[Rows, Rows]]:
    """Groups of items, each with the rows of the history that it may draw on."""
    people = history.select("redditor").unique().sort("redditor")["redditor"]
    author, whose = (
        frame["redditor"].replace_strict(people, range(len(people)), default=-1).to_numpy()
        for frame in (history, items)
    )
    if method.history == "one other":
        # Each item takes the person who draws highest for its post, so a newcomer moves only the items that they win.
        luck = np.column_stack([_drawn(items, ["post_id"], f"stand-in {first}") for first in _first_comments(history)])
        luck[whose[:, None] == np.arange(len(people))] = -1
        whose = np.where(luck.max(axis=1) < 0, -1, luck.argmax(axis=1))
    for person in np.unique(whose) if method.history != "none" else ():
        past = np.flatnonzero(author != person if method.history == "others" else author == person)
        if len(past):
            asked = np.flatnonzero(whose == person)
            for block in np.array_split(asked, min(len(asked), -(-len(asked) * len(past) // _AFFINITIES_AT_ONCE))):
                yield block, past


def _first_comments(history: pl.DataFrame) -> pl.Series:
    """A mark for each person that, unlike their pseudonym, is the same in every store."""
    oldest = pl.col("comment_id").sort_by(pl.col("comment_id").str.len_bytes(), "comment_id").first()
    return history.group_by("redditor").agg(oldest).sort("redditor")["comment_id"]


def _best(affinity: NDArray[np.floating], count: int) -> Rows:
    """The columns of each row's highest values, best first and the earlier of equals first. They are used up."""
    chosen = np.empty((len(affinity), count), np.int64)
    for rank in range(count):
        chosen[:, rank] = affinity.argmax(axis=1)
        affinity[np.arange(len(affinity)), chosen[:, rank]] = -np.inf
    return chosen


def _with_both_verdicts(chosen: Rows, affinity: NDArray[np.floating], labels: NDArray[np.bool_]) -> None:
    """Where all the examples agree, the last gives way to the nearest with the other verdict, if there is one."""
    verdicts = labels[chosen]
    rival = np.where(labels != verdicts[:, :1], affinity, -np.inf)
    swap = (verdicts == verdicts[:, :1]).all(axis=1) & np.isfinite(rival.max(axis=1)) & (chosen.shape[1] > 1)
    chosen[swap, -1] = rival.argmax(axis=1)[swap]


def retrieve(
    method: Retrieval, items: pl.DataFrame, history: pl.DataFrame, vectors: tuple[Matrix, Matrix], shots: int
) -> pl.DataFrame:
    """Up to `shots` examples for each item: its `rank`, `similarity`, `label`, and `past` (a row of `history`)."""
    queries, keys = vectors
    labels, place = history["label"].to_numpy(), history["comment_id"].rank("ordinal").to_numpy()
    if method.at_random:
        # Items and comments lie on a ring by their hashes, and an item takes the comments that follow it. A new
        # comment thus changes the examples of only those items that it lands beside.
        start, position = _drawn(items, ["post_id"], "item"), _drawn(history, ["comment_id"], "example")
    found = [pl.DataFrame(schema=_FOUND)]
    for asked, rows in _histories(method, items, history):
        past = rows[np.argsort(place[rows])]
        affinity = (start[asked, None] - position[past]) % 1 if method.at_random else queries[asked] @ keys[past].T
        chosen = _best(affinity, min(shots, len(past)))
        if method.both_verdicts:
            _with_both_verdicts(chosen, affinity, labels[past])
        item, rank = np.indices(chosen.shape).reshape(2, -1)
        similarity = np.einsum("id,ied->ie", queries[asked], keys[past[chosen]]).ravel()
        found.append(pl.DataFrame([asked[item], rank, past[chosen].ravel(), similarity], _FOUND, orient="col"))
    examples = pl.concat(found).sort("item", "rank")
    return items.select(ITEM)[examples["item"]].hstack(
        examples.drop("item").with_columns(label=history["label"].gather(examples["past"]))
    )


def examples_for(ground: Ground, items: pl.DataFrame, methods: Sequence[str], shots: int) -> pl.DataFrame:
    """The examples of each of `methods`, which a `method` column tells apart."""
    rows = {name: RETRIEVALS[name] for name in methods}
    vectors = {kind: CLOSENESS[kind](ground, items) for kind in {row.closeness for row in rows.values()}}
    return pl.concat(
        retrieve(row, items, ground.history, vectors[row.closeness], shots).with_columns(method=pl.lit(name))
        for name, row in rows.items()
    )


@stage("solar.examples", version=1)
def find_examples(attempt: Attempt, ground: GroundFiles, items: File, methods: tuple[str, ...], shots: int) -> None:
    examples = examples_for(Ground.read(attempt.store, ground), attempt.store.table(items), methods, shots)
    attempt.table("examples", examples, preview=["method", "rank", "similarity"])
    attempt.metrics.update(examples=examples.height, methods=len(methods))
