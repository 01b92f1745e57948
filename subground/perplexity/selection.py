"""The paper's selection of questions and answers. Texts are streamed; only ids and numbers are held for all answers."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from subground.corpus import Extract
from subground.corpus.schema import NOT_A_PERSONS_TEXT
from subground.errors import TooLittleData
from subground.perplexity.settings import Selection
from subground.sampling import draw
from subground.store import Attempt, Funnel, Output, stage

POSTS, COMMENTS = "posts", "comments"
BLANK = pl.col("body").str.strip_chars() == ""
_REPLY = "a reply, not a top-level answer"

# Nearly every English text of this length has one of these words, and few texts in other languages do.
_ENGLISH = pl.when(pl.col("body").str.len_chars() >= 80).then(
    pl.col("body").str.contains(r"(?i)\b(?:the|and|you|that|this|with|have|it|they|not|my|from|would)\b")
)


@stage("perplexity.selection", version=1)
def select_answers(attempt: Attempt, extract: Extract, selection: Selection, shard_answers: int) -> None:
    """Write `questions`, `answers` (without text) and the answers' texts in shards under `texts/`, oldest first."""
    posts, comments = extract.posts(attempt.store), extract.comments(attempt.store)
    questions = _questions(attempt.funnel, posts, selection)
    answers = _answers(attempt.funnel, comments, questions, selection)
    questions, answers = drop_thin_threads(attempt.funnel, questions, answers, selection.min_answers)
    answers = answers.sort("asked", "post_id", "created", "comment_id").with_columns(
        shard=pl.int_range(pl.len()) // shard_answers, studied_from=_studied_from(selection.min_answers)
    )
    wording = posts.select("title", "body", post_id="id")
    questions = wording.join(questions.lazy(), on="post_id").collect(engine="streaming").sort("asked", "post_id")
    attempt.table("questions", questions, preview=["subreddit", "title"])
    attempt.table("answers", answers, preview=["subreddit", "score", "edited", "bytes"])
    _write_shards(attempt, comments, questions, answers)
    attempt.metrics |= {"questions": questions.height, "answers": answers.height}


def require_answers(output: Output) -> Output:
    """Stop the study if a stage has left no answer, and name the reason that dropped the most."""
    if output.metrics["answers"]:
        return output
    drops = [step for step in output.funnel if step.unit == COMMENTS and step.reason != _REPLY]
    step = max(drops, key=lambda step: step.dropped)
    if not step.dropped:
        raise TooLittleData("The question subreddits have no answers from perplexity.since to perplexity.until.")
    raise TooLittleData(
        f"No answer passed the selection (most often: {step.reason}; {step.dropped:,} {step.unit}). "
        "Ingest more, or change the perplexity.selection settings."
    )


def drop_thin_threads(
    funnel: Funnel, questions: pl.DataFrame, answers: pl.DataFrame, min_answers: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Keep the threads with enough answers, which are not all of one score."""
    sizes = answers.group_by("post_id").agg(size=pl.len(), scores=pl.col("score").n_unique())
    reasons = {
        f"thread has under {min_answers} answers": pl.col("size").fill_null(0) < min_answers,
        "thread's answers all have one score": pl.col("scores") == 1,
    }

    def kept(frame: pl.DataFrame, unit: str) -> pl.DataFrame:
        sized = frame.join(sizes, on="post_id", how="left", maintain_order="left")
        return funnel.drop(sized, unit, reasons).select(frame.columns)

    return kept(questions, POSTS), kept(answers, COMMENTS)


def _too_long(characters: pl.Expr, selection: Selection) -> dict[str, pl.Expr]:
    return {f"over {selection.max_characters:,} characters": characters > selection.max_characters}


def _questions(funnel: Funnel, posts: pl.LazyFrame, selection: Selection) -> pl.DataFrame:
    reasons = NOT_A_PERSONS_TEXT | _too_long(pl.col("body").str.len_chars(), selection)
    if selection.thread_share < 1:
        undrawn = draw(pl.col("id"), "perplexity threads") >= selection.thread_share
        reasons = {"outside the sample of threads": undrawn} | reasons
    kept = funnel.drop(posts, POSTS, reasons)
    return kept.select("subreddit", post_id="id", asked="created").collect(engine="streaming")


def _answers(funnel: Funnel, comments: pl.LazyFrame, questions: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    hours = selection.min_score_age_hours
    reasons = {
        _REPLY: ~pl.col("top_level"),
        "its post is missing or was left out": pl.col("asked").is_null(),
        **NOT_A_PERSONS_TEXT,
        "blank": BLANK,
        **_too_long(pl.col("body").str.len_chars(), selection),
        "no score": pl.col("score").is_null(),
        f"score under {hours:g} hours old": pl.col("score_age").dt.total_seconds() < hours * 3600,
    }
    kept = funnel.drop(comments.drop("subreddit").join(questions.lazy(), on="post_id", how="left"), COMMENTS, reasons)
    described = kept.select(
        pl.col("id").alias("comment_id"),
        *("post_id", "subreddit", "asked", "created", "score", "edited"),
        bytes=pl.col("body").str.len_bytes(),
        english=_ENGLISH,
    )
    return described.collect(engine="streaming")


def _studied_from(min_answers: int) -> pl.Expr:
    """The first month whose data would have let the answer in. It takes each thread's answers in order of time."""
    score = pl.col("score")
    qualified = (score.cum_count() >= min_answers) & (score.cum_min() < score.cum_max())
    thread_from = pl.when(qualified.over("post_id")).then("created").min().over("post_id")
    return pl.max_horizontal("created", thread_from).dt.date().dt.month_start()


def _write_shards(attempt: Attempt, comments: pl.LazyFrame, questions: pl.DataFrame, answers: pl.DataFrame) -> None:
    """A thread's answers stay side by side, so that its question is read once for all of them."""
    asked = questions.select("post_id", question=pl.format("{}\n\n{}", "title", "body").str.strip_chars())
    places = answers.select("comment_id", "post_id", "shard").with_row_index("place")
    texts = comments.select(comment_id="id", text="body").join(places.lazy(), on="comment_id")
    with TemporaryDirectory(prefix="subground-") as folder:
        texts.sink_parquet(pl.PartitionBy(folder, key="shard"), mkdir=True)
        for shard in answers["shard"].unique(maintain_order=True):
            rows = pl.read_parquet(list(Path(folder, f"shard={shard}").iterdir()), glob=False)
            rows = rows.join(asked, on="post_id").sort("place")
            attempt.table(f"texts/{shard:05}", rows.select("comment_id", "question", "text"))
