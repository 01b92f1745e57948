"""The SolAr study's findings, cautions and methods, in sentences."""

from typing import Any

from subground.report.intervals import with_interval
from subground.report.solar_evidence import ALL_TITLES, FEWEST_TEST_ITEMS, Results
from subground.report.solar_paper import PAPER
from subground.solar.methods import BASELINES, PLAIN_RETRIEVAL, RETRIEVALS

_SIGNIFICANT = 0.05
KEYLESS = {
    "values": "matching against a model-written catalogue",
    "names": "the most central member",
    "judge": "a weighted vote of the retrieved examples",
}


def _estimate(row: dict[str, Any], name: str = "f1", sign: str = "") -> str:
    return with_interval(100 * row[name], 100 * row["low"], 100 * row["high"], 1, sign=sign)


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _gain(results: Results, row: dict[str, Any]) -> str:
    clear = row["p_holm"] < _SIGNIFICANT and not results.thin
    ruling = f"{'a clear' if clear else 'no clear'} difference (Holm's {_p(row['p_holm'])})"
    return f"{_estimate(row, 'gain', '+')} points, {ruling}"


def _headline(results: Results) -> str:
    """Calibrated if it ran, else the last method asked for: the best on the test items would be a lucky pick."""
    facts, method = results.facts, "calibrated" if "calibrated" in results.methods else results.methods[-1]
    who = f"{facts['redditors']} {'simulated ' * results.evidence.synthetic}redditor{'s' * (facts['redditors'] > 1)}"
    text = (
        f"On {facts['test_instances']:,} test verdicts of {who}, the method {method} reaches a macro F1 of "
        f"{_estimate(results.score(method, 'tuned'))} with its threshold tuned."
    )
    if (best := results.best_five_shot()) and best != method:
        text += f" The best five-shot method, {best}, reaches {_estimate(results.score(best, 'tuned'))} likewise."
    return text


def findings(results: Results) -> list[str]:
    facts, found = results.facts, [_headline(results)]
    if results.thin:
        return [f"The data is too thin for a conclusion about any method or person. {found[0]}"]
    if plain := results.comparison("trade_offs", PLAIN_RETRIEVAL, "plain"):
        tuned = results.comparison("trade_offs", PLAIN_RETRIEVAL) or plain
        found.append(
            f"Retrieval by value trade-offs differs from plain retrieval by {_gain(results, plain)}; with both "
            f"thresholds tuned, by {_gain(results, tuned)}. The paper has {PAPER['trade_offs'][0]} against "
            f"{PAPER[PLAIN_RETRIEVAL][0]}, on other data and with gpt-4o, which is not comparable."
        )
    if row := results.comparison("trade_offs", "other_history"):
        found.append(f"The person's own history, in place of someone else's, changes F1 by {_gain(results, row)}.")
    if row := results.comparison("calibrated", "calibrated_no_win_rates"):
        brier = results["brier"].filter(method="calibrated").row(0, named=True)
        found.append(
            f"Win rates change calibrated's F1 by {_gain(results, row)}. Its Brier score is "
            f"{with_interval(brier['brier'], brier['low'], brier['high'], 3)}."
        )
    if test := facts["difference"]:
        verb = "differ" if test["p"] < _SIGNIFICANT else "do not clearly differ"
        found.append(f"Leniency aside, the redditors {verb} in how they resolve the same conflicts ({_p(test['p'])}).")
    if test := facts["mantel"]:
        trend = "Similar values do not clearly have more alike win rates than others"
        if test["p"] < _SIGNIFICANT:
            trend = f"Similar values have {'more' if test['r'] < 0 else 'less'} alike win rates than others"
        found.append(
            f"{trend} (Mantel r = {test['r']:.2f} with distance, {_p(test['p'])}); the paper finds more alike."
        )
    return found


def cautions(results: Results, *, checked: bool) -> list[str]:
    facts, roles, found = results.facts, results.evidence.roles, []
    if results.thin:
        found.append(
            f"The data is too thin for a conclusion: {facts['test_instances'] / facts['redditors']:.0f} test verdicts "
            f"a redditor, where a conclusion needs {FEWEST_TEST_ITEMS} or more and the paper has about 700. "
            "Ingest more months."
        )
    if facts["redditors"] < results.evidence.settings.redditors:
        found.append(
            f"Of the {results.evidence.settings.redditors} redditors asked for, the store has {facts['redditors']}."
        )
    if left_out := [method for method in results.evidence.settings.methods if method not in results.methods]:
        found.append(f"These methods need another person's history and were left out: {', '.join(left_out)}.")
    if roles["judge"] is None and set(results.methods) & set(RETRIEVALS):
        found.append(
            "The keyless judge counts the examples' verdicts and reads no comment, so its scores say little of a chat "
            "model's, and it scores the same with comments as with titles alone."
        )
    if unanswered := facts.get("unanswered"):
        found.append(f"The judge left {unanswered:,} prompts unanswered. Those items got the person's base rate.")
    if roles["values"] is None and not results.evidence.synthetic:
        found.append(
            "On real stories about seven in ten keyless trade-offs fit (a model-labelled check, under the default "
            "embedding model), and only comments on familiar kinds of quarrel get one, so the value profiles are "
            "rough. Set models.values.model before you publish them."
        )
    if not checked:
        found.append(
            f"The trade-offs come from {roles['values'] or KEYLESS['values']}, and no person has checked them. "
            "A labelling sheet, trade_offs, is there for that."
        )
    return found


def methods(results: Results) -> str:
    facts, settings, roles = results.facts, results.evidence.settings, results.evidence.roles
    chosen, clustering = settings.selection, settings.clustering
    role = {name: roles[name] or keyless for name, keyless in KEYLESS.items()}
    text = (
        f"We took the top-level verdicts of the {facts['redditors']} busiest redditors in "
        f"{', '.join(f'r/{name}' for name in chosen.subreddits)}, from {facts['first_day']} to {facts['last_day']}: "
        f"{facts['instances']:,} verdicts on {facts['situations']:,} situations, split 60/10/30 by "
        f"{'a hash of the post' if chosen.split == 'hash' else 'time'}, alike for all redditors. Conflicts of values "
        f"in each story, and trade-offs in each training comment, were found by {role['values']}. "
        f"{facts['values']:,} distinct values were embedded with {roles['embeddings']} and grouped into "
        f"{facts['clusters']} clusters: UMAP to {clustering.dimensions} dimensions, HDBSCAN with at least "
        f"{facts['smallest_cluster']} a cluster, leftovers within {clustering.join_distance} of a centroid, and "
        f"k-means for the rest. Names came from {role['names']}."
    )
    if set(results.methods) & set(RETRIEVALS):
        text += f" The judge was {role['judge']}, given {settings.shots} examples from training data."
    if tuned := [ALL_TITLES[method] for method in results.methods if method in BASELINES]:
        training = settings.baselines.training
        text += (
            f" These were fine-tuned for each redditor, with batches of {training.batch_size} at a rate of "
            f"{training.learning_rate}: {', '.join(tuned)}."
        )
    return text + (
        " Thresholds were tuned on validation data. A situation is controversial when the majority of at least "
        f"{chosen.min_judges} other judges is under {chosen.controversial_below:.0%}. Intervals come from "
        f"{settings.resamples:,} bootstrap samples of posts, and p values from as many permutations, with Holm's "
        "correction over the comparisons of methods."
    )
