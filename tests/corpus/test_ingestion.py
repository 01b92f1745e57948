"""Which files and rows are ingested, and what a later ingestion does."""

import signal
import subprocess
import sys
from datetime import date

import pytest

import subground
from subground.corpus import Corpus, find_dumps, ingest, reading, sources
from subground.corpus.ingestion import files_at_once, ingest_dumps
from subground.corpus.settings import Ingestion, Scope
from subground.errors import SubgroundError
from subground.store import Runner, Store
from tests.corpus.dumps import DAY, NEW_YEAR, by_id, comment, ids, ingested, lines, post, write, zstd

MIXED = [comment(name, subreddit=name) for name in ("AskUK", "AmItheAsshole", "AskReddit", "pics", "AskUKers")]


@pytest.fixture
def reads(monkeypatch):
    """The names of the dumps that have been read."""
    names, run = [], reading.Reading.run
    monkeypatch.setattr(reading.Reading, "run", lambda self: names.append(self.dump.name) or run(self))
    return names


def given(corpus):
    return dict(corpus.subreddits().select("subreddit", "given").iter_rows())


@pytest.mark.parametrize("name", ["RC_2024-01.zst", "RS_v2_2008-01.xz", "RC_2024-01"])
def test_a_monthly_file_gives_the_studies_subreddits(store, tmp_path, name):
    corpus = ingested(store, tmp_path / name, MIXED)
    assert given(corpus) == {"amitheasshole": False, "askreddit": False, "askuk": False}


def test_any_other_file_is_kept_whole(store, tmp_path):
    corpus = ingested(store, tmp_path / "Ask_UK_comments.zst", MIXED)
    assert given(corpus) == {record["subreddit"].lower(): True for record in MIXED}


def test_names_match_in_any_case_and_one_that_matches_nothing_is_reported(store, tmp_path, caplog):
    result = ingest(write(tmp_path / "RC_2024-01.zst", MIXED), store, ["r/askuk", "/r/PICS/", "AskUKK"])
    assert ids(Corpus(store).comments()) == ["AskUK", "pics"]
    assert result.notices == caplog.messages == ["r/askukk matches nothing in these dumps. Check its spelling."]


def test_a_monthly_file_that_gives_nothing_says_so(store, tmp_path):
    (notice,) = ingest(write(tmp_path / "RC_2006-01.zst", MIXED[3:]), store).notices
    assert "RC_2006-01.zst has no rows of the studies' subreddits" in notice


def test_both_days_are_included(store, tmp_path):
    times = {"before": -1, "first": 0, "last": 2 * DAY - 1, "after": 2 * DAY}
    records = [comment(name, created_utc=NEW_YEAR + offset) for name, offset in times.items()]
    corpus = ingested(store, tmp_path / "dump", records, since="2024-01-01", until=date(2024, 1, 2))
    assert ids(corpus.comments()) == ["first", "last"]
    ingest(tmp_path / "dump", store)
    assert ids(corpus.comments()) == sorted(times)
    assert ids(corpus.extract("askuk", "2024-01-01", "2024-01-02").comments(store)) == ["first", "last"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dumps": "nowhere.zst"}, "There is no dump at nowhere.zst"),
        ({"dumps": "nowhere/*.zst"}, "There is no dump at nowhere"),
        ({"subreddits": ["AskUK,AskNYC"]}, "is not the name of a subreddit"),
        ({"since": "01/02/2024"}, "Use YYYY-MM-DD"),
        ({"since": "2024-02-01", "until": "2024-01-01"}, "is after until"),
    ],
)
def test_a_mistake_in_the_call_is_one_line_and_starts_no_store(tmp_path, options, message):
    with pytest.raises(SubgroundError, match=message) as raised:
        subground.ingest(**{"dumps": write(tmp_path / "dump", MIXED), "store": tmp_path / "store"} | options)
    assert "\n" not in str(raised.value)
    assert not (tmp_path / "store").exists()


def test_folders_and_globs_give_their_dumps_and_report_the_rest(tmp_path):
    folder = tmp_path / "reddit [2024]"
    for name in ("comments/RC_2024-01.zst", "RS_2024-01.zst", "._RS_2024-01.zst", "RC_2024-02.zst.part", "README"):
        write(folder / name, [comment(name)])
    (folder / "linked.jsonl").symlink_to(write(tmp_path / "far/away.jsonl", [comment("linked")]))
    for _ in range(2):  # the second time, the folder holds a store
        result = ingest([folder, folder / "RS_2024-01.zst"], folder / "store")
        assert ids(subground.open_store(folder / "store").comments()) == [
            "RS_2024-01.zst",
            "comments/RC_2024-01.zst",
            "linked",
        ]
        assert result.notices == [f"Skipped what is not named like a dump in {folder}: RC_2024-02.zst.part, README."]
    assert [dump.name for dump in find_dumps(f"{tmp_path}/*/**/R?_*.zst")] == ["RS_2024-01.zst", "RC_2024-01.zst"]
    assert find_dumps(tmp_path / "not yet") == []


def test_dumps_stream_from_s3_into_a_store_on_s3(bucket, reads):
    dumps = Store(f"{bucket}/dumps")
    dumps.write("2024/RC_2024-01.zst", zstd(lines(MIXED)))
    dumps.write("AskUK_comments.jsonl", lines([comment("AskUK", score=7, retrieved_on=NEW_YEAR)]))
    for location in (f"{bucket}/dumps", f"{bucket}/dumps/", f"{bucket}/dumps/*/*.zst"):
        ingest(location, f"{bucket}/store")
    rows = by_id(subground.open_store(f"{bucket}/store").comments())
    assert {id: row["score"] for id, row in rows.items()} == {"AskUK": 7, "AmItheAsshole": 1, "AskReddit": 1}
    assert sorted(reads) == ["AskUK_comments.jsonl", "RC_2024-01.zst"]
    with pytest.raises(SubgroundError, match=f"{bucket}-missing"):
        ingest(f"{bucket}-missing/dumps", f"{bucket}/store")


