import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subground.solar.stories import is_situation, story_of, without_flair

STORY = "My sister took my car.\n\nI called a tow truck. AITA?"

EDITS = [
    "EDIT: I was wrong",
    "Edit: I was wrong.",
    "edit 2 - I was wrong",
    "**Edit:** I was wrong",
    "\\*\\*UPDATE #1\\*\\*: I was wrong",
    "Update: I was wrong",
    "ETA: I was wrong",
    "Edited to add: I was wrong",
    "Final edit: I was wrong",
    "[Edit] I was wrong",
    "(Edit: I (30M) was wrong)",
]


def story(body):
    return pl.select(story_of(pl.lit(body))).item()


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_goes_wherever_it_was_added(edit):
    places = [f"{STORY}{gap}{edit}" for gap in (" ", "\n", "\r\n\r\n", "\n\n---\n\n&#x200B;\n\n")]
    places += [f"{edit}{gap}{STORY}" for gap in ("\n", "\n\n", "\n\n---\n\n")]
    places += [f"{edit}\n\n{edit}\n\n{STORY}\n\n{edit}", f"{STORY}\n\n{edit}\n\nWe made up.\n\nThanks, all."]
    assert [story(body) for body in places] == [STORY] * len(places)


@pytest.mark.parametrize(
    "top",
    [
        "UPDATE\n\nI was wrong.\n\n",
        "Edit: two things\n\n- I was wrong\n- We made up\n\n",
        "UPDATE: I was wrong.\n\nWe made up.\n\n**Original post:** ",
        "[UPDATE](https://example.org/sorry)\n\n",
        "[Asshole] ",
    ],
)
def test_what_was_put_above_a_story_goes_and_the_story_stays(top):
    assert story(top + STORY) == STORY


def test_an_edit_below_an_opening_apology_does_not_take_the_story():
    assert story(f"On mobile, sorry.\n\nEDIT: I was wrong\n\n{STORY}") == f"On mobile, sorry.\n\n{STORY}"


def test_an_edit_on_top_ends_where_a_lost_line_break_was():
    assert story("Edit: I was wrong.  She took my car.  AITA?") == "She took my car.  AITA?"


def test_an_aside_goes_alone():
    assert story("She took my car (edit: she is 20) and left.") == "She took my car and left."


@pytest.mark.parametrize(
    "text",
    [
        "She asked me to edit her novel. I sent an update: it was awful.",
        "I asked for his ETA and waited.",
        "It broke.\n\nUpdated drivers did not help.\n\nEditors hate me.",
        "I gave her credit: she tried.",
    ],
)
def test_a_story_about_edits_and_updates_is_left_whole(text):
    assert story(text) == text


words = st.sampled_from(["I", "left", "her", "mobile", "(30M)", "*so*", "AITA?", "ok.", "\n", "\n\n", "é", "-", " "])


@given(st.lists(words, max_size=30), st.lists(words, max_size=10), st.booleans())
def test_an_added_edit_changes_no_story(told, added, on_top):
    body, edit = "So " + " ".join(told), "EDIT: I was wrong " + " ".join(added)
    edited = f"{edit.replace(chr(10), '')}\n\n{body}" if on_top else f"{body}\n\n{edit}"
    assert story(edited) == story(body)


@pytest.mark.parametrize(
    ("title", "situation"),
    [
        ("AITA for not wanting monthly updates?", True),
        ("AITA for refusing to update my phone?", True),
        ("WIBTA if I quit Meta?", True),
        ("AITA for selling metal?", True),
        ("UPDATE: AITA for leaving?", False),
        ("Final update - AITA for leaving?", False),
        ("AITA for leaving? [Update]", False),
        ("AITA for leaving - UPDATE", False),
        ("AITA for leaving UPDATE", False),
        ("[META] New rules", False),
        ("AITA Monthly Open Forum March 2023", False),
    ],
)
def test_updates_and_announcements_are_not_situations(title, situation):
    assert pl.select(is_situation(pl.lit(title))).item() is situation


def test_flair_leaves_a_title():
    assert pl.select(without_flair(pl.lit("[Not the A-hole] AITA for this [22F]?"))).item() == "AITA for this [22F]?"


@pytest.mark.parametrize("form", ["{}\n\nEDIT: I was wrong", "{} EDIT: I was wrong", "EDIT: I was wrong\n\n{}"])
@pytest.mark.parametrize(
    "body",
    ["She left. So AITA", "On mobile.\n\nEdit: UK\n\nShe left.", "She left.\n\nOriginal post: https://example.org"],
)
def test_an_added_edit_changes_no_story_of_an_awkward_shape(form, body):
    assert story(form.format(body)) == story(body)
    assert "She left." in story(body)


def test_real_stories_lose_their_edits_and_little_else(real_data):
    posts = pl.read_parquet(real_data / "tables" / "aita-crowd-verdicts-2019.parquet")
    posts = posts.select(body="selftext", story=story_of(pl.col("selftext")))
    marker = r"(?im)^\W*(edit|update|eta)\W*:"
    assert posts["body"].str.contains(marker).sum() > 900
    assert not posts["story"].str.contains(marker).any()
    assert (posts["story"].str.len_chars() < 200).sum() <= 6
