"""Which situations train, validate and test. A post has one split, whoever judges it, and its reposts share it."""

from typing import Literal

import polars as pl

from subground.sampling import draw

_TRAIN, _VALIDATION = 0.6, 0.1
_PASSAGE_LETTERS = 200
_LONG_SENTENCE = r"[^.!?\n]{150,}"
_MARKS = ("copy", "opening", "ending", "sentence", "heading")
# A passage that more posts than this have in common is a template's, and would pull them all into one split.
_MOST_REPOSTS = 10


def repost_marks(title: pl.Expr, story: pl.Expr, poster: pl.Expr) -> dict[str, pl.Expr]:
    """Hashes of which a repost shares at least one.

    They cover the whole post, the story's opening, its ending, its first long sentence, and the poster with the title.
    """

    def letters(text: pl.Expr) -> pl.Expr:
        return text.str.to_lowercase().str.replace_all(r"\W+", "")

    marks = (
        title + story,
        letters(story.str.head(2 * _PASSAGE_LETTERS)).str.head(_PASSAGE_LETTERS),
        letters(story.str.tail(2 * _PASSAGE_LETTERS)).str.tail(_PASSAGE_LETTERS),
        letters(story.str.extract(_LONG_SENTENCE, 0)),
        poster + letters(title),
    )
    return {name: pl.when(mark.is_not_null()).then(mark.hash()) for name, mark in zip(_MARKS, marks, strict=True)}


def with_originals(posts: pl.DataFrame) -> pl.DataFrame:
    """Replace the repost marks by `original` and `first_posted`: the earliest post in each chain of reposts."""
    passages = (pl.when(pl.len().over(mark) <= _MOST_REPOSTS).then(mark) for mark in _MARKS[1:])
    posts = posts.with_columns(passages).sort("created", "post_id").with_row_index("earliest")
    earliest = pl.col("earliest")
    linked = pl.min_horizontal(
        earliest, *(pl.when(pl.col(mark).is_not_null()).then(earliest.min().over(mark)) for mark in _MARKS)
    )
    while not (found := posts.select(linked).to_series()).equals(posts["earliest"]):
        posts = posts.with_columns(found.gather(found))
    return posts.with_columns(
        original=pl.col("post_id").gather(earliest), first_posted=pl.col("created").gather(earliest)
    ).drop("earliest", *_MARKS)


def split_by(way: Literal["hash", "time"], seed: int) -> pl.Expr:
    """Each situation's split, which is "train", "validation" or "test", from the columns of `with_originals`."""
    if way == "hash":
        place = draw(pl.col("original"), f"split {seed}")
    else:
        place = (pl.struct("first_posted", "original").rank("min") - 1) / pl.len()
    return (
        pl.when(place < _TRAIN)
        .then(pl.lit("train"))
        .when(place < _TRAIN + _VALIDATION)
        .then(pl.lit("validation"))
        .otherwise(pl.lit("test"))
    )
