"""The paper's last selection step: which questions have a factually grounded answer."""

import polars as pl

from subground.models import fact_filter
from subground.models.settings import FactFilter
from subground.models.sheets import Sheet, offer
from subground.store import Attempt, File, stage

SHEET = Sheet(
    name="questions",
    question="Does the post ask a question whose answer rests on fact, rather than on taste or experience?",
    choices=("yes", "no"),
)


@stage("perplexity.fact_filter", version=1, reads=fact_filter.READS)
def label_questions(attempt: Attempt, questions: File, model: FactFilter) -> None:
    """Write `labels`. `fact_driven` is null where the model gave no answer, and `outcome` says why."""
    asked = attempt.store.table(questions)
    labels = asked.hstack(fact_filter.classify(attempt, model, asked.select("title", "body")))
    labels = labels.with_columns(fact_driven=pl.col("fact_probability") >= 0.5)
    attempt.table("labels", labels.drop("body"), preview=["subreddit", "title", "fact_probability", "fact_driven"])
    offer(attempt, SHEET, asked.select(pl.col("post_id").alias("item"), "subreddit", "title", "body"))
    attempt.metrics |= {
        "questions": labels.height,
        "fact_driven": labels["fact_driven"].sum(),
        "unanswered": labels["fact_driven"].null_count(),
    }
