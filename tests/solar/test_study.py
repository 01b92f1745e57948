"""The whole study, on simulated redditors and on the real sample."""

import random
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

from benchmarks.solar_quality import recovery
from subground.corpus import Corpus, ingest
from subground.errors import SubgroundError, TooLittleData
from subground.flows.solar import solar_study
from subground.report.chapter import Chapter
from subground.sample.redditors import simulate
from subground.settings import load_settings
from subground.solar.methods import DEFAULT_METHODS
from subground.store import Runner
from tests.solar.studies import chapter, study


def again(finished, *overrides):
    run = Runner(finished.store)
    settings = load_settings(overrides=["solar.resamples=500", "solar.redditors=4", *overrides])
    return run, solar_study(run, finished.corpus, settings)


def shown(store, study, run):
    """All that a reader of the chapter, the dashboard or a default export sees."""
    parts = [store.content(study.chapter["chapter"]).decode()]
    parts += [store.table(file).write_csv() for file in study.chapter.files.values() if file.path.endswith(".parquet")]
    parts += [str((ran.output.previews, ran.output.metrics)) for ran in run.history]
    parts += [store.table(data.file).drop(data.withheld).write_csv() for data in study.datasets.values()]
    return "\n".join(parts)


def test_the_headline_is_each_redditors_macro_f1_averaged(keyless):
    table = keyless.store.table(keyless.study.datasets["predictions"].file)
    tests = keyless.table("verdicts", "verdicts").filter(split="test")
    assert table["method"].unique(maintain_order=True).to_list() == list(DEFAULT_METHODS)
    for (method,), rows in table.group_by("method"):
        assert sorted(rows["redditor", "post_id", "label"].rows()) == tests["redditor", "post_id", "label"].rows()
        own = [f1_score(one["label"], one["tuned_prediction"], average="macro") for _, one in rows.group_by("redditor")]
        assert keyless.study.metrics[f"f1_{method}_tuned"] == pytest.approx(np.mean(own), abs=1e-4)


def test_planted_preferences_are_recovered(keyless, simulation):
    assert recovery(keyless, simulation)["overall"] > 0.6
    assert keyless.study.metrics["difference_p"] < 0.05
    assert keyless.study.metrics["f1_calibrated_tuned"] > keyless.study.metrics["f1_similar_comments_tuned"]


def test_with_random_verdicts_every_method_is_at_chance(keyless, simulation, tmp_path):
    coin, reasons = random.Random(0), dict(keyless.table("verdicts", "verdicts")["comment_id", "comment"].rows())
    comments = [c | {"body": f"{coin.choice(['NTA', 'YTA'])} {reasons.get(c['id'], '')}"} for c in simulation.comments]
    tossed = SimpleNamespace(posts=simulation.posts, comments=comments)
    table = study(tmp_path, tossed, "solar.redditors=4", rows_of=keyless).table("evaluation", "predictions")
    right = table.group_by("method").agg((pl.col("prediction", "tuned_prediction") == pl.col("label")).mean(), pl.len())
    assert right.height == len(DEFAULT_METHODS)
    three_standard_errors = 3 * 0.5 / right["len"][0] ** 0.5
    assert np.abs(right["prediction", "tuned_prediction"].to_numpy() - 0.5).max() < three_standard_errors


def test_identical_redditors_show_no_difference(keyless, simulation, tmp_path):
    def dealt(comment):
        """On each post the four trade names by lot, which makes each of them the same mixture."""
        judges = [f"judge_{number}" for number in range(1, 5)]
        names = dict(zip(judges, random.Random(comment["link_id"]).sample(judges, 4), strict=True))
        return comment | {"author": names.get(comment["author"], comment["author"])}

    alike = SimpleNamespace(posts=simulation.posts, comments=[*map(dealt, simulation.comments)])
    finished = study(tmp_path, alike, "solar.redditors=4", rows_of=keyless)
    assert finished.study.metrics["difference_p"] > 0.05
    own = finished.table("evaluation", "comparisons").filter(against="other_history")
    assert own.height == 2
    assert own["p"].min() > 0.05


