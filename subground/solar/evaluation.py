"""From probabilities to predictions, and their scores. Only `evaluate` reads the test items' verdicts."""

import numpy as np
import polars as pl

from subground.solar.history import ITEM
from subground.solar.logistic import Floats
from subground.solar.methods import CALIBRATED, PLAIN_RETRIEVAL
from subground.solar.scores import Scoring, holm, interval
from subground.solar.thresholds import tuned_thresholds
from subground.store import Attempt, File, stage

SUBSETS = {
    "overall": pl.lit(True),
    "skewed": pl.col("skewed"),
    "controversial": pl.col("controversial"),
    "controversial_skewed": pl.col("controversial") & pl.col("skewed"),
}
_RULES = {"plain": pl.col("probability") >= 0.5, "tuned": pl.col("probability") >= pl.col("threshold")}
# What `calibrated` loses without win rates, and what SolAr loses with the wrong person's history.
_ABLATIONS = {"calibrated": "calibrated_no_win_rates", "trade_offs": "other_history"}
_COMPARISON = pl.Schema(
    {"rule": pl.String, "method": pl.String, "against": pl.String}
    | dict.fromkeys(("gain", "low", "high", "p", "p_holm"), pl.Float64)
)


def _estimates(name: str, value: Floats, resampled: Floats) -> dict[str, Floats]:
    low, high = interval(resampled)
    return {name: value.round(9), "low": low.round(9), "high": high.round(9)}


def _comparisons(scoring: Scoring, said: pl.DataFrame, value: Floats, resampled: Floats) -> pl.DataFrame:
    """Every method against plain retrieval, and the ablations. Holm's correction spans them all."""
    methods = said.columns
    pairs = [(method, PLAIN_RETRIEVAL) for method in methods if method != PLAIN_RETRIEVAL] + [*_ABLATIONS.items()]
    pairs = [pair for pair in pairs if set(pair) <= set(methods)]
    if not pairs:
        return pl.DataFrame(schema=_COMPARISON).drop("rule")
    names, rivals = zip(*pairs, strict=True)
    ours, theirs = ([methods.index(name) for name in side] for side in (names, rivals))
    p = scoring.paired_p(said.to_numpy()[:, ours], said.to_numpy()[:, theirs])
    gains = _estimates("gain", value[ours] - value[theirs], resampled[:, ours] - resampled[:, theirs])
    return pl.DataFrame({"method": names, "against": rivals, **gains, "p": p, "p_holm": holm(p)})


def _by_method(predictions: pl.DataFrame, value: pl.Expr) -> pl.DataFrame:
    """A row for each item and a column for each method."""
    return predictions.with_columns(value=value).pivot("method", index=ITEM, values="value").drop(ITEM)


@stage("solar.thresholds", version=1)
def tune(attempt: Attempt, probabilities: list[File], validation: File, methods: tuple[str, ...]) -> None:
    """Write `thresholds`, and `predictions` for the test items, in the order of `methods`."""
    given = pl.concat(map(attempt.store.table, probabilities))
    # The majority keeps 0.5: tuning it would make it something else.
    held_out = given.filter(pl.col("method") != "majority").join(attempt.store.table(validation), on=ITEM).sort(ITEM)
    redditors = given["redditor"].unique().sort()
    thresholds = pl.concat(
        tuned_thresholds(held_out.filter(method=method), redditors).with_columns(method=pl.lit(method))
        for method in methods
    )
    attempt.table("thresholds", thresholds, preview=["method", "threshold"])
    predictions = thresholds.join(
        given.filter(split="test").sort(ITEM), on=["method", "redditor"], maintain_order="left_right"
    ).select(
        *ITEM,
        "method",
        "probability",
        prediction=pl.when(pl.col("method").is_in(CALIBRATED)).then(_RULES["tuned"]).otherwise(_RULES["plain"]),
        threshold="threshold",
        tuned_prediction=_RULES["tuned"],
    )
    attempt.table("predictions", predictions, preview=["method", "probability", "threshold", "prediction"])


@stage("solar.evaluation", version=1)
def evaluate(
    attempt: Attempt, predictions: File, verdicts: File, situations: File, redditors: File, resamples: int
) -> None:
    """Write `predictions` with their labels, `scores` for each subset and rule, `comparisons` and `brier`."""
    table = attempt.store.table
    labelled = table(predictions).join(table(verdicts).select(*ITEM, "label"), on=ITEM, maintain_order="left")
    attempt.table("predictions", labelled.select(*ITEM, "method", "label", pl.exclude(*ITEM, "method", "label")))
    described = labelled.join(table(redditors).select("redditor", "skewed"), on="redditor", maintain_order="left").join(
        table(situations).select("post_id", "controversial"), on="post_id", maintain_order="left"
    )
    methods = labelled["method"].unique(maintain_order=True)
    scores, comparisons = [], []
    for subset, condition in SUBSETS.items():
        rows = described.filter(condition)
        items = rows.filter(method=methods[0])
        attempt.metrics[f"{subset}_items"] = items.height
        if items.is_empty():
            continue
        scoring = Scoring(items, resamples)
        for rule, decision in _RULES.items():
            said = _by_method(rows, decision)
            value, resampled = scoring.f1(said.to_numpy())
            found = pl.DataFrame(
                {"subset": subset, "rule": rule, "method": methods, **_estimates("f1", value, resampled)}
            )
            scores.append(found)
            if subset == "overall":
                compared = _comparisons(scoring, said, value, resampled).with_columns(rule=pl.lit(rule))
                comparisons.append(compared.select(_COMPARISON.names()))
        if subset == "overall":
            errors = _by_method(rows, (pl.col("probability") - pl.col("label")) ** 2).to_numpy().astype(np.float64)
            attempt.table("brier", pl.DataFrame({"method": methods, **_estimates("brier", *scoring.mean(errors))}))
    attempt.table("scores", pl.concat(scores), preview=scores[0].columns)
    attempt.table("comparisons", pl.concat(comparisons), preview=_COMPARISON.names())
    for method, rule, f1 in pl.concat(scores).filter(subset="overall").select("method", "rule", "f1").iter_rows():
        attempt.metrics[f"f1_{method}" + ("_tuned" if rule == "tuned" else "")] = round(f1, 4)
