"""Reading the corpus back: duplicates, extracts, the layout, damage and pseudonyms."""

import itertools
import os
import random
import shutil
from dataclasses import replace
from pathlib import Path

import duckdb
import polars as pl
import pytest

from subground.corpus import Corpus, Extract, extract, ingest, ingestion, parts, sources
from subground.corpus.pseudonyms import KEY_FILE, KEY_VARIABLE
from subground.corpus.schema import SCHEMAS
from subground.errors import SubgroundError
from subground.store import Store, fingerprint
from tests.corpus.dumps import DAY, NEW_YEAR, by_id, comment, ids, ingested, post, write

KEY = "sixteen characters or more"


def new_store(folder, name):
    return Store.open(folder / f"store-{name}", create=True)


def test_the_latest_capture_wins_in_any_order_of_ingestion(tmp_path):
    early = [comment(1, score=1, retrieved_on=NEW_YEAR + 60), comment(2, score=1), comment(3, body="One edition")]
    late = [comment(1, score=2, retrieved_on=NEW_YEAR + DAY), comment(3, body="Two edition"), comment(4)] * 2
    latest = [
        comment(1, score=0, retrieved_on=NEW_YEAR + 9, _meta={"retrieved_2nd_on": NEW_YEAR + 2 * DAY}),
        comment(2, score=5, retrieved_on=NEW_YEAR, created_utc=NEW_YEAR - 40 * DAY),
    ]
    dumps = [write(tmp_path / f"{number}.zst", records) for number, records in enumerate([early, late, latest])]
    results = []
    for number, order in enumerate(itertools.permutations(dumps)):
        store = new_store(tmp_path, number)  # each has its own key
        for dump in order:
            ingest(dump, store)
        results.append(by_id(Corpus(store).comments().drop("author")))
    assert {id: row["score"] for id, row in results[0].items()} == {"1": 0, "2": 5, "3": 1, "4": 1}
    assert all(result == results[0] for result in results)


def test_duplicates_collapse_across_slices_of_ids_and_under_a_filter(store, tmp_path, monkeypatch):
    monkeypatch.setattr(extract, "ROWS_AT_ONCE", 200)
    chance, best = random.Random(0), {}
    for edition in range(3):
        scores = {number: chance.randrange(10**6) for number in chance.sample(range(600), 400)}
        records = [comment(n, score=score, retrieved_on=NEW_YEAR + score) for n, score in scores.items()]
        corpus = ingested(store, tmp_path / f"{edition}.zst", [*records, comment(edition, subreddit="aaa")])
        best |= {str(number): max(score, best.get(str(number), 0)) for number, score in scores.items()}
    comments = corpus.extract("askuk").comments(store)
    assert {id: row["score"] for id, row in by_id(comments).items()} == best
    assert ids(comments.filter(pl.col("score") < 500_000)) == sorted(id for id in best if best[id] < 500_000)


def test_threads_join_across_months(store, tmp_path):
    ingested(store, tmp_path / "RC_2024-01.zst", [comment(1, link_id="t3_abc")])
    corpus = ingested(store, tmp_path / "RS_2023-12.zst", [post("abc", created_utc=NEW_YEAR - 1)])
    assert ids(corpus.comments().join(corpus.posts(), left_on="post_id", right_on="id")) == ["1"]


def test_frames_have_the_documented_columns_with_or_without_rows(store, tmp_path):
    corpus = ingested(store, tmp_path / "dump", [comment(1), post(1)])
    for found in (corpus.extract("askuk"), corpus.extract("pics"), corpus.extract([])):
        assert found.posts(store).collect().schema == SCHEMAS["posts"]
        assert found.comments(store).collect().schema == SCHEMAS["comments"]
    assert ids(corpus.extract([]).comments(store)) == []
    assert Corpus(new_store(tmp_path, "empty")).subreddits().schema == corpus.subreddits().schema


def test_an_extract_is_the_same_whatever_else_arrives_and_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    january = write(tmp_path / "RC_2024-01.zst", [comment(1), comment(2, subreddit="pics")])
    requests = [(january, ["askuk"]), (january, ["askuk", "pics"]), (write(tmp_path / "uk", [comment(3)]), None)]
    unrelated = [
        (write(tmp_path / "nyc", [comment(4, subreddit="AskNYC", synthetic=True)]), None),
        (write(tmp_path / "later", [comment(5, created_utc=NEW_YEAR + 40 * DAY)]), None),
        (shutil.copy(tmp_path / "uk", tmp_path / "copy"), None),
    ]
    extracts = []
    for number, order in enumerate([requests, unrelated + requests[::-1]]):
        corpus = Corpus(new_store(tmp_path, number))
        for dump, names in order:
            ingest(dump, corpus.store, names)
        extracts.append(corpus.extract(["r/AskUK"], until="2024-01-31"))
    assert fingerprint(extracts[0]) == fingerprint(extracts[1])
    sent = Extract.model_validate_json(extracts[1].model_dump_json())
    assert (len(sent.comment_files), ids(sent.comments(corpus.store)), sent.synthetic) == (2, ["1", "3"], False)
    assert corpus.extract(["askuk", "asknyc"]).synthetic
    counts = corpus.subreddits().select("subreddit", "posts", "comments").rows()
    assert counts == [("asknyc", 0, 1), ("askuk", 0, 3), ("pics", 0, 1)]
    names = [("RC_2024-01.zst", 2), ("copy", 1), ("later", 1), ("nyc", 1), ("uk", 1)]
    assert [(source.name, source.rows) for source in corpus.sources()] == names


