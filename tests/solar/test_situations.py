import re
from collections import Counter
from datetime import date
from itertools import count

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subground
from subground.errors import TooLittleData
from subground.sample import FOLDER
from subground.sample.files import write_dumps
from subground.sample.redditors import comment_record, post_record, simulate
from subground.solar.settings import Selection
from subground.solar.situations import select_verdicts
from subground.solar.splits import with_originals
from subground.store import Runner

JANUARY = 1_672_531_200


class Selected:
    def __init__(self, dumps, store, redditors=8, **settings):
        subground.ingest(dumps, store)
        self.corpus, selection = subground.open_store(store), Selection(**settings)
        extract = self.corpus.extract(selection.subreddits, selection.since, selection.until)
        self.output = Runner(self.corpus.store)(select_verdicts(extract, redditors, selection))
        self.situations, self.verdicts, self.redditors = (
            self.corpus.store.table(self.output[name]) for name in ("situations", "verdicts", "redditors")
        )
        self.splits = dict(self.situations.select("post_id", "split").iter_rows())


@pytest.fixture
def select(tmp_path, monkeypatch):
    """Select from records, each time in a new store that has the same pseudonyms."""
    monkeypatch.setenv("SUBGROUND_PSEUDONYM_KEY", "ab" * 32)
    folders = (tmp_path / str(number) for number in count())

    def selected(posts, comments, **settings):
        folder = next(folders)
        return Selected(write_dumps(folder / "dumps", posts, comments), folder / "store", **settings)

    return selected


@pytest.fixture(scope="module")
def simulation():
    return simulate(seed=1, redditors=4, verdicts=600)


def post(number, story=None, **fields):
    return post_record(f"p{number}", f"AITA {number}?", story or f"Story {number}.", JANUARY + number) | fields


def test_the_simulated_verdicts_and_stories_come_back_exactly(select, simulation):
    found = select(simulation.posts, simulation.comments, redditors=4)
    truth = {(found.corpus.pseudonym(name), post, label) for name, post, label, _ in simulation.verdicts.iter_rows()}
    assert set(found.verdicts.select("redditor", "post_id", "label").iter_rows()) == truth
    assert found.situations.select("post_id", "story").equals(simulation.situations.select("post_id", "story"))
    assert not found.verdicts["comment"].str.contains(r"(?i)\b(nta|yta|esh|nah|ywn?bta)\b").any()
    assert all(found.splits[post] == split for post, split in found.verdicts.select("post_id", "split").iter_rows())
    assert found.redditors.filter("skewed")["redditor"].to_list().count(found.corpus.pseudonym("judge_3")) == 1


def test_table_one_counts_instances_and_the_two_most_skewed(select):
    posts = [post(number) for number in range(10)]
    habits = {"ann": "NTA " * 10, "bob": "YTA ESH YWBTA YTA NAH", "cy": "YWNBTA NTA YTA YTA", "di": "NTA"}
    comments = [
        comment_record(posts[number], place, name, code)
        for place, (name, codes) in enumerate(habits.items())
        for number, code in enumerate(codes.split())
    ]
    expected = {"redditors": 3, "instances": 19, "situations": 10, "most_instances": 10, "fewest_instances": 4}
    expected |= {"acceptable": 13, "unacceptable": 6, "skewed_acceptable": 11, "skewed_unacceptable": 4}
    assert select(posts, comments, redditors=3).output.metrics.items() >= expected.items()


