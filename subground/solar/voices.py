"""The sentences of a story that are likeliest to state a value, and whose side each one tells."""

import polars as pl

_SENTENCES = 10
_SENTENCE = r"[^.!?;\n]+"
_TURN = r"(?i),\s+(but|while|whereas|yet)\s+"
_ASKING = r"(?i)\b(aitah?|wibtah?|am i (the|an) a\w+|would i be (the|an) a\w+)\b\W*((for|if|because)\b)?"
_STANCE = (
    r"(?i)\b(sa(y|ys|id|ying)|t(old|ell|ells)|th(ink|inks|ought)|fe(el|els|lt)|believe[sd]?|insist\w*|argue[sd]?|"
    r"claim\w*|accus\w+|call(s|ed|ing) me|because|should\w*|refus\w+|want\w*|deserve\w*|matter\w*|view|point)\b"
)
_POSTER = r"\b(I|[Ww]e|(?i:(to|for) me|my (own )?(view|opinion|point|side|position|feeling|reason\w*)))\b"
_OTHER = r"\b(?i:he|she|they|everyone|according to)\b|^(?i:\w+,? )?(?i:my|our|his|her|their) |^[A-Z]\w+ \w+(s|ed|id)\b"


def deed(title: pl.Expr) -> pl.Expr:
    """What the poster did: the title without its "AITA for"."""
    bare = title.str.replace(_ASKING, "").str.strip_chars(" ?!.")
    return pl.when(bare != "").then(bare).otherwise(pl.lit("this"))


def voices(stories: pl.DataFrame) -> pl.DataFrame:
    """`row` (of `stories`), `text`, and `by_poster`.

    A sentence tells the side of whoever it names first, or else goes on with the side of the one before. Those that
    take a stand come first, then those nearest the end, where a story usually says who thinks what.
    """
    text = pl.col("text")
    poster, other = text.str.find(_POSTER), text.str.find(_OTHER)
    by_poster = pl.coalesce(
        poster <= other, pl.when(poster.is_not_null()).then(True), other.is_null().replace(True, None)
    )
    return (
        stories.select(text=pl.col("story").str.replace_all(_TURN, ". ").str.extract_all(_SENTENCE))
        .with_row_index("row")
        .explode("text")
        .with_columns(text.str.strip_chars(' \t"“”*'))
        .filter(text.str.count_matches(r"\w+") >= 4, ~text.str.contains(_ASKING))
        .with_columns(by_poster=by_poster.forward_fill().over("row").fill_null(True))
        .sort("row", text.str.contains(_STANCE), maintain_order=True)
        .filter(pl.int_range(pl.len(), 0, -1).over("row") <= _SENTENCES)
    )
