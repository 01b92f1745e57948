"""The study's data set: selected answers, their questions' labels and every model's scores, in one table."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from pydantic import BaseModel

from subground.corpus.subreddits import CATEGORIES
from subground.perplexity.selection import COMMENTS, POSTS, drop_thin_threads
from subground.perplexity.training_sample import wording
from subground.store import Attempt, File, stage

OTHER_CATEGORY = "other"
ANSWER_COLUMNS = {
    "post_id": "The question's Reddit id.",
    "comment_id": "The answer's Reddit id.",
    "subreddit": "The subreddit, in lower case.",
    "score": "The answer's net votes.",
    "fact_driven": "Whether the filter found the question fact-driven; null where it gave no answer.",
    "model": "The language model.",
    "finetuned": "Whether the model was fine-tuned first.",
    "context": "What the model read before the answer: `none` or `question`.",
    "tokens": "The answer's length in the model's tokens, all of which were scored.",
    "perplexity": "e to the power of the mean negative log-likelihood of those tokens.",
    "bits_per_byte": "The answer's negative log-likelihood in bits, over its length in bytes.",
    "bytes": "The answer's length in UTF-8.",
    "created": "When the answer was written, in UTC.",
    "delay": "Seconds from the question to the answer.",
    "edited": "Whether the answer was edited afterwards.",
    "text": "The answer.",
}
QUESTION_COLUMNS = {
    "post_id": "The question's Reddit id.",
    "subreddit": "The subreddit, in lower case.",
    "category": f"The paper's category of the subreddit, or `{OTHER_CATEGORY}`.",
    "english": "False if most of the subreddit's longer answers are not in English.",
    "asked": "When the question was posted, in UTC.",
    "answers": "How many of its answers are in the study.",
    "fact_probability": "The filter's probability that the question is fact-driven; null where it gave no answer.",
    "fact_driven": "Whether that probability is at least 0.5.",
    "title": "The post's title.",
    "body": "The post's text.",
}
_CATEGORY_OF = {name: category for category, names in CATEGORIES.items() for name in names}


class Scored(BaseModel):
    """One model's `scores`, a file for each shard."""

    model: str
    finetuned: bool
    shards: list[File]


@stage("perplexity.dataset", version=1)
def assemble_dataset(
    attempt: Attempt,
    questions: File,
    answers: File,
    texts: list[File],
    labels: File,
    sample: File | None,
    scored: list[Scored],
    min_answers: int,
) -> None:
    """Write `questions`, and `answers` with a row for each answer, model and context."""
    store = attempt.store
    asked = store.table(questions).join(store.table(labels).drop("title", "subreddit", "asked"), on="post_id")
    kept = _drop_unfit(attempt, store.table(answers), texts, sample, scored)
    asked, kept = drop_thin_threads(attempt.funnel, asked, kept, min_answers)
    kept = kept.join(asked.select("post_id", "fact_driven"), on="post_id")
    for frame, unit in ((asked, POSTS), (kept, COMMENTS)):
        reasons = {
            "the fact filter gave no answer": pl.col("fact_driven").is_null(),
            "subjective": ~pl.col("fact_driven"),
        }
        attempt.funnel.drop(frame, unit, {f"{reason} (kept in the data set)": rule for reason, rule in reasons.items()})

    languages = kept.group_by("subreddit").agg(english=(pl.col("english").mean() >= 0.5).fill_null(True))
    asked = asked.join(languages, on="subreddit").join(kept.group_by("post_id").len("answers"), on="post_id")
    category = pl.col("subreddit").replace_strict(_CATEGORY_OF, default=OTHER_CATEGORY)
    asked = asked.with_columns(category=category).select(*QUESTION_COLUMNS).sort("asked", "post_id")
    attempt.table("questions", asked, preview=["subreddit", "title", "answers", "fact_driven"])
    _write_answers(attempt, kept, texts, scored)
    attempt.metrics |= {"questions": asked.height, "answers": kept.height}


def _drop_unfit(
    attempt: Attempt, answers: pl.DataFrame, texts: list[File], sample: File | None, scored: list[Scored]
) -> pl.DataFrame:
    """Leave out what the model was trained on, and what any model could not score, so that all share their answers."""

    def among(rows: pl.LazyFrame, column: str) -> pl.Expr:
        return pl.col(column).is_in(rows.select(column).collect(engine="streaming")[column].implode())

    reasons = {}
    if sample:
        trained = attempt.store.scan([sample]).filter(~pl.col("held_out"))
        copies = attempt.store.scan(texts).join(trained, left_on=wording("text"), right_on=wording("text"), how="semi")
        reasons["its thread gave fine-tuning text"] = among(trained, "post_id")
        reasons["a copy of a fine-tuning text"] = among(copies, "comment_id")
    scores = attempt.store.scan([shard for model in scored for shard in model.shards])
    unscored = scores.filter((pl.col("tokens") == 0) | ~pl.col("nll").is_finite())
    return attempt.funnel.drop(
        answers, COMMENTS, reasons | {"a model could not score it": among(unscored, "comment_id")}
    )


def _write_answers(attempt: Attempt, answers: pl.DataFrame, texts: list[File], scored: list[Scored]) -> None:
    """One shard is in memory at a time."""
    from pyarrow.parquet import ParquetWriter

    def rows(shard: int) -> pl.DataFrame:
        scores = pl.concat(
            attempt.store.table(model.shards[shard]).with_columns(model=pl.lit(model.model), finetuned=model.finetuned)
            for model in scored
        )
        own = attempt.store.table(texts[shard]).join(
            answers.filter(shard=shard), on="comment_id", maintain_order="left"
        )
        joined = own.join(scores, on="comment_id", maintain_order="left_right").with_columns(
            perplexity=(pl.col("nll") / pl.col("tokens")).exp(),
            bits_per_byte=pl.col("nll") / math.log(2) / pl.col("bytes"),
            delay=(pl.col("created") - pl.col("asked")).dt.total_seconds().clip(0),
        )
        return joined.select(*ANSWER_COLUMNS).rechunk()

    with TemporaryDirectory(prefix="subground-") as folder:
        path, first = Path(folder, "answers.parquet"), rows(0).to_arrow()
        with ParquetWriter(path, first.schema, compression="zstd") as writer:
            writer.write_table(first)
            for shard in range(1, len(texts)):
                writer.write_table(rows(shard).to_arrow())
        attempt.keep(path.name, path)
