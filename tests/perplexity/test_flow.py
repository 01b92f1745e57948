import math
import shutil
from typing import NamedTuple

import polars as pl
import pytest
from scipy.stats import spearmanr

from subground.corpus import ingest, open_store
from subground.flows.perplexity import perplexity_study
from subground.models.sheets import read_sheets, write_sheet
from subground.report.chapter import Chapter, Study
from subground.sample import FOLDER
from subground.settings import load_settings, override
from subground.store import Runner, Store
from tests.perplexity.tiny import tiny_model

FRENCH = "Je ne sais pas trop quoi te dire, mais à mon avis il faudrait demander directement à la mairie de ta ville."


class Ran(NamedTuple):
    study: Study
    run: Runner

    def data(self, name):
        return self.run.store.table(self.study.datasets[name].file)

    def table(self, name):
        return self.run.store.table(self.study.chapter[name])

    @property
    def chapter(self):
        return Chapter.model_validate(self.run.store.json(self.study.chapter["chapter"]))

    @property
    def built(self):
        return [ran.output.stage.removeprefix("perplexity.") for ran in self.run.history if not ran.cached]

    def calls(self, stage):
        fresh = [ran.output for ran in self.run.history if not ran.cached]
        return sum(output.usage.model_calls for output in fresh if output.stage == f"perplexity.{stage}")


def study(store, model, *overrides):
    settings = [f"perplexity.model={model}", "perplexity.scoring.dtype=float32", "perplexity.analysis.resamples=200"]
    run = Runner(store)
    return Ran(perplexity_study(run, open_store(store.url), load_settings("local", [*settings, *overrides])), run)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def sample(tmp_path_factory, model):
    store = Store.open(tmp_path_factory.mktemp("store"), create=True)
    ingest([str(FOLDER)], store.url)
    return study(store, model)


@pytest.fixture
def store(sample, tmp_path):
    """A copy of the store in which the sample was studied."""
    return Store(shutil.copytree(sample.run.store.root, tmp_path / "store"))


def test_every_answer_is_scored_four_ways_and_as_the_paper_defines_it(sample, model):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    answers = sample.data("answers")
    assert answers.columns == list(sample.study.datasets["answers"].columns)
    assert answers.group_by("finetuned", "context").len()["len"].to_list() == [72 * 4] * 4
    assert answers["perplexity"].n_unique() == answers.height

    network, tokenizer = AutoModelForCausalLM.from_pretrained(model), AutoTokenizer.from_pretrained(model)
    plain = answers.filter(finetuned=False).join(sample.data("questions"), on="post_id").gather_every(41)
    assert set(plain["context"]) == {"none", "question"}
    for row in plain.iter_rows(named=True):
        before = [0, *tokenizer.encode(row["title"] + "\n" if row["context"] == "question" else "")]
        own = tokenizer.encode(row["text"])
        loss = network(torch.tensor([before + own]), labels=torch.tensor([[-100] * len(before) + own])).loss.item()
        assert (row["tokens"], row["perplexity"]) == (len(own), pytest.approx(math.exp(loss), rel=1e-4))


def test_the_reported_numbers_are_those_of_the_released_data(sample):
    answers, metrics = sample.data("answers").filter("fact_driven", context="none"), sample.study.metrics
    tuned, plain = answers.filter(finetuned=True), answers.filter(finetuned=False)
    pooled = spearmanr(tuned["score"], tuned["perplexity"]).statistic

    assert metrics["spearman_pooled"] == pytest.approx(pooled)
    assert f"the correlation is {pooled:.2f} (95% interval" in sample.chapter.findings[1]
    assert metrics["finetuned_over_plain"] == pytest.approx(
        math.exp((tuned["perplexity"] / plain["perplexity"]).log().mean())
    )
    assert sample.table("data_set").select("#Q", "#A").sum().row(0) == (tuned["post_id"].n_unique(), tuned.height)
    left = {step.unit: step.left for step in sample.chapter.funnel}
    assert left == {"posts": tuned["post_id"].n_unique(), "comments": tuned.height, "fine-tuning texts": 120 + 24}


def test_the_sample_is_large_enough_for_a_verdict_and_its_chapter_says_what_it_is(sample):
    chapter = sample.chapter

    assert sample.study.metrics["fact_driven_questions"] >= 30
    assert sample.study.metrics["claim_better_rated"] != "no verdict"
    assert chapter.synthetic
    assert [caution.split(":")[0] for caution in chapter.cautions] == ["The fact filter is unchecked"]
    assert [block.name for block in chapter.blocks[:2]] == ["score_and_perplexity", "claims"]


def test_reddit_text_is_only_in_what_is_marked_as_holding_it(sample):
    texts = {*sample.data("answers")["text"], *sample.data("questions")["title"]}

    def quoting(frame):
        return {column.name for column in frame.select(pl.col(pl.String)) if texts & set(column)}

    tables = [block for block in sample.chapter.blocks if block.kind == "table"]
    assert [bool(quoting(sample.table(block.name))) for block in tables] == [block.quotes_reddit for block in tables]
    for name, dataset in sample.study.datasets.items():
        assert quoting(sample.data(name)) <= set(dataset.withheld)


