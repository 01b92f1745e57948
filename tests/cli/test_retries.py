import pytest
from prefect import flow
from prefect.settings import PREFECT_API_URL, PREFECT_LOCAL_STORAGE_PATH, temporary_settings

from subground.errors import SubgroundError
from subground.store import stage
from subground.tasks import runner


@pytest.fixture
def run_as_task(server, store, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "RETRY_DELAYS", [0.01, 0.02, 0.04])

    @flow(validate_parameters=False)
    def one_stage(make_job):
        with runner.task_runner(store.url) as run:
            return run(make_job())

    with temporary_settings(
        {PREFECT_API_URL: server["PREFECT_API_URL"], PREFECT_LOCAL_STORAGE_PATH: tmp_path / "results"}
    ):
        yield lambda job: one_stage(lambda: job)


def failing(*errors):
    tries = []

    @stage("test.failing", version=1)
    def fail(attempt):
        tries.append(attempt.id)
        if len(tries) <= len(errors):
            raise errors[len(tries) - 1]

    return fail(), tries


def test_passing_faults_are_retried(run_as_task):
    job, tries = failing(ConnectionResetError(), TimeoutError())
    assert run_as_task(job).attempt == tries[2]


@pytest.mark.parametrize("error", [SubgroundError("bad key"), ZeroDivisionError(), PermissionError()])
def test_other_faults_are_not(run_as_task, error):
    job, tries = failing(error)
    with pytest.raises(type(error)):
        run_as_task(job)
    assert len(tries) == 1


def test_prefect_s_result_is_keyed_by_the_fingerprint_and_may_be_damaged(run_as_task, tmp_path):
    job, tries = failing()
    first = run_as_task(job)
    assert b'"serializer":{"type":"json"' in (tmp_path / "results" / job.fingerprint).read_bytes()
    (tmp_path / "results" / job.fingerprint).write_text("{cut")
    assert (run_as_task(job), len(tries)) == (first, 1)
