"""The perplexity study's chapter of the report."""

import polars as pl

from subground.models.agreement import agreement
from subground.models.sheets import MODEL
from subground.perplexity.analysis import ALL, FACT_DRIVEN, HEADLINE, Results
from subground.perplexity.examples import EXPECTED, SURPRISING
from subground.perplexity.fact_driven import SHEET
from subground.report import perplexity_figures as figures
from subground.report import perplexity_prose as prose
from subground.report import perplexity_tables as tables
from subground.report.chapter import ChapterWriter
from subground.report.intervals import agreement_table
from subground.report.loss_curve import loss_curve
from subground.report.perplexity_prose import Provenance
from subground.store import Attempt, File, stage

_TERMS = (
    "Controlled rho is Spearman's correlation of score with perplexity within a question, at equal length and delay. "
    "Pooled rho is over all answers, with no control. Perplexity is the geometric mean."
)
_CONTRASTS = ("ratio", "ratio_at_equal_length", "difference")


@stage("perplexity.chapter", version=2)
def write_chapter(
    attempt: Attempt, analysed: dict[str, File], questions: File, sheets: list[File], made: Provenance
) -> None:
    store = attempt.store
    results = Results.model_validate(store.json(analysed["results"]))
    asked = store.scan([questions]).drop("title", "body").collect()
    labels = asked.select(item="post_id", label=pl.col("fact_driven").replace_strict([True, False], SHEET.choices))
    pairs = agreement(store, SHEET, sheets, labels)
    checked = MODEL in pairs["second"]

    writer = ChapterWriter(attempt, "Does a language model find well-rated answers less surprising?")
    points = store.table(analysed["points"])
    _main_result(writer, results, points)
    _breakdowns(writer, results, points)
    _models(writer, results, made)
    _examples(writer, store.table(analysed["examples"]))
    _data(writer, asked, pairs if checked else None)

    chapter = writer.chapter
    chapter.findings = prose.findings(results, made)
    chapter.cautions = prose.cautions(results, made, asked, checked=checked)
    chapter.methods = prose.methods(results, made, asked)
    units = [step.unit for step in made.funnel]
    chapter.funnel = sorted(made.funnel, key=lambda step: units.index(step.unit))
    chapter.models, chapter.synthetic = made.roles, made.synthetic
    writer.close()


def _main_result(writer: ChapterWriter, results: Results, points: pl.DataFrame) -> None:
    own = points.filter(finetuned=results.main.finetuned)
    facts, everything = (results.estimates["questions"][group] for group in (FACT_DRIVEN, ALL))
    shown = "all" if own.height == everything["perplexity"].answers else "an evenly spaced sample of"
    writer.figure(
        "score_and_perplexity",
        "Score and perplexity",
        f"The paper's Figure 1, for {shown} {own.height:,} answers ({results.main}). Both axes are logarithmic, but "
        "scores are linear near zero, so that zero and negative ones are shown, and are spread a little sideways. "
        "The picture mixes the effect of score with that of length.",
        figures.score_against_perplexity(own),
    )
    writer.table(
        "claims",
        "The paper's four claims",
        "The paper reads all four off its plots and gives no effect sizes, so it has no figure to compare. "
        f"A claim holds if rho is below 0, or the ratio below 1. {_TERMS}",
        tables.claims(results),
    )

    writer.heading("Does the correlation survive?")
    correlations = {
        "Within a question, controlled": facts[HEADLINE],
        "Within a question, uncontrolled": facts["within"],
        "Pooled, controlled": facts["pooled_controlled"],
        "Pooled, uncontrolled": facts["pooled"],
        **{f"Headline {name}": row[HEADLINE] for name, row in results.estimates["checks"].items()},
        "Headline without the fact filter": everything[HEADLINE],
        **{f"Unfiltered, {name}": row[HEADLINE] for name, row in results.estimates["unfiltered_checks"].items()},
    }
    about = (
        "The first row is the headline. Controlled means at equal length and answer delay. Popular answers gain "
        "thank-you edits, and a score of 1 mostly means that nobody voted."
    )
    writer.figure(
        "correlation_intervals", "The correlation, measured in several ways", about, figures.intervals(correlations)
    )
    writer.table("correlations", "Correlations of score with perplexity", about, tables.correlations(correlations))
    writer.figure(
        "length_and_perplexity",
        "Why length is controlled",
        "An answer's first tokens are its least predictable, so a short answer has a high perplexity whatever it says.",
        figures.length_against_perplexity(own),
    )


