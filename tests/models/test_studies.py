"""Both studies on the `openai` profile, against an imitation that injects every fault."""

import io
import logging
import shutil
from types import SimpleNamespace

import polars as pl
import pytest

from subground.corpus import ingest, open_store
from subground.flows.estimate import estimate_run
from subground.flows.perplexity import perplexity_study
from subground.flows.solar import solar_study
from subground.models.replies import REASONS
from subground.sample.files import write_dumps
from subground.sample.questions import generate
from subground.sample.redditors import simulate
from subground.settings import load_settings
from subground.store import Runner, Store
from tests.models.imitation import Faults, Imitation
from tests.perplexity.tiny import tiny_model

SMALL = ["perplexity.analysis.resamples=200", "perplexity.training.comments=0", "solar.resamples=200"]


def both_studies(store, settings):
    run, corpus = Runner(store), open_store(store.url)
    run.studies = [study(run, corpus, settings) for study in (perplexity_study, solar_study)]
    return run


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    (questions, answers), people = generate(0), simulate(0, redditors=3, verdicts=120, crowded=0)
    write_dumps(folder / "dumps", [*questions, *people.posts], [*answers, *people.comments])
    ingest(folder / "dumps", folder / "store")
    return folder / "store", f"perplexity.model={tiny_model(folder / 'tiny')}"