def test_an_unchanged_file_is_read_again_only_for_rows_that_the_store_lacks(store, tmp_path, reads):
    corpus = ingested(store, path := tmp_path / "RC_2024-01.zst", MIXED)
    assert ingest(path, store).files[0].cached
    assert ingest(path, store, ["AskUK"], since="2024-01-01").files[0].cached
    assert (len(reads), given(corpus)) == (1, {"amitheasshole": False, "askreddit": False, "askuk": True})
    assert not ingest(path, store, ["pics"]).files[0].cached
    assert (len(reads), ids(corpus.comments())) == (2, ["AmItheAsshole", "AskReddit", "AskUK", "pics"])


def test_a_different_file_under_a_known_name_is_merged(store, tmp_path):
    ingested(store, tmp_path / "r_AskUK_comments.jsonl", [comment(1), comment(2)])
    corpus = ingested(store, tmp_path / "r_AskUK_comments.jsonl", [comment(2), comment(3)])
    assert ids(corpus.comments()) == ["1", "2", "3"]


def test_a_file_that_grows_while_it_is_read_adds_nothing(store, tmp_path, monkeypatch):
    path, run = write(tmp_path / "dump.jsonl", MIXED[:2]), reading.Reading.run
    monkeypatch.setattr(reading.Reading, "run", lambda self: (run(self), write(path, MIXED))[0])
    with pytest.raises(SubgroundError, match=r"dump\.jsonl is still being written"):
        ingest(path, store)
    assert ids(Corpus(store).comments()) == []


def test_a_run_reports_a_bad_file_and_has_a_job_for_each(store, tmp_path):
    good, bad = write(tmp_path / "good.zst", [comment(1), post(1)]), write(tmp_path / "bad.zst", b"Not found")
    result = ingest_dumps(run := Runner(store), [good, bad], Ingestion())
    assert [(file.url, file.posts, file.comments) for file in result.files] == [(str(good), 1, 1)]
    assert list(result.failures) == [str(bad)]
    assert [ran.name for ran in run.history] == ["corpus.ingest (good.zst)"]


def test_a_job_survives_the_trip_to_another_worker(tmp_path):
    job = sources.ingest_file(find_dumps(write(tmp_path / "dump", MIXED))[0], Scope(since=date(2020, 1, 1)))
    sent = {name: type(value).model_validate_json(value.model_dump_json()) for name, value in job.arguments.items()}
    assert sources.ingest_file(**sent).fingerprint == job.fingerprint


@pytest.mark.parametrize(
    ("memory_gb", "workers", "expected"), [(1, 8, 1), (6, 8, 2), (7.5, 8, 3), (64, 8, 4), (64, 2, 2)]
)
def test_files_run_at_once_as_far_as_their_windows_fit(tmp_path, memory_gb, workers, expected):
    for number, window_log in enumerate([20, 31, 20, 31]):
        (tmp_path / f"{number}.zst").write_bytes(zstd(lines(MIXED), window_log))
    assert files_at_once(find_dumps(tmp_path), Ingestion(memory_gb=memory_gb, workers=workers)) == expected


KILLED_AT_EACH_WRITE = """
import itertools, os, signal, sys
import fsspec.implementations.local as local
import duckdb, hyperscan, polars, pyarrow.compute
import subground.corpus.ingestion

def ingest_until(store, fatal):
    from subground.corpus import parts
    parts.HELD_BYTES = 1
    os.cpu_count = lambda: 1
    writes = itertools.count()

    def write(self, data):
        if next(writes) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return self.f.write(data)

    local.LocalFileOpener.write = write
    subground.ingest(sys.argv[1], store)

for fatal in itertools.count():
    if not (child := os.fork()):
        ingest_until(f"{sys.argv[2]}/{fatal}", fatal)
        os._exit(0)
    print(status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    sys.stdout.flush()
    if status != -signal.SIGKILL:
        break
"""


def test_killed_at_any_write_then_rerun_it_ends_with_the_same_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr("subground.store.files._WRITE_GRACE_SECONDS", 0)
    monkeypatch.setattr("subground.store.lease._POLL_SECONDS", 0)
    dump = write(tmp_path / "dump.zst", [*MIXED, post(1)])
    command = [sys.executable, "-c", KILLED_AT_EACH_WRITE, dump, tmp_path / "stores"]
    *killed, last = map(int, subprocess.run(command, capture_output=True, check=True, timeout=60).stdout.split())
    assert (set(killed), last) == ({-signal.SIGKILL}, 0)
    assert len(killed) >= 9

    def contents(number):
        corpus = subground.open_store(tmp_path / f"stores/{number}")
        names = {corpus.pseudonym(name): name for name in ("Ada", "Bo")}
        rows = by_id(corpus.posts()) | by_id(corpus.comments())
        return {id: row | {"author": names[row["author"]]} for id, row in rows.items()}

    undisturbed = contents(len(killed))
    assert len(undisturbed) == 6
    for number in range(len(killed)):
        ingest(dump, tmp_path / f"stores/{number}")
        assert contents(number) == undisturbed, f"killed at write {number}"
