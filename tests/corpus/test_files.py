"""Formats, resaves, and files or lines that are damaged."""

import json
import random
import struct
import subprocess
import sys
import zipfile

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from subground.corpus import Corpus, blocks, ingest, reading, sieve
from subground.errors import SubgroundError
from subground.store import Store
from subground.store.manifest import standings
from tests.corpus.dumps import COMPRESS, by_id, comment, ids, ingested, lines, plain_row, post, write, zstd

THREE = [comment(1), comment(2, body="Café &amp; 😀"), comment(3)]
BODIES = {"1": "Comment 1", "2": "Café & 😀", "3": "Comment 3"}
WHOLE_OR_SIEVED = pytest.mark.parametrize("subreddits", [None, ["askuk"]], ids=["whole", "sieved"])


def bodies(store):
    return {id: row["body"] for id, row in by_id(Corpus(store).comments()).items()}


def noisy(count):
    """Comments that hardly compress, so that a file has many blocks."""
    chance = random.Random(0)
    return lines(comment(n, body=chance.randbytes(100).hex()) for n in range(count))


def elsewhere(count):
    return [comment(f"x{n}", subreddit="pics") for n in range(count)]


@pytest.mark.parametrize("suffix", COMPRESS)
def test_joined_streams_are_read_to_the_end_whatever_the_file_is_called(store, tmp_path, suffix):
    data = lines(THREE)
    ingested(store, tmp_path / "renamed", COMPRESS[suffix](data[:200]) + COMPRESS[suffix](data[200:-1]))
    assert bodies(store) == BODIES


def test_a_two_gibibyte_window_and_a_skippable_frame_are_read(store, tmp_path):
    frame = zstd(lines(THREE), window_log=31)
    assert zstandard.get_frame_parameters(frame).window_size == 2**31
    ingested(store, tmp_path / "dump", struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame)
    assert bodies(store) == BODIES


RESAVES = {
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "joined files with byte-order marks": lambda data: data.replace(b"\n", b"\n\xef\xbb\xbf"),
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n\n \t\n\r\n"),
    "no final newline": lambda data: data.rstrip(),
    "NUL bytes and spaces": lambda data: data.replace(b"\n", b" \0\0\n\0\0\0"),
}


@WHOLE_OR_SIEVED
@pytest.mark.parametrize("resave", RESAVES)
def test_an_ordinary_resave_gives_the_same_rows(store, tmp_path, monkeypatch, resave, subreddits):
    monkeypatch.setattr(sieve, "OPENING_LINES", 0)
    result = ingest(write(tmp_path / "dump.jsonl", RESAVES[resave](lines(THREE))), store, subreddits)
    assert (bodies(store), result.notices) == (BODIES, [])


SPACE = st.sampled_from(["", " ", "\t", "  "])


@st.composite
def written_records(draw):
    """Records, some of them crossposts, and their lines with any spacing and key order."""
    records, text = [], ""
    names = st.sampled_from(["AskUK", "askuk", "AskUKers", "pics"])
    for number in range(draw(st.integers(1, 8))):
        words = draw(st.text(max_size=20) | st.just('"subreddit":"AskUK"'))
        crosspost = [{"subreddit": draw(names), "id": "nested", "title": "Nested"}]
        record = draw(st.sampled_from([comment(number, body=words), post(number, title=words, crosspost=crosspost)]))
        records.append(record | {"subreddit": draw(names)})
        separators = (draw(SPACE) + "," + draw(SPACE), draw(SPACE) + ":" + draw(SPACE))
        shuffled = dict(draw(st.permutations(list(records[-1].items()))))
        text += json.dumps(shuffled, separators=separators, ensure_ascii=draw(st.booleans()))
        text += draw(st.sampled_from(["\n", "\r\n", " \n\n"]))
    return records, text.rstrip("\n") if draw(st.booleans()) else text


@settings(max_examples=25)
@given(written_records(), st.integers(1, 700), st.integers(1, 3000), st.sampled_from([".zst", ".jsonl"]), st.booleans())
def test_chunk_boundaries_spacing_and_key_order_never_change_the_rows(
    tmp_path_factory, written, block_bytes, batch_bytes, suffix, sieved
):
    (records, text), folder = written, tmp_path_factory.mktemp("property")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        patch.setattr(reading, "BATCH_BYTES", batch_bytes)
        patch.setattr(sieve, "OPENING_LINES", 0)
        store = Store.open(folder / "store", create=True)
        corpus = ingested(store, folder / f"dump{suffix}", text.encode(), subreddits=["askuk"] if sieved else None)
    wanted = [record for record in records if not sieved or record["subreddit"].lower() == "askuk"]
    found = by_id(corpus.posts().drop("bot")) | by_id(corpus.comments().drop("bot"))
    assert found == {record["id"]: plain_row(record, corpus.pseudonym) for record in wanted}


