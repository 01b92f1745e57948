"""Every figure that the study reports, with its interval, and the verdicts on the paper's claims."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import polars as pl
from pydantic import BaseModel, ConfigDict

from subground.corpus.settings import LATEST
from subground.corpus.subreddits import CATEGORIES
from subground.perplexity import statistics
from subground.perplexity.bootstrap import Estimate
from subground.perplexity.claims import Claims, judge
from subground.perplexity.examples import off_diagonal
from subground.perplexity.settings import Analysis
from subground.store import Attempt, File, stage

Measures = dict[str, Estimate]
Groups = dict[str, Measures]

FACT_DRIVEN, SUBJECTIVE, ALL = "fact-driven", "subjective", "all"
HEADLINE = "within_controlled"
MEASURES: dict[str, Callable[[pl.DataFrame, Analysis], Estimate]] = {
    HEADLINE: partial(statistics.spearman, within=True, controlled=True),
    "within": partial(statistics.spearman, within=True, controlled=False),
    "pooled_controlled": partial(statistics.spearman, within=False, controlled=True),
    "pooled": partial(statistics.spearman, within=False, controlled=False),
    "length": partial(statistics.spearman, within=False, controlled=False, of="tokens"),
    "perplexity": statistics.typical_perplexity,
    "bits_per_byte": statistics.bits_per_byte,
}
ESTIMATE_COLUMNS = {
    "section": "The part of the analysis.",
    "group": "The answers, or the comparison, that the row is about.",
    "measure": "What is estimated. The study's manual page defines each.",
    "questions": "Questions behind the estimate; in a comparison, those of the smaller side.",
    "answers": "Their answers.",
    "value": "The estimate; null where there is too little data.",
    "low": "The lower end of its interval, bootstrapped over questions.",
    "high": "The upper end.",
}
_BRIEF = (HEADLINE, "pooled", "perplexity")
_FACT = pl.col("fact_driven")
_POINTS = 20_000


class Reading(BaseModel):
    """One model's scores in one context."""

    model_config = ConfigDict(frozen=True)

    model: str
    finetuned: bool
    context: str

    def __str__(self) -> str:
        return f"{self.model}, {'fine-tuned' if self.finetuned else 'plain'}, context: {self.context}"


class Results(BaseModel):
    main: Reading
    """Whose scores an estimate uses, unless its group names another reading."""
    readings: list[Reading]
    estimates: dict[str, Groups]
    """By section, group and measure."""
    claims: Claims


@stage("perplexity.analysis", version=1)
def analyse(attempt: Attempt, answers: File, questions: File, readings: list[Reading], analysis: Analysis) -> None:
    """Write `results`, the same as the flat table `estimates`, `points` to plot, and the off-diagonal `examples`.

    The first of `readings` is the main one.
    """
    rows = attempt.store.scan([answers])
    asked = attempt.store.scan([questions]).with_row_index("question")

    def read(reading: Reading) -> pl.DataFrame:
        """Every reading has the same answers in the same order."""
        month = pl.col("asked").dt.strftime("%Y-%m")
        about = asked.select("post_id", "question", "category", "english", month=month)
        own = rows.filter(**reading.model_dump()).join(about, on="post_id", maintain_order="left")
        own = own.with_columns(log_perplexity=pl.col("perplexity").log())
        return own.drop("text", "model", "context", "post_id", "bits_per_byte").collect(engine="streaming")

    main = read(readings[0])
    estimates = _of_main_reading(main, analysis) | _between_readings(read, readings, analysis)
    claims = _claims(estimates, readings[0], analysis)
    results = Results(main=readings[0], readings=readings, estimates=estimates, claims=claims)
    attempt.write("results", results.model_dump_json().encode(), ".json")
    flat = [
        {"section": section, "group": group, "measure": measure} | estimate.model_dump(exclude={"p"})
        for section, groups in estimates.items()
        for group, measures in groups.items()
        for measure, estimate in measures.items()
    ]
    numbers = dict.fromkeys(("value", "low", "high"), pl.Float64)
    attempt.table("estimates", pl.DataFrame(flat, schema_overrides=numbers), preview=list(ESTIMATE_COLUMNS))

    plotted = [read(readings[0].model_copy(update={"finetuned": False})), main] if readings[0].finetuned else [main]
    points = pl.concat(frame.gather_every(max(1, math.ceil(main.height / _POINTS))) for frame in plotted)
    attempt.table("points", points.select("finetuned", "category", "subreddit", _FACT, "score", "tokens", "perplexity"))
    examples = off_diagonal(main.filter(_FACT)).lazy().select("kind", "comment_id", "question")
    examples = examples.join(rows.filter(**readings[0].model_dump()), on="comment_id", maintain_order="left")
    examples = examples.join(asked.select("question", "title"), on="question", maintain_order="left")
    columns = ("kind", "subreddit", "title", "text", "score", "perplexity")
    attempt.table("examples", examples.select(columns).collect(engine="streaming"))
    attempt.metrics |= _headline_numbers(results)


