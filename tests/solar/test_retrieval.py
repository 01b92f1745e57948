import numpy as np
import polars as pl
import pytest

from subground.solar.methods import RETRIEVALS
from subground.solar.retrieval import retrieve
from subground.solar.vectors import unit

RANDOM = np.random.default_rng(0)
ITEMS = pl.DataFrame({"redditor": [*"abc"] * 40, "post_id": [f"p{n}" for n in range(120)]})
HISTORY = pl.DataFrame(
    {"redditor": [*"abc"] * 200, "comment_id": [f"c{n}" for n in range(600)], "label": RANDOM.random(600) < 0.85}
)
QUERIES, KEYS = unit(RANDOM.normal(size=(120, 8))), unit(RANDOM.normal(size=(50, 8)))[RANDOM.integers(50, size=600)]


def examples(method, rows=range(600)):
    rows = np.array(rows)
    found = retrieve(RETRIEVALS[method], ITEMS, HISTORY[rows], (QUERIES, KEYS[rows]), 5)
    return {post: rows[past].tolist() for post, past in found.group_by("post_id").agg("past").rows()}


def ranked(item):
    own = [row for row in range(600) if row % 3 == item % 3]
    return sorted(own, key=lambda row: (-float(QUERIES[item].astype(float) @ KEYS[row]), f"c{row}"))


def test_similar_situations_are_the_persons_five_nearest():
    assert examples("similar_comments") == {f"p{item}": ranked(item)[:5] for item in range(120)}


def test_the_nearest_dissent_replaces_the_fifth_example_when_all_agree():
    labels, found, replaced = HISTORY["label"], examples("both_verdicts"), 0
    for item in range(120):
        order = ranked(item)
        dissent = next(row for row in order if labels[row] != labels[order[0]])
        assert found[f"p{item}"] == [*order[:4], order[4] if dissent in order[:5] else dissent]
        replaced += dissent not in order[:5]
    assert replaced > 20


@pytest.mark.parametrize("method", ["random_author", "random_comments", "similar_comments", "other_history"])
def test_examples_ignore_row_order_and_give_way_only_to_new_comments(method):
    now, before = examples(method), examples(method, range(570))
    assert examples(method, np.random.default_rng(1).permutation(600)) == now
    for post, rows in now.items():
        kept = [row for row in rows if row < 570]
        assert kept == before[post][: len(kept)]


def test_random_examples_spread_over_the_history():
    assert len({row for rows in examples("random_comments").values() for row in rows}) > 300


def test_a_short_history_gives_what_it_has():
    found = examples("both_verdicts", [0, 3, 1])
    assert (sorted(found["p0"]), found["p1"], "p2" in found) == ([0, 3], [1], False)
