import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subground.errors import SubgroundError
from subground.models.agreement import agreement
from subground.models.sheets import Sheet, offer, read_sheets, stored_labels, write_sheet
from subground.store import Runner, Store, stage

SHEET = Sheet(name="questions", question="Is it fact-driven?", choices=("yes", "no"))
AWKWARD = ['=HYPERLINK("x")', "a; b, c\td", 'two\nlines "quoted"', "café ☕", "item", "label"]


@stage("test.offer", version=1)
def offering(attempt, count: int):
    items = pl.DataFrame({"item": [f"1e{n}" for n in range(count)]})
    offer(attempt, SHEET, items.with_columns(text=pl.Series([f"{AWKWARD[n % 6]} #{n}" for n in range(count)])))


def blank_sheet(store, folder, count=50, size=50, name="blank.csv"):
    Runner(store)(offering(count))
    write_sheet(store, "questions", folder / name, size)
    return list(csv.reader(io.StringIO((folder / name).read_text(encoding="utf-8-sig"), newline="")))


def number(row):
    return int(row[1].rpartition("#")[2])


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def filled(rows, label):
    return [rows[0], *([*row[:2], label(number(row))] for row in rows[1:])]


def against(store, model_label):
    model = pl.DataFrame({"item": [f"1e{n}" for n in range(50)], "label": [model_label(n) for n in range(50)]})
    return agreement(store, SHEET, stored_labels(store, SHEET), model)


def test_a_sheet_shows_text_as_text_and_neither_ids_nor_labels(store, tmp_path):
    header, *rows = blank_sheet(store, tmp_path)
    assert header == ["item", "text", "label (yes or no): Is it fact-driven?"]
    assert {row[1].rpartition(" #")[0] for row in rows} == {"'" + AWKWARD[0], *AWKWARD[1:]}
    assert all(row[0].startswith("questions-") and row[2] == "" for row in rows)
    assert [number(row) for row in rows] != sorted(map(number, rows))
    with pytest.raises(SubgroundError, match="may hold someone's labels"):
        write_sheet(store, "questions", tmp_path / "blank.csv")
    with pytest.raises(SubgroundError, match="It has: questions"):
        write_sheet(store, "question", tmp_path / "other.csv")


def test_new_items_do_not_reorder_the_sample(store, tmp_path):
    before = blank_sheet(store, tmp_path)
    after = blank_sheet(store, tmp_path, count=80, size=80, name="later.csv")
    assert [row for row in after[1:] if number(row) < 50] == before[1:]


def test_agreement_and_kappa_match_a_table_worked_by_hand(store, tmp_path):
    rows = blank_sheet(store, tmp_path)
    assert against(store, lambda n: "yes").is_empty()
    # Both yes 20, only Ann 5, only Bo 10, both no 15: agreement 0.7, chance 0.5, kappa 0.4.
    ann = save(tmp_path / "ann.csv", filled(rows, lambda n: "yes" if n < 25 else "no"))
    bo = save(tmp_path / "bo.csv", filled(rows, lambda n: "yes" if 5 <= n < 35 else "no"))
    read_sheets(store, [bo, ann])
    table = against(store, lambda n: None if n >= 40 else "no" if n < 25 else "yes")
    assert table.select("first", "second", "items").rows() == [
        ("ann", "bo", 50),
        ("ann", "model", 40),
        ("bo", "model", 40),
    ]
    people = table.row(0, named=True)
    assert (people["agreement"], people["kappa"]) == pytest.approx((0.7, 0.4))
    assert (people["agreement_low"], people["agreement_high"]) == pytest.approx((0.5625, 0.8090), abs=1e-3)
    assert (people["kappa_low"], people["kappa_high"]) == pytest.approx((0.15, 0.65), abs=0.03)
    assert table["agreement"][1] == 0


def test_kappa_is_null_where_nobody_ever_said_no(store, tmp_path):
    read_sheets(store, [save(tmp_path / "ann.csv", filled(blank_sheet(store, tmp_path), lambda n: "yes"))])
    assert against(store, lambda n: "yes").select("agreement", "kappa", "kappa_low").row(0) == (1.0, None, None)


def test_a_second_sheet_adds_to_a_labellers_first_and_corrects_it(store, tmp_path):
    rows = blank_sheet(store, tmp_path)
    (first,) = read_sheets(store, [save(tmp_path / "ann.csv", filled(rows, lambda n: "no" if n < 20 else ""))])
    assert (first.labelled, first.blank) == (20, 30)
    read_sheets(store, [save(tmp_path / "ann.csv", filled(rows, lambda n: "yes" if 10 <= n < 40 else ""))])
    assert against(store, lambda n: "yes").select("items", "agreement").row(0) == (40, 0.75)


@pytest.fixture(scope="module")
def offered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sheets")
    store = Store.open(folder / "store", create=True)
    return store, folder, blank_sheet(store, folder)


@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252", "mac_roman"]),
    delimiter=st.sampled_from(",;\t"),
    lineterminator=st.sampled_from(["\r\n", "\n", "\r"]),
    spelling=st.sampled_from([("yes", "no"), ("Yes ", " NO"), ("y", "n"), ("TRUE", "FALSE"), ("1", "0")]),
    above=st.sampled_from([[], [["My labels"], []]]),
    order=st.permutations([0, 1, 2, 3]),
    name=st.uuids(),
)
def test_a_sheet_reads_the_same_however_a_spreadsheet_saved_it(
    offered, encoding, delimiter, lineterminator, spelling, above, order, name
):
    store, folder, rows = offered
    rows = [[*row, "notes"] for row in filled(rows, lambda n: spelling[n % 3 > 0])]
    rows = [*above, *([row[column] for column in order] for row in rows), ["", "", "", ""]]
    dialect = {"delimiter": delimiter, "lineterminator": lineterminator, "quoting": csv.QUOTE_ALL}
    store.remove(*store.list("labels"))
    read_sheets(store, [save(folder / f"{name}.csv", rows, encoding, **dialect)])
    assert against(store, lambda n: "no" if n % 3 else "yes").select("items", "agreement").rows() == [(50, 1.0)]


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda rows: [*rows[:2], [*rows[2][:2], "maybe"]], "row 3: the label 'maybe' must be yes or no"),
        (lambda rows: [*rows, [*rows[1][:2], "no"]], "another label in an earlier row"),
        (lambda rows: [*rows, ["", "added", "no"]], "row 52: '' is not an item"),
        (lambda rows: rows[1:], "no header"),
        (lambda rows: [[*row[:2], ""] if n else row for n, row in enumerate(rows)], "has no labels"),
        (lambda rows: [[*row, row[2]] for row in rows], "2 label columns"),
    ],
)
def test_a_faulty_sheet_is_named_and_nothing_is_stored(store, tmp_path, spoil, advice):
    rows = filled(blank_sheet(store, tmp_path), lambda n: "yes")
    with pytest.raises(SubgroundError, match=advice):
        read_sheets(store, [save(tmp_path / "ann.csv", rows), save(tmp_path / "bo.csv", spoil(rows))])
    assert not stored_labels(store, SHEET)