def _measure(groups: Mapping[str, pl.DataFrame], names: tuple[str, ...], analysis: Analysis) -> Groups:
    return {group: {name: MEASURES[name](rows, analysis) for name in names} for group, rows in groups.items()}


def _of_main_reading(main: pl.DataFrame, analysis: Analysis) -> dict[str, Groups]:
    facts, opinions = main.filter(_FACT), main.filter(~_FACT)
    checks = {"without edited answers": ~pl.col("edited"), "without scores of 1": pl.col("score") != 1}
    if not main["english"].all():
        checks["in English subreddits only"] = pl.col("english")
    if analysis.training_cutoff != LATEST:
        seen = pl.col("created").dt.date() <= analysis.training_cutoff
        checks |= {"up to the training cut-off": seen, "after the training cut-off": ~seen}
    sections = {
        "questions": _measure({FACT_DRIVEN: facts, SUBJECTIVE: opinions, ALL: main}, tuple(MEASURES), analysis),
        "checks": _measure({name: facts.filter(rule) for name, rule in checks.items()}, _BRIEF, analysis),
        "unfiltered_checks": _measure({name: main.filter(rule) for name, rule in checks.items()}, _BRIEF, analysis),
    }
    for column in ("subreddit", "category", "month"):
        parts = facts.partition_by(column, as_dict=True)
        groups = {name: parts.get((name,), facts.clear()) for name in main[column].unique().sort()}
        sections[column] = _measure(groups, _BRIEF, analysis)

    def contrast(first: pl.DataFrame, second: pl.DataFrame) -> Measures:
        return {
            "ratio": statistics.group_ratio(first, second, analysis, equal_length=False),
            "ratio_at_equal_length": statistics.group_ratio(first, second, analysis, equal_length=True),
            "difference": statistics.spearman_difference(first, second, analysis),
        }

    professional, *others = (facts.filter("english", category=category) for category in CATEGORIES)
    return sections | {
        "fact_against_subjective": {f"{FACT_DRIVEN} against {SUBJECTIVE}": contrast(facts, opinions)},
        "profession": {
            f"profession against {category}": contrast(professional, rows)
            for category, rows in zip(list(CATEGORIES)[1:], others, strict=True)
        },
    }


def _between_readings(
    read: Callable[[Reading], pl.DataFrame], readings: list[Reading], analysis: Analysis
) -> dict[str, Groups]:
    sections: dict[str, Groups] = {"readings": {}, "finetuning": {}}
    for reading in readings:
        sides = [read(reading), *([read(reading.model_copy(update={"finetuned": False}))] if reading.finetuned else [])]
        for questions, rule in ((FACT_DRIVEN, _FACT), (ALL, pl.lit(True))):
            own, *plain = (side.filter(rule) for side in sides)
            group = reading_group(reading, questions)
            sections["readings"] |= _measure({group: own}, (*_BRIEF, "bits_per_byte", "length"), analysis)
            if plain:
                sections["finetuning"][finetuning_group(reading, questions)] = {
                    "ratio": statistics.paired_ratio(own, plain[0], analysis),
                    "difference": statistics.spearman_difference(own, plain[0], analysis),
                }
    return sections


def reading_group(reading: Reading, questions: str) -> str:
    """The name of a group in the section `readings`."""
    return f"{reading}, {questions} questions"


def finetuning_group(reading: Reading, questions: str) -> str:
    """The name of a group in the section `finetuning`."""
    return f"{questions} questions, context: {reading.context}"


def _claims(estimates: dict[str, Groups], main: Reading, analysis: Analysis) -> Claims:
    def effects(section: str, measure: str, only: str = "") -> Measures:
        return {group: measures[measure] for group, measures in estimates[section].items() if only in ("", group)}

    several = len(estimates["subreddit"]) > 1
    return Claims(
        better_rated=judge(effects("questions", HEADLINE, FACT_DRIVEN), 0, analysis),
        every_subreddit=judge(effects("subreddit", HEADLINE) if several else {}, 0, analysis),
        finetuning=judge(effects("finetuning", "ratio", finetuning_group(main, FACT_DRIVEN)), 1, analysis),
        profession=judge(effects("profession", "ratio_at_equal_length"), 1, analysis),
    )


def _headline_numbers(results: Results) -> dict[str, object]:
    facts, everything = (results.estimates["questions"][group] for group in (FACT_DRIVEN, ALL))
    return {
        "questions": everything["perplexity"].questions,
        "answers": everything["perplexity"].answers,
        "fact_driven_questions": facts["perplexity"].questions,
        "spearman": facts[HEADLINE].value,
        "spearman_low": facts[HEADLINE].low,
        "spearman_high": facts[HEADLINE].high,
        "spearman_pooled": facts["pooled"].value,
        "spearman_unfiltered": everything[HEADLINE].value,
        "spearman_unfiltered_pooled": everything["pooled"].value,
        "spearman_of_length": everything["length"].value,
        "finetuned_over_plain": results.claims.finetuning.effect.value,
        **{f"claim_{name}": claim.verdict for name, claim in results.claims},
    }
