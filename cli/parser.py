"""The command line's grammar and help."""

import argparse
import re
from pathlib import Path
from typing import Any, NoReturn

from subground import DEFAULT_STORE

DEMO_STORE = "subground-demo"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"subground: {message}. See `{self.prog} --help`.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *ignored: Any) -> None:
        from importlib.metadata import version

        print(version("subground"))
        parser.exit()


def _minutes(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text):
        raise argparse.ArgumentTypeError("must be a number of minutes")
    return float(text)


def _interval(text: str) -> float:
    if not _minutes(text):
        raise argparse.ArgumentTypeError("must be more than 0")
    return float(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number from 1")
    return int(text)


def build_parser() -> argparse.ArgumentParser:
    """An option whose `dest` has a dot in it is short for `--set` with that key."""
    parser = _Parser(prog="subground", description="From Reddit dumps to two finished studies. Try `subground demo`.")
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def config(sub: Any, about: str) -> None:
        sub.add_argument("--config", metavar="FILE", type=Path, action="append", default=[], help=about)

    def command(handler: str, about: str, *, store: str | None = DEFAULT_STORE, settings: bool = True) -> Any:
        sub = commands.add_parser(handler.split(".")[1], help=about, description=f"{about[0].upper()}{about[1:]}.")
        sub.set_defaults(handler=handler)
        shared = sub.add_argument_group("shared options")
        if store:
            shared.add_argument("--store", metavar="URL", default=store, help=f"a folder or s3:// prefix (./{store})")
            shared.add_argument("--json", action="store_true", help="print the result as one JSON object")
        if settings:
            shared.add_argument("--profile", metavar="NAME", help="local (the default; no key), paper or openai")
            config(shared, "a TOML file of settings and endpoints (repeatable)")
            shared.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="change one setting")
        return sub

    def dumps(sub: Any) -> None:
        sub.add_argument("dumps", metavar="DUMP", nargs="+", help="a file, folder, glob or s3:// URL")
        subreddits(sub, "ingest.subreddits", "keep only this subreddit (repeatable)")
        sub.add_argument("--since", dest="ingest.since", metavar="DATE", help="the first day to keep, as 2024-01-31")
        sub.add_argument("--until", dest="ingest.until", metavar="DATE", help="the last day to keep")

    def subreddits(sub: Any, setting: str, about: str) -> None:
        sub.add_argument("--subreddit", dest=setting, metavar="NAME", action="append", help=about)

    def include_text(sub: Any) -> None:
        sub.add_argument("--include-text", action="store_true", help="add Reddit's text and ids, which identify people")

    def solar(sub: Any) -> None:
        sub.add_argument("--redditors", dest="solar.redditors", metavar="N", help="study the N busiest redditors")
        sub.add_argument("--method", dest="solar.methods", metavar="NAME", action="append", help="(repeatable)")
        include_text(sub)

    def watching(sub: Any) -> None:
        sub.add_argument("--watch", metavar="FOLDER", help="update the studies when dumps arrive here")
        sub.add_argument("--every", metavar="MINUTES", type=_interval, default=10, help="how often to look (10)")
        sub.add_argument("--quiet", metavar="MINUTES", type=_minutes, default=5, help="how long a file must rest (5)")

    solar(command("studies.demo", "both studies on the bundled synthetic sample", store=DEMO_STORE))
    sub = command("studies.run", "ingest dumps, then run each study that the data allows")
    dumps(sub)
    solar(sub)
    dumps(command("studies.ingest", "add dumps to the store"))
    sub = command("studies.perplexity", "compare a language model's perplexity on answers with their scores")
    subreddits(sub, "perplexity.subreddits", "study this subreddit (repeatable)")
    solar(command("studies.solar", "learn redditors' value trade-offs, and predict their verdicts"))

    sub = command("results.predict", "how a studied redditor would judge a story, and why", settings=False)
    sub.add_argument(
        "redditor", metavar="REDDITOR", help="their number in the report, their pseudonym or their username"
    )
    sub.add_argument("story", metavar="STORY", help="the story's text, or - to read it from standard input")
    sub.add_argument("--method", metavar="NAME", default="calibrated", help="one of the study's methods (calibrated)")
    config(sub, "a TOML file that defines endpoints")
    sub = command("checks.estimate", "requests, tokens and dollars that a run would add; calls no paid model")
    subreddits(sub, "perplexity.subreddits", "study this subreddit (repeatable)")
    solar(sub)
    sub = command("results.export", "write the data sets, figures and tables for a release", settings=False)
    sub.add_argument("folder", metavar="FOLDER", type=Path, help="a new or empty folder")
    include_text(sub)
    sub = command("labelling.sheet", "write a CSV sample for people to label", settings=False)
    sub.add_argument("name", metavar="SHEET", help="questions or trade_offs")
    sub.add_argument("file", metavar="FILE", type=Path, help="the CSV file to write")
    sub.add_argument("--size", metavar="N", type=_count, default=100, help="rows (100)")
    sub = command("labelling.labels", "read filled-in sheets into the store", settings=False)
    sub.add_argument("files", metavar="FILE", type=Path, nargs="+", help="one file a person, named after them")

    sub = command("serving.up", "the server, dashboard, workers and deployments on this machine")
    sub.add_argument("--port", metavar="N", type=_count, default=4200, help="the dashboard's port (4200)")
    watching(sub)
    watching(command("serving.deploy", "register pools, deployments and automations on the server at PREFECT_API_URL"))
    sub = command("serving.worker", "one worker for the server at PREFECT_API_URL", store=None, settings=False)
    sub.add_argument("role", choices=["flows", "cpu", "gpu"], help="what it runs: flows, or the stages of one pool")
    sub.add_argument("--limit", metavar="N", type=_count, help="runs at a time (cpu: 2, gpu: 1)")
    config(sub, "a TOML file that defines endpoints")
    sub = command("results.prune", "remove unreferenced outputs; keeps dumps, reports and paid replies", settings=False)
    sub.add_argument("--dry-run", action="store_true", help="only say how much would go")
    command("checks.doctor", "check the store, server, models, keys and GPU")
    command("checks.settings", "list every setting with its value and meaning", store=None)
    return parser
