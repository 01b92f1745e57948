"""The question half of the synthetic sample: threads in the paper's subreddits, and r/AskReddit text to fine-tune on.

What is planted: careful answers score higher than offhand ones, and so do long and early answers.
"""

import math
import tomllib
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

Record = dict[str, Any]

_WORDING = Path(__file__).with_suffix(".toml")
_START = int(datetime(2023, 1, 1, tzinfo=UTC).timestamp())
_HOUR = 3600
_DAY = 24 * _HOUR
_TRAINING_THREADS = 60
_TRAINING_COMMENTS = 240


class _Dump:
    """Collects records in the dumps' format."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.posts: list[Record] = []
        self.comments: list[Record] = []

    def post(self, subreddit: str, title: str, created: int, **fields: Any) -> Record:
        record = self._record(f"q{len(self.posts):05}", subreddit, created, self.random.randint(5, 400))
        self.posts.append(record | {"title": title, "selftext": "", "is_self": True} | fields)
        return self.posts[-1]

    def comment(self, post: Record, body: str, score: int, hours: float = 1, **fields: Any) -> Record:
        created = post["created_utc"] + int(hours * _HOUR)
        record = self._record(f"qc{len(self.comments):05}", post["subreddit"], created, score)
        thread = f"t3_{post['id']}"
        self.comments.append(record | {"body": body, "link_id": thread, "parent_id": thread} | fields)
        return self.comments[-1]

    def _record(self, record_id: str, subreddit: str, created: int, score: int) -> Record:
        return {
            "id": record_id,
            "subreddit": subreddit,
            "author": f"synthetic_asker_{self.random.randrange(400)}",
            "created_utc": created,
            "retrieved_on": created + 30 * _DAY,
            "score": score,
            "edited": False,
            "synthetic": True,
        }


def generate(seed: int) -> tuple[list[Record], list[Record]]:
    """Posts and comments from January and February 2023. All of the fine-tuning text is from January."""
    wording = tomllib.loads(_WORDING.read_text(encoding="utf-8"))
    dump = _Dump(Random(seed))
    for kind in ("fact_driven", "subjective"):
        for subreddit, threads in wording[kind].items():
            for title, *answers in threads:
                post = dump.post(subreddit, title, _START + dump.random.randrange(56 * _DAY))
                for index, answer in enumerate(answers):
                    _answer(dump, post, _padded(answer, wording["padding"], dump.random), careful=index < 2)
    _rows_that_selection_drops(dump)
    _training_text(dump, wording, _TRAINING_COMMENTS)
    return dump.posts, dump.comments


def _padded(text: str, padding: dict[str, list[str]], random: Random) -> str:
    if random.random() < 0.25:
        text = f"{random.choice(padding['openers'])} {text}"
    if random.random() < 0.25:
        text = f"{text}{'' if text[-1] in '.?' else '.'} {random.choice(padding['closers'])}"
    return text


def _answer(dump: _Dump, post: Record, text: str, *, careful: bool) -> None:
    hours = dump.random.lognormvariate(0.5, 1)
    appeal = 1.4 + 0.8 * careful + 0.4 * math.log(len(text) / 50) - 0.3 * math.log(hours) + dump.random.gauss(0, 1.1)
    score = round(math.exp(appeal) - 3)
    if score > 40:
        edited = post["created_utc"] + int((hours + 5) * _HOUR)
        dump.comment(post, f"{text}\n\nEdit: thanks, everyone!", score, hours, edited=edited)
    else:
        dump.comment(post, text, score, hours)


def _rows_that_selection_drops(dump: _Dump) -> None:
    for post in dump.random.sample(dump.posts, 3):
        answer = next(comment for comment in dump.comments if comment["link_id"] == f"t3_{post['id']}")
        dump.comment(post, "Thanks, that makes sense.", 2, 30, parent_id=f"t1_{answer['id']}")
        dump.comment(post, "[deleted]", 1, author="[deleted]")
        dump.comment(post, "Please keep answers on topic. I am a bot.", 1, 0, author="AutoModerator")
        dump.comment(post, "Came here to ask the same thing.", 1, 2, retrieved_on=post["created_utc"] + 3 * _HOUR)
    rambling = "This is a long story, so bear with me. " * 260
    dump.comment(dump.posts[0], rambling, 3)
    dump.comment(dump.posts[1], "My score was never recorded.", 0)["score"] = None
    dump.comment({"id": "qgone", "subreddit": "AskUK", "created_utc": _START}, "My question is not in the dump.", 4)
    for title, scores, fields in (
        ("Is this allowed here?", (5, 2, 1), {"selftext": "[removed]"}),
        ("Can I tell you the whole story?", (4, 1, 0), {"selftext": rambling}),
        ("Weekly thread: what is on your mind?", (3, 2, 1), {"author": "AutoModerator"}),
        ("Does anyone else hear that hum?", (2, 1), {}),
        ("Is anybody awake?", (1, 1, 1), {}),
    ):
        post = dump.post("AskUK", title, _START + dump.random.randrange(28 * _DAY), **fields)
        for reply, score in zip(("Yes, I think so.", "No idea, sorry.", "Probably not."), scores, strict=False):
            dump.comment(post, reply, score)


def _training_text(dump: _Dump, wording: dict[str, Any], comments: int) -> None:
    """Comments without their posts, so that r/AskReddit is never itself studied."""
    parts = wording["training"]
    for words in dump.random.sample(list(product(parts["who"], parts["did"], parts["so"])), comments):
        thread = dump.random.randrange(_TRAINING_THREADS)
        post = {"id": f"qt{thread:04}", "subreddit": "AskReddit", "created_utc": _START + thread * 11 * _HOUR}
        dump.comment(post, _padded(" ".join(words), wording["padding"], dump.random), dump.random.randint(1, 50))
