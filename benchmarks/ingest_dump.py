"""A synthetic monthly dump whose comments have the fields and the size of 2024's."""

import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import zstandard

from benchmarks.table import REAL_DATA

WANTED = ("AskReddit", "AmItheAsshole", "AskMen", "AskUK")
_FEBRUARY_2024 = 1_706_745_600
_ROWS_AT_ONCE = 5_000
_ALWAYS: dict[str, object] = {
    **dict.fromkeys(
        "approved_at_utc approved_by associated_award author_flair_background_color author_flair_css_class "  # noqa: SIM905
        "author_flair_template_id author_flair_text author_flair_text_color banned_at_utc banned_by "
        "collapsed_because_crowd_control collapsed_reason collapsed_reason_code comment_type distinguished likes "
        "mod_note mod_reason_by mod_reason_title removal_reason top_awarded_type unrepliable_reason".split()
    ),
    **dict.fromkeys(
        "archived author_is_blocked author_patreon_flair author_premium can_gild can_mod_post collapsed edited "  # noqa: SIM905
        "is_submitter locked no_follow saved score_hidden send_replies stickied".split(),
        False,
    ),
    **dict.fromkeys(("controversiality", "downs", "gilded", "num_reports", "total_awards_received"), 0),
    **dict.fromkeys(
        "all_awardings author_flair_richtext awarders mod_reports report_reasons treatment_tags user_reports".split(),  # noqa: SIM905
        (),
    ),
    "author_flair_type": "text",
    "gildings": {},
    "replies": "",
    "subreddit_type": "public",
}


def texts() -> pl.Series:
    """Real comments where they lie beside the checkout, and random words otherwise."""
    table = REAL_DATA / "tables" / "askreddit-comments-2023.parquet"
    if table.exists():
        return pl.read_parquet(table)["body"]
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 8))) for _ in range(5000)]
    return pl.Series([" ".join(chance.choices(words, k=chance.randint(3, 60))) for _ in range(100_000)])


def comments(first: int, rows: int, bodies: pl.Series) -> pl.DataFrame:
    """The month's comments from number `first` on. 3% of them are in the `WANTED` subreddits."""
    chance = np.random.default_rng(first)
    number = pl.Series(np.arange(first, first + rows))
    other = "community" + pl.Series(chance.zipf(1.2, rows) % 20_000).cast(pl.String)
    chosen = pl.Series(WANTED).gather(chance.choice(4, rows, p=[0.6, 0.25, 0.1, 0.05]))
    subreddit = chosen.zip_with(pl.Series(chance.random(rows) < 0.03), other)
    comment = "k" + number.cast(pl.String).str.zfill(8)
    post = "1a" + (number // 10 + chance.integers(0, 20_000, rows)).cast(pl.String)
    person = pl.Series(chance.integers(0, 3_000_000, rows)).cast(pl.String)
    created = _FEBRUARY_2024 + number // 120
    score = pl.Series(chance.zipf(2.0, rows) % 50_000)
    return pl.DataFrame(
        {
            "_meta": (created + 129_600).to_frame("retrieved_2nd_on").to_struct(),
            "author": "person_" + person,
            "author_fullname": "t2_" + person,
            "body": bodies.gather(chance.integers(0, len(bodies), rows)),
            "created": created.cast(pl.Float64),
            "created_utc": created.cast(pl.Float64),
            "id": comment,
            "link_id": "t3_" + post,
            "name": "t1_" + comment,
            "parent_id": ("t3_" + post).zip_with(pl.Series(chance.random(rows) < 0.4), "t1_" + comment.reverse()),
            "permalink": "/r/" + subreddit + "/comments/" + post + "/the_title_of_the_post/" + comment + "/",
            "retrieved_on": created + 15,
            "score": score,
            "subreddit": subreddit,
            "subreddit_id": "t5_" + subreddit.str.tail(5),
            "subreddit_name_prefixed": "r/" + subreddit,
            "updated_on": created + 30,
            "ups": score,
        }
    )


def write_month(path: Path, gigabytes: float) -> None:
    """Write a `.zst` file of at least `gigabytes` once decoded."""
    bodies, first, written = texts(), 0, 0
    parameters = zstandard.ZstdCompressionParameters.from_level(3, window_log=27, write_checksum=1)
    with zstandard.open(path, "wb", cctx=zstandard.ZstdCompressor(compression_params=parameters)) as file:
        while written < gigabytes * 1e9:
            varying = comments(first, _ROWS_AT_ONCE, bodies)
            values = {name: json.dumps(value) for name, value in _ALWAYS.items()} | dict.fromkeys(varying.columns, "{}")
            template = ", ".join(f'"{name}": {value}' for name, value in sorted(values.items()))
            template = "{{" + template.replace('"gildings": {}', '"gildings": {{}}') + "}}\n"
            encoded = [
                pl.struct(pl.col(name).alias("_")).struct.json_encode().str.slice(5).str.head(-1)
                for name in sorted(varying.columns)
            ]
            lines = varying.select(pl.format(template, *encoded).str.join("").cast(pl.Binary)).item()
            file.write(lines)
            first, written = first + _ROWS_AT_ONCE, written + len(lines)
