from datetime import date

import polars as pl
import pytest

from subground.corpus import ingest, open_store
from subground.errors import TooLittleData
from subground.perplexity.selection import require_answers, select_answers
from subground.perplexity.settings import Selection
from subground.perplexity.subreddits import question_subreddits
from subground.store import Runner
from tests.perplexity.threads import drops, moment


def test_each_dropped_row_is_counted_under_its_reason(threads, store):
    threads.thread("good", (5, 0, -2))
    threads.comment("good", "Its score has no known age.")
    threads.comment("good", "x" * 10_000, retrieved_on=moment("2020-01-12"))
    threads.comment("good", "x" * 10_001)
    threads.comment("good", parent_id="t1_c0")
    threads.comment("good", "[deleted]")
    threads.comment("good", "[removed]")
    threads.comment("good", " \n")
    threads.comment("good", author="AutoModerator")
    threads.comment("good", distinguished="moderator")
    threads.comment("good", score=None)
    threads.comment("good", retrieved_on=moment("2020-01-10T23:00"))
    threads.comment("orphan")
    threads.thread("removed", (3, 2, 1), selftext="[removed]")
    threads.thread("long", (3, 2, 1), selftext="é" * 10_001)
    threads.thread("weekly", (3, 2, 1), author="AutoModerator")
    threads.thread("unanswered")
    threads.thread("two", (3, 2))
    threads.comment("two", "[deleted]")
    threads.thread("flat", (4, 4, 4))
    output = threads.select()

    assert drops(output, "posts") == {
        "deleted or removed": 1,
        "by a bot, or a moderator's notice": 1,
        "over 10,000 characters": 1,
        "thread has under 3 answers": 2,
        "thread's answers all have one score": 1,
    }
    assert drops(output, "comments") == {
        "a reply, not a top-level answer": 1,
        "its post is missing or was left out": 10,
        "deleted or removed": 3,
        "by a bot, or a moderator's notice": 2,
        "blank": 1,
        "over 10,000 characters": 1,
        "no score": 1,
        "score under 24 hours old": 1,
        "thread has under 3 answers": 2,
        "thread's answers all have one score": 3,
    }
    assert store.table(output["answers"])["score"].to_list() == [5, 0, -2, 1, 1]
    assert output.funnel[-1].left == 5


def test_shards_hold_every_answer_once_and_a_later_month_leaves_the_full_ones_alone(threads, store):
    for day in range(1, 5):
        threads.thread(f"jan{day}", (3, 2, 1), day=f"2020-01-0{day}", selftext="Some detail." * (day == 1))
    before = threads.select(shard_answers=5).folder("texts")
    threads.thread("feb", (3, 2, 1), day="2020-02-01")
    after = threads.select(shard_answers=5).folder("texts")

    assert [file.digest for file in after[:2]] == [file.digest for file in before[:2]]
    texts = pl.concat(store.table(file) for file in after)
    assert texts["text"].to_list() == [f"Answer {number}." for number in (*range(12), 13, 14, 15)]
    assert texts["question"][2:4].to_list() == ["Why is jan1 so?\n\nSome detail.", "Why is jan2 so?"]


def test_a_share_of_threads_keeps_whole_threads_and_new_data_moves_none(threads, store):
    for number in range(200):
        threads.thread(f"a{number}", (3, 2, 1))
    first = store.table(threads.select(thread_share=0.5)["answers"])
    for number in range(50):
        threads.thread(f"b{number}", (3, 2, 1))
    second = store.table(threads.select(thread_share=0.5)["answers"])

    assert 80 <= first["post_id"].n_unique() <= 120
    assert first.height == 3 * first["post_id"].n_unique()
    assert set(first["post_id"]) == {name for name in second["post_id"] if name.startswith("a")}


def test_an_answer_is_studied_from_the_month_in_which_its_thread_qualified(threads, store):
    threads.thread("late", (1, 1, 1), day="2020-01-31")
    threads.comment("late", score=2, day="2020-02-01")
    threads.comment("late", score=2, day="2020-03-01")

    months = store.table(threads.select()["answers"])["studied_from"].to_list()
    assert months == [date(2020, 2, 1)] * 4 + [date(2020, 3, 1)]


def test_scores_captured_too_soon_are_named_as_the_cause_of_an_empty_study(threads):
    threads.thread("fresh")
    for score in (1, 2, 3):
        threads.comment("fresh", score=score, retrieved_on=moment("2020-01-10T00:30"))

    with pytest.raises(TooLittleData, match="score under 24 hours old; 3 comments"):
        require_answers(threads.select())


def test_the_default_subreddits_are_those_given_less_verdicts_and_mere_training_text(threads):
    for subreddit in ("AskUK", "AskReddit", "AmItheAsshole"):
        threads.thread(subreddit.lower(), (2, 1), subreddit=subreddit)
    monthly = threads.ingest("R{letter}_2020-01.jsonl").subreddits()
    for subreddit in ("AskReddit", "explainlikeimfive", "AITAH"):
        threads.thread(f"{subreddit.lower()}2", (2, 1), subreddit=subreddit)
    threads.comment("postless", subreddit="AskNYC")
    given = threads.ingest().subreddits()

    assert question_subreddits(monthly, (), ()) == ["askuk"]
    assert question_subreddits(monthly, ("askreddit", "askmen"), ()) == ["askreddit"]
    assert question_subreddits(given, (), ("aitah",)) == ["askreddit", "askuk", "explainlikeimfive"]
    with pytest.raises(TooLittleData, match="r/asknyc"):
        question_subreddits(given, ("asknyc",), ())


def test_the_real_askreddit_threads_that_pass_are_those_counted_by_another_program(real_data, store):
    ingest([str(real_data / "dumps" / "askreddit-2016")], store.url)
    output = Runner(store)(select_answers(open_store(store.url).extract("askreddit"), Selection(), 1000))

    assert output.metrics == {"questions": 294, "answers": pytest.approx(3853, abs=5)}
