import io
import subprocess

import polars as pl

from subground.report.editions import editions
from subground.store import Store


def test_half_a_month_starts_nothing(months):
    assert months.stages_with_half_a_month == {}


def test_each_month_gives_a_report_that_says_what_changed(cluster, months):
    store = Store(cluster.store)
    second, first = list(editions(store))[-2:]
    assert list(first.studies) == list(second.studies) == ["perplexity", "solar"]
    assert b"What changed" not in store.read("reports/0001/report.html")
    assert b"What changed" in store.read("reports/0002/report.html")
    rows = [store.table(edition.studies["perplexity"].datasets["answers"].file).height for edition in (first, second)]
    assert rows[0] < rows[1]


def test_a_cut_file_fails_by_name_once_and_blocks_nothing(months):
    (failed,) = months.failed
    assert "cut.zst" in failed["state"]["message"]
    assert months.second["name"] == "RC_2023-02.zst, RS_2023-02.zst"


def test_a_second_month_asks_and_scores_nothing_again(months):
    assert len(months.asked) > months.requests_for_first > 0
    assert max(months.asked.values()) == 1
    assert [job.stage for job in months.jobs].count("perplexity.finetuning") == 1
    scored = sum(job.usage.model_calls for job in months.jobs if job.stage == "perplexity.scoring")
    chunks = {path: pl.read_parquet(io.BytesIO(data)) for path, data in months.scores.items()}
    assert scored == len({(path.rpartition("/")[0], key) for path, chunk in chunks.items() for key in chunk["key"]})


def test_dumps_go_to_the_cpu_pool_and_gpu_stages_to_the_gpu_worker(cluster, months):
    children = cluster.children(months.failed[0]["id"])
    assert {(run["name"].partition(" (")[0], run["work_pool_name"]) for run in children} == {
        ("corpus.ingest", "subground-cpu"),
        ("perplexity.finetuning", "subground-gpu"),
        ("perplexity.scoring", "subground-gpu"),
    }
    logs = {role: worker.log.read_text() for role, worker in cluster.workers.items()}
    assert [role for role, log in logs.items() if "Flow run 'perplexity.finetuning'" in log] == ["gpu"]


def test_every_task_has_its_own_name_and_shows_its_result_cached_or_not(cluster, months):
    tasks = [task for task in cluster.tasks(months.second["id"]) if "." in task["name"] or task["name"] == "report"]
    assert len({task["name"] for task in tasks}) == len(tasks) > 20
    assert {task["state_name"] for task in tasks} == {"Cached", "Completed"}
    artifacts = cluster.find("artifacts", artifacts={"flow_run_id": {"any_": [months.second["id"]]}})
    with_result = {each["task_run_id"] for each in artifacts if each["description"].endswith(": Result")}
    assert with_result == {task["id"] for task in tasks}


def test_the_key_is_in_no_database_log_or_store(cluster, api, months):
    dump = ["pg_dump", "-h", "127.0.0.1", "-p", str(cluster.database.port), "-U", "prefect", "postgres"]
    database, store = subprocess.run(dump, capture_output=True, check=True).stdout, Store(cluster.store)
    assert b"subground-watch" in database
    local = [path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file() and "ui" not in path.parts]
    assert not any(api.key.encode() in data for data in [database, *local, *store.read_many(list(store.list("")))])


def test_deploying_again_adds_nothing(cluster):
    def registered():
        return [
            sorted(each["id"] for each in cluster.find(kind)) for kind in ("deployments", "work_pools", "automations")
        ]

    before = registered()
    cluster.deploy()
    assert registered() == before
    assert list(map(len, before)) == [8, 2, 1]
