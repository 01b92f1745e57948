"""A small stage's worth of questions, for the tests and for the processes that they kill."""

import sys
import uuid
from pathlib import Path

from pydantic import BaseModel

from subground.models.chat import ask, ask_yes_no
from subground.models.prompts import Prompt
from subground.models.settings import Models
from subground.store import Attempt, Store

TEMPLATE = Path(__file__).parent / "story.jinja"


class Conflict(BaseModel):
    first: str
    second: str


class Conflicts(BaseModel):
    conflicts: list[Conflict]


def judge(role=None, **delivery):
    return Models(judge={"model": "gpt-4o"} | (role or {}), **delivery).chat("judge")


def stories(count, start=0):
    return [Prompt(TEMPLATE, story=f"I lent my sister {n} dollars, and want it back.") for n in range(start, count)]


def attempt_in(store, run=None, job=None):
    return Attempt(store, f"stages/test/{job or uuid.uuid4().hex}", run or uuid.uuid4().hex)


def verdicts(store, prompts, role=None, **delivery):
    return ask_yes_no(attempt_in(store), judge(role, **delivery), prompts)


def conflicts(store, prompts, role=None, **delivery):
    return ask(attempt_in(store), judge(role, **delivery), prompts, Conflicts)


if __name__ == "__main__":
    verdicts(Store(sys.argv[1]), stories(int(sys.argv[2])), batch=sys.argv[3] == "batch", connections=4)
