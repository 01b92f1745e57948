"""Each fault strikes a perplexity run with a recipe of its own, which is then compared with an undisturbed one."""

import json
import subprocess
import time

import pytest
from polars.testing import assert_frame_equal

from subground.corpus import Corpus, ingest
from subground.deployments import local
from subground.flows.perplexity import perplexity_study
from subground.report.editions import editions
from subground.sample import FOLDER
from subground.settings import load_settings
from subground.store import Runner, Store
from subground.store.manifest import standings
from tests.commands import PROGRAM, outcome, rebuilt
from tests.servers import wait_until


@pytest.fixture(scope="module")
def undisturbed(cluster, months, tmp_path_factory):
    """The answers that these settings give in one process, with no Prefect, in a store of their own."""
    store = Store.open(tmp_path_factory.mktemp("undisturbed"), create=True)
    ingest(FOLDER, store)

    def answers(settings):
        study = perplexity_study(Runner(store), Corpus(store), load_settings("local", settings))
        return store.table(study.datasets["answers"].file)

    return answers


def recipe(cluster, seed, *more):
    return [*cluster.settings, "models.filter.model=gpt-6-luna", f"perplexity.recipe.seed={seed}", *more]


def check(cluster, undisturbed, settings, before):
    """The newest report has the undisturbed answers, and no job that was done before, or since, was built twice."""
    store = Store(cluster.store)
    found = store.table(next(editions(store)).studies["perplexity"].datasets["answers"].file)
    assert_frame_equal(found, undisturbed(settings))
    after = standings(store, "stages")
    assert {job.next_number for job in after.values()} == {1}
    new = [job.output for folder, job in after.items() if folder not in before]
    assert [output.stage for output in new].count("perplexity.finetuning") == 1
    assert not {"perplexity.selection", "perplexity.fact_filter"} & {output.stage for output in new}
    return {output.stage: output for output in new}


def test_a_worker_killed_while_fine_tuning_shows_as_crashed_and_training_resumes(cluster, undisturbed):
    store = Store(cluster.store)
    before = standings(store, "stages")
    settings = recipe(cluster, 1, "perplexity.recipe.epochs=20")
    run = cluster.start(
        "subground-perplexity/perplexity", settings=[*settings, "perplexity.recipe.checkpoint_seconds=0.3"]
    )
    wait_until(
        lambda: any(".complete" in path for path in store.list("stages/perplexity.finetuning")), 180, "a checkpoint"
    )
    local.stop([cluster.workers["gpu"]], grace_seconds=0)
    cluster.workers["gpu"].start()
    assert cluster.ended(run)["state_type"] == "COMPLETED"
    training = [child["state_type"] for child in cluster.children(run) if child["name"] == "perplexity.finetuning"]
    assert training == ["CRASHED", "COMPLETED"]
    assert check(cluster, undisturbed, settings, before)["perplexity.finetuning"].metrics["resumed_from"] > 0


def test_a_run_outlives_a_server_restart_and_then_an_s3_outage(cluster, minio, undisturbed):
    before, settings = standings(Store(cluster.store), "stages"), recipe(cluster, 2)
    run = cluster.start("subground-perplexity/perplexity", settings=settings)

    def running(stage):
        return any(c["name"].startswith(stage) and c["state_type"] == "RUNNING" for c in cluster.children(run))

    wait_until(lambda: running("perplexity.finetuning"), 180, "fine-tuning", pause=0.5)
    local.stop([cluster.server], grace_seconds=0)
    cluster.start_server()
    wait_until(lambda: running("perplexity.scoring"), 240, "scoring", pause=0.5)
    minio.stop()
    time.sleep(20)
    minio.start()
    assert cluster.ended(run)["state_type"] == "COMPLETED"
    check(cluster, undisturbed, settings, before)


def test_a_failed_gpu_stage_fails_its_parent_with_the_cause(cluster, months, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    run = cluster.start("subground-perplexity/perplexity", settings=[*cluster.settings, f"perplexity.model={tmp_path}"])
    ended = cluster.ended(run)
    assert ended["state_type"] == "FAILED"
    assert str(tmp_path) in ended["state"]["message"]
    assert {(child["work_pool_name"], child["state_type"]) for child in cluster.children(run)} == {
        ("subground-gpu", "FAILED")
    }


def test_two_runs_at_once_share_the_work_and_a_lost_database_loses_none(cluster, undisturbed, tmp_path):
    before, settings = standings(Store(cluster.store), "stages"), recipe(cluster, 3)
    arguments = ["perplexity", "--store", cluster.store, "--profile", "openai", *(f"--set={each}" for each in settings)]
    reports = len(list(editions(Store(cluster.store))))
    rivals = [subprocess.Popen([PROGRAM, *arguments, "--json"], stdout=subprocess.PIPE) for _ in range(2)]
    results = [json.loads(rival.communicate()[0]) for rival in rivals]
    built = [stage["name"] for result in results for stage in result["stages"] if not stage["cached"]]
    assert len(built) == len(set(built)) == len(check(cluster, undisturbed, settings, before))
    assert len(list(editions(Store(cluster.store)))) == reports + 1

    again = outcome(*arguments, environment={"PREFECT_HOME": str(tmp_path)})
    assert (rebuilt(again), again["outputs"]) == (set(), results[0]["outputs"])
