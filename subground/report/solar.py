"""The SolAr study's chapter."""

from pathlib import Path

from subground.models.agreement import agreement
from subground.models.sheets import MODEL
from subground.report import solar_figures as figures
from subground.report import solar_prose as prose
from subground.report import solar_tables as tables
from subground.report.chapter import ChapterWriter
from subground.report.intervals import agreement_table
from subground.report.solar_evidence import Evidence, Results
from subground.solar.preferences import FEWEST_CONTESTS
from subground.solar.values import SHEET
from subground.store import Attempt, File, stage

_SUBSET_TITLES = {
    "overall": "Macro F1 on all test items",
    "skewed": "Macro F1 for the two most skewed redditors",
    "controversial": "Macro F1 on controversial situations",
    "controversial_skewed": "Macro F1 on controversial situations, for the two most skewed redditors",
}


@stage("solar.chapter", version=1, reads=sorted(Path(__file__).parent.glob("solar*.py")))
def write_chapter(attempt: Attempt, evidence: Evidence, labels: list[File]) -> None:
    """Write the chapter. Its metrics are the study's headline numbers."""
    results, writer = Results(attempt.store, evidence), ChapterWriter(attempt, "SolAr: the values behind verdicts")
    agreed = agreement(attempt.store, SHEET, labels, results["choices"])
    chapter = writer.chapter
    chapter.findings = prose.findings(results)
    chapter.cautions = prose.cautions(results, checked=MODEL in agreed["second"])
    chapter.methods = prose.methods(results)
    chapter.models = {role: model or prose.KEYLESS[role] for role, model in evidence.roles.items()}
    chapter.funnel = evidence.funnel
    chapter.synthetic, chapter.identifying = evidence.synthetic, evidence.include_text

    _prediction(writer, results)
    _preferences(writer, results)
    _abstraction(writer, results)
    if agreed.height:
        caption = "Agreement on which value a comment puts first, from the labelling sheets."
        writer.table("solar_agreement", "How far people agree with the trade-offs", caption, agreement_table(agreed))
    writer.heading("The data")
    writer.table(
        "solar_data", "Verdicts and situations", "The paper's Table 1, beside its counts.", tables.data_set(results)
    )
    writer.close()

    facts = evidence.facts
    attempt.metrics.update({key: facts[key] for key in ("redditors", "instances", "test_instances", "clusters")})
    attempt.metrics.update({key: value for key, value in facts.items() if key.startswith("f1_")}, too_thin=results.thin)
    for brier in results["brier"].filter(method="calibrated")["brier"]:
        attempt.metrics["brier_calibrated"] = round(brier, 4)
    for test in ("difference", "mantel"):
        attempt.metrics.update({f"{test}_{key}": round(value, 4) for key, value in (facts[test] or {}).items()})


def _prediction(writer: ChapterWriter, results: Results) -> None:
    writer.heading("Predicting a verdict")
    caption = "Each method as it is, and with a threshold tuned on validation data. Lines are 95% intervals."
    writer.figure("solar_f1", "How well each method predicts a redditor's verdicts", caption, figures.scores(results))
    for subset, title in _SUBSET_TITLES.items():
        if items := results.facts[f"{subset}_items"]:
            caption = (
                f"{items:,} test items; each redditor's macro F1, averaged. The paper's figures are from its Table "
                f"{3 if 'controversial' in subset else 2}, untuned, on other data and another split: not comparable."
            )
            writer.table(f"solar_f1_{subset}", title, caption, tables.f1(results, subset))
    if not results.facts["controversial_items"]:
        writer.paragraph("No test situation is known to be controversial, so the paper's Table 3 has no counterpart.")
    if (compared := tables.comparisons(results)).height:
        caption = "Both methods of a row use the same kind of threshold, and are paired by post."
        writer.table("solar_comparisons", "Differences between methods", caption, compared)
    caption = "The mean squared error of the probabilities; lower is better, and a constant 0.5 scores 0.25."
    writer.table("solar_brier", "How good the probabilities are", caption, tables.brier(results))


def _preferences(writer: ChapterWriter, results: Results) -> None:
    writer.heading("Each redditor's values")
    caption = (
        f"From training comments. A value is listed when it was traded off {FEWEST_CONTESTS} times or more. "
        "They are ranked by the figure in brackets: the value's strength in log odds, which unlike its wins allows for "
        "its rivals and for the person's leniency."
    )
    writer.table("solar_profiles", "Value profiles", caption, tables.profiles(results))
    if (pair_wins := results.named("pair_wins")).height:
        caption = (
            "How often each redditor put the first value over the second, in the commonest conflicts, and of how many "
            f"trade-offs. Cells with fewer than {FEWEST_CONTESTS} are grey. This is the paper's Figure 2."
        )
        writer.figure("solar_win_rates", "Win rates", caption, figures.conflict_heat_map(pair_wins))
        caption = "The same for the commonest values, each against all of its rivals together."
        figure = figures.heat_map(results.named("value_wins"))
        writer.figure("solar_value_win_rates", "Win rates of single values", caption, figure)
    if results.facts["mantel"]:
        caption = "A point for each two values; the correlation is across redditors. This is the paper's Figure 3."
        figure = figures.consistency(results["consistency"])
        writer.figure("solar_consistency", "Do similar values have similar win rates?", caption, figure)
    else:
        writer.paragraph("Too few values were traded off often enough, by enough redditors, to test for consistency.")
    if results.evidence.include_text:
        caption = "A comment behind each redditor's commonest trade-offs. Searching for one finds its author."
        writer.table("solar_quotations", "In their own words", caption, tables.quotations(results), quotes_reddit=True)


def _abstraction(writer: ChapterWriter, results: Results) -> None:
    writer.heading("The values")
    caption = "A point for each value, coloured by cluster; colours repeat. This is the paper's Figure 4."
    figure = figures.value_map(results["map"], results["names"], results["trade_offs"])
    writer.figure("solar_map", "The map of values", caption, figure)
    caption = f"{results.facts['values']:,} distinct values went into {results.facts['clusters']} clusters."
    writer.table("solar_placement", "Which step placed the values", caption, tables.placement(results))
    caption = "The clusters that some comment traded off, with their win rates over all redditors."
    writer.table("solar_values", "Abstract values", caption, tables.clusters(results))