def _breakdowns(writer: ChapterWriter, results: Results, points: pl.DataFrame) -> None:
    estimates = results.estimates
    writer.heading("By subreddit, category, month and kind of question")
    if (facts := points.filter("fact_driven")).height:
        writer.figure(
            "by_category",
            "Score and perplexity by category and model",
            "The paper's Figure 2, for answers to fact-driven questions. The black line is the median.",
            figures.by_category(facts),
        )
    for section in ("subreddit", "category", "month"):
        caption = f"Fact-driven questions only. An empty cell means too few of them. {_TERMS}"
        writer.table(
            f"{section}_estimates", f"By {section}", caption, tables.groups(section.capitalize(), estimates[section])
        )
    writer.table("kinds", "By kind of question", _TERMS, tables.groups("Kind", estimates["questions"]))
    contrasts = estimates["fact_against_subjective"] | {
        name: row for name, row in estimates["profession"].items() if row["ratio"].questions
    }
    writer.table(
        "contrasts",
        "One group against another",
        "A ratio below 1 means that the first group's answers are less perplexing. Questions and answers are those of "
        "the smaller group. The categories are compared on fact-driven questions in English.",
        tables.groups("Comparison", contrasts, _CONTRASTS),
    )


def _models(writer: ChapterWriter, results: Results, made: Provenance) -> None:
    writer.heading("Models")
    writer.table(
        "models",
        "Models and contexts side by side",
        "Compare models by bits per byte: perplexity, here the geometric mean, depends on the tokenizer.",
        tables.readings(results, ("bits_per_byte", "perplexity")),
    )
    by_model = tables.readings(results, (HEADLINE, "pooled"))
    writer.table("model_correlations", "The correlation under each model and context", _TERMS, by_model)
    if not (tuning := made.tuning):
        return
    writer.table(
        "finetuning",
        "Fine-tuned against plain",
        "Paired: each answer under the fine-tuned model against the same answer under the plain one.",
        tables.groups("Answers to", results.estimates["finetuning"], ("ratio", "difference")),
    )
    held_out = "No text was held out."
    if tuning.held_out_before is not None:
        held_out = f"The loss on held-out text went from {tuning.held_out_before:.3f} to {tuning.held_out_after:.3f}."
    writer.figure(
        "loss",
        "Fine-tuning loss",
        f"{tuning.steps:,} steps on {tuning.comments:,} texts. {held_out}",
        loss_curve(writer.attempt.store.table(tuning.losses), tuning.held_out_before, tuning.held_out_after),
    )


def _examples(writer: ChapterWriter, examples: pl.DataFrame) -> None:
    if examples.height:
        writer.heading("Where voters and the model disagree")
    for name, kind in (("surprising", SURPRISING), ("expected", EXPECTED)):
        if (rows := examples.filter(kind=kind)).height:
            caption = "Answers to fact-driven questions. Perplexity is ranked among answers of about the same length."
            writer.table(name, kind.capitalize(), caption, tables.examples(rows), quotes_reddit=True)


def _data(writer: ChapterWriter, questions: pl.DataFrame, pairs: pl.DataFrame | None) -> None:
    writer.heading("The data set")
    writer.table(
        "data_set",
        "Questions and answers by subreddit",
        "The paper's Table 2: #Q fact-driven questions, their #A answers, and their share %F of all labelled ones. "
        "The paper's counts are not comparable: it had other dumps, and its data set is not to be found.",
        tables.data_set(questions),
    )
    if pairs is not None:
        writer.table(
            "filter_agreement",
            "The fact filter against people's labels",
            "Agreement and Cohen's kappa, with intervals. In the paper, two people agreed with each other on 83% of "
            "100 posts; both agreed with its filter on 41%, and at least one on 58%.",
            agreement_table(pairs),
        )
