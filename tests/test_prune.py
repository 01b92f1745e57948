import time

import pytest

from subground import ingest, open_store
from subground.errors import SubgroundError
from subground.prune import prune
from subground.report.chapter import ChapterWriter, Study
from subground.report.publish import publish
from subground.sample import FOLDER
from subground.store import Runner, stage
from subground.store.lease import lease


def write(study, title):
    return stage(f"{study}.chapter", version=1)(lambda attempt, title: ChapterWriter(attempt, title).close())(title)


def report(store, study, title):
    run = Runner(store)
    publish(run, [Study(name=study, chapter=run(write(study, title)), datasets={}, metrics={})], [], [], "")
    time.sleep(0.02)


def test_prune_keeps_dumps_rows_reports_current_studies_and_later_work(any_store):
    store = any_store
    ingest(FOLDER / "RS_2023-01.zst", store)
    posts = open_store(store.url).posts().collect()
    store.write("rows/replies/recipe/chunk.parquet", b"paid")
    report(store, "a", "old")
    report(store, "b", "current")
    Runner(store)(write("b", "unreported"))
    store.write(checkpoint := f"{write('b', 'stopped').folder}/checkpoints/1", b"hours of work")
    report(store, "a", "current")
    store.write(abandoned := f"{write('a', 'current').folder}/0123456789ab/half.parquet", b"?")

    before = store.list("")
    planned = prune(store, dry_run=True)
    assert store.list("") == before
    assert prune(store) == planned
    removed = set(before) - set(store.list(""))
    assert abandoned in removed
    assert checkpoint not in removed
    assert all(path.startswith("stages/") for path in removed)
    jobs = [write("a", "old"), write("a", "current"), write("b", "current"), write("b", "unreported")]
    assert [bool(job.finished(store)) for job in jobs] == [False, True, True, True]
    assert open_store(store.url).posts().collect().equals(posts)


@pytest.mark.parametrize("held", ["runs/one", "stages/a.chapter/one"])
def test_prune_waits_for_a_run(store, held):
    with lease(store, held, "busy"), pytest.raises(SubgroundError, match="A run is working"):
        prune(store)
