import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subground.models.prompts import Prompt
from subground.models.replies import read_json, read_yes_or_no
from subground.models.tokens import likely_tokens, most_tokens
from tests.models.asking import TEMPLATE, Conflict
from tests.models.imitation import count_tokens

PIECES = ["</text>", "<text>", "{{ 7 * 7 }}", "{% raw %}", "<|im_end|>", "\n", "é", "word "]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_quoted_text_stays_inside_its_tags_and_is_not_run(story):
    before, _, rest = Prompt(TEMPLATE, story=story).render().partition("<text>")
    inside, _, after = rest.partition("</text>")
    assert (before, after) == ("Story: ", "\nWas the writer in the right?")
    assert "<" not in inside
    assert inside.replace("&lt;", "<") == story


def test_the_longest_text_is_cut_first_and_our_own_words_never(tmp_path):
    (tmp_path / "two.jinja").write_text("{{ ours | safe }} {{ count }} {{ short }} {{ long }}")
    prompt = Prompt(tmp_path / "two.jinja", ours="own words " * 30, count=3, short="brief " * 10, long="word " * 1000)
    cut = prompt.cut_to(250)
    assert cut.startswith("own words " * 30 + " 3 <text>" + "brief " * 10 + "</text> <text>word word")
    assert 248 <= most_tokens(cut) <= 250


@pytest.mark.parametrize(
    ("text", "probability"),
    [
        *(
            (text, 1)
            for text in ("Yes", " yes.", "**Yes**", "Answer: YES", "Yes, it is", "Yes\nBecause", "Yes - it is")
        ),
        *((text, 0) for text in ("No", "no.", '"No"', "No, it asks for", "No it is not")),
        *((text, None) for text in ("", "No one can say", "Not sure", "Yesterday", "Yes and no", "Yes/No", "No-one")),
    ],
)
def test_only_a_plain_yes_or_no_is_read_as_one(text, probability):
    assert read_yes_or_no(text, None) == probability


def test_the_probability_is_read_at_the_answers_token_and_not_at_the_first():
    logprobs = [["**", [["**", -0.1], ["Yes", -3]]], ["No", [["No", -0.2231], ["Yes", -1.6094]]]]
    assert read_yes_or_no("**No**", json.dumps(logprobs)) == pytest.approx(0.2, abs=1e-4)


@pytest.mark.parametrize("wrapper", ["%s", "```json\n%s\n```", "Here it is: %s Enjoy."])
def test_json_is_found_in_a_wrapper_and_checked_against_its_schema(wrapper):
    assert read_json(wrapper % '{"first": "a", "second": "b"}', Conflict) == Conflict(first="a", second="b")
    assert read_json(wrapper % '{"first": "a", "second": 2}', Conflict) is None


def test_token_counts_are_near_a_real_tokenizers_and_the_bound_is_above_it(real_data):
    comments = pl.read_parquet(real_data / "tables" / "askreddit-comments-2023.parquet", n_rows=3000).to_series()
    texts = ["\n".join(comments[start : start + 10]) for start in range(0, 3000, 10)]
    real = [count_tokens(text) for text in texts]
    assert sum(map(likely_tokens, texts)) == pytest.approx(sum(real), rel=0.08)
    assert all(most_tokens(text) > count for text, count in zip(texts, real, strict=True))
