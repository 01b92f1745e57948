"""The commands that work on finished studies, with no Prefect: `predict`, `export` and `prune`."""

import sys
from argparse import Namespace
from textwrap import shorten

from subground.cli.terminal import say, say_json
from subground.store import Store

_QUOTED_CHARACTERS = 300


def predict(arguments: Namespace) -> None:
    from subground.solar.predict import predict as judge

    story = sys.stdin.read() if arguments.story == "-" else arguments.story
    result = judge(arguments.redditor, story, arguments.store, arguments.method)
    if arguments.json:
        say_json(result.model_dump(mode="json"))
        return
    say(f"{result.redditor}{' (synthetic)' * result.synthetic} would call this {result.verdict}.", "bold")
    say(
        f"The probability of 'acceptable' is {result.probability:.2f}, against their threshold of "
        f"{result.threshold:.2f}. They accept {result.base_rate:.0%} of {result.history:,} past situations."
    )
    say("\nValues in conflict (the poster's first)", "bold")
    for each in result.conflicts:
        record = f"they chose the first in {each.wins} of {each.contests}" if each.contests else "new to them"
        say(f"{each.poster_value} against {each.other_value}: {record}", indent=2)
    say("\nPast comments that it rests on (these identify the redditor)", "bold")
    for past in result.comments:
        say(f"{'Acceptable' if past.acceptable else 'Unacceptable'}: {past.title}", indent=2)
        say(shorten(past.comment, _QUOTED_CHARACTERS, placeholder=" ..."), "dim", indent=4)


def export(arguments: Namespace) -> None:
    from subground.report.export import export as write

    files = write(Store.open(arguments.store), arguments.folder, include_text=arguments.include_text)
    if arguments.json:
        say_json({"files": [str(path) for path in files], "identifying": arguments.include_text})
        return
    say(f"Wrote {len(files):,} files to {arguments.folder}. Each study's README.md is its data card.")
    if arguments.include_text:
        say("They hold Reddit's text and ids, which identify people. Do not publish them.", "yellow")


def prune(arguments: Namespace) -> None:
    from subground.prune import prune as remove

    pruned = remove(Store.open(arguments.store), dry_run=arguments.dry_run)
    if arguments.json:
        say_json({"files": pruned.files, "bytes": pruned.size, "removed": not arguments.dry_run})
    else:
        say(
            f"{'Would remove' if arguments.dry_run else 'Removed'} {pruned.files:,} files, {pruned.size / 1e6:,.1f} MB."
        )
