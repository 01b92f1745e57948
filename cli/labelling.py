"""`sheet` and `labels`: people's check of a model's labels."""

from argparse import Namespace

from subground.cli.terminal import say, say_json
from subground.models.sheets import read_sheets, write_sheet
from subground.report.editions import current_outputs, current_studies
from subground.store import Store


def sheet(arguments: Namespace) -> None:
    store = Store.open(arguments.store)
    outputs = current_outputs(current_studies(store))
    rows = write_sheet(store, arguments.name, arguments.file, arguments.size, outputs)
    if arguments.json:
        say_json({"file": str(arguments.file), "rows": rows})
    else:
        say(f"Wrote {rows:,} rows to {arguments.file}.")
        say("Give each person a copy named after them, then read the copies back with `subground labels FILE...`.")


def labels(arguments: Namespace) -> None:
    read = read_sheets(Store.open(arguments.store), arguments.files)
    if arguments.json:
        say_json({"sheets": [each.model_dump(mode="json") for each in read]})
        return
    for each in read:
        say(f"{each.labeller}: {each.labelled:,} {each.sheet} labelled, {each.blank:,} left blank.")
    say("Run the study again, and its report shows the agreement.")
