import json

import zstandard

from subground.sample import FOLDER
from subground.sample.files import sample_records


def shipped(kind):
    lines = b"".join(zstandard.decompress(path.read_bytes()) for path in FOLDER.glob(f"{kind}_*.zst")).splitlines()
    return list(map(json.loads, lines))


def in_order(records):
    return sorted(json.dumps(record, sort_keys=True) for record in records)


def test_the_shipped_records_are_the_generators():
    posts, comments = sample_records()
    same = (in_order(shipped("RS")), in_order(shipped("RC"))) == (in_order(posts), in_order(comments))
    assert same, "Remake the sample with `python -m subground.sample`."


def test_every_shipped_record_says_that_it_is_synthetic():
    assert {record.get("synthetic") for record in shipped("RS") + shipped("RC")} == {True}
