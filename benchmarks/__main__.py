"""`python -m benchmarks` runs every benchmark that needs no GPU, and prints the table of docs/performance.md."""

import subprocess
import sys

from benchmarks.table import markdown

NAMES = ("ingest", "scoring", "finetuning", "commands", "solar", "chat", "verdicts", "ingest_scale")


def run_all(options: list[str]) -> list[str]:
    """Each runs in a process of its own, so that none inherits another's memory or threads. Returns those that fail."""
    header, failed = markdown([]), []
    print(header, flush=True)
    for name in NAMES:
        ran = subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], stdout=subprocess.PIPE, text=True)
        print(ran.stdout.partition(f"{header}\n")[2], end="", flush=True)
        failed += [name] * bool(ran.returncode)
    return failed


if __name__ == "__main__" and (names := run_all(sys.argv[1:])):
    sys.exit(f"These benchmarks failed: {', '.join(names)}.")
