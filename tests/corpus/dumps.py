"""Small dumps for the tests, and a plain reader that says what they should give."""

import bz2
import gzip
import json
import lzma
import re
from datetime import UTC, datetime, timedelta

import zstandard

from subground.corpus import Corpus, ingest

NEW_YEAR = 1_704_067_200  # 2024-01-01
DAY = 86_400


def zstd(data, window_log=21):
    """With no size in its header, as the real files are written, so that the decoder needs the whole window."""
    parameters = zstandard.ZstdCompressionParameters(compression_level=1, window_log=window_log)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return stream.compress(data) + stream.flush()


COMPRESS = {".zst": zstd, ".bz2": bz2.compress, ".xz": lambda data: lzma.compress(data, preset=0), ".gz": gzip.compress}


def comment(id, **fields):
    return {
        "id": str(id),
        "subreddit": "AskUK",
        "author": "Ada",
        "created_utc": NEW_YEAR,
        "body": f"Comment {id}",
        "score": 1,
        "link_id": "t3_p1",
        "parent_id": "t3_p1",
    } | fields


def post(id, **fields):
    return {
        "id": str(id),
        "subreddit": "AskUK",
        "author": "Bo",
        "created_utc": NEW_YEAR,
        "title": f"Post {id}?",
        "selftext": "",
        "score": 1,
    } | fields


def lines(records):
    """Records become JSON; bytes are taken as they are."""
    return b"".join(
        (record if isinstance(record, bytes) else json.dumps(record).encode()) + b"\n" for record in records
    )


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(COMPRESS.get(path.suffix, bytes)(records if isinstance(records, bytes) else lines(records)))
    return path


def ingested(store, path, records, **options):
    ingest(write(path, records), store, **options)
    return Corpus(store)


def by_id(frame):
    rows = frame.collect().to_dicts()
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row for row in rows}


def ids(frame):
    return sorted(frame.select("id").collect()["id"])


def plain_records(path):
    opener = {".zst": lambda file: zstandard.open(file, dctx=zstandard.ZstdDecompressor(max_window_size=2**31))}
    with (opener | {".bz2": bz2.open}).get(path.suffix, lambda file: file.open("rb"))(path) as file:
        return [json.loads(line) for line in file.read().split(b"\n") if line.strip()]


def plain_row(record, pseudonym):
    """The row that docs/dumps.md promises for a record, less `bot`."""
    meta = record.get("_meta", {})
    created = int(float(record["created_utc"]))
    times = [meta.get("retrieved_2nd_on"), *map(record.get, ("updated_on", "retrieved_on", "retrieved_utc"))]
    captured = next(filter(None, times), None)
    text = record["body"] if "link_id" in record else record.get("selftext") or ""
    removed = text in ("[deleted]", "[removed]") or meta.get("was_deleted_later", False)
    row = {
        "id": record["id"],
        "subreddit": record["subreddit"].lower(),
        "author": None if record.get("author") in (None, "[deleted]") else pseudonym(record["author"]),
        "created": datetime.fromtimestamp(created, UTC),
        "body": None if removed else _plain_text(text),
        "removed": removed,
        "score": record.get("score"),
        "score_age": timedelta(seconds=captured - created) if captured and captured >= created else None,
        "edited": bool(record.get("edited")),
        "moderator": bool(record.get("distinguished")),
        "stickied": bool(record.get("stickied")),
    }
    if "link_id" not in record:
        return row | {"title": None if meta.get("was_deleted_later") else _plain_text(record["title"])}
    return row | {
        "post_id": record["link_id"][3:],
        "top_level": record["parent_id"] in (None, record["link_id"]),
        "is_submitter": bool(record.get("is_submitter")),
    }


def _plain_text(text):
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return re.sub(r"(?<![^\W_])(u/|reddit\.com/user/)(?:[A-Za-z0-9_-]|\\_){3,}", r"\1someone", text, flags=re.I)
