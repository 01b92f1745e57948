import math

import polars as pl
import pytest

from subground.perplexity.dataset import Scored, assemble_dataset
from subground.store import Attempt, Runner
from tests.perplexity.threads import drops


def test_what_was_trained_on_or_cannot_be_scored_leaves_and_the_thread_rules_apply_again(threads, store):
    for name, scores in {"kept": (4, 3, 2, 1), "trained": (3, 2, 1), "copied": (3, 2, 1), "refused": (3, 2, 1)}.items():
        threads.thread(name, scores)
    selected = threads.select(shard_answers=6)
    texts, given = selected.folder("texts"), Attempt(store, "given", "run")
    labelled = pl.col("post_id") != "refused"
    labels = store.table(selected["questions"]).drop("body")
    labels = labels.with_columns(fact_probability=pl.when(labelled).then(0.9), fact_driven=pl.when(labelled).then(True))
    sample = pl.DataFrame(
        [("trained", "An early reply.", False), ("elsewhere", "answer 7", False), ("kept", "Answer 1.", True)],
        schema=["post_id", "text", "held_out"],
        orient="row",
    )
    nll = pl.when(pl.col("comment_id") == "c0").then(math.nan).otherwise(6.0)
    scores = [store.table(file).select("comment_id", context=pl.lit("none"), tokens=3, nll=nll) for file in texts]
    scored = Scored(model="m", finetuned=True, shards=[given.table(str(n), rows) for n, rows in enumerate(scores)])
    files = given.table("labels", labels), given.table("sample", sample)
    output = Runner(store)(assemble_dataset(selected["questions"], selected["answers"], texts, *files, [scored], 3))

    assert drops(output, "comments") == {
        "its thread gave fine-tuning text": 3,
        "a copy of a fine-tuning text": 1,
        "a model could not score it": 1,
        "thread has under 3 answers": 2,
        "the fact filter gave no answer (kept in the data set)": 3,
    }
    answers = store.table(output["answers.parquet"])
    assert answers.select("post_id", "fact_driven").rows() == [("kept", True)] * 3 + [("refused", None)] * 3
    assert answers.select("text", "delay", "perplexity", "bits_per_byte").row(0) == (
        "Answer 1.",
        61,
        pytest.approx(math.e**2),
        pytest.approx(6 * math.log2(math.e) / 9),
    )
