"""Tables as LaTeX, for the booktabs package."""

import polars as pl

from subground.report.chapter import Exhibit
from subground.report.page import shown_rows

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a line break, LaTeX would read these as its options.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "\N{MINUS SIGN}": "$-$",
    }
)


def escape(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def latex_table(table: Exhibit, frame: pl.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    columns = "".join("r" if dtype.is_numeric() else "l" for dtype in frame.dtypes)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape(table.title.rstrip('.'))}. {escape(table.caption)}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            line(frame.columns),
            r"\midrule",
            *(line([text for _, text in row]) for row in shown_rows(frame)),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )
