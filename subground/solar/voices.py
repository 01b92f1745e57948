"""The closing sentences of a story, where it says who thinks what, and whose side each one tells."""

import polars as pl

_SENTENCES = 6
_SENTENCE = r"[^.!?;\n]+"
_TURN = r"(?i),\s+(but|while|whereas|yet)\s+"
_ASKING = r"(?i)\b(aitah?|wibtah?|am i (the|an) a\w+|would i be (the|an) a\w+)\b\W*((for|if|because)\b)?"
_DOUBT = (
    r"(?i)\b(I (do )?(know|reali[sz]e|understand|admit|get (that|why|it)|worry|wonder|suppose)|"
    r"feel (bad|guilty|terrible|awful)|maybe|on the other hand|then again|part of me|granted|to be fair)\b"
)
_POSTER = r"\b(I|[Ww]e|(?i:(to|for) me|my (own )?(view|opinion|point|side|position|feeling|reason\w*)))\b"
_OTHER = r"\b(?i:he|she|they|everyone|according to)\b|^(?i:\w+,? )?(?i:my|our|his|her|their) |^[A-Z]\w+ \w+(s|ed|id)\b"


def deed(title: pl.Expr) -> pl.Expr:
    """What the poster did: the title without its "AITA for"."""
    bare = title.str.replace(_ASKING, "").str.strip_chars(" ?!.")
    return pl.when(bare != "").then(bare).otherwise(pl.lit("this"))


def voices(stories: pl.DataFrame) -> pl.DataFrame:
    """From `row` and `story`: `row`, `text`, `by_poster`, and how many sentences `from_end` it is.

    A sentence tells the side of whoever it names first, or else goes on with the side of the one before. A poster's
    doubt tells the other side, and so does the last sentence, which gives their reason for asking.
    """
    text, from_end = pl.col("text"), pl.col("from_end")
    poster, other = text.str.find(_POSTER), text.str.find(_OTHER)
    named = pl.when(poster.is_not_null()).then((poster <= other).fill_null(True)).when(other.is_not_null()).then(False)
    return (
        stories.select("row", text=pl.col("story").str.replace_all(_TURN, ". ").str.extract_all(_SENTENCE))
        .explode("text")
        .with_columns(text.str.strip_chars(' \t"“”*'))
        .filter(text.str.count_matches(r"\w+") >= 4, ~text.str.contains(_ASKING))
        .with_columns(named=named, from_end=pl.int_range(pl.len() - 1, -1, -1).over("row"))
        .with_columns(pl.col("named").forward_fill().over("row").fill_null(True))
        .filter(from_end < _SENTENCES)
        .select("row", "text", "from_end", by_poster=pl.col("named") & ~text.str.contains(_DOUBT) & (from_end > 0))
    )
