import json
import shutil

import pytest

import subground
from subground.flows.solar import solar_study
from subground.settings import load_settings
from subground.solar.predictor import Predictor
from subground.store import Attempt, Runner, Store

STORY = "AITA for refusing to lend my brother money?\nHe says that family helps family."


@pytest.fixture
def copied(keyless, tmp_path):
    """The shared store, with the shared study as its latest."""
    store = Store.open(shutil.copytree(keyless.store.root, tmp_path / "copy"))
    run_study(store)
    return store


def run_study(store, *overrides):
    settings = load_settings(overrides=["solar.resamples=500", "solar.redditors=4", *overrides])
    solar_study(Runner(store), subground.open_store(store.url), settings)


@pytest.mark.parametrize("method", ["calibrated", "schwartz"])
def test_a_test_story_gets_the_prediction_that_the_study_gave_it(keyless, copied, method):
    table = keyless.table("evaluation", "predictions").join(keyless.table("verdicts", "situations"), on="post_id")
    row = table.filter(method=method).sort("post_id", "redditor").row(0, named=True)
    found = subground.predict(
        row["redditor"], f"{row['title']}\r\n{row['story']}\r\n\r\nEDIT: I was wrong", copied, method
    )
    assert found.probability == pytest.approx(row["probability"], abs=0.01)
    assert found.threshold == row["threshold"]
    assert (found.verdict == "acceptable") == row["tuned_prediction"]


def test_the_grounds_are_the_persons_own_record(keyless, copied):
    situation = keyless.table("verdicts", "situations").row(0, named=True)
    found = subground.predict("u/Judge_2", f"{situation['title']}\n{situation['story']}", copied.url)
    assert found.pseudonym == keyless.corpus.pseudonym("judge_2")
    past = keyless.table("verdicts", "verdicts").filter(redditor=found.pseudonym, split="train")
    assert len(found.comments) == 5
    assert {(each.comment, each.acceptable) for each in found.comments} <= set(past["comment", "label"].rows())
    main = found.conflicts[0]
    record = keyless.table("release", "win_rates").filter(
        redditor=found.pseudonym, value=main.poster_value, rival=main.other_value
    )
    assert (main.wins, main.contests) == record["wins", "contests"].row(0)
    assert subground.predict(found.redditor, STORY, copied).pseudonym == found.pseudonym


def test_the_latest_study_counts_even_when_it_came_from_the_cache(copied):
    run_study(copied, "solar.methods=majority")
    with pytest.raises(subground.SubgroundError, match="did not run calibrated"):
        subground.predict("1", STORY, copied)
    run_study(copied)
    assert subground.predict("1", STORY, copied).conflicts[0].poster_value == "Financial independence"


def test_a_study_stored_with_no_matcher_and_no_fits_still_predicts(copied):
    """As 0.1.0 stored it."""
    expected, study = subground.predict("1", STORY, copied), Predictor.latest(copied)
    conflicts = Attempt(copied, "older", "run").table("conflicts", copied.table(study.ground.conflicts).drop("fit"))
    older = study.model_dump(mode="json", exclude={"matcher"})
    older["ground"]["conflicts"] = conflicts.model_dump(mode="json")
    copied.remove(*copied.list("predictors"))
    copied.write("predictors/1.json", json.dumps(older).encode())
    assert subground.predict("1", STORY, copied) == expected


@pytest.mark.parametrize(
    ("redditor", "story", "method", "message"),
    [
        ("nobody", STORY, "calibrated", "'nobody' is not among the 4 redditors"),
        ("1", " \n", "calibrated", "The story is empty"),
        ("1", "a" * 40_001, "calibrated", "Shorten it"),
        ("1", STORY, "bart", "Cannot predict by 'bart'"),
    ],
    ids=["redditor", "empty", "long", "method"],
)
def test_a_wrong_request_gets_one_line(copied, redditor, story, method, message):
    with pytest.raises(subground.SubgroundError, match=message):
        subground.predict(redditor, story, copied, method)


def test_a_store_with_no_study_says_what_to_run(store):
    with pytest.raises(subground.SubgroundError, match="no finished SolAr study"):
        subground.predict("1", STORY, store)
