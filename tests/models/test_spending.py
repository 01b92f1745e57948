from concurrent.futures import ThreadPoolExecutor

import pytest

from subground.errors import SubgroundError
from subground.models.chat import ask, ask_yes_no
from subground.models.settings import Models
from subground.models.spending import Ledger
from subground.store import Store
from tests.models.asking import Conflicts, attempt_in, judge, stories, verdicts


def test_a_stage_that_would_pass_the_default_cap_sends_nothing(server, store):
    with pytest.raises(SubgroundError, match=r"could pass the cap of \$10\..*--set models\.cap=\d+") as stop:
        verdicts(store, stories(100), {"price": (5000, 5000)})
    assert not server.calls
    advised = int(str(stop.value).split("models.cap=")[1].split()[0])
    assert len(verdicts(store, stories(100), {"price": (5000, 5000)}, cap=advised)) == 100


@pytest.mark.parametrize("batch", [False, True])
def test_the_cap_holds_when_replies_are_far_longer_than_expected(server, store, quick_retries, batch):
    count = server.count
    server.count = lambda text: 500 if text.startswith('{"conflicts"') else count(text)
    server.latency, cap = 0.02, 0.15
    with pytest.raises(SubgroundError, match="could pass the cap"):
        ask(attempt_in(store, job="job"), judge(cap=cap, batch=batch), stories(100), Conflicts)
    assert cap * 0.9 < server.dollars <= cap

    attempt = attempt_in(store, job="job")
    ask(attempt, judge(cap=1, batch=batch), stories(100), Conflicts)
    assert server.asked.total() == 100
    assert attempt.usage.dollars == pytest.approx(server.dollars), "a stage's cost includes its stopped attempt"


def test_the_cap_covers_all_stages_of_one_run_and_no_other_run(server, any_store):
    ask_yes_no(attempt_in(any_store, "run"), judge(), stories(50))
    cap = server.dollars * 1.6
    another_worker = Store(any_store.url)
    with pytest.raises(SubgroundError, match="could pass the cap"):
        ask_yes_no(attempt_in(another_worker, "run"), judge(cap=cap), stories(100, 50))
    assert server.asked.total() == 50
    ask_yes_no(attempt_in(another_worker, "next run"), judge(cap=cap), stories(100, 50))
    assert server.asked.total() == 100


def test_racing_workers_never_claim_more_than_the_cap(any_store):
    def take_all(_):
        ledger = Ledger(attempt_in(any_store, "run"), cap=10)
        while ledger.allows(0.5):
            ledger.held += 0.5
        return ledger.held

    with ThreadPoolExecutor(6) as pool:
        assert 5 <= sum(pool.map(take_all, range(6))) <= 10


def test_a_retry_within_a_run_takes_over_the_claim_of_the_attempt_that_died(store):
    assert Ledger(attempt_in(store, "run", "job"), cap=10).allows(8)
    assert not Ledger(attempt_in(store, "run", "other job"), cap=10).allows(8)
    assert Ledger(attempt_in(store, "run", "job"), cap=10).allows(8)


def test_two_jobs_that_want_the_same_replies_pay_once(server, store):
    server.latency = 0.1
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: verdicts(store, stories(20)), range(2))
    assert first == second
    assert server.asked.total() == 20


def test_a_hosted_model_with_no_known_price_runs_only_once_it_is_given_one(server, store):
    server.models["newcomer"] = (3, 7, 8000)
    with pytest.raises(SubgroundError, match=r"No price is known for newcomer.*models\.judge\.price"):
        verdicts(store, stories(5), {"model": "newcomer"})
    assert not server.calls
    attempt = attempt_in(store)
    ask_yes_no(attempt, judge({"model": "newcomer", "price": (3, 7)}), stories(5))
    assert attempt.usage.dollars == pytest.approx(server.dollars)


def test_only_what_shapes_a_reply_is_in_a_stages_fingerprint():
    from subground.store import fingerprint

    plain = fingerprint(judge())
    assert fingerprint(judge({"price": (1, 2)}, cap=3, batch=True, connections=2, timeout=5)) == plain
    assert fingerprint(judge({"context": 2000})) != plain
    assert Models().chat("judge") is None
