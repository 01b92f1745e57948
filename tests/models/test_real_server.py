"""The filter and the judge against `transformers serve`. A model this small tests the protocol, not the answers."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from subground.models.chat import ask_yes_no
from subground.models.doctor import check_roles
from subground.models.fact_filter import classify
from subground.models.prompts import Prompt
from subground.models.settings import Models
from subground.solar.values import TEMPLATES
from tests.models.asking import attempt_in, conflicts, stories
from tests.servers import answers, free_port, wait_until

ROLE = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "endpoint": "own", "reply_tokens": 16}
MODELS = Models(filter=ROLE, judge=ROLE, connections=1, cap=0)


@pytest.fixture(scope="module", autouse=True)
def served():
    port = free_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", ROLE["model"], "--host", "127.0.0.1"]
    process = subprocess.Popen([*command, "--port", str(port)], env=os.environ | {"HF_HUB_DISABLE_UPDATE_CHECK": "1"})
    try:
        wait_until(lambda: process.poll() is not None or answers(f"http://127.0.0.1:{port}/health"), 180)
        assert process.poll() is None
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("OWN_BASE_URL", f"http://127.0.0.1:{port}/v1")
            yield
    finally:
        process.terminate()
        process.wait()


def test_the_filter_and_the_judge_get_answers_without_logprobs(store):
    attempt = attempt_in(store)
    posts = pl.DataFrame(
        {"title": ["Why is the sea salty?", "What is your favourite film?"], "body": ["", "Just curious."]}
    )
    decided = classify(attempt, MODELS.fact_filter(), posts)
    cases = [{"title": "AITA for helping?", "story": story} for story in ("I fed her cat.", "I sold her cat.")]
    prompts = [Prompt(TEMPLATES / "judge.jinja", examples=[], shows=(), **case) for case in cases]
    judged = ask_yes_no(attempt, MODELS.chat("judge"), prompts)
    assert set(decided["fact_probability"]) <= {0.0, 1.0}
    assert {reply.value for reply in judged} <= {0.0, 1.0}
    assert attempt.usage.model_calls == 4
    assert attempt.usage.input_tokens > 200
    assert attempt.usage.dollars == 0


def test_a_reply_that_ignores_the_schema_is_unreadable(store):
    assert [reply.outcome for reply in conflicts(store, stories(1), ROLE)] == ["unreadable"]


def test_doctor_finds_the_server_at_work():
    assert {check.state for check in check_roles(MODELS)} == {"ok"}
