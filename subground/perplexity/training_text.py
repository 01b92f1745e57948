"""Where fine-tuning text comes from: the store's r/AskReddit comments, or a file."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from subground.corpus import Corpus, Extract
from subground.corpus.schema import TAKEN_DOWN
from subground.corpus.settings import EARLIEST
from subground.corpus.subreddits import TRAINING
from subground.perplexity.text_file import TextFile
from subground.sampling import draw
from subground.store import Store


def training_text(corpus: Corpus, file: str, until: date) -> Extract | TextFile:
    """The file, if one is named. Otherwise an extract whose dates are those of the comments that it can hold."""
    if file:
        return TextFile.find(file)
    stored = corpus.subreddits().filter(pl.col("first").dt.date() <= until, subreddit=TRAINING)
    if stored.is_empty():
        return corpus.extract([])
    return corpus.extract(TRAINING, stored["first"].item().date(), min(stored["last"].item().date(), until))


def by_month(store: Store, source: Extract | TextFile) -> Iterator[tuple[date, pl.LazyFrame]]:
    """Each month's comments, oldest first. Nothing is read of a month that is not asked for."""
    if isinstance(source, TextFile):
        yield EARLIEST, _lines_as_comments(source)
    elif source.comment_files:
        since, until = source.scope.since, source.scope.until
        starts = pl.date_range(since.replace(day=1), until, "1mo", eager=True)
        for start, end in zip(starts, starts.dt.month_end(), strict=True):
            days = source.scope.model_copy(update={"since": max(start, since), "until": min(end, until)})
            yield start, source.model_copy(update={"scope": days}).comments(store)


def _lines_as_comments(file: TextFile) -> pl.LazyFrame:
    """Each distinct text is a thread of its own. The order of the file does not matter."""
    body = pl.col("body")
    lines = pl.LazyFrame({"body": file.texts()}).with_columns(body.fill_null("").str.strip_chars())
    return lines.with_columns(
        id=pl.format("{} {}", pl.int_range(pl.len()).over(body), body),
        post_id=pl.format("file {}", draw(body, "file lines")),
        removed=body.is_in(TAKEN_DOWN),
        **dict.fromkeys(("bot", "moderator", "stickied"), False),
    )