def test_the_sample_has_rows_for_every_reason_and_the_funnel_adds_up(tmp_path):
    found = Selected([FOLDER], tmp_path / "store")
    assert {(step.unit, step.reason): step.dropped for step in found.output.funnel if step.dropped < 1000} == {
        ("posts", "deleted or removed"): 2,
        ("posts", "by a bot, or a moderator's notice"): 1,
        ("posts", "an update, meta or forum post"): 2,
        ("posts", "no story"): 1,
        ("posts", "judged by none of the busiest redditors"): 1,
        ("comments", "a reply to another comment"): 1,
        ("comments", "deleted or removed"): 2,
        ("comments", "by a bot, or a moderator's notice"): 2,
        ("comments", "on no situation"): 6,
        ("comments", "by the poster"): 1,
        ("comments", "codes of both sides"): 1,
        ("comments", "no verdict code"): 1,
        ("comments", "INFO"): 1,
        ("comments", "a second verdict on the same post"): 1,
    }
    for unit, table, ingested in [
        ("posts", found.situations, found.corpus.posts()),
        ("comments", found.verdicts, found.corpus.comments()),
    ]:
        steps = [step for step in found.output.funnel if step.unit == unit]
        assert steps[-1].left == table.height
        dropped = sum(step.dropped for step in steps)
        assert dropped + table.height == ingested.filter(subreddit="amitheasshole").collect().height
    assert found.verdicts.height == 1201


def test_bots_moderators_the_poster_and_the_deleted_never_judge(select):
    posts = [post(number, author="op") for number in range(3)]
    others = ["AutoModerator", "Judgement_Bot_AITA", "AmItheAsshole-ModTeam", "AITA_Mod", "[deleted]", "op"]
    changes = [*({"author": name} for name in others), {"distinguished": "moderator"}, {"stickied": True}]
    comments = [comment_record(on, n, "mod", "YTA") | change for on in posts for n, change in enumerate(changes)]
    found = select(posts, [*comments, comment_record(posts[0], 99, "ann", "NTA")])
    assert found.verdicts["redditor"].to_list() == [found.corpus.pseudonym("ann")]
    assert found.situations["judges"].to_list() == [0]


def test_a_persons_first_verdict_on_a_post_is_their_vote(select):
    bodies = ["INFO: why?", "YTA then.", "NTA after all", "NTA"]
    comments = [comment_record(post(1), number, "ann", body) for number, body in enumerate(bodies)]
    assert select([post(1)], comments[::-1]).verdicts.select("comment", "label").rows() == [("then.", False)]


def test_controversy_is_a_majority_under_seventy_percent_among_ten_other_judges(select):
    crowds = [(7, 3), (3, 7), (6, 4), (4, 9), (5, 4), (0, 0)]
    posts, comments = [post(number) for number in range(len(crowds))], []
    for on, (yes, no) in zip(posts, crowds, strict=True):
        codes = ["NTA", "NAH"] * yes, ["YTA", "ESH"] * no
        votes = [*codes[0][:yes], *codes[1][:no], "INFO"]
        comments += [comment_record(on, n, f"{on['id']}_{n}", code) for n, code in enumerate(votes)]
        comments.append(comment_record(on, 99, "ann", "NTA"))
    found = select(posts, comments, redditors=1).situations
    assert found["judges"].to_list() == [10, 10, 10, 13, 9, 0]
    assert found["controversial"].to_list() == [False, False, True, True, None, None]


@pytest.mark.parametrize("form", ["{}\n\nEDIT: I was wrong", "EDIT: I was wrong\n\n{}"])
def test_an_edit_added_to_every_story_changes_no_table(select, simulation, form):
    edited = [post | {"selftext": form.format(post["selftext"]), "edited": True} for post in simulation.posts]
    before, after = (select(posts, simulation.comments, redditors=4).output for posts in (simulation.posts, edited))
    assert {name: file.digest for name, file in after.files.items()} == {
        name: file.digest for name, file in before.files.items()
    }


def test_a_studied_redditors_verdicts_change_no_situation(select, simulation):
    flipped = [c | {"body": "YTA"} if c["author"].startswith("judge") else c for c in simulation.comments]
    before, after = (select(simulation.posts, comments, redditors=4) for comments in (simulation.comments, flipped))
    assert after.situations.equals(before.situations)
    assert not after.verdicts["label"].any()


def test_the_split_by_hash_is_60_10_30_and_a_new_month_moves_nothing(select, simulation):
    records = simulation.posts, simulation.comments
    both, january = select(*records, redditors=4), select(*records, redditors=4, until=date(2023, 1, 31))
    shares = {split: posts / len(both.splits) for split, posts in Counter(both.splits.values()).items()}
    assert shares == pytest.approx({"train": 0.6, "validation": 0.1, "test": 0.3}, abs=0.06)
    assert 200 < len(january.splits) < len(both.splits)
    assert january.splits.items() <= both.splits.items()
    assert select(*records, redditors=4, seed=1).splits != both.splits


