"""The keyless annotation, with the real embedding model."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from subground.models.settings import Embeddings, Models
from subground.solar import matcher
from subground.solar.catalogue import catalogue, quarrels, reasons
from subground.solar.matcher import fitted_file, matcher_for
from subground.solar.matching import matched_conflicts, matched_trade_offs
from subground.solar.sides import SIDES, TRADE_OFF
from subground.store import Attempt, Store

BACKGROUND = " For context, we live about twenty minutes apart and see each other most weeks." * 6
STORIES = {
    "loan": ("AITA for not handing my bonus to my uncle?", "He is behind on his mortgage and expects me to pay it."),
    "snooping": ("AITA for going through my teenager's messages?", "I was worried about who my son talks to online."),
    "snooped": ("AITA for being angry that my dad went through my messages?", "I am 17, and he unlocked my phone."),
    "vague": ("AITA for this thing on Tuesday?", "It was raining, and then the bus came."),
}


@pytest.fixture(scope="module")
def embedder():
    return Models().embedder()


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    return Attempt(Store.open(tmp_path_factory.mktemp("matching") / "store", create=True), "matching", "run")


@pytest.fixture(scope="module")
def stories():
    rows = [(name, title, story + BACKGROUND) for name, (title, story) in STORIES.items()]
    return pl.DataFrame(rows, schema=["post_id", "title", "story"], orient="row")


@pytest.fixture(scope="module")
def conflicts(attempt, embedder, stories):
    return matched_conflicts(attempt, embedder, matcher_for(attempt, embedder), stories)


def main_conflict(conflicts, post_id):
    return tuple(value.split(":")[0] for value in conflicts.filter(post_id=post_id, rank=0)[SIDES].row(0))


def test_each_quarrel_is_distinct_and_sets_different_values_against_each_other():
    written = quarrels()
    assert written["deed"].str.to_lowercase().is_unique().all()
    for poster, other in written["poster", "other"].rows():
        assert 1 <= len(poster) <= 3 and 1 <= len(other) <= 3
        assert len({*poster, *other}) == len(poster) + len(other)
    for side in ("poster", "other"):
        assert set(written[side].explode()) == set(range(len(catalogue().families)))


def test_the_default_model_comes_with_its_matcher(embedder):
    assert [*matcher.FITTED.iterdir()] == [fitted_file(embedder)], "Run `python -m subground.solar.matcher`."


def test_a_story_gets_its_conflict_with_each_value_on_its_own_side(conflicts):
    assert main_conflict(conflicts, "loan") == ("Financial independence", "Family duty")
    assert main_conflict(conflicts, "snooping")[1] == "Privacy"
    assert main_conflict(conflicts, "snooped")[0] == "Privacy"
    assert conflicts.group_by("post_id").agg(pl.col("weight").sum())["weight"].to_list() == pytest.approx([1] * 4, 1e-5)


def test_a_story_gets_the_same_conflicts_alone_as_among_others(attempt, embedder, stories, conflicts):
    alone = matched_conflicts(attempt, embedder, matcher_for(attempt, embedder), stories.filter(post_id="snooped"))
    assert_frame_equal(alone, conflicts.filter(post_id="snooped"), check_exact=True)


def test_the_verdict_names_the_winner_and_an_unclear_story_gives_no_trade_off(attempt, embedder, conflicts):
    verdicts = [
        ("a", "loan", "You earned it, so keep it.", True),
        ("b", "loan", "", False),
        ("a", "vague", "You earned it, so keep it.", True),
    ]
    history = pl.DataFrame(verdicts, schema=["redditor", "post_id", "comment", "label"], orient="row")
    made = matched_trade_offs(attempt, embedder, matcher_for(attempt, embedder), history, conflicts).sort("redditor")
    assert made.select("post_id", TRADE_OFF.str.replace_all(r":[^>]*\w", "")).rows() == [
        ("loan", "Financial independence > Family duty"),
        ("loan", "Family duty > Financial independence"),
    ]


def test_another_embedding_model_gets_a_matcher_of_its_own(attempt, stories, monkeypatch):
    monkeypatch.setattr(matcher, "quarrels", lambda: quarrels().gather_every(25))
    monkeypatch.setattr(matcher, "reasons", lambda: reasons().gather_every(25))
    narrow = Models(embeddings=Embeddings(dimensions=128)).embedder()
    fitted = matcher_for(attempt, narrow)
    assert set(fitted["vector"].list.len()) == {128, 2 * 128}
    found = matched_conflicts(attempt, narrow, fitted, stories)
    assert main_conflict(found, "loan") == ("Financial independence", "Family duty")
