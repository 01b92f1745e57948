import shutil
import threading
import time
from pathlib import Path
from typing import Annotated

import polars as pl
import pytest

from subground.errors import SubgroundError
from subground.section import RunOnly, Section
from subground.store import Attempt, File, Runner, Store, stage


class Counting(Section):
    upto: int = 10
    note: str = ""
    workers: Annotated[int, RunOnly] = 1


@stage("test.count", version=1)
def count(attempt: Attempt, settings: Counting):
    numbers = pl.DataFrame({"n": range(settings.upto)})
    odd = attempt.funnel.drop(numbers, "numbers", {"zero": pl.col("n") == 0, "even": pl.col("n") % 2 == 0})
    attempt.table("odd", odd, preview=["n"])


@stage("test.add", version=1)
def add(attempt: Attempt, numbers: File):
    attempt.metrics["sum"] = attempt.store.table(numbers)["n"].sum()


def rebuilt(store, **settings):
    run = Runner(store)
    total = run(add(run(count(Counting(**settings)))["odd"])).metrics["sum"]
    assert total == sum(range(1, settings.get("upto", 10), 2))
    return [ran.name for ran in run.history if not ran.cached]


def test_only_what_a_change_reaches_is_rebuilt(any_store):
    assert rebuilt(any_store) == ["test.count", "test.add"]
    assert rebuilt(any_store) == []
    assert rebuilt(any_store, workers=8) == []
    assert rebuilt(any_store, note="same numbers") == ["test.count"]
    assert rebuilt(any_store, upto=20) == ["test.count", "test.add"]


def test_each_dropped_row_is_counted_under_its_first_reason(store):
    steps = Runner(store)(count(Counting())).funnel
    assert [(step.reason, step.dropped, step.left) for step in steps] == [("zero", 1, 9), ("even", 4, 5)]


@pytest.mark.parametrize("damage", ["deleted", "cut", "flipped", "manifest cut"])
def test_a_damaged_output_is_rebuilt(any_store, damage):
    rebuilt(any_store)
    job = count(Counting())
    path = f"{job.folder}/manifest-0000.json" if damage == "manifest cut" else job.finished(any_store)["odd"].path
    data = any_store.read(path)
    time.sleep(0.02)
    if damage == "deleted":
        any_store.remove(path)
    else:
        any_store.write(path, data[:-1] + b"?" if damage == "flipped" else data[:-9])
    assert rebuilt(any_store) == ["test.count"]
    assert rebuilt(any_store) == []


def test_a_copied_store_stays_cached(store, tmp_path):
    rebuilt(store)
    shutil.copytree(store.root, tmp_path / "copy", copy_function=shutil.copyfile)
    assert rebuilt(Store.open(tmp_path / "copy")) == []


def test_a_changed_prompt_changes_the_fingerprint(tmp_path):
    prompt = tmp_path / "prompt.jinja"
    asking = stage("test.ask", version=1, reads=[prompt])(lambda attempt: None)
    prompt.write_text("one")
    before = asking().fingerprint
    prompt.write_text("two")
    assert asking().fingerprint != before


def test_two_runs_at_once_build_a_job_once(any_store):
    builds = []

    @stage("test.slow", version=1)
    def slow(attempt):
        builds.append(attempt.id)
        time.sleep(0.3)

    runners = [Runner(any_store) for _ in range(3)]
    threads = [threading.Thread(target=runner, args=[slow()]) for runner in runners]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(builds) == 1
    assert {runner.history[0].output.attempt for runner in runners} == set(builds)


def test_a_failed_job_leaves_no_files_and_stops_no_other(store):
    @stage("test.fail", version=1)
    def fail(attempt):
        attempt.write("half", b"done")
        raise SubgroundError("bad input")

    failure, output = Runner(store).each([fail(), count(Counting())], workers=2)
    assert str(failure) == "bad input"
    assert store.table(output["odd"]).height == 5
    assert not list(Path(store.root).rglob("half"))


def test_polars_scans_what_a_stage_wrote(any_store):
    output = Runner(any_store)(count(Counting()))
    assert any_store.scan([output["odd"]]).collect()["n"].to_list() == [1, 3, 5, 7, 9]


def test_the_first_writer_of_a_create_only_file_wins(any_store):
    assert [any_store.create_or_read("key", value) for value in (b"first", b"second")] == [b"first", b"first"]


def test_a_file_whose_creator_was_killed_before_writing_is_created_again(store):
    store.write("key", b"")
    assert store.create_or_read("key", b"second") == b"second"


def test_a_store_of_a_later_format_is_refused(store):
    store.write("format.json", b'{"version": 99}')
    with pytest.raises(SubgroundError, match="format 99"):
        Store.open(store.url)
