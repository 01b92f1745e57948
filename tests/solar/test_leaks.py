"""Nothing that a method sees depends on a test item's outcome, and new data repeats no paid work."""

import re
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import subground
from subground.sample.files import write_dumps
from subground.sample.redditors import simulate
from subground.solar.methods import RETRIEVALS
from tests.models.imitation import Imitation
from tests.solar.studies import CHAT, predictions, study

SMALL = (*CHAT, "solar.redditors=3")


@pytest.fixture(scope="module")
def server():
    with Imitation() as imitation, pytest.MonkeyPatch.context() as patch:
        for name, value in imitation.environment.items():
            patch.setenv(name, value)
        yield imitation


@pytest.fixture(scope="module")
def records():
    return simulate(5, redditors=3, verdicts=75, values=4, crowded=0)


def asked_during(server, work):
    server.asked.clear()
    return work(), set(server.asked)


@pytest.fixture(scope="module")
def chatted(server, records, tmp_path_factory):
    return asked_during(server, lambda: study(tmp_path_factory.mktemp("chat"), records, *SMALL))


def spoiled(records, finished):
    """The records with every test post's verdicts reversed and reworded, and its outcome edited into its story."""
    verdicts = finished.table("verdicts", "verdicts").filter(split="test")
    reverse = {row["comment_id"]: "YTA" if row["label"] else "NTA" for row in verdicts.to_dicts()}
    return SimpleNamespace(
        posts=[
            post | {"selftext": f"{post['selftext']}\n\nEDIT: I was wrong"}
            if post["id"] in verdicts["post_id"]
            else post
            for post in records.posts
        ],
        comments=[
            each | {"body": f"{reverse[each['id']]}. Quite another reason."} if each["id"] in reverse else each
            for each in records.comments
        ],
    )


def assert_only_labels_changed(before, after):
    assert_frame_equal(predictions(before), predictions(after))
    old, new = (run.table("verdicts", "verdicts").filter(split="test").sort("comment_id") for run in (before, after))
    assert (old["label"] != new["label"]).all()


def test_a_test_items_outcome_changes_no_keyless_prediction(keyless, simulation, tmp_path):
    changed = study(tmp_path, spoiled(simulation, keyless), "solar.redditors=4", rows_of=keyless)
    assert_only_labels_changed(keyless, changed)
    assert changed.run.model_calls == 0


def test_a_test_items_outcome_changes_no_prompt_and_no_prediction(server, records, chatted, tmp_path):
    before, prompts = chatted
    after, same_prompts = asked_during(server, lambda: study(tmp_path, spoiled(records, before), *SMALL))
    assert sum("Will this reader" in prompt for prompt in prompts) > 5 * before.table("history", "items").height
    assert same_prompts == prompts
    assert_only_labels_changed(before, after)


def test_each_method_draws_on_the_right_persons_training_comments(keyless):
    history, verdicts = keyless.table("history", "history"), keyless.table("verdicts", "verdicts")
    examples = keyless.table("examples", "examples")
    past = history[examples["past"]]
    assert set(past["post_id"]) <= set(verdicts.filter(split="train")["post_id"]) - set(examples["post_id"])
    own = examples.select("method", own=pl.col("redditor") == past["redditor"]).unique().rows()
    borrowing = {"random_author", "other_history"}
    assert set(own) == {(method, method not in borrowing) for method in RETRIEVALS if method != "zero_shot"}


def test_prompts_show_what_their_method_says(chatted):
    judged = [prompt for prompt in chatted[1] if "Will this reader" in prompt]
    forms = {frozenset(re.findall(r"^(Verdict|Comment|Basic values|Put first):", text, re.M)) for text in judged}
    commented = {"Verdict", "Comment"}
    expected = [set(), {"Verdict"}, commented, commented | {"Basic values"}, commented | {"Put first"}]
    assert forms >= set(map(frozenset, expected))
    assert {text.count("Verdict:") for text in judged} == {0, 5}


def test_renaming_the_clusters_asks_the_judge_nothing(server, records, chatted, tmp_path):
    renamed = (*SMALL, "models.names.model=gpt-4o", "solar.methods=calibrated")
    _, asked = asked_during(server, lambda: study(tmp_path, records, *renamed, rows_of=chatted[0]))
    assert asked
    assert all("grouped together" in prompt for prompt in asked)


def test_new_data_annotates_no_old_row_and_judges_an_old_item_only_if_its_examples_changed(server, records, tmp_path):
    newest = {post["id"] for post in sorted(records.posts, key=lambda post: post["created_utc"])[-6:]}
    old = SimpleNamespace(
        posts=[post for post in records.posts if post["id"] not in newest],
        comments=[each for each in records.comments if each["link_id"][3:] not in newest],
    )
    first, earlier = asked_during(server, lambda: study(tmp_path, old, *SMALL))
    write_dumps(tmp_path / "dumps" / "later", records.posts, records.comments)
    second, later = asked_during(server, lambda: study(tmp_path, records, *SMALL))
    assert not earlier & later
    assert sum("List the conflicts" in prompt for prompt in later) == len(newest)

    def cases(finished):
        examples = finished.table("examples", "examples")
        shown = examples.with_columns(finished.table("history", "history")["comment_id"].gather(examples["past"]))
        return set(shown.group_by("method", "redditor", "post_id").agg(pl.col("comment_id").str.join(",")).rows())

    changed = cases(second) - cases(first)
    assert sum("Verdict:" in prompt for prompt in later) <= len(changed) < 0.6 * len(cases(second))


def test_a_prediction_with_chat_models_asks_twice_and_stores_nothing(server, chatted):
    store = chatted[0].store
    files = sorted(Path(store.root).rglob("*"))
    found, asked = asked_during(server, lambda: subground.predict("judge_1", "A title\nI ate the {{ cake }}.", store))
    assert len([prompt for prompt in asked if "<text>I ate the {{ cake }}.</text>" in prompt]) == 2
    assert len(found.comments) == 5
    assert sorted(Path(store.root).rglob("*")) == files
