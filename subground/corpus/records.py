"""From a dump's fields, as each era wrote them, to the corpus's columns."""

import polars as pl

from subground.corpus.schema import TAKEN_DOWN, TIME

_LAST_SECOND = 2**32 - 1
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
# Markdown editors write the underscores in a name as \_.
_MENTION = r"(^|[^\p{L}\p{N}])([uU]/|(?i:reddit\.com/user/))(?:[A-Za-z0-9_-]|\\_){3,}"
_BOT = r"(?i:^automoderator$|^aita_mod$|-modteam$|(^|[_-])bot([_-]|\d*$))|[a-z]Bot\d*$"
_CAPTURE_TIMES = ("retrieved_2nd_on", "updated_on", "retrieved_on", "retrieved_utc")

_is_post = pl.col("title").is_not_null() & pl.col("link_id").is_null()


def fault() -> pl.Expr:
    """Why a parsed line is not a post or a comment; null if it is one."""
    return pl.coalesce(
        "unreadable",
        pl.when(pl.col("id").fill_null("") == "").then(pl.lit("has no id")),
        pl.when(_seconds("created_utc").is_null()).then(pl.lit("has no created_utc in seconds")),
        pl.when(pl.coalesce("title", "link_id", "body").is_null()).then(pl.lit("is neither a post nor a comment")),
    )


def placed(records: pl.LazyFrame) -> pl.LazyFrame:
    """Add what decides whether a record is wanted: its `subreddit` as the store spells it, and `created`."""
    return records.with_columns(
        pl.col("subreddit").str.to_lowercase().replace("", None),
        created=(_seconds("created_utc") * 1_000_000).cast(TIME),
    )


def rows(records: pl.LazyFrame) -> pl.LazyFrame:
    """The columns of both kinds, with `is_post` and `synthetic`. `author` is still the name."""
    text = pl.when(_is_post).then(pl.col("selftext").fill_null("")).otherwise("body")
    deleted_later = _flag("was_deleted_later")
    removed = deleted_later | text.is_in(TAKEN_DOWN).fill_null(True)
    captured = pl.coalesce(_seconds(name).replace(0, None) for name in _CAPTURE_TIMES)
    age = captured - _seconds("created_utc")
    parent = pl.col("parent_id")
    post = pl.coalesce("link_id", pl.when(parent.str.starts_with("t3_")).then(parent)).str.strip_prefix("t3_")
    return (
        records.select(
            "subreddit",
            "created",
            id=pl.col("id").str.strip_prefix("t1_").str.strip_prefix("t3_"),
            author=pl.when(~pl.col("author").is_in([*TAKEN_DOWN, ""])).then("author"),
            title=pl.when(~deleted_later).then("title").str.replace_many(_ENTITIES),
            body=pl.when(~removed).then(text).str.replace_many(_ENTITIES),
            removed=removed,
            score=pl.col("score").cast(pl.Int64, strict=False),
            score_age=pl.when(age >= 0).then(age * 1_000_000).cast(pl.Duration("us")),
            edited=_flag("edited"),
            bot=pl.col("author").str.contains(_BOT).fill_null(False),
            moderator=pl.col("distinguished").fill_null("") != "",
            stickied=_flag("stickied"),
            post_id=post,
            top_level=parent.is_null() | parent.str.starts_with("t3_"),
            is_submitter=_flag("is_submitter"),
            is_post=_is_post,
            synthetic=_flag("synthetic"),
            captured=captured.fill_null(0).cast(pl.UInt64),
        )
        .with_columns(_masked("title"), _masked("body"))
        .with_columns(precedence=_precedence())
    )


def _precedence() -> pl.Expr:
    """The later capture outranks; then a removal, then an edit; then the content, so that no tie is left to chance.

    The name stays out of the hash, which has no key.
    """
    content = pl.struct(pl.exclude("author", "synthetic"), pl.col("author").is_null()).hash() % 2**30
    flags = pl.col("removed").cast(pl.UInt64) * 2**31 + pl.col("edited").cast(pl.UInt64) * 2**30
    return pl.col("captured") * 2**32 + flags + content


def _masked(name: str) -> pl.Expr:
    text = pl.col(name)
    may_mention = text.str.contains_any(["u/", "/user/"], ascii_case_insensitive=True)  # spares most the slow pattern
    masked = pl.when(may_mention).then(text).otherwise(pl.lit("")).str.replace_all(_MENTION, "${1}${2}someone")
    return pl.when(may_mention).then(masked).otherwise(text)


def _seconds(name: str) -> pl.Expr:
    return pl.when(pl.col(name).is_between(0, _LAST_SECOND)).then(pl.col(name).cast(pl.Int64, strict=False))


def _flag(name: str) -> pl.Expr:
    return pl.col(name).fill_null(False)
