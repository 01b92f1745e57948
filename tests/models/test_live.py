import logging
import subprocess
import sys
import time
import traceback
from collections import Counter

import pytest

from subground.errors import SubgroundError, is_passing
from subground.models.chat import ask, ask_yes_no, unanswered
from subground.models.prompts import Prompt
from tests.conftest import ROOT
from tests.models.asking import TEMPLATE, Conflicts, attempt_in, conflicts, judge, stories, verdicts
from tests.models.imitation import Faults, Rejected
from tests.servers import wait_until


def reject(*arguments, when=lambda body: True, **options):
    def before(route, body):
        if when(body):
            raise Rejected(*arguments, **options)

    return before


def about(number):
    return lambda body: f" {number} dollars" in body["messages"][-1]["content"]


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-6-luna"])
def test_the_probability_of_yes_comes_from_the_logprobs(server, store, model):
    prompts = stories(20)
    expected = [server.probability_of_yes(prompt.render()) for prompt in prompts]
    assert [reply.value for reply in verdicts(store, prompts, {"model": model})] == pytest.approx(expected)


@pytest.mark.parametrize("manner", ["ignores", "rejects"])
def test_yes_or_no_works_on_a_server_without_logprobs(server, store, quick_retries, manner):
    server.logprobs = False
    if manner == "rejects":
        server.before = reject(400, "Not supported.", param="logprobs", when=lambda body: "logprobs" in body)
    prompts = stories(20)
    expected = [float(server.probability_of_yes(prompt.render()) >= 0.5) for prompt in prompts]
    assert [reply.value for reply in verdicts(store, prompts, retries=0)] == expected


def test_through_every_fault_each_prompt_is_answered_or_counted_and_paid_for_once(server, store):
    server.faults, server.stall = Faults(0.03, 0.05, 0.02, 0.05, 0.1, 0.1), 2.5
    attempt = attempt_in(store)
    replies = ask(attempt, judge(timeout=2, connections=16), stories(200) + stories(5), Conflicts)
    assert len(server.injected) == 6
    assert Counter(reply.outcome for reply in replies[:200]) == {
        "refused": server.injected["refusal"],
        "unreadable": server.injected["bad_json"],
        "answered": 200 - server.injected["refusal"] - server.injected["bad_json"],
    }
    assert all((reply.value is None) == (reply.outcome != "answered") for reply in replies)
    assert replies[200:] == replies[:5]
    assert set(server.asked.values()) == {1}
    usage = attempt.usage
    assert (usage.model_calls, usage.input_tokens, usage.output_tokens) == (
        200,
        server.input_tokens,
        server.output_tokens,
    )
    assert usage.dollars == pytest.approx(server.dollars)


def test_stored_replies_need_no_key_and_outlive_their_model(server, any_store, monkeypatch):
    first = conflicts(any_store, stories(10))
    calls = server.calls.total()
    del server.models["gpt-4o"]
    with pytest.raises(SubgroundError, match=r"gpt-4o is retired.*Set models\.judge\.model"):
        conflicts(any_store, stories(11))
    monkeypatch.delenv("OPENAI_API_KEY")
    assert conflicts(any_store, stories(10), batch=True, cap=0) == first
    with pytest.raises(SubgroundError, match="Set OPENAI_API_KEY"):
        conflicts(any_store, stories(11))
    assert server.calls.total() == calls + 1


@pytest.mark.parametrize("change", [{"model": "gpt-4o-mini"}, {"temperature": 0.5}, {"reply_tokens": 300}])
def test_a_reply_is_not_reused_under_other_generation_settings(server, store, change):
    conflicts(store, stories(3))
    conflicts(store, stories(3), change)
    assert set(server.asked.values()) == {2}


@pytest.mark.parametrize(
    ("status", "code", "advice"),
    [
        (401, "invalid_api_key", "Check OPENAI_API_KEY"),
        (429, "insufficient_quota", "out of credit"),
        (429, "project_spend_limit_exceeded", "spending limit"),
        (404, None, "models.judge.model"),
        (400, "unsupported_value", r"400: Bad \[key\]"),
    ],
)
def test_a_fault_that_will_not_pass_stops_at_once_and_shows_no_key(server, store, caplog, status, code, advice):
    caplog.set_level(logging.DEBUG)
    server.before = reject(status, f"Bad\n{server.key}", code)
    with pytest.raises(SubgroundError, match=advice) as stop:
        verdicts(store, stories(200), connections=2)
    assert server.calls.total() <= (7 if status == 400 else 2)
    assert "\n" not in str(stop.value)
    assert not is_passing(stop.value)
    assert server.key not in "".join(traceback.format_exception(stop.value)) + caplog.text