def test_a_second_run_is_cached_and_loads_no_heavy_library(keyless):
    code = (
        "import sys; from subground import open_store; from subground.flows.solar import solar_study;"
        "from subground.settings import load_settings; from subground.store import Runner;"
        "corpus = open_store(sys.argv[1]); run = Runner(corpus.store);"
        "solar_study(run, corpus, load_settings(overrides=['solar.resamples=500', 'solar.redditors=4']));"
        "print({ran.cached for ran in run.history}, {'torch', 'umap', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code, keyless.store.url], capture_output=True, text=True, check=True
    )
    assert printed.stdout == "{True} set()\n"


def test_nothing_shown_ties_text_or_an_id_to_a_redditor_unless_asked(keyless):
    verdicts, situations = keyless.table("verdicts", "verdicts"), keyless.table("verdicts", "situations")
    texts = [text for text in (*verdicts["comment"], *situations["title"]) if len(text) > 25]
    text = shown(keyless.store, keyless.study, keyless.run)
    assert not any(quotation in text for quotation in texts)
    assert not {*verdicts["post_id"], *verdicts["comment_id"]} & set(re.findall(r"\w+", text))
    assert not chapter(keyless).identifying

    run, quoting = again(keyless, "include_text=true")
    assert [ran.name for ran in run.history if not ran.cached] == ["solar.chapter"]
    assert any(quotation in shown(keyless.store, quoting, run) for quotation in texts)
    assert keyless.store.json(quoting.chapter["chapter"])["identifying"]


def test_a_baseline_runs_when_it_is_named(keyless):
    quick = [f"solar.baselines.training.{setting}" for setting in ("epochs=1", "story_tokens=8", "batch_size=64")]
    run, found = again(keyless, "solar.methods=distilbert", "solar.redditors=1", *quick)
    table = keyless.store.table(found.datasets["predictions"].file)
    assert set(table["method"]) == {"distilbert"}
    assert table.height == found.metrics["test_instances"]
    assert "solar.judge" not in [ran.name for ran in run.history]
    assert re.fullmatch("[0-9a-f]{40}", found.pinned["solar.baselines.distilbert.revision"])


def test_twenty_verdicts_a_person_are_called_too_thin(real_data, store):
    ingest(real_data / "dumps" / "aita-2025", store)
    found = solar_study(Runner(store), Corpus(store), load_settings(overrides=["solar.resamples=500"]))
    written = Chapter.model_validate(store.json(found.chapter["chapter"]))
    assert "too thin for a conclusion" in written.findings[0]
    assert "too thin for a conclusion" in written.cautions[0]
    assert not written.synthetic


def test_a_few_verdicts_give_a_chapter_and_one_gives_a_reason(keyless, tmp_path):
    few = study(tmp_path / "few", simulate(1, redditors=2, verdicts=8, crowded=0), rows_of=keyless)
    assert few.study.metrics["too_thin"]
    with pytest.raises(TooLittleData, match="too few to split"):
        study(tmp_path / "one", simulate(1, redditors=1, verdicts=1, crowded=0))


def test_stories_with_no_clear_conflict_give_a_chapter_with_no_trade_off(keyless, tmp_path):
    records = simulate(1, redditors=2, verdicts=40, crowded=0)
    posts = [
        post | {"title": f"AITA for thing {number}?", "selftext": f"The bus came {number} minutes late. " * 20}
        for number, post in enumerate(records.posts)
    ]
    vague = study(tmp_path, SimpleNamespace(posts=posts, comments=records.comments), rows_of=keyless)
    assert vague.table("trade_offs", "trade_offs").is_empty()
    assert 0 <= vague.study.metrics["f1_calibrated_tuned"] <= 1
    assert chapter(vague).findings


def test_an_unknown_method_is_refused_with_the_list():
    with pytest.raises(SubgroundError, match=r"no method 'solr'; choose from random_author, .*calibrated, distilbert"):
        load_settings(overrides=["solar.methods=solr"])