def test_a_second_run_builds_nothing_and_an_analysis_setting_scores_nothing(store, model):
    assert study(store, model).built == []

    changed = study(store, model, "perplexity.analysis.training_cutoff=2023-01-31")
    assert changed.built == ["analysis", "chapter"]
    sizes = dict(changed.table("correlations").select("Correlation", "Answers").rows())
    january = changed.data("answers").filter("fact_driven", pl.col("created").dt.month() == 1).height / 4
    assert sizes["Headline up to the training cut-off"] == pytest.approx(january, abs=2)


def test_the_pinned_settings_give_the_same_data_in_any_number_of_shards(sample, store, model):
    pinned = [override(key, value) for key, value in sample.study.pinned.items()]
    again = study(store, model, *pinned, "perplexity.shard_answers=100")

    assert again.built.count("scoring") == 6
    assert again.run.model_calls == 0
    assert again.data("answers").equals(sample.data("answers"))


def test_a_new_month_trains_nothing_and_filters_and_scores_only_its_own_rows(sample, threads, store, model):
    drawn = next(ran.output for ran in sample.run.history if ran.name == "perplexity.training_sample")
    trained_on = store.table(drawn["sample"]).filter(held_out=False)["text"][0]
    threads.thread("march", (5, 2, 1), day="2023-03-04")
    threads.comment("march", trained_on.upper(), day="2023-03-04")
    threads.comment("chatter", "New text that the sample has no room for.", subreddit="AskReddit", day="2023-03-05")
    threads.ingest()
    later = study(store, model)

    assert "finetuning" not in later.built
    assert (later.calls("fact_filter"), later.calls("scoring")) == (1, 4 * 4)
    answers = later.data("answers")
    assert answers.filter(pl.col("post_id") != "march").equals(sample.data("answers"))
    assert set(answers.filter(post_id="march")["text"]) == {"Answer 0.", "Answer 1.", "Answer 2."}
    assert {step.reason: step.dropped for step in later.chapter.funnel}["a copy of a fine-tuning text"] == 1


def test_thin_data_without_training_text_gives_a_chapter_that_says_so(threads, store, model, tmp_path):
    threads.thread("french", subreddit="AskFrance", title="Tu préfères quoi, toi ?")
    for score in (3, 2, 1):
        threads.comment("french", FRENCH + "!" * score, subreddit="AskFrance", score=score)
    threads.ingest()
    other = tiny_model(tmp_path / "other", seed=1)
    ran = study(
        store,
        model,
        "perplexity.subreddits=AskFrance,AskMen",
        "perplexity.until=2021-01-01",
        f"perplexity.other_models={other}",
    )

    assert set(ran.data("answers").select("model", "finetuned").rows()) == {(model, False), (other, False)}
    assert set(ran.table("claims")["Verdict"]) == {"no verdict"}
    cautions = " ".join(ran.chapter.cautions)
    for expected in ("too thin", "no text to fine-tune on", "Not in English: r/askfrance", "in r/askmen"):
        assert expected in cautions


def test_the_real_model_finds_careful_answers_less_perplexing_and_fine_tuning_helps(store):
    real = "HuggingFaceTB/SmolLM2-135M"
    ran = study(
        store,
        real,
        "perplexity.subreddits=AskNYC",
        "perplexity.training.comments=12",
        "perplexity.training.held_out=4",
        "perplexity.scoring.contexts=none",
    )

    answers = ran.data("answers").with_columns(careful=pl.col("comment_id").rank().over("post_id", "finetuned") <= 2)
    typical = answers.filter(finetuned=False).group_by("careful").agg(pl.col("perplexity").median())
    assert typical.filter(careful=True)["perplexity"].item() < 100 < typical.filter(careful=False)["perplexity"].item()
    tuning = next(each.output.metrics for each in ran.run.history if each.name == "perplexity.finetuning")
    assert tuning["held_out_after"] < tuning["held_out_before"]


def test_label_sheets_that_come_back_replace_the_caution_with_the_agreement(sample, store, model, tmp_path):
    write_sheet(store, "questions", tmp_path / "blank.csv", 40)
    sheet = pl.read_csv(tmp_path / "blank.csv")
    sheet.with_columns(pl.lit("yes").alias(sheet.columns[-1])).write_csv(tmp_path / "ada.csv")
    read_sheets(store, [tmp_path / "ada.csv"])
    checked = study(store, model)

    assert checked.built == ["chapter"]
    assert checked.chapter.cautions == []
    share = sample.data("questions").join(sheet, on="title")["fact_driven"].mean()
    assert checked.table("filter_agreement").select("Labeller", "Items", "Agreement").rows() == [
        ("ada", 40, pytest.approx(share, abs=0.0051))
    ]
