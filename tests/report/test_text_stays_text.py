import csv
import io
from pathlib import Path

import polars as pl
import pytest

from subground.errors import SubgroundError
from subground.report.chapter import ChapterWriter, Dataset, Study
from subground.report.editions import LATEST, editions
from subground.report.export import export
from subground.report.latex import escape
from subground.report.publish import publish
from subground.report.style import new_figure
from subground.store import Runner, stage
from tests.browser import open_page

TEXTS = [
    "</td><script>document.title = 'ran'</script><img src=x onerror=alert(1)>",
    "=HYPERLINK(A1)",
    "{{ 7 * 7 }} {% raw %} ${x}",
    r"\input{secret} 100% $\frac{ & _#",
]


@stage("test.chapter", version=1)
def write(attempt, scores):
    writer = ChapterWriter(attempt, "A study")
    writer.chapter.findings = writer.chapter.cautions = TEXTS
    figure = new_figure()
    figure.subplots().set_title(TEXTS[3])
    writer.figure("plot", TEXTS[0], TEXTS[2], figure)
    frame = pl.DataFrame({"Comment": TEXTS, "Score": scores})
    writer.table("quotes", "Quotes", TEXTS[3], frame, quotes_reddit=True)
    attempt.table("data", frame)
    writer.close()


def report(store, scores=(10, -2, 9, 1000)):
    run = Runner(store)
    output = run(write(scores))
    data = Dataset(file=output["data"], about="", columns={"Comment": "", "Score": ""}, withheld=["Comment"])
    study = Study(name="test", chapter=output, datasets={"data": data}, metrics={"top": max(scores), "rows": 4})
    return publish(run, [study], [], TEXTS[:1], "# settings </pre>")


def test_text_stays_text_in_the_page_and_tables_sort_by_value(store):
    report(store)
    with open_page() as page:
        page.goto(Path(store.full(LATEST)).as_uri())
        assert (page.title(), page.errors, page.locator("img").count()) == ("subground report", [], 1)
        assert page.locator(".card li").all_inner_texts() == TEXTS
        table = page.locator("#test figure table")
        assert table.locator("td:first-child").all_inner_texts() == TEXTS
        for order in (["-2", "9", "10", "1,000"], ["1,000", "10", "9", "-2"]):
            table.get_by_role("button", name="Score").click()
            assert table.locator("td:last-child").all_inner_texts() == order


def test_text_stays_text_in_spreadsheets_and_latex(store, tmp_path):
    report(store)
    export(store, tmp_path / "out", include_text=True)
    rows = list(csv.reader(io.StringIO((tmp_path / "out/test/data/data.csv").read_text(encoding="utf-8-sig"))))
    assert rows[1:] == [[TEXTS[0], "10"], ["'=HYPERLINK(A1)", "-2"], [TEXTS[2], "9"], [TEXTS[3], "1000"]]
    assert pl.read_parquet(tmp_path / "out/test/data/data.parquet")["Comment"].to_list() == TEXTS
    assert escape(TEXTS[3]) == r"\textbackslash{}input\{secret\} 100\% \$\textbackslash{}frac\{ \& \_\#"
    assert (tmp_path / "out/test/tables/quotes.tex").read_text().count(escape(TEXTS[3])) == 2
    assert "Identifying" in (tmp_path / "out/test/README.md").read_text()


def test_an_export_leaves_text_out_and_will_not_mix_with_an_old_one(store, tmp_path):
    report(store)
    files = export(store, tmp_path / "out")
    assert [path.name for path in files if b"HYPERLINK" in path.read_bytes()] == ["README.md"]  # as a caution
    assert pl.read_parquet(tmp_path / "out/test/data/data.parquet").columns == ["Score"]
    with pytest.raises(SubgroundError, match="not an empty folder"):
        export(store, tmp_path / "out")


def test_only_a_different_result_makes_a_new_report_which_shows_the_change(store):
    assert [report(store, scores).number for scores in ([1, 2, 3, 4], [1, 2, 3, 4], [1, 2, 3, 77])] == [1, 1, 2]
    assert [edition.number for edition in editions(store)] == [2, 1]
    changes = store.read(LATEST).decode().partition("What changed")[2].partition("</section>")[0]
    assert ">top<" in changes and ">4<" in changes and ">77<" in changes
    assert ">rows<" not in changes


def test_a_cut_report_is_restored(store):
    path = report(store).path("report.html")
    whole = store.read(path)
    store.write(path, whole[:100])
    assert store.read(report(store).path("report.html")) == whole