def test_many_small_subreddits_and_months_share_a_file(store, tmp_path):
    records = [comment(n, subreddit=f"small{n % 500}", created_utc=NEW_YEAR - n * DAY) for n in range(3000)]
    corpus = ingested(store, tmp_path / "dump.zst", records)
    assert len([path for path in store.list("stages") if "comments-" in path]) == 1
    assert len(ids(corpus.extract("small7").comments(store))) == 6


def test_one_subreddit_or_month_of_a_large_dump_is_in_a_few_files_that_duckdb_reads(store, tmp_path, monkeypatch):
    monkeypatch.setattr("subground.corpus.blocks.BLOCK_BYTES", 40_000)
    monkeypatch.setattr("subground.corpus.reading.BATCH_BYTES", 1)
    monkeypatch.setattr(parts, "HELD_BYTES", 50_000)
    monkeypatch.setattr(parts, "OWN_FILE_BYTES", 5000)
    names = ["askuk", "pics"]
    records = [comment(n, subreddit=names[n % 2], created_utc=NEW_YEAR + n // 10 * DAY) for n in range(2000)]
    corpus = ingested(store, tmp_path / "dump.zst", records)
    january = corpus.extract("askuk", until="2024-01-31")
    assert len(january.comment_files) == 1 < len(corpus.extract("askuk").comment_files)
    files = [store.url_of(file.path) for file in january.comment_files]
    query = "SELECT list(DISTINCT subreddit), count(*) FILTER (epoch(created) < ?) FROM read_parquet(?)"
    assert duckdb.execute(query, [NEW_YEAR + 31 * DAY, files]).fetchone() == (["askuk"], 155)


def test_rows_outlive_their_dump_and_the_code_that_read_them(store, tmp_path, monkeypatch):
    ingested(store, tmp_path / "gone.zst", [comment(1)])
    corpus = ingested(store, tmp_path / "kept.zst", [comment(2)])
    (tmp_path / "gone.zst").unlink()
    monkeypatch.setattr(ingestion, "ingest_file", replace(sources.ingest_file, version=sources.VERSION + 1))
    for module in (sources, ingestion):
        monkeypatch.setattr(module, "VERSION", sources.VERSION + (module is sources))
    monkeypatch.setattr("subground.corpus.records._ENTITIES", {"Comment": "Reread"})
    assert not ingest(tmp_path / "kept.zst", store).files[0].cached
    assert {id: row["body"] for id, row in by_id(corpus.comments()).items()} == {"1": "Comment 1", "2": "Reread 2"}
    assert len(corpus.extract("askuk").comment_files) == 2


DAMAGE = {
    "a part is deleted": ("*/comments-*", Path.unlink),
    "a part is cut": ("*/comments-*", lambda path: os.truncate(path, 100)),
    "a part is overwritten": ("*/comments-*", lambda path: path.write_bytes(path.read_bytes()[::-1])),
    "the manifest is cut": ("manifest-*", lambda path: os.truncate(path, 100)),
    "the manifest is deleted": ("manifest-*", Path.unlink),
    "the job's folder is deleted": ("manifest-*", lambda path: shutil.rmtree(path.parent)),
}


@pytest.mark.parametrize("moved", [False, True], ids=["in place", "moved"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_source_is_an_error_that_names_the_dump_until_it_is_ingested_again(store, tmp_path, damage, moved):
    dump = tmp_path / "RC_2024-01.zst"
    corpus = ingested(store, dump, [comment(1), comment(2, subreddit="pics")], subreddits=["pics"])
    pattern, harm = DAMAGE[damage]
    harm(next(Path(store.root).glob(f"stages/*/*/{pattern}")))
    for read in (corpus.comments, corpus.subreddits, lambda: corpus.extract("pics")):
        with pytest.raises(SubgroundError, match=r"RC_2024-01\.zst are damaged or missing\. Ingest that dump again"):
            read()
    if moved:
        (tmp_path / "moved").mkdir()
        dump = dump.rename(tmp_path / "moved" / dump.name)
    ingest(dump, store)
    assert ids(corpus.comments()) == ["1", "2"]


def test_a_pseudonym_is_the_same_in_every_file_and_differs_between_stores(store, tmp_path):
    ingested(store, tmp_path / "posts", [post(1, author="ADA")])
    corpus = ingested(store, tmp_path / "comments", [comment(1, author="Ada"), comment(2, author="Bo")])
    authors = {id: row["author"] for id, row in by_id(corpus.comments()).items()}
    assert by_id(corpus.posts())["1"]["author"] == authors["1"] == corpus.pseudonym("u/ada") != authors["2"]
    assert Corpus(new_store(tmp_path, "other")).pseudonym("Ada") != authors["1"]
    assert Path(store.full(KEY_FILE)).parent.stat().st_mode & 0o077 == 0


def test_a_missing_or_different_key_stops_the_run_until_it_is_restored(store, tmp_path, monkeypatch):
    corpus = ingested(store, dump := tmp_path / "dump", [comment(1)])
    key, pseudonym = store.read(KEY_FILE), corpus.pseudonym("Ada")
    store.remove(KEY_FILE)
    with pytest.raises(SubgroundError, match=r"key of .* is missing"):
        ingest(dump, store)
    assert store.read_if_there(KEY_FILE) is None
    for wrong, message in {KEY: "is not the one", "short": "is too short"}.items():
        monkeypatch.setenv(KEY_VARIABLE, wrong)
        with pytest.raises(SubgroundError, match=message):
            ingest(dump, store)
    monkeypatch.setenv(KEY_VARIABLE, key.decode() + "\n")
    assert ingest(dump, store).files[0].cached
    assert corpus.pseudonym("Ada") == pseudonym


def test_a_key_from_the_environment_is_never_stored(store, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    ingested(store, tmp_path / "dump", [comment(1)])
    assert not [path for path in Path(store.root).rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert not store.list("private")
