"""Small dumps, written thread by thread."""

import json
from datetime import UTC, datetime
from itertools import count

from subground.corpus import ingest, open_store
from subground.perplexity.selection import select_answers
from subground.perplexity.settings import Selection
from subground.store import Runner


def moment(day):
    return int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())


class Threads:
    def __init__(self, folder, store):
        self.folder, self.store = folder, store
        self.posts, self.comments, self.numbers = [], [], count()

    def thread(self, name, scores=(), *, subreddit="AskUK", day="2020-01-10", **fields):
        post = {"id": name, "subreddit": subreddit, "author": "asker", "created_utc": moment(day), "score": 1}
        self.posts.append(post | {"title": f"Why is {name} so?", "selftext": ""} | fields)
        for score in scores:
            self.comment(name, score=score, subreddit=subreddit, day=day)

    def comment(self, thread, body=None, *, subreddit="AskUK", day="2020-01-10", **fields):
        number = next(self.numbers)
        comment = {"id": f"c{number}", "subreddit": subreddit, "author": "someone", "score": 1}
        place = {"link_id": f"t3_{thread}", "parent_id": f"t3_{thread}", "created_utc": moment(day) + 60 + number}
        self.comments.append(comment | place | {"body": f"Answer {number}." if body is None else body} | fields)

    def ingest(self, name="{part}_{kind}.jsonl"):
        """Add what was written since the last call to the store."""
        part = next(self.numbers)
        for kind, records in (("posts", self.posts), ("comments", self.comments)):
            if records:
                path = self.folder / name.format(part=part, kind=kind, letter="S" if kind == "posts" else "C")
                path.write_text("".join(json.dumps(record) + "\n" for record in records))
                ingest([str(path)], self.store.url)
        self.posts, self.comments = [], []
        return open_store(self.store.url)

    def select(self, subreddits=("askuk",), shard_answers=1000, **selection):
        extract = self.ingest().extract(subreddits)
        return Runner(self.store)(select_answers(extract, Selection(**selection), shard_answers))


def drops(output, unit):
    return {step.reason: step.dropped for step in output.funnel if step.unit == unit and step.dropped}
