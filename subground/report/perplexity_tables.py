"""The perplexity study's tables."""

from collections.abc import Mapping

import polars as pl

from subground.corpus.subreddits import CATEGORIES
from subground.perplexity.analysis import ALL, FACT_DRIVEN, HEADLINE, Groups, Results, reading_group
from subground.perplexity.bootstrap import Estimate
from subground.report.intervals import span
from subground.report.perplexity_prose import CLAIMS

# The paper's Table 2: fact-driven questions, their answers, and the percentage of questions that were fact-driven.
_PAPER = {
    "askhistorians": (35, 164, 42),
    "askacademia": (13, 72, 37),
    "askengineers": (27, 394, 42),
    "askculinary": (42, 302, 45),
    "askphotography": (21, 168, 44),
    "askmen": (15, 332, 50),
    "askwomen": (100, 2925, 47),
    "askmenover30": (7, 180, 32),
    "askwomenover30": (9, 268, 31),
    "askoldpeople": (7, 245, 58),
    "askuk": (67, 1684, 48),
    "asknyc": (49, 392, 51),
    "askfrance": (7, 273, 47),
    "asksingapore": (8, 132, 47),
    "askargentina": (2, 11, 50),
}
_HEADERS = {
    HEADLINE: ("Controlled rho", 3),
    "pooled": ("Pooled rho", 3),
    "perplexity": ("Perplexity", 1),
    "bits_per_byte": ("Bits per byte", 3),
    "ratio": ("Perplexity ratio", 3),
    "ratio_at_equal_length": ("Ratio at equal length", 3),
    "difference": ("Difference in controlled rho", 3),
}
_QUOTED_CHARACTERS = 400

Cells = dict[str, object]


def claims(results: Results) -> pl.DataFrame:
    return _frame(
        [
            {"Claim": CLAIMS[name].text.capitalize(), "Verdict": claim.verdict, "Measure": CLAIMS[name].measure}
            | _cells("Effect", claim.effect, 3)
            | {"Questions": claim.effect.questions or None}
            for name, claim in results.claims
        ]
    )


def data_set(questions: pl.DataFrame) -> pl.DataFrame:
    """The paper's Table 2, beside its own counts."""
    fact = pl.col("fact_driven")
    counts = questions.group_by(Category="category", Subreddit="subreddit").agg(
        pl.len().alias("All questions"),
        fact.sum().alias("#Q"),
        pl.col("answers").filter(fact).sum().alias("#A"),
        (100 * fact.mean()).round().cast(pl.Int64).alias("%F"),
        pl.when(pl.col("english").all()).then(pl.lit("yes")).otherwise(pl.lit("no")).alias("English"),
    )
    headers = ["Subreddit", "Paper's #Q", "Paper's #A", "Paper's %F"]
    paper = pl.DataFrame([(name, *figures) for name, figures in _PAPER.items()], schema=headers, orient="row")
    order = pl.col("Category").replace_strict(list(CATEGORIES), range(len(CATEGORIES)), default=len(CATEGORIES))
    return counts.join(paper, on="Subreddit", how="left").sort(order, "Subreddit")


def correlations(rows: Mapping[str, Estimate]) -> pl.DataFrame:
    return _frame([{"Correlation": name} | _sizes(row) | _cells("rho", row, 3) for name, row in rows.items()])


def groups(header: str, rows: Groups, measures: tuple[str, ...] = (HEADLINE, "pooled", "perplexity")) -> pl.DataFrame:
    """A row for each group, with each of `measures` and its interval."""
    return _frame([{header: name} | _measures(row, measures) for name, row in rows.items()])


def readings(results: Results, measures: tuple[str, ...]) -> pl.DataFrame:
    return _frame(
        [
            {"Model": reading.model, "Fine-tuned": "yes" if reading.finetuned else "no", "Context": reading.context}
            | {"Questions used": questions}
            | _measures(results.estimates["readings"][reading_group(reading, questions)], measures)
            for questions in (FACT_DRIVEN, ALL)
            for reading in results.readings
        ]
    )


def examples(rows: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    shortened = pl.when(text.str.len_chars() > _QUOTED_CHARACTERS).then(text.str.head(_QUOTED_CHARACTERS) + "…")
    return rows.select(
        Subreddit="subreddit",
        Question="title",
        Answer=shortened.otherwise(text),
        Score="score",
        Perplexity=pl.col("perplexity").round(1),
    )


def _measures(row: Mapping[str, Estimate], measures: tuple[str, ...]) -> Cells:
    cells = _sizes(row[measures[0]])
    for name in measures:
        header, digits = _HEADERS[name]
        cells |= _cells(header, row[name], digits)
    return cells


def _sizes(estimate: Estimate) -> Cells:
    return {"Questions": estimate.questions, "Answers": estimate.answers}


def _cells(header: str, estimate: Estimate, digits: int) -> Cells:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return {header: None, f"{header} interval": ""}
    interval = span(estimate.low, estimate.high, digits)
    return {header: round(estimate.value, digits) + 0.0, f"{header} interval": interval}


def _frame(rows: list[Cells]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})