def test_nothing_is_sent_before_retry_after_and_less_is_sent_after_it(server, store):
    times, server.latency = [], 0.3

    def before(route, body):
        times.append(time.monotonic())
        if len(times) <= 10:
            wait_until(lambda: len(times) >= 10)
            raise Rejected(429, "Slow down.", "rate_limit_exceeded", headers={"Retry-After": "1"})

    server.before = before
    verdicts(store, stories(10), connections=10)
    assert times[10] - times[9] >= 1
    assert server.most_in_flight < 10


def test_a_request_that_always_fails_is_counted_and_asked_again_next_time(server, store, quick_retries):
    server.before = reject(500, "Broken.", when=about(7))
    replies = verdicts(store, stories(20), retries=2)
    assert replies[7].outcome == "failed"
    assert unanswered(replies)["the request kept failing"] == 1
    assert server.calls.total() == 19 + 3
    server.before = lambda *_: None
    assert verdicts(store, stories(20))[7].outcome == "answered"
    assert server.calls.total() == 19 + 3 + 1


def test_an_outage_that_outlasts_the_retries_leaves_no_hole(server, store, quick_retries):
    server.before = reject(500, "Down.", when=lambda body: server.calls.total() <= 8)
    assert {reply.outcome for reply in verdicts(store, stories(40), retries=0, connections=2)} == {"answered"}


def test_a_content_filter_is_a_refusal(server, store):
    server.before = reject(400, "Filtered.", "content_filter", when=about(1))
    assert [reply.outcome for reply in verdicts(store, stories(3))] == ["answered", "refused", "answered"]


@pytest.mark.parametrize(("status", "words"), [(500, "fail at"), (429, "still turned away")])
def test_a_broken_server_stops_the_run_before_every_request_has_been_tried(server, store, quick_retries, status, words):
    server.before = reject(status, "Broken.")
    with pytest.raises(SubgroundError, match=words):
        verdicts(store, stories(5000), connections=4, retries=2)
    assert server.calls.total() < 120


def test_a_server_that_is_down_is_named(server, store, quick_retries):
    server.__exit__()
    with pytest.raises(SubgroundError, match=f"Cannot reach the endpoint openai \\({server.url}"):
        verdicts(store, stories(5))


def test_a_long_post_is_cut_to_the_context_and_the_question_survives(server, store):
    server.models["gpt-4o"] = (2.5, 10, 1000)
    attempt = attempt_in(store)
    prompts = [Prompt(TEMPLATE, story=text * 3000) for text in ("word ", "🙂", "1234 ", "日本語")]
    replies = ask_yes_no(attempt, judge({"context": 1000}), prompts)
    assert {reply.outcome for reply in replies} == {"answered"}
    assert attempt.metrics["prompts_cut"] == 4
    assert all(prompt.endswith("[cut]</text>\nWas the writer in the right?") for prompt in server.asked)
    with pytest.raises(SubgroundError, match=r"Raise models\.judge\.context"):
        verdicts(store, prompts, {"context": 100})


def test_a_killed_run_repeats_only_its_last_seconds(server, store):
    server.latency, answered = 0.2, []
    server.after = lambda route: answered.append(time.monotonic())
    process = subprocess.Popen([sys.executable, "-m", "tests.models.asking", store.url, "400", "live"], cwd=ROOT)
    try:
        wait_until(lambda: answered and time.monotonic() - answered[0] > 6.5)
    finally:
        process.kill()
        process.wait()
    recent = sum(moment > time.monotonic() - 5 for moment in answered)
    assert recent + 4 < len(answered) < 400
    server.latency = 0
    assert {reply.outcome for reply in verdicts(store, stories(400))} == {"answered"}
    assert server.asked.total() - 400 <= recent + 4
    calls = server.calls.total()
    verdicts(store, stories(400))
    assert server.calls.total() == calls
