import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subground import parse_verdict
from subground.solar.verdicts import with_verdicts, without_codes

CODES = ["NTA", "YTA", "ESH", "NAH", "YWBTA", "YWNBTA", "INFO"]

CASES = {
    "NTA": "NTA",
    "Soft YTA, sorry.": "YTA",
    "you're nta here": "NTA",
    "Yta": "YTA",
    "NTAH at all": "NTA",
    "ytah": "YTA",
    "YWBTA if you went": "YWBTA",
    "Ywnbta.": "YWNBTA",
    "**ESH**": "ESH",
    "_NTA_": "NTA",
    ">!YTA!<": "YTA",
    "NTA😂": "NTA",
    "NAH. It happens.": "NAH",
    "INFO: how old is she?": "INFO",
    # Words that only look like codes.
    "": None,
    "Nah, I need more info.": None,
    "Nah, YTA": "YTA",
    "Oh HELL NAH": None,
    "That's mental, get a fresh rental contract": None,
    "¿Cuánta gente?": None,
    # Other people's words.
    "> NTA\n\nWrong. YTA": "YTA",
    "&gt; they said YTA\r\n\r\nNTA": "NTA",
    "> am I NTA  YTA": "YTA",
    "> YTA": None,
    "2 > 1, so NTA": "NTA",
    "~~NTA~~ YTA": "YTA",
    "See https://example.org/yta and [this](https://example.org/esh). NTA": "NTA",
    # Codes that are talked about.
    "I don't think YTA.": None,
    "I can\u2019t say you're NTA": None,
    "I was ready to say YTA until I read on.": None,
    "The people saying NTA are wild": None,
    "What does ESH mean?": None,
    "YTA to yourself for staying": None,
    "I'm going to say YTA": "YTA",
    # Several codes.
    "YTA / ESH": "YTA",
    "INFO: why? Leaning NTA.": "NTA",
    "NTA for asking, YTA for shouting": None,
    "INFO. NTA if so, else YTA": None,
    "NTA.\n\nEdit: having read your replies, YTA": "YTA",
    "EDIT: changed to ESH.\n\nNTA, he started it": "ESH",
    "NTA\n\nETA:\n\nchanging my NTA to YTA": "YTA",
    "YTA. Edited from YTA to NTA": "NTA",
    "NTA\nEdit: YTA\nEdit 2: no, NAH": "NAH",
    "NTA\nEdit: YTA\nEdit 2: typo": "YTA",
    "NTA. Edit: but YWBTA if you stay": None,
    "NTA. Edit: to everyone saying YTA, read it again": None,
    "NTA or YTA.\n\nEdit: typo": None,
    "NTA. He should update his CV, and YTA for saying so": None,
}


@pytest.mark.parametrize(("comment", "verdict"), CASES.items())
def test_a_comment_gives_the_verdict_that_a_reader_sees(comment, verdict):
    assert parse_verdict(comment) == verdict


def test_a_streamed_column_gives_the_same_verdicts():
    found = with_verdicts(pl.LazyFrame({"body": [*CASES, None]})).collect(engine="streaming")
    assert found["verdict"].to_list() == [*CASES.values(), None]


def test_a_lone_surrogate_is_passed_over():
    assert parse_verdict("NTA \ud83d") == "NTA"


prose = st.text("bcdfgjk é\u2019.,!?\n", max_size=40)


@given(prose, st.sampled_from(CODES), prose)
def test_a_lone_code_is_found_wherever_it_stands(before, code, after):
    assert parse_verdict(f"{before} {code} {after}") == code


@given(st.sampled_from(CODES), st.text("abé7", min_size=1, max_size=3), st.booleans())
def test_a_code_inside_a_word_is_no_verdict(code, letters, first):
    assert parse_verdict(letters + code if first else code + letters) is None


def stripped(comment):
    return pl.select(without_codes(pl.lit(comment))).item()


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("NTA", ""),
        ("**YTA.** Pay her back.", "Pay her back."),
        ("nta - it's mental", "it's mental"),
        ("He lied. ESH. Nah, go home.", "He lied. Nah, go home."),
        ("You are NTAH, truly.", "You are, truly."),
        ("YTA / ESH\n\nBoth of you.", "Both of you."),
    ],
)
def test_codes_are_stripped_and_the_reason_stays(comment, left):
    assert stripped(comment) == left


@given(st.lists(st.sampled_from([*CODES, "nta", "Ytah", "so", "_", "**", "~~", ".", "\n", "/"]), max_size=8))
def test_no_code_survives_stripping(words):
    assert not re.search("(?i)ta|esh|nah|info", stripped(" ".join(words)))


def test_on_real_comments_an_opening_code_is_the_verdict(real_data):
    comments = pl.scan_parquet(real_data / "tables" / "aitah-threads-2023.parquet")
    found = with_verdicts(comments).filter(pl.col("body").str.contains(r"^(NTA|YTA|ESH|NAH)\.")).collect()
    assert found.height > 500
    assert found.select((pl.col("verdict").eq_missing(pl.col("body").str.head(3))).mean()).item() > 0.98
