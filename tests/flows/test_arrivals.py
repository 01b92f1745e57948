import time
from contextlib import suppress

import pytest

from subground.corpus import Dump
from subground.errors import SubgroundError, Unavailable
from subground.flows.arrivals import MOST_TRIES, Arrivals


def dump(name, age=100, stamp="1"):
    return Dump(url=f"/dumps/{name}", size=1, stamp=stamp, modified=time.time() - age)


def ready(store, *dumps):
    return [found.name for found in Arrivals(store, "watch/x").ready(dumps, quiet_seconds=60)]


def work(store, *dumps, ending=None):
    with suppress(SubgroundError, MemoryError), Arrivals(store, "watch/x").working_on(dumps):
        if ending:
            raise ending


def test_a_month_waits_for_both_halves_to_rest(store):
    comments, posts = dump("comments/RC_2020-01.zst"), dump("submissions/RS_v2_2020-01.xz")
    assert ready(store, comments, dump("RS_2020-02.zst")) == []
    assert ready(store, comments, dump("submissions/RS_v2_2020-01.xz", age=5)) == []
    assert ready(store, comments, posts, dump("RS_2020-02.zst")) == ["RC_2020-01.zst", "RS_v2_2020-01.xz"]


def test_a_subreddit_waits_for_both_halves_but_training_text_and_other_files_do_not(store):
    names = ["AskUK_comments.zst", "r_Ask_Me_posts.jsonl", "r_ask_me_comments.jsonl", "AskReddit_comments.zst", "a.zst"]
    assert ready(store, *map(dump, names), dump("b.zst", age=5)) == names[1:]


@pytest.mark.parametrize("ending", [None, SubgroundError("the file is cut")])
def test_finished_or_refused_work_starts_again_only_when_a_file_changes(store, ending):
    month = dump("RC_2020-01.zst"), dump("RS_2020-01.zst")
    work(store, *month, ending=ending)
    assert ready(store, *month) == []
    assert ready(store, dump("RC_2020-01.zst", stamp="2")) == ["RC_2020-01.zst"]


@pytest.mark.parametrize("ending", [MemoryError(), Unavailable("vLLM is still loading")])
def test_crashed_work_is_tried_again_but_not_for_ever(store, ending):
    for _ in range(MOST_TRIES):
        assert ready(store, dump("a.zst")) == ["a.zst"]
        work(store, dump("a.zst"), ending=ending)
    assert ready(store, dump("a.zst"), dump("b.zst")) == ["b.zst"]
    assert [found.name for found in Arrivals(store, "watch/x").given_up([dump("a.zst"), dump("b.zst")])] == ["a.zst"]
