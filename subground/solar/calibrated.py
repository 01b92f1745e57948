"""`calibrated` and the two fitted controls. None of them calls a model."""

import numpy as np
import polars as pl
from pydantic import BaseModel

from subground.solar.closeness import by_situation
from subground.solar.ground import Ground, GroundFiles
from subground.solar.history import ITEM, base_rate, keep_probabilities
from subground.solar.judge import vote
from subground.solar.logistic import Floats, fit, log_loss, logit, sigmoid
from subground.solar.methods import CALIBRATED_JUDGE, PLAIN_RETRIEVAL, RETRIEVALS
from subground.solar.retrieval import retrieve
from subground.solar.vectors import matrix
from subground.solar.win_rates import leanings, with_presumed
from subground.store import Attempt, File, stage

# What each signal weighs before any validation data is seen. All are log odds; `judge`, `neighbours` and those
# after them are what they add to the base rate.
_PRIOR = {
    "constant": 0.0,
    "base_rate": 1.0,
    "judge": 0.1,
    "neighbours": 0.2,
    "pooled": 0.8,
    "value_wins": 0.6,
    "pair_wins": 0.3,
}
_SIGNALS = {
    "calibrated": list(_PRIOR),
    "calibrated_no_win_rates": [name for name in _PRIOR if not name.endswith("_wins")],
}
_PRIOR_PRECISION = 4.0
_POOLED_PENALTIES = (8.0, 2.0, 0.5, 0.125)
_NEIGHBOURS, _NEIGHBOUR_PRIOR = 30, 4.0
_SUREST_JUDGE = 1e-4


class Calibration(BaseModel):
    """All that was fitted, as `predict` needs it."""

    story_weights: list[float]
    """The pooled model: a constant, and a weight for each dimension of a situation's vector."""
    weights: dict[str, dict[str, float]] = {}
    """Of each signal, for each calibrated method."""

    def probability(self, method: str, signals: pl.DataFrame) -> Floats:
        weights = self.weights[method]
        return sigmoid(signals.select(*weights).to_numpy() @ np.array([*weights.values()])).round(9)


def _story_features(ground: Ground, rows: pl.DataFrame) -> Floats:
    return np.column_stack([np.ones(rows.height), matrix(ground.situation_vectors, rows.select("post_id"))])


def _base_odds(ground: Ground, rows: pl.DataFrame) -> Floats:
    return logit(rows.select(base_rate(ground.history)).to_series())


def _pooled_model(ground: Ground, validation: pl.DataFrame) -> Floats:
    """One linear model of the story for everybody, on top of each person's base rate. Validation picks its penalty."""
    history = ground.history.sort("comment_id")
    features, offset = _story_features(ground, history), _base_odds(ground, history)
    held_out, held_out_offset = _story_features(ground, validation), _base_odds(ground, validation)
    best, least = np.zeros(features.shape[1]), np.inf
    for penalty in _POOLED_PENALTIES:
        weights = fit(features, history["label"].to_numpy(), offset, np.zeros_like(best), penalty)
        if (loss := log_loss(held_out_offset + held_out @ weights, validation["label"].to_numpy())) >= least:
            break
        best, least = weights, loss
    return best


def signals_for(
    ground: Ground,
    items: pl.DataFrame,
    judged: pl.DataFrame,
    abstract: tuple[pl.DataFrame, pl.DataFrame],
    clusters: int,
    calibration: Calibration,
) -> pl.DataFrame:
    """Each item's signals. `abstract` is the trade-offs and every situation's conflicts, between clusters."""
    rate = base_rate(ground.history)
    near = retrieve(RETRIEVALS[PLAIN_RETRIEVAL], items, ground.history, by_situation(ground, items), _NEIGHBOURS)
    votes = near.with_columns(rate=rate).group_by(ITEM).agg(vote=vote(pl.col("rate").first(), _NEIGHBOUR_PRIOR))
    known = items.join(votes, on=ITEM, how="left", maintain_order="left").join(
        judged.filter(method=CALIBRATED_JUDGE).select(*ITEM, "probability"), on=ITEM, maintain_order="left"
    )
    base, (trade_offs, conflicts) = _base_odds(ground, items), abstract
    return items.with_columns(
        constant=1.0,
        base_rate=base,
        judge=logit(known["probability"], _SUREST_JUDGE) - base,
        neighbours=logit(known.select(pl.col("vote").fill_null(rate)).to_series()) - base,
        pooled=_story_features(ground, items) @ np.array(calibration.story_weights),
    ).hstack(leanings(with_presumed(trade_offs, ground.history, conflicts), conflicts, items, clusters))


@stage("solar.controls", version=1)
def fit_controls(attempt: Attempt, ground: GroundFiles, items: File, validation: File) -> None:
    """Write the `probabilities` of `majority` and `pooled`, and the latter's weights as `calibration`."""
    known, asked = Ground.read(attempt.store, ground), attempt.store.table(items)
    weights = _pooled_model(known, attempt.store.table(validation)).round(7)
    base = _base_odds(known, asked)
    odds = {"majority": base, "pooled": base + _story_features(known, asked) @ weights}
    _write(attempt, asked, {method: sigmoid(found).round(9) for method, found in odds.items()})
    attempt.json("calibration", Calibration(story_weights=weights.tolist()).model_dump())


@stage("solar.calibrated", version=2)
def calibrate(
    attempt: Attempt,
    ground: GroundFiles,
    items: File,
    validation: File,
    judged: File,
    trade_offs: File,
    conflicts: File,
    clusters: int,
    pooled: File,
) -> None:
    """Write `probabilities` and `calibration`. The signals come from training data, their weights from validation."""
    table = attempt.store.table
    calibration = Calibration.model_validate(attempt.store.json(pooled))
    abstract = table(trade_offs), table(conflicts)
    signals = signals_for(
        Ground.read(attempt.store, ground), table(items), table(judged), abstract, clusters, calibration
    )
    held_out = signals.join(table(validation), on=ITEM, maintain_order="left")
    for method, names in _SIGNALS.items():
        prior = np.array([_PRIOR[name] for name in names])
        weights = fit(held_out.select(names).to_numpy(), held_out["label"].to_numpy(), 0.0, prior, _PRIOR_PRECISION)
        calibration.weights[method] = dict(zip(names, weights.round(7).tolist(), strict=True))
    _write(attempt, table(items), {method: calibration.probability(method, signals) for method in _SIGNALS})
    attempt.json("calibration", calibration.model_dump())
    attempt.metrics.update(calibration.weights["calibrated"])


def _write(attempt: Attempt, items: pl.DataFrame, probabilities: dict[str, Floats]) -> None:
    frames = (items.with_columns(method=pl.lit(method), probability=found) for method, found in probabilities.items())
    keep_probabilities(attempt, pl.concat(frames))
