"""Every command and Python entry point, on synthetic input of the sample's size and on ten times that."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.table import Row, main
from subground.sample.files import write_dumps
from subground.sample.questions import generate
from subground.sample.redditors import Record, simulate
from tests.servers import free_port

SEED = 7
STORY = "AITA for reading my sister's diary? I was worried about her, and she found out."
_TEXTS = "import subground; texts = subground.open_store('python').comments().collect()['body'].drop_nulls().to_list()"
PYTHON = {
    "ingest": "import subground; subground.ingest('dumps', 'python')",
    "open_store": _TEXTS,
    "parse_verdict, on every comment": f"{_TEXTS}; [subground.parse_verdict(text) for text in texts]",
    "fact_probability, on 5% of them": f"{_TEXTS}; subground.fact_probability(texts[::20])",
    "Scorer, on 2% of them": f"{_TEXTS}; subground.Scorer('HuggingFaceTB/SmolLM2-135M').perplexity(texts[::50])",
    "predict": f"import subground; subground.predict('1', {STORY!r})",
}
FROM_THE_FORM = """from prefect.deployments import run_deployment
run_deployment("subground/run", parameters={"dumps": [%r]}, poll_interval=0.2).state.is_completed() or exit(1)"""


def measure(quick: bool = False) -> list[Row]:
    timings: dict[str, list[Row]] = {}
    for scale, way in [(1, "usual size")] + [(10, "ten times")] * (not quick):
        with TemporaryDirectory() as folder:
            write_input(Path(folder, "dumps"), scale)
            for task, seconds in _time_all(Path(folder)):
                print(f"{seconds:7.2f} s  {task}, {way}", file=sys.stderr)
                timings.setdefault(task, []).append(Row(task, way, seconds))
    return [row for rows in timings.values() for row in rows]


def write_input(folder: Path, scale: int) -> None:
    """Each copy of the sample's threads gets its own ids and wording, so that no row comes from the cache."""

    def distinct(record: Record, copy: int) -> Record:
        ids = {key: f"{record[key]}x{copy}" for key in ("id", "link_id", "parent_id") if key in record}
        texts = {key: f"{record[key]} ({copy})" for key in ("title", "body") if record.get(key, "[")[:1] != "["}
        return record | ids | texts

    people = simulate(SEED, redditors=8, verdicts=1200 * scale)
    posts, comments = list(people.posts), list(people.comments)
    for copy in range(scale):
        for records, more in zip((posts, comments), generate(SEED + copy), strict=True):
            records += [distinct(record, copy) for record in more]
    write_dumps(folder, posts, comments)


def _time_all(folder: Path) -> Iterator[tuple[str, float]]:
    program, port = str(Path(sys.executable).with_name("subground")), free_port()
    alone = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    alone["PREFECT_HOME"] = str(folder / "prefect")
    served = alone | {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}

    def timed(*command: str, environment: dict[str, str] = alone) -> float:
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    timed(program, "ingest", "dumps", "--store", "first")  # Prefect sets up its database once
    for command, note in [
        ("--help", ""),
        ("settings", ""),
        ("ingest dumps", ""),
        ("estimate --profile openai", ""),
        ("perplexity", ""),
        ("solar", ""),
        ("run dumps", ", with the studies cached"),
        ("export release", ""),
        ("sheet questions sheet.csv", ""),
        ("prune", ""),
        ("doctor", ""),
    ]:
        yield f"`subground {command}`{note}", timed(program, *command.split())
    sheet = (folder / "sheet.csv").read_text(encoding="utf-8-sig")
    (folder / "filled.csv").write_text(sheet.replace(",\n", ",yes\n").replace(',""\n', ",yes\n"), encoding="utf-8")
    yield "`subground labels filled.csv`", timed(program, "labels", "filled.csv")
    timed(program, "run", "dumps")
    yield "`subground predict`", timed(program, "predict", "1", STORY)
    for name, code in PYTHON.items():
        yield f"Python: {name}", timed(sys.executable, "-c", code)

    started = time.perf_counter()
    with subprocess.Popen([program, "up", "--port", str(port)], cwd=folder, env=alone, stdout=subprocess.PIPE) as up:
        try:
            assert up.stdout and up.stdout.readline()
            yield "`subground up`, until it prints its address", time.perf_counter() - started
            deployed = (sys.executable, "-c", FROM_THE_FORM % str(folder / "dumps"))
            timed(*deployed, environment=served)  # the workers are still starting
            yield "A run with nothing new, from the deployment", timed(*deployed, environment=served)
            yield "The same by command, on that server", timed(program, "run", "dumps", environment=served)
            yield "`subground deploy`", timed(program, "deploy", environment=served)
        finally:
            up.terminate()


if __name__ == "__main__":
    main(measure)
