import json
import re
import tomllib
from pathlib import Path

import httpx
import polars as pl
import pytest

from subground import open_store
from subground.sample import FOLDER
from subground.store import Store
from tests.browser import open_page
from tests.commands import outcome, rebuilt, refusal, subground


def test_the_demo_gives_both_studies_in_the_documented_shape(demo):
    result = demo.result
    answers, predictions = (pl.read_parquet(result["outputs"][name]) for name in ("answers", "predictions"))
    assert {"post_id", "comment_id", "subreddit", "score", "fact_driven", "model", "tokens"} <= set(answers.columns)
    assert answers.select("finetuned", "context").n_unique() == 4
    assert answers["perplexity"].is_finite().all()
    assert set(answers["fact_driven"]) == {True, False}
    assert {"redditor", "post_id", "method", "label", "probability", "prediction"} <= set(predictions.columns)
    assert predictions["redditor"].n_unique() == 8
    assert result["model_calls"] > answers.height / 2
    assert not any(stage["cached"] for stage in result["stages"])


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_opens_offline_and_fits_the_screen(demo, width):
    report = Path(demo.result["outputs"]["report"]).as_uri()
    with open_page(width) as page:
        page.goto(report)
        assert (page.errors, [url for url in page.requests if not url.startswith("data:")]) == ([], [report])
        assert page.get_by_text("Synthetic data.").is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for study in ("perplexity", "solar"):
            assert min(page.locator(f"#{study} img").evaluate_all("all => all.map(img => img.naturalWidth)")) > 500
            assert page.locator(f"#{study} table").count() > 2


def test_the_history_is_complete_in_a_server_opened_later(demo, server):
    api = httpx.Client(base_url=server["PREFECT_API_URL"])
    first = api.post("/flow_runs/filter", json={"sort": "START_TIME_ASC"}).json()[0]
    tasks = api.post("/task_runs/filter", json={"flow_runs": {"id": {"any_": [first["id"]]}}}).json()
    assert {first["state_type"]} == {task["state_type"] for task in tasks} == {"COMPLETED"}
    assert {task["name"] for task in tasks} == {"open the store", *(stage["name"] for stage in demo.result["stages"])}
    report = next(task for task in tasks if task["name"] == "report")
    names = {task["id"]: task["name"] for task in tasks}
    assert {names[edge["id"]] for edge in report["task_inputs"]["wait_for"]} == {"perplexity.chapter", "solar.chapter"}


def test_a_second_run_is_all_cached_and_loads_no_model(demo):
    run = subground("demo", "--store", demo.store, "--json", environment={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "prefect" in loaded
    assert not loaded & {"torch", "transformers", "sklearn", "matplotlib", "openai", "prefect.server.api.server"}
    again = json.loads(run.stdout)
    assert (rebuilt(again), again["model_calls"], len(again["stages"])) == (set(), 0, len(demo.result["stages"]))
    assert (again["outputs"], again["metrics"]) == (demo.result["outputs"], demo.result["metrics"])


def test_a_changed_setting_reruns_only_what_depends_on_it_and_prune_drops_the_rest(copy, server):
    changed = ("demo", "--store", copy, "--set", "perplexity.analysis.seed=1")
    result = outcome(*changed, environment=server)
    assert (rebuilt(result), result["model_calls"]) == ({"perplexity.analysis", "perplexity.chapter", "report"}, 0)

    assert outcome("prune", "--store", copy)["bytes"] > 100_000
    assert len(list(copy.glob("stages/perplexity.analysis/*/manifest-*"))) == 1
    assert len(list(copy.glob("reports/*/report.html"))) == 2
    assert rebuilt(outcome(*changed, environment=server)) == set()


def test_deleted_and_cut_outputs_are_rebuilt(demo, copy, server):
    answers, predictions, report = (
        copy / Path(demo.result["outputs"][name]).relative_to(demo.store)
        for name in ("answers", "predictions", "report")
    )
    answers.unlink()
    predictions.write_bytes(predictions.read_bytes()[:-100])
    assert "missing or damaged" in refusal("export", copy / "out", "--store", copy)
    result = outcome("demo", "--store", copy, environment=server)
    assert (rebuilt(result) - {"report"}, result["model_calls"]) == ({"perplexity.dataset", "solar.evaluation"}, 0)
    for name in ("answers", "predictions"):
        assert Path(result["outputs"][name]).read_bytes() == Path(demo.result["outputs"][name]).read_bytes()
    assert report.exists()


def test_the_settings_beside_a_report_reproduce_it(demo, copy, server):
    result = outcome("run", FOLDER, "--store", copy, "--config", demo.result["outputs"]["settings"], environment=server)
    assert (result["metrics"], result["model_calls"]) == (demo.result["metrics"], 0)
    pinned = tomllib.loads(Path(demo.result["outputs"]["settings"]).read_text())
    assert pinned["perplexity"]["until"] < "2024"
    assert [len(revision) for revision in pinned["perplexity"]["revisions"].values()] == [40]


def test_an_export_holds_no_reddit_text_unless_asked(demo, tmp_path):
    corpus = open_store(demo.store)
    rows = pl.concat([corpus.posts().select(text="title"), corpus.comments().select(text="body")]).collect()["text"]
    openings = rows.filter(rows.str.len_chars() > 45).str.head(45).unique().to_list()

    def exported(*options):
        files = outcome("export", tmp_path / str(options), "--store", demo.store, *options)["files"]
        texts = pl.Series([Path(file).read_text() for file in files if file.endswith((".csv", ".tex", ".md"))])
        return {Path(file).suffix for file in files}, texts.str.contains_any(openings).any()

    assert exported() == ({".parquet", ".csv", ".png", ".pdf", ".tex", ".md", ".toml"}, False)
    assert exported("--include-text")[1]
    for table in (tmp_path / "()" / "solar").rglob("*.parquet"):
        assert not {"post_id", "comment_id"} & set(pl.read_parquet_schema(table))


def test_the_report_ties_no_redditor_to_a_quotation_or_id(demo):
    corpus = open_store(demo.store).extract(["amitheasshole"])
    store = Store(demo.store)
    comments, posts = corpus.comments(store).collect(), corpus.posts(store).collect()
    quotations = comments["body"].filter(comments["body"].str.len_chars() > 45).str.slice(10, 35)
    page = pl.Series([re.sub(r"base64,[^\"]+", "", Path(demo.result["outputs"]["report"]).read_text())])
    assert not page.str.contains_any([*quotations, *posts["title"].str.slice(5), *posts["id"]]).item()