@pytest.fixture(scope="module")
def runs(ingested, tmp_path_factory):
    """One server, and a finished run with live calls and one with batches, each with the estimate made before it."""
    log, root = logging.StreamHandler(io.StringIO()), logging.getLogger()
    found = {}
    with (
        Imitation(faults=Faults.all(), stall=4) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in server.environment.items():
            patch.setenv(name, value)
        patch.setattr(root, "handlers", [log])
        for name in ("openai", "httpx2", "subground"):
            logging.getLogger(name).setLevel(logging.DEBUG)
        for way, change in {"live": "models.timeout=3", "batch": "models.batch=true"}.items():
            store = Store(shutil.copytree(ingested[0], tmp_path_factory.mktemp(way) / "store"))
            settings = load_settings("openai", [*SMALL, ingested[1], "models.connections=32", change])
            before = store.list(""), server.calls.total()
            estimate = estimate_run(open_store(store.url), settings)
            untouched = before == (store.list(""), server.calls.total())
            server.tries.clear()
            server.injected.clear()
            server.dollars = 0
            run = both_studies(store, settings)
            found[way] = SimpleNamespace(
                settings=settings,
                store=store,
                estimate=estimate,
                untouched=untouched,
                run=run,
                billed=server.dollars,
                injected=server.injected.copy(),
                server=server,
                log=log.stream,
            )
        for name in ("openai", "httpx2", "subground"):
            logging.getLogger(name).setLevel(logging.NOTSET)
        yield found


@pytest.fixture(params=["live", "batch"])
def ran(runs, request):
    return runs[request.param]


def test_every_refusal_and_unreadable_reply_is_counted(ran):
    faults = {"server_error", "refusal", "bad_json"}
    assert set(ran.injected) >= faults | ({"expired"} if ran.settings.models.batch else {"rate_limit", "timeout"})
    steps = [step for stage in ran.run.history for step in stage.output.funnel if step.reason in REASONS.values()]
    counted = {outcome: sum(s.dropped for s in steps if s.reason == reason) for outcome, reason in REASONS.items()}
    (labelled,) = [stage.output for stage in ran.run.history if stage.output.stage == "perplexity.fact_filter"]
    outcomes = ran.store.table(labelled["labels"])["outcome"].to_list()
    # Two cases with one prompt are asked once, and counted twice.
    for outcome, fault in (("refused", "refusal"), ("unreadable", "bad_json")):
        assert ran.injected[fault] <= counted[outcome] + outcomes.count(outcome) <= ran.injected[fault] * 1.3
    assert counted["failed"] + outcomes.count("failed") == 0
    predictions = ran.store.table(ran.run.studies[1].datasets["predictions"].file)
    assert predictions["probability"].is_between(0, 1).all(ignore_nulls=False)


def test_live_calls_and_batches_give_the_same_data_sets(runs):
    live, batch = ([d.file.digest for study in r.run.studies for d in study.datasets.values()] for r in runs.values())
    assert live == batch
    assert runs["batch"].billed == pytest.approx(runs["live"].billed / 2, rel=0.03)


def test_the_estimate_is_near_the_bill_and_leaves_no_trace(ran):
    assert ran.untouched
    assert ran.estimate.dollars == pytest.approx(ran.billed, rel=0.15)
    paid = {stage.name: stage.output.usage for stage in ran.run.history if stage.output.usage.dollars}
    assert [stage.stage for stage in ran.estimate.stages] == list(paid)
    assert sum(usage.dollars for usage in paid.values()) == pytest.approx(ran.billed)


def test_a_finished_run_is_free_and_sends_nothing_even_with_its_stages_gone_and_no_key(runs, monkeypatch):
    ran = runs["live"]
    monkeypatch.delenv("OPENAI_API_KEY")
    calls = ran.server.calls.total()
    assert both_studies(ran.store, ran.settings).model_calls == 0
    for stage in ran.run.history:
        if stage.output.usage.dollars:
            ran.store.remove(*(file.path for file in stage.output.files.values()))
    assert estimate_run(open_store(ran.store.url), ran.settings).stages == []
    again = both_studies(ran.store, ran.settings)
    assert (again.model_calls, ran.server.calls.total()) == (0, calls)
    assert not all(stage.cached for stage in again.history)


def test_the_key_is_in_neither_the_store_nor_the_log(ran):
    paths = list(ran.store.list(""))
    texts = [
        str(pl.read_parquet(data).rows()).encode() if path.endswith(".parquet") else data
        for path, data in zip(paths, ran.store.read_many(paths), strict=True)
    ]
    assert not any(ran.server.key.encode() in text for text in texts)
    assert "/chat/completions" in ran.log.getvalue()
    assert ran.server.key not in ran.log.getvalue()


def test_the_keyless_profile_costs_nothing(ingested):
    assert estimate_run(open_store(ingested[0]), load_settings("local")).dollars == 0


def test_an_experiment_of_the_papers_size_costs_under_half_of_the_papers_twenty_dollars(real_data, bucket, tmp_path):
    """Simulated verdicts on real stories, with real comments, so that the prompts have their real length."""
    stories = pl.read_parquet(real_data / "tables" / "aita-crowd-verdicts-2019.parquet").sample(400, seed=0)
    comments = pl.read_parquet(real_data / "tables" / "aitah-threads-2023.parquet")["body"]
    reasons = comments.filter(comments.str.starts_with("NTA") & ~comments.str.contains("YTA|ESH|NAH")).str.slice(3)
    people = simulate(0, redditors=2, verdicts=300, crowded=0)
    posts = [post | real for post, real in zip(people.posts, stories["title", "selftext"].to_dicts(), strict=False)]
    verdicts = [
        comment | {"body": ("NTA" if "NTA" in comment["body"] else "YTA") + reason}
        for comment, reason in zip(people.comments, reasons, strict=False)
    ]
    write_dumps(tmp_path, posts, verdicts)
    ingest(tmp_path, bucket)
    estimate = estimate_run(open_store(bucket), load_settings("paper", ["solar.methods=trade_offs"]))
    (judge,) = [stage for stage in estimate.stages if stage.stage == "solar.judge"]
    assert (judge.model, judge.batch) == ("gpt-4o", True)
    assert judge.input_tokens / judge.requests > 800
    assert judge.dollars / judge.requests * 5600 <= 10
    assert "perplexity study would be skipped" in estimate.notes[0]
