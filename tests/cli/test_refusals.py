import socket

import pytest

from subground import ingest
from subground.sample import FOLDER
from tests.commands import refusal, subground
from tests.servers import free_port


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "nowhere.zst"], "There is no dump at nowhere.zst"),
        (["perplexity"], "is empty"),
        (["solar"], "is empty"),
        (["estimate"], "is empty"),
        (["predict", "1", "a story"], "is empty"),
        (["export", "out"], "is empty"),
        (["prune"], "is empty"),
        (["demo", "--set", "solar.reditors=3"], "Did you mean solar.redditors?"),
        (["demo", "--method", "guess"], "there is no method 'guess'"),
        (["demo", "--profile", "papers"], "There is no profile 'papers'"),
        (["demo", "--config", "nowhere.toml"], "Cannot read the config file nowhere.toml"),
        (["ingest", FOLDER, "--since", "yesterday"], "ingest.since is not valid"),
        (["ingest", FOLDER, "--store", "ftp://host/store"], "neither a path nor an s3:// URL"),
        (["ingest"], "DUMP"),
        (["deploy"], "No Prefect server is set"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_nothing(tmp_path, arguments, cause):
    assert cause in refusal(*arguments, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_server_that_is_down_is_named(tmp_path):
    url = f"http://127.0.0.1:{free_port()}/api"
    assert url in refusal("ingest", FOLDER, cwd=tmp_path, environment={"PREFECT_API_URL": url})


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is taken" in refusal("up", "--port", taken.getsockname()[1], cwd=tmp_path)


def test_the_sample_is_never_mixed_with_real_data(tmp_path):
    (tmp_path / "posts.jsonl").write_text('{"id": "a", "subreddit": "x", "title": "Why?", "created_utc": 1600000000}\n')
    ingest(tmp_path / "posts.jsonl", tmp_path / "store")
    assert "holds real data" in refusal("demo", "--store", tmp_path / "store")


def test_a_store_that_feeds_no_study_says_why(server, store):
    assert "Ingest r/AmItheAsshole" in refusal("solar", "--store", store.url, environment=server)


def test_a_cut_dump_fails_by_name_and_the_others_land(server, tmp_path):
    (tmp_path / "cut.zst").write_bytes((FOLDER / "RC_2023-01.zst").read_bytes()[:-50])
    result = subground("ingest", "cut.zst", FOLDER / "RS_2023-01.zst", cwd=tmp_path, environment=server)
    assert result.returncode == 1
    assert "cut.zst is cut short" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert result.stdout.startswith("RS_2023-01.zst: ")
