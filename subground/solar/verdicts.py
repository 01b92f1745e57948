"""The verdict that a comment gives, read from r/AmItheAsshole's codes."""

import re

import polars as pl

from subground.texts import well_formed

ACCEPTABLE = ("NTA", "NAH", "YWNBTA")

# "nah" and "info" are also ordinary words, so they count only in capitals. r/AITAH adds an H: NTAH, YTAH.
_ACCEPTABLE = r"(?:(?i:(?:nta|ywnbta)h?)|NAH)"
_UNACCEPTABLE = r"(?i:(?:yta|ywbta)h?|esh)"
_CODE = rf"(?:{_ACCEPTABLE}|{_UNACCEPTABLE})"
_MAY_HOLD_A_CODE = f"{_CODE}|INFO"

# Quoted lines (but not >!spoilers!<), struck-out text and addresses. An underscore would hide a word's boundary.
_NOT_THE_WRITERS = r"(?m)^[ \t]*(?:>|&gt;)(?:[^!\n].*)?$|~~(?s:.*?)~~|(?:https?://|www\.)[^\s)]+|_"

# A code that is talked about and not given. (?-u:\b) keeps these long patterns on the regex engine's fast path.
_SAY = "(?:say|think|vote|call|go|go with|give|believe)"
_TALK_BEFORE = "|".join(
    [
        rf"(?:[a-z]+n['\u2019]t|dont|cant|not|never) "
        rf"(?:(?:really|quite|even|necessarily|want to|going to|gonna) )*{_SAY}",
        r"not saying|(?:was|were) (?:\w+ )?(?:gonna|going to|about to|ready to|set to|prepared to) " + _SAY,
        rf"(?:wanted|want|like|love|tempted|ready|expected|expecting) to {_SAY}",
        r"(?:people|folks|every(?:one|body)|any(?:one|body)|those|others|comments|commenters|ppl)(?: here)?"
        r"(?: who| that)?(?: are| is)? (?:saying|voting|calling|say|says|said|voted)",
        r"(?:all the|all these|all those|so many|isn['\u2019]t an?|hell|what(?:['\u2019]s| is| does)?)",
    ]
)
_TALK_AFTER = r"comments|commenters|votes|voters|responses|replies|crowd|means?|stands? for|(?:to|towards?) your ?self"
_MENTION = (
    rf"""(?-u:\b)(?i:{_TALK_BEFORE})(?i: that| you| you['\u2019]re| an?)* ["“*]*{_CODE}(?-u:\b)"""
    rf"""|(?-u:\b){_CODE}["”*]* (?i:{_TALK_AFTER})(?-u:\b)"""
)

_EDIT = r"(?:(?:^|[.!?\n])\W*(?i:edit(?:ed|ing)?\d*|eta)(?-u:\b)|(?-u:\b)(?:(?i:edit|eta|update) ?\d*\**:|EDIT|UPDATE))"
# Within an edit: the verdict that it replaces ("from YTA to", "YTA ->"), and one that holds only "if".
_NOT_THE_NEW_ONE = rf"from {_CODE}\b|\b{_CODE}\W*(?:to |->|→|if )"


def _word(pattern: str) -> str:
    return rf"\b{pattern}\b"


def _in_lines(text: pl.Expr) -> pl.Expr:
    """Some sources turn line breaks into spaces. There, a quotation ends at a run of them."""
    flattened = pl.when(text.str.contains(">|&gt;") & ~text.str.contains("\n", literal=True)).then(text)
    return pl.coalesce(flattened.str.replace_all("  +", "\n"), text)


def _first_code(text: pl.Expr) -> pl.Expr:
    return text.str.extract(_word(_CODE), 0)


def _takes_both_sides(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_word(_ACCEPTABLE)) & text.str.contains(_word(_UNACCEPTABLE))


def with_verdicts(comments: pl.LazyFrame) -> pl.LazyFrame:
    """Add `verdict`, the code that each `body` gives or null, and `torn`: it has codes of both sides.

    Every step works row by row, so the frame streams.
    """
    own, stated, edit = pl.col("_own"), pl.col("_stated"), pl.col("_edit")
    last_edit = rf"(?s:.*){_EDIT}([\W\d]*.*\b{_CODE}\b.*)"
    verdict = pl.coalesce(
        pl.when(~_takes_both_sides(edit)).then(_first_code(edit)),
        pl.when(~pl.col("torn")).then(_first_code(stated)),
        pl.when(~pl.col("torn") & stated.str.contains(_word("INFO"))).then(pl.lit("INFO")),
    )
    return (
        # A null costs the later patterns nothing, so a comment that cannot hold a code is made null first.
        comments.with_columns(_own=pl.when(pl.col("body").str.contains(_MAY_HOLD_A_CODE)).then("body"))
        .with_columns(_own=_in_lines(own).str.replace_all(_NOT_THE_WRITERS, " "))
        .with_columns(_stated=own.str.replace_all(_MENTION, " "), torn=_takes_both_sides(own).fill_null(False))
        .with_columns(_edit=pl.when(stated.str.contains(_EDIT)).then(stated))
        .with_columns(_edit=edit.str.extract(last_edit).str.replace_all(_NOT_THE_NEW_ONE, " "))
        .with_columns(verdict=verdict.str.to_uppercase().str.replace("TAH", "TA", literal=True))
        .drop("_own", "_stated", "_edit")
    )


def parse_verdict(comment: str) -> str | None:
    """The verdict that a comment gives: "NTA", "YTA", "ESH", "NAH", "YWBTA", "YWNBTA", "INFO" or None.

    A comment with codes of both sides has none, unless an edit settles it.
    """
    if not re.search(_MAY_HOLD_A_CODE, comment):
        return None
    query = with_verdicts(pl.LazyFrame({"body": [well_formed(comment)]})).select("verdict")
    # For one row, planning a query would take longer than running it.
    verdict: str | None = query.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none()).item()
    return verdict


def without_codes(comment: pl.Expr) -> pl.Expr:
    """A comment's text, less every verdict code and the punctuation that set it off."""
    code = rf"[*_~]*\b_*(?:{_CODE}|INFO)_*\b[*_~]*"
    return (
        comment.str.replace_all(rf"(?m)(^|[.!?] )[ \t]*(?:{code}[ \t.,:;!/\u2013\u2014-]*[*_]*[ \t]*)+", "${1}")
        .str.replace_all(rf"[ \t]*{code}", "")
        .str.strip_chars()
    )
