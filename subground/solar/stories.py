"""A post as its judges first read it: without the edits and flair that give the outcome away."""

import polars as pl

_ADJECTIVE = r"(?i:(?:an?|adding|another|big|final|further|last|little|minor|quick|second|small|third|title) )*"
_NUMBER = r"(?: ?#?\d+)?"
_MARKUP = r"[ \t*_~\\#>^\[(-]*"
_COLON = r"[ *_\\\])]*:"

# The start of an edit. The further from the start of a line, the more it takes to tell it from the story's own words.
_AT_LINE_START = (
    rf"{_MARKUP}{_ADJECTIVE}(?i:"
    rf"(?:edit(?:s|ed)?|eta){_NUMBER}(?:[^a-z]|$)|editing (?:for|to)"
    rf"|(?:e|verdict|judge?ment|resolution){_NUMBER}{_COLON}"
    rf"|update[sd]?{_NUMBER}(?: ?[^a-z ]| *$| (?:at|below|because|for|from|here|in|on|since|to|with) ))"
)
_AFTER_A_SENTENCE = (
    rf"[ \t]{_MARKUP}{_ADJECTIVE}(?i:edit(?:s|ed)?|eta|updated?){_NUMBER}(?:{_COLON}| ?[-/\])\\]| (?:for|to add)[ :])"
)
_ANYWHERE = rf"(?-u:\b)(?:(?:(?i:edit)|Update|ETA){_NUMBER}{_COLON}|(?:EDIT|UPDATE){_NUMBER}(?-u:\b))"
_EDIT_TO_THE_END = rf"(?m)(?:^{_AT_LINE_START}|([.!?]){_AFTER_A_SENTENCE}|{_ANYWHERE})(?s:.*)"

# "(edit: she is 20)" within a line is taken out alone.
_ASIDE = r"([^\s*_\\])[ \t]*\\?[\[(](?i:edit(?:ed)?[ :]|eta:|update:)(?:[^()\[\]\n]|\([^()\n]*\)){4,}[\])]"

# An edit above the story ends at "Original post", or else with its line and any list below it. A source that has lost
# its line breaks leaves two spaces in their place.
_EXCUSE = r"(?i:apolog(?:y|ies)(?:,| for)|mobile|throw ?away|lurker|formatting|english|first (?:time )?post)"
_APOLOGY = rf"[^\n]{{0,100}}{_EXCUSE}[^\n]{{0,100}}\n"
_TOP = rf"(?m)\A((?:\s*{_APOLOGY})?)\s*"
_NOT_A_LINK = r"([^\s*_\[h]|h[^t])"
_ORIGINAL = rf"^{_MARKUP}(?i:original(?: post| story| text| below)*)(?:{_COLON}|[ *_.\])-]*$)[\s*_]*{_NOT_A_LINK}"
_LABEL_ALONE = rf"{_MARKUP}{_ADJECTIVE}(?i:edits?|eta|updates?){_NUMBER}[^\w\n]*\n\s*"
_LIST = r"(?:\s*^ *(?:[-*•]|\d+[.)]) [^\n]*\n)*"
_EDIT_ON_TOP = rf"(?:{_LABEL_ALONE}[^\n]*\n|{_AT_LINE_START}[^\n]*\n){_LIST}\s*"
_EDITS_ON_TOP = rf"{_TOP}(?:{_AT_LINE_START}(?s:.*?){_ORIGINAL}|(?:{_EDIT_ON_TOP})+|{_AT_LINE_START}.*?\S  )"

_FLAIR = (
    r"(?i)\\?[\[(](?:asshole|not the a-?(?:ss)?hole|everyone sucks|no a-?(?:ss)?holes here|not enough info"
    r"|nta|yta|esh|nah|(?:with )?update[sd]?(?: below| in (?:the )?comments)?)\\?[\])]"
)
_INVISIBLE = r"&#x200B;|&nbsp;|[\r\x{200B}\x{FEFF}]"
_RULES_AND_SPACE = " \t\n\xa0*_~\\#>^[(=\u2014\u2013-"

_NOT_A_SITUATION = (
    rf"(?i)^\W*{_ADJECTIVE}(?:aitah? |wibta )?\W*(?:update[sd]?|meta)(?-u:\b)|[\[(] *(?:update|meta) *\d* *[\])]"
    r"|[-:?|] *update\W*\d*\W*$|open forum|monthly forum|(?-i:UPDATE(?::|\W*$))"
)


def is_situation(title: pl.Expr) -> pl.Expr:
    """False for the titles of UPDATE, META and Open Forum posts."""
    return ~title.str.contains(_NOT_A_SITUATION)


def without_flair(title: pl.Expr) -> pl.Expr:
    return title.str.replace_all(_FLAIR, "").str.strip_chars()


def story_of(body: pl.Expr) -> pl.Expr:
    """A post's text, less its flair and its EDIT, UPDATE and ETA parts.

    An edit below the start takes all that follows it, since nothing marks where it ends.
    """
    return (
        body.str.replace_all(_INVISIBLE, "")
        .str.replace(_EDITS_ON_TOP, "${1}\n${2}")
        .str.replace(_EDITS_ON_TOP, "${1}\n${2}")  # there may be edits both above and below an apology
        .str.replace_all(_ASIDE, "${1}")
        .str.replace(_EDIT_TO_THE_END, "${1}")
        .str.replace_all(_FLAIR, "")
        .str.replace_all(r"\n\s*\n", "\n\n")
        .str.strip_chars(_RULES_AND_SPACE)
    )