def test_the_split_by_time_tests_on_the_newest(select):
    posts = [post(number) for number in range(20)]
    found = select(posts, [comment_record(on, 0, "ann", "NTA") for on in posts], split="time")
    assert [found.splits[on["id"]] for on in posts] == ["train"] * 12 + ["validation"] * 2 + ["test"] * 6


@pytest.mark.parametrize("split", ["hash", "time"])
def test_reposts_share_a_split(select, simulation, split):
    stories = simulation.situations["story"].to_list()[:20]
    stories = [f"{story}\n\n{re.sub('[.?]', ',', story[:200]).replace(chr(10), '')}" for story in stories]
    posts = [post(number, story, author=f"op{number}") for number, story in enumerate(stories)]
    for number, story in enumerate(stories):
        posts += [
            post(100 + number, f"Reposting, as it was taken down.\n\n{story}"),
            post(200 + number, f"{story.upper()} I should add that we are both adults."),
            post(400 + number, f"Reposting.\n\n{story}\n\nWe are both adults."),
            post(300 + number, f"Told anew {number}.", author=f"op{number}", title=f"aita {number}"),
        ]
    found = select(posts, [comment_record(on, 0, "ann", "NTA") for on in posts], split=split).splits
    assert len(set(found.values())) == 3
    assert all(found[f"p{number}"] == found[f"p{number % 100}"] for number in (int(on["id"][1:]) for on in posts))


def test_a_template_is_no_repost_but_a_much_copied_post_is(select):
    template = "I have read the rules of this forum and I swear that this is true, " * 5
    posts = [post(number, f"{template}. Story {number}. {template}") for number in range(30)]
    posts += [post(number, "The same old story.", title="AITA?") for number in range(30, 60)]
    found = select(posts, [comment_record(on, 0, "ann", "NTA") for on in posts]).splits
    assert len({found[on["id"]] for on in posts[:30]}) == 3
    assert len({found[on["id"]] for on in posts[30:]}) == 1


marks = st.one_of(st.none(), st.integers(0, 20))


@given(st.lists(st.tuples(*[marks] * 5), min_size=1, max_size=10))
def test_an_original_is_the_earliest_post_in_its_chain(rows):
    originals = list(range(len(rows)))
    for _ in rows:
        for one, first in enumerate(rows):
            for other, second in enumerate(rows):
                if any(a is not None and a == b for a, b in zip(first, second, strict=True)):
                    originals[one] = min(originals[one], originals[other])
    posts = pl.DataFrame(
        rows, dict.fromkeys(["copy", "opening", "ending", "sentence", "heading"], pl.UInt64), orient="row"
    )
    posts = posts.with_row_index("post_id").with_columns(created="post_id").reverse()
    assert with_originals(posts)["original"].to_list() == originals


@pytest.mark.parametrize(
    ("posts", "bodies"),
    [([post(1)], []), ([post(1)], ["No idea."]), ([], ["NTA"]), ([post(1, "[removed]")], ["NTA"])],
)
def test_without_a_verdict_on_a_situation_there_is_too_little_data(select, posts, bodies):
    with pytest.raises(TooLittleData):
        select(posts, [comment_record(post(1), 0, "ann", body) for body in bodies])


def test_the_real_dump_without_posters_gives_the_same_verdicts_in_any_store(real_data, tmp_path):
    first, second = (Selected([real_data / "dumps" / "aita-2025"], tmp_path / name) for name in "ab")
    assert first.verdicts["redditor"].n_unique() == 8
    assert 15 <= first.output.metrics["most_instances"] <= 20
    assert first.situations.equals(second.situations)
    assert first.situations["controversial"].is_not_null().any()
    assert set(first.verdicts["comment_id"]) == set(second.verdicts["comment_id"])