DAMAGE = {
    "cut in the middle": lambda whole, _: whole[: len(whole) // 2],
    "cut by one byte": lambda whole, _: whole[:-1],
    "an unfinished torrent": lambda whole, _: whole[: len(whole) // 2].ljust(len(whole), b"\0"),
    "a torrent not begun": lambda whole, _: bytes(len(whole)),
    "a later stream is corrupt": lambda whole, more: whole + more[:4] + bytes(8) + more[12:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", COMPRESS)
def test_a_cut_or_corrupt_file_fails_by_name_and_adds_no_rows(store, tmp_path, suffix, damage):
    path = tmp_path / f"bad{suffix}"
    path.write_bytes(DAMAGE[damage](COMPRESS[suffix](noisy(1000)), COMPRESS[suffix](lines(THREE))))
    with pytest.raises(SubgroundError, match=f"bad{suffix} is cut short or corrupt"):
        ingest(path, store)
    assert not [name for name in store.list("stages") if name.endswith(".parquet")]
    assert bodies(store) == {}


@WHOLE_OR_SIEVED
def test_a_plain_file_that_ends_within_a_record_is_cut(store, tmp_path, subreddits):
    data = lines(THREE + elsewhere(1000)) + b'{"_meta": {"retrieved_2nd_on": 0}'
    with pytest.raises(SubgroundError, match=r"dump\.jsonl is cut short"):
        ingested(store, tmp_path / "dump.jsonl", data, subreddits=subreddits)


def test_the_other_files_land_when_one_fails(store, tmp_path):
    (tmp_path / "dumps").mkdir()
    (tmp_path / "dumps/a.zst").write_bytes(zstd(noisy(10))[:-9])
    write(tmp_path / "dumps/b.zst", THREE)
    with pytest.raises(SubgroundError, match=r"a\.zst"):
        ingest(tmp_path / "dumps", store)
    assert bodies(store) == BODIES


@WHOLE_OR_SIEVED
def test_broken_lines_are_counted_with_their_positions_and_their_neighbours_survive(
    store, tmp_path, monkeypatch, subreddits
):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 50_000)
    whole = json.dumps(comment(9)).encode()
    broken = [whole[:12], whole[:60] + whole, whole.replace(b"Ada", b"Ad\xe9"), comment(9, created_utc="May")]
    records = [*elsewhere(1500), THREE[0], b"", *broken[:2], THREE[1], *broken[2:], THREE[2], post(5, subreddit=None)]
    result = ingest(write(tmp_path / "dump.zst", records), store, subreddits)
    assert {id: body for id, body in bodies(store).items() if id[0] != "x"} == BODIES
    assert result.files[0].broken_lines == 4
    assert result.notices == [
        f"Skipped 4 broken lines in {tmp_path}/dump.zst: line 1503 is not JSON; line 1504 is not JSON; "
        "line 1506 is not UTF-8 text; line 1507 has no created_utc in seconds."
    ]
    (job,) = standings(store, "stages").values()
    others = {"another subreddit": 1501} if subreddits else {"no subreddit": 1}
    assert {step.reason: step.dropped for step in job.output.funnel if step.dropped} == {"broken": 4, **others}


@WHOLE_OR_SIEVED
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,body\n1,Hello\n", "is not a Reddit dump: 2 of its 2 lines"),
        (lines({"id": n, "text": "A tweet"} for n in range(3000)), "is not a Reddit dump: 1,000 of its first 1,000"),
        (json.dumps(THREE).encode(), "is not a Reddit dump.*all one line, as a JSON array is"),
        (lines(THREE).replace(b"\n", b"\r"), "is not a Reddit dump.*lines end in CR alone"),
        (json.dumps(THREE[0], indent=2).encode(), "is not a Reddit dump"),
        (lines(elsewhere(1000) + [b"{cut"] * 1001), "is mostly broken: 1,001 of its 2,001 lines .*line 1,001 "),
        (lines(THREE).decode().encode("utf-16"), "is UTF-16 text"),
        (b"\n\n", "is empty"),
        (b"", "is empty"),
    ],
    ids=["csv", "tweets", "array", "CR", "indented", "mostly broken", "utf-16", "blank", "empty"],
)
def test_a_file_that_is_not_a_dump_is_refused_with_the_cause(store, tmp_path, content, message, subreddits):
    with pytest.raises(SubgroundError, match=f"dump.jsonl {message}"):
        ingested(store, tmp_path / "dump.jsonl", content, subreddits=subreddits)
    assert bodies(store) == {}


def test_an_archive_is_refused_with_the_cause(store, tmp_path):
    with zipfile.ZipFile(tmp_path / "dump.zip", "w") as archive:
        archive.writestr("dump.jsonl", lines(THREE))
    with pytest.raises(SubgroundError, match="Unpack it first"):
        ingest(tmp_path / "dump.zip", store)


def test_zst_blocks_are_refused_with_the_name_of_the_zst_edition(store, tmp_path):
    frame = zstd(lines(THREE))
    with pytest.raises(SubgroundError, match=r"Download RC_2023-05\.zst instead"):
        ingested(store, tmp_path / "RC_2023-05.zst_blocks", struct.pack("<I", len(frame)) + frame)


@pytest.mark.parametrize("block_bytes", [64, 4096])
def test_the_line_limit_is_exact(store, tmp_path, monkeypatch, block_bytes):
    at_limit = json.dumps(comment(2)).encode().ljust(1000)
    monkeypatch.setattr(blocks, "LINE_LIMIT", 1000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    past = [json.dumps(comment(9)).encode().ljust(length) for length in (1001, 9000)]
    data = lines([comment(1), past[0], at_limit, comment(3), past[1]])[:-1]
    result = ingest(write(tmp_path / "dump.zst", data), store)
    assert (ids(Corpus(store).comments()), result.files[0].broken_lines) == (["1", "2", "3"], 2)


def test_a_line_of_a_gigabyte_is_refused_without_being_held(tmp_path):
    data = zstd(lines(THREE[:2]) + b'{"body": "') + zstd(b"x" * 10**7) * 100 + zstd(b'"}\n' + lines(THREE[2:]))
    script = """
import resource, subground
print(subground.ingest("dump", "store").notices, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, sep="|")
"""
    write(tmp_path / "dump", data)
    # A child starts with its parent's peak on record, so a small shell stands between.
    command = ["sh", "-c", '"$0" -c "$1"; exit', sys.executable, script]
    notices, peak = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split("|")
    assert "line 3 is longer than 16 MiB" in notices
    assert int(peak) * (1 if sys.platform == "darwin" else 1024) < 600e6
    assert bodies(Store.open(tmp_path / "store")) == BODIES
