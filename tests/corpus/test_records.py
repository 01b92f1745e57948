"""What each field of a record becomes."""

from datetime import UTC, datetime, timedelta
from hashlib import blake2s, sha256

import polars as pl
import pytest

from subground.corpus import Corpus, ingest
from subground.store import Store
from tests.corpus.dumps import NEW_YEAR, by_id, comment, ingested, plain_records, plain_row, post

HOUR = timedelta(hours=1)
CAPTURES = {"updated_on": NEW_YEAR + 7200, "retrieved_on": NEW_YEAR + 3600, "retrieved_utc": NEW_YEAR + 10800}

COMMENTS = [
    *(
        ({"created_utc": time}, {"created": datetime(2024, 1, 1, tzinfo=UTC)})
        for time in (str(NEW_YEAR), NEW_YEAR + 0.0)
    ),
    ({"subreddit": "askSingapore"}, {"subreddit": "asksingapore"}),
    ({"score": -4}, {"score": -4}),
    ({"score": None}, {"score": None}),
    *(({"edited": edited}, {"edited": True}) for edited in (True, NEW_YEAR, NEW_YEAR + 0.5)),
    ({"edited": False}, {"edited": False}),
    ({"parent_id": "t3_p1"}, {"top_level": True, "post_id": "p1"}),
    ({"parent_id": None}, {"top_level": True}),
    ({"parent_id": "t1_abc"}, {"top_level": False, "post_id": "p1"}),
    ({"parent_id": 41234567890}, {"top_level": False}),
    ({"author": "[deleted]"}, {"author": None, "removed": False, "bot": False}),
    *(({"body": body}, {"body": None, "removed": True}) for body in ("[deleted]", "[removed]")),
    ({"body": "It said [deleted]"}, {"body": "It said [deleted]", "removed": False}),
    ({"_meta": {"was_deleted_later": True}}, {"body": None, "removed": True}),
    ({"body": "&gt; a &lt; b &amp; &amp;gt; &quot;"}, {"body": "> a < b & &gt; &quot;"}),
    ({"body": "x" * 430_000}, {"body": "x" * 430_000}),
    ({"body": "a\u2028b\nc 😀"}, {"body": "a\u2028b\nc 😀"}),
    ({"body": "high \ud83d, low \ude00"}, {"body": "high \ufffd, low \ufffd"}),
    ({"body": "u/Ada, /u/b-o_1 and U/Cyd."}, {"body": "u/someone, /u/someone and U/someone."}),
    ({"body": r"(u/the\_real\_ada)"}, {"body": "(u/someone)"}),
    ({"body": "https://reddit.com/user/Ada/posts"}, {"body": "https://reddit.com/user/someone/posts"}),
    ({"body": "menu/wine, déçu/heureux, u/s"}, {"body": "menu/wine, déçu/heureux, u/s"}),
    ({"_meta": {"retrieved_2nd_on": NEW_YEAR + 129_600}, **CAPTURES}, {"score_age": 36 * HOUR}),
    ({"_meta": {"retrieved_2nd_on": 0}, **CAPTURES}, {"score_age": 2 * HOUR}),
    (CAPTURES | {"updated_on": None}, {"score_age": HOUR}),
    ({"retrieved_utc": NEW_YEAR + 10800}, {"score_age": 3 * HOUR}),
    ({}, {"score_age": None, "moderator": False, "stickied": False, "is_submitter": False, "edited": False}),
    ({"distinguished": "moderator"}, {"moderator": True}),
    ({"stickied": True, "is_submitter": True}, {"stickied": True, "is_submitter": True}),
    *(
        ({"author": name}, {"bot": True})
        for name in ("AutoModerator", "Judgement_Bot_AITA", "AmItheAsshole-ModTeam", "AITA_Mod", "RemindMeBot")
    ),
    *(({"author": name}, {"bot": False}) for name in ("Talbot", "botanist", "bottle_rocket", "modest")),
]
POSTS = [
    ({}, {"body": "", "removed": False}),
    ({"selftext": None, "author": None}, {"body": "", "removed": False, "author": None}),
    ({"title": "Salt &amp; u/Ada?", "selftext": "[removed]"}, {"title": "Salt & u/someone?", "body": None}),
    ({"selftext": "Secret", "_meta": {"was_deleted_later": True}}, {"title": None, "body": None, "removed": True}),
]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    records = [comment(f"c{n}", **fields) for n, (fields, _) in enumerate(COMMENTS)]
    records += [post(f"p{n}", **fields) for n, (fields, _) in enumerate(POSTS)]
    corpus = ingested(Store.open(folder / "store", create=True), folder / "both kinds.txt", records)
    return by_id(corpus.comments()) | by_id(corpus.posts())


@pytest.mark.parametrize(
    ("id", "expected"),
    [
        pytest.param(f"{kind}{n}", expected, id=ascii(fields)[:60])
        for kind, cases in {"c": COMMENTS, "p": POSTS}.items()
        for n, (fields, expected) in enumerate(cases)
    ],
)
def test_a_field_means_the_same_in_every_era(rows, id, expected):
    assert {name: rows[id][name] for name in expected} == expected


def test_no_name_or_deleted_text_reaches_the_store(store, tmp_path):
    records = [
        comment(1, author="Wendolyn", body="Ask u/Hieronymus"),
        comment(2, body="Regrettable", _meta={"was_deleted_later": True}),
    ]
    ingested(store, tmp_path / "dump.jsonl", records)
    kept = "".join(
        str(pl.read_parquet(store.full(path)).rows() if path.endswith(".parquet") else store.read(path))
        for path in store.list("stages")
    ).lower()
    assert "ask u/someone" in kept
    assert not [secret for secret in ("wendolyn", "hieronymus", "regrettable") if secret in kept]


def test_every_real_dump_gives_the_rows_of_a_plain_reader(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("SUBGROUND_PSEUDONYM_KEY", "one key for all these stores")
    paths = sorted(path for path in (real_data / "dumps").rglob("*") if path.is_file())
    assert len(paths) >= 11
    for path in paths:
        records = plain_records(path)
        names = sorted({record["subreddit"] for record in records})
        corpus = Corpus(Store.open(tmp_path / path.name, create=True))
        ingest(path, corpus.store, names if path.name.startswith(("RC_", "RS_")) else None)
        found = by_id(corpus.posts().drop("bot")) | by_id(corpus.comments().drop("bot"))
        assert found == {record["id"]: plain_row(record, plain_pseudonym) for record in records}, path.name


def plain_pseudonym(name):
    key = sha256(b"one key for all these stores").hexdigest()[:32]
    return blake2s((key + name.lower()).encode()).hexdigest()[:16]
