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


@stage("test.chapter", version=1)
def write(attempt, title):
    ChapterWriter(attempt, title).close()


def report(store, study, title):
    run = Runner(store)
    publish(run, [Study(name=study, chapter=run(write(title)), datasets={}, metrics={})], [], [], "")


def test_prune_keeps_dumps_rows_reports_current_studies_and_later_work(any_store):
    store = any_store
    ingest(FOLDER / "RS_2023-01.zst", store)
    posts = open_store(store.url).posts().collect()
    store.write("rows/replies/recipe/chunk.parquet", b"paid")
    for study, title in [("a", "old"), ("b", "current b"), ("a", "current a")]:
        report(store, study, title)
    store.write(abandoned := f"{write('current a').folder}/0123456789ab/half.parquet", b"?")
    time.sleep(0.05)
    Runner(store)(write("unreported"))

    before = store.list("")
    planned = prune(store, dry_run=True)
    assert store.list("") == before
    assert prune(store) == planned
    removed = set(before) - set(store.list(""))
    assert abandoned in removed
    assert all(path.startswith("stages/") for path in removed)
    titles = ["old", "current a", "current b", "unreported"]
    assert [title for title in titles if write(title).finished(store)] == titles[1:]
    assert open_store(store.url).posts().collect().equals(posts)


def test_prune_waits_for_a_run(store):
    with lease(store, write("busy").folder, "busy"), pytest.raises(SubgroundError, match="A run is working"):
        prune(store)
