import json

import polars as pl
import pytest

from subground.corpus import open_store
from subground.corpus.settings import LATEST
from subground.errors import SubgroundError
from subground.perplexity.checkpoints import StoredCheckpoints
from subground.perplexity.text_file import TextFile
from subground.perplexity.training_sample import UNIT, draw_training_sample
from subground.perplexity.training_text import training_text
from subground.store import Runner
from tests.perplexity.threads import drops

TEXTS = ['She said "no, thanks".', "Café ☕ au lait", "NA", "007", *(f"Line number {n}" for n in range(20))]


def drawn(threads, comments, file="", subreddits=("askuk",)):
    selected = threads.select(subreddits)
    source = training_text(open_store(threads.store.url), str(file), LATEST)
    job = draw_training_sample(source, selected["answers"], selected.folder("texts"), comments, 2)
    return Runner(threads.store)(job)


def chatter(threads, month, comments):
    for number in range(comments):
        threads.comment(
            f"t{month}x{number // 2}", f"{month} remark {number}", subreddit="AskReddit", day=f"2020-{month}-05"
        )


def test_nothing_from_a_studied_thread_and_no_copy_of_an_answer_is_drawn(threads, store):
    threads.thread("studied", (3, 2, 1), subreddit="AskReddit")
    threads.comment("studied", "A reply in a studied thread.", subreddit="AskReddit", parent_id="t1_c0")
    threads.comment("studied", "It's the economy.", subreddit="AskReddit")
    for body in ("its  THE economy!!", "[deleted]", "Fair game.", "fair game", "Also fine."):
        threads.comment("other", body, subreddit="AskReddit")
    threads.comment("other", "Beep.", subreddit="AskReddit", author="AutoModerator")
    output = drawn(threads, 100, subreddits=("askreddit",))

    assert sorted(text.lower().strip(".") for text in store.table(output["sample"])["text"]) == [
        "also fine",
        "fair game",
    ]
    assert drops(output, UNIT) == {
        "deleted or removed": 1,
        "by a bot, or a moderator's notice": 1,
        "from a studied thread": 5,
        "a copy of a studied answer": 1,
        "a repeat of another text": 1,
    }


def test_the_earliest_months_fill_the_sample_and_held_out_text_is_from_other_threads(threads, store):
    threads.thread("question", (3, 2, 1))
    threads.comment("old", "[deleted]", subreddit="AskReddit", day="2019-11-30")
    for month, comments in (("01", 10), ("02", 60), ("03", 60)):
        chatter(threads, month, comments)
    sample = store.table(drawn(threads, 20)["sample"])
    trained, held_out = sample.filter(held_out=False), sample.filter(held_out=True)

    assert (trained.height, held_out.height) == (20, 2)
    assert not set(trained["post_id"]) & set(held_out["post_id"])
    assert set(sample["text"].str.head(2)) == {"01", "02"}
    assert trained["text"].str.starts_with("01").sum() >= 8


def test_a_later_month_leaves_a_full_sample_byte_for_byte_even_if_it_copies_it_or_revives_its_threads(threads, store):
    threads.thread("question", (3, 2, 1), subreddit="AskReddit")
    chatter(threads, "01", 40)
    for number in range(20):
        threads.thread(f"t01x{number}", subreddit="AskReddit", day="2020-01-05")
    before = drawn(threads, 20, subreddits=("askreddit",))["sample"]
    thread, text = store.table(before).filter(held_out=False).select("post_id", "text").row(0)
    chatter(threads, "02", 40)
    threads.comment("question", text, subreddit="AskReddit", day="2020-02-01")
    threads.comment(thread, score=9, subreddit="AskReddit", day="2020-02-01")

    assert drawn(threads, 20, subreddits=("askreddit",))["sample"].digest == before.digest


def test_a_store_without_training_text_gives_an_empty_sample(threads):
    threads.thread("question", (3, 2, 1))

    assert drawn(threads, 20).metrics == {"comments": 0, "held_out": 0}


def test_a_file_gives_the_same_sample_however_it_was_saved(threads, store, tmp_path):
    threads.thread("question", (3, 2, 1))
    lines = [*TEXTS, "answer 1", "[removed]", "", TEXTS[0]]
    table = pl.DataFrame({"id": range(len(lines)), "body": lines})
    files = {
        "plain.txt": "\n".join(lines).encode(),
        "notepad.TXT": "\r\n".join(reversed(lines)).encode("utf-16"),
        "excel.csv": table.select("body", "id").write_csv(include_bom=True, line_terminator="\r\n").encode(),
        "records.jsonl": "\n".join(json.dumps({"body": line, "n": 1}) for line in lines).encode(),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    table.write_parquet(tmp_path / "table.parquet")
    samples = [drawn(threads, 100, tmp_path / name)["sample"] for name in (*files, "table.parquet")]

    assert len({sample.digest for sample in samples}) == 1
    assert sorted(store.table(samples[0])["text"]) == sorted(TEXTS)


@pytest.mark.parametrize(
    ("name", "data", "complaint"),
    [
        ("absent.txt", None, "There is no file"),
        ("texts.docx", b"PK", "Give a .txt"),
        ("texts.txt", "café".encode("latin-1"), "not in UTF-8"),
        ("texts.txt", b"\n \n", "has no text"),
        ("texts.csv", b"text\nhello\n", "column named `body`"),
        ("texts.jsonl", b'{"text": "hello"}', "column named `body`"),
        ("texts.parquet", b"not parquet", "Cannot read"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, name, data, complaint):
    if data:
        (tmp_path / name).write_bytes(data)

    with pytest.raises(SubgroundError, match=complaint):
        TextFile.find(str(tmp_path / name)).texts()


def test_only_a_whole_checkpoint_is_restored(any_store, tmp_path):
    checkpoints, local = StoredCheckpoints(any_store, "job/checkpoints"), tmp_path / "local"
    local.mkdir()
    assert not checkpoints.restore(local)
    for step in (9, 10):
        (local / "state.json").write_text(f"step {step}")
        checkpoints.save(local, step)
    (local / "state.json").unlink()
    any_store.write("job/checkpoints/000000011-killed/state.json", b"ste")

    assert checkpoints.restore(local)
    assert (local / "state.json").read_text() == "step 10"

    (local / "state.json").unlink()
    (kept,) = (
        path for path in any_store.list("job/checkpoints") if "killed" not in path and path.endswith("/state.json")
    )
    any_store.write(kept, b"step 1O")
    assert not checkpoints.restore(local)
    assert not list(local.iterdir())
