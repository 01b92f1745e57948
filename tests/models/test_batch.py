import subprocess
import sys
import threading
from collections import Counter

import pytest

from subground.errors import SubgroundError
from subground.models.chat import ask_yes_no
from tests.conftest import ROOT
from tests.models.asking import attempt_in, judge, stories, verdicts
from tests.models.imitation import Faults, Rejected

pytestmark = pytest.mark.usefixtures("quick_retries")


def expected(server, prompts):
    return pytest.approx([server.probability_of_yes(prompt.render()) for prompt in prompts])


def statuses(server):
    return Counter(batch["status"] for batch in server.batches.values())


def interrupt_at(server, store, route, count, moment="after"):
    """Start a batch run in another process, and kill it when the server gets `route`, before it can hear back."""
    arrived, killed = threading.Event(), threading.Event()

    def hook(seen, *_):
        if seen == route and not killed.is_set():
            arrived.set()
            killed.wait()
            if moment == "before":
                raise Rejected(500, "The request never arrived.")

    setattr(server, moment, hook)
    process = subprocess.Popen([sys.executable, "-m", "tests.models.asking", store.url, str(count), "batch"], cwd=ROOT)
    try:
        assert arrived.wait(60)
    finally:
        process.kill()
        process.wait()
        killed.set()


def test_shuffled_partial_and_expired_batches_answer_each_prompt_once_at_half_price(server, any_store):
    server.faults = Faults(server_error=0.2, expired_batches=1)
    attempt, prompts = attempt_in(any_store), stories(60)
    replies = ask_yes_no(attempt, judge(batch=True), prompts)
    assert [reply.value for reply in replies] == expected(server, prompts)
    assert statuses(server)["expired"] == 1
    assert server.injected["server_error"] > 5
    assert set(server.asked.values()) == {1}
    assert server.calls["POST chat"] == 0
    assert attempt.usage.dollars == pytest.approx((server.input_tokens * 2.5 + server.output_tokens * 10) / 2e6)
    assert not server.files


def test_live_calls_and_batches_share_one_cache(server, store):
    verdicts(store, stories(10))
    verdicts(store, stories(20), batch=True)
    verdicts(store, stories(30))
    assert [batch["requests"] for batch in server.batches.values()] == [10]
    assert server.asked.total() == 30


@pytest.mark.parametrize(
    ("ours", "theirs", "limit"), [("MOST_REQUESTS", "batch_requests", 7), ("MOST_BYTES", "batch_bytes", 4000)]
)
def test_batches_are_split_to_the_limits_of_a_file(server, store, monkeypatch, ours, theirs, limit):
    from subground.models import batch

    assert getattr(batch, ours) == getattr(server, theirs)
    monkeypatch.setattr(batch, ours, limit)
    setattr(server, theirs, limit)
    assert [reply.value for reply in verdicts(store, stories(20), batch=True)] == expected(server, stories(20))
    assert statuses(server) == {"completed": 3}


@pytest.mark.parametrize("known", [True, False])
def test_batches_fit_the_accounts_queue_whether_or_not_its_size_is_set(server, store, known):
    server.queue_tokens = 2000
    delivery = {"batch_queue_tokens": 2000} if known else {}
    replies = verdicts(store, stories(150), batch=True, **delivery)
    assert [reply.value for reply in replies] == expected(server, stories(150))
    assert (statuses(server)["failed"] == 0) == known
    assert len(server.batches) < 20


def test_batches_shrink_too_where_a_full_queue_is_refused_on_the_spot(server, store):
    def before(route, body):
        if route == "POST batches" and server.files[body["input_file_id"]].count(b"\n") > 12:
            raise Rejected(400, "The queue is full.", "token_limit_exceeded")

    server.before = before
    assert [reply.value for reply in verdicts(store, stories(40), batch=True)] == expected(server, stories(40))
    assert server.asked.total() == 40
    assert not server.files


def test_a_queue_that_stays_full_stops_the_run(server, store):
    server.queue_tokens = 0
    with pytest.raises(SubgroundError, match="token limit exceeded"):
        verdicts(store, stories(10), batch=True, retries=2)


@pytest.mark.parametrize(
    ("route", "moment", "then_batch"),
    [("POST batches", "before", True), ("POST batches", "after", True), ("GET files", "after", False)],
)
def test_a_killed_run_resubmits_no_batch(server, store, route, moment, then_batch):
    interrupt_at(server, store, route, 12, moment)
    for _ in range(3):  # other people's batches push ours off the first page
        server.batches[f"other_{_}"] = {
            "id": f"other_{_}",
            "input_file_id": "",
            "created_at": 2**40,
            "status": "failed",
        }
    replies = verdicts(store, stories(12), batch=then_batch)
    assert [reply.value for reply in replies] == expected(server, stories(12))
    assert statuses(server) == {"completed": 1, "failed": 3}
    assert server.asked.total() == 12
    calls = server.calls.total()
    verdicts(store, stories(12), batch=True)
    assert server.calls.total() == calls


def test_a_batch_whose_receipt_was_lost_is_not_made_twice(server, store):
    def after(route):
        if route == "POST batches":
            raise Rejected(502, "Bad gateway.")

    server.after = after
    verdicts(store, stories(10), batch=True)
    assert statuses(server) == {"completed": 1}


def test_a_cancelled_batch_stops_the_run_and_what_it_finished_is_kept(server, store):
    server.after = lambda route: route == "POST batches" and server.batches["batch_0"].update(status="cancelling")
    with pytest.raises(SubgroundError, match="batch_0 was cancelled"):
        verdicts(store, stories(10), batch=True)
    verdicts(store, stories(10))
    assert server.calls["POST chat"] == 5


def test_a_retired_model_is_named_when_its_batch_fails(server, store):
    del server.models["gpt-4o"]
    with pytest.raises(SubgroundError, match=r"Set models\.judge\.model"):
        verdicts(store, stories(10), batch=True)


def test_a_server_without_batches_names_the_setting(server, store):
    def before(route, body):
        raise Rejected(404, "Not found.")

    server.before = before
    with pytest.raises(SubgroundError, match=r"models\.batch=false"):
        verdicts(store, stories(10), batch=True)


def test_the_few_requests_of_one_prediction_do_not_wait_for_a_batch(server, store):
    assert verdicts(store, stories(6), batch=True)[0].outcome == "answered"
    assert not server.batches
