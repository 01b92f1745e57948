"""The sample as monthly dump files."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import zstandard

from subground.sample.questions import generate
from subground.sample.redditors import Record, simulate
from subground.sample.strays import strays

_SEED = 0


def sample_records() -> tuple[list[Record], list[Record]]:
    """The sample's posts and comments. With 150 verdicts a person, five values are as many as can be told apart."""
    questions, answers = generate(_SEED)
    simulation = simulate(_SEED, redditors=8, verdicts=1200, values=5)
    stray_posts, stray_comments = strays(simulation)
    return [*questions, *simulation.posts, *stray_posts], [*answers, *simulation.comments, *stray_comments]


def write_dumps(folder: Path, posts: Sequence[Record], comments: Sequence[Record], level: int = 3) -> list[Path]:
    """Write records as `RS_YYYY-MM.zst` and `RC_YYYY-MM.zst`, and return the files."""
    months: dict[str, list[str]] = defaultdict(list)
    for kind, records in (("RS", posts), ("RC", comments)):
        for record in sorted(records, key=lambda record: record["created_utc"]):
            month = datetime.fromtimestamp(record["created_utc"], UTC)
            months[f"{kind}_{month:%Y-%m}.zst"].append(json.dumps(record, separators=(",", ":")) + "\n")
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in months.items():
        (folder / name).write_bytes(zstandard.compress("".join(lines).encode(), level))
    return sorted(folder / name for name in months)
