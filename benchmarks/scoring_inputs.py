"""Texts for the scoring and fine-tuning benchmarks: real where they lie beside the checkout, else synthetic."""

import json
import random

import polars as pl
import zstandard

from benchmarks.table import REAL_DATA

MODEL = "HuggingFaceTB/SmolLM2-135M"
ORIGIN = "real" if REAL_DATA.is_dir() else "synthetic"

_WORDS = "the a of to and I you it that was is my for not but people time work think never good because really"


def synthetic(count: int, words: int, seed: int) -> list[str]:
    """Texts of about `words` words, with the long tail of lengths that comments have."""
    draw = random.Random(seed)
    lengths = [1 + int(words * draw.lognormvariate(-0.4, 0.9)) for _ in range(count)]
    return [" ".join(draw.choices(_WORDS.split(), k=length)) for length in lengths]


def synthetic_threads(threads: int, answers: int, question_words: int, answer_words: int) -> pl.DataFrame:
    questions = [question for question in synthetic(threads, question_words, seed=1) for _ in range(answers)]
    return pl.DataFrame({"question": questions, "answer": synthetic(len(questions), answer_words, seed=2)})


def titled_threads(threads: int) -> pl.DataFrame:
    """The top-level answers of r/AskReddit threads that have three or more, after their titles."""
    if ORIGIN == "synthetic":
        return synthetic_threads(threads, 12, 14, 25)
    posts = _dump("AskReddit_submissions.zst", "name", "title").rename({"name": "parent_id", "title": "question"})
    answers = _dump("AskReddit_comments.zst", "parent_id", "body").rename({"body": "answer"})
    kept = answers.filter(~pl.col("answer").is_in(["[deleted]", "[removed]"])).filter(pl.len().over("parent_id") >= 3)
    return _first(kept.join(posts.unique("parent_id"), on="parent_id", maintain_order="left"), threads)


def long_threads(threads: int, answers: int) -> pl.DataFrame:
    """Comments on r/AITAH, after the whole post."""
    if ORIGIN == "synthetic":
        return synthetic_threads(threads, answers, 500, 60)
    comments = pl.read_parquet(REAL_DATA / "tables" / "aitah-threads-2023.parquet")
    pairs = comments.select(question=pl.col("title") + "\n\n" + pl.col("selftext"), answer="body")
    return _first(pairs.group_by("question", maintain_order=True).head(answers), threads)


def comments(count: int) -> list[str]:
    if ORIGIN == "synthetic":
        return synthetic(count, 30, seed=3)
    bodies = pl.read_parquet(REAL_DATA / "tables" / "askreddit-comments-2023.parquet")["body"]
    return bodies.unique(maintain_order=True).sample(count, seed=0).to_list()


def _first(pairs: pl.DataFrame, threads: int) -> pl.DataFrame:
    return pairs.filter(pl.col("question").is_in(pairs["question"].unique(maintain_order=True).head(threads).to_list()))


def _dump(name: str, *fields: str) -> pl.DataFrame:
    decoder = zstandard.ZstdDecompressor(max_window_size=2**31)
    with zstandard.open(REAL_DATA / "dumps" / "askreddit-2016" / name, "rt", dctx=decoder, encoding="utf-8") as lines:
        return pl.DataFrame([json.loads(line) for line in lines], schema=dict.fromkeys(fields, pl.String))
