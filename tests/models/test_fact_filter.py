import polars as pl
import pytest

import subground
from subground.models.fact_filter import classify
from subground.models.settings import PROFILES, Models
from subground.sampling import draw
from tests.models.asking import attempt_in
from tests.models.imitation import Faults

# Table 1 of "Do LLMs Find Human Answers To Fact-Driven Questions Perplexing? A Case Study on Reddit".
PAPER = {
    "Why did Spain not join either the Axis or Allied powers in WWII?": True,
    "Should I do my PhD and Postdoc in the same university?": False,
    "How different were Bars/Pubs before smart phones?": True,
    "Who makes between $70-80K? Age, occupation and how you got there.": False,
    "Why do we have smaller houses than most of the world?": True,
    "Does the awesome city make you care less about the weather?": False,
}


def test_the_keyless_filter_sorts_the_papers_examples_as_the_paper_does(store):
    probabilities = subground.fact_probability(list(PAPER))
    assert list(probabilities >= 0.5) == list(PAPER.values())
    posts = pl.DataFrame({"title": list(PAPER), "body": ["", None] * 3})
    staged = classify(attempt_in(store), Models().fact_filter(), posts)
    assert staged["fact_probability"].to_list() == pytest.approx(probabilities, abs=1e-4)
    assert subground.fact_probability([]).shape == (0,)


def test_the_keyless_filter_meets_its_targets_on_the_half_of_semeval_that_set_nothing(real_data):
    from sklearn.metrics import f1_score, roc_auc_score

    questions = pl.read_parquet(real_data / "tables" / "fact-questions-semeval2019.parquet")
    questions = questions.with_columns(text=pl.col("title") + "\n" + pl.col("body").fill_null(""))
    held_out = questions.filter(draw(pl.col("text"), "fact filter") >= 0.5)
    probabilities, factual = subground.fact_probability(held_out["text"]), held_out["label"] == "Factual"
    assert roc_auc_score(factual, probabilities) >= 0.80
    assert f1_score(factual, probabilities >= 0.5, average="macro") >= 0.70


def test_a_chat_filters_refusal_is_not_a_no(server, store):
    server.faults = Faults(refusal=0.3)
    posts = pl.DataFrame({"title": [f"Question {n}?" for n in range(20)], "body": None})
    decided = classify(attempt_in(store), Models(**PROFILES["openai"]).fact_filter(), posts)
    assert (decided["outcome"] == "refused").sum() == server.injected["refusal"] > 0
    assert decided["fact_probability"].is_null().equals(decided["outcome"] == "refused")
