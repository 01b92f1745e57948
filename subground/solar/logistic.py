"""Logistic regression with an offset and a prior, which scikit-learn's has neither of."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_SUREST = 1e-9


def sigmoid(log_odds: ArrayLike) -> Floats:
    return np.asarray((1 + np.tanh(np.asarray(log_odds, np.float64) / 2)) / 2)


def logit(probability: ArrayLike, surest: float = _SUREST) -> Floats:
    bounded = np.clip(np.asarray(probability, np.float64), surest, 1 - surest)
    return np.log(bounded / (1 - bounded))


def log_loss(log_odds: Floats, labels: NDArray[Any]) -> float:
    return float((np.logaddexp(0, log_odds) - labels * log_odds).sum())


def fit(
    features: Floats, labels: NDArray[Any], offset: Floats | float, prior: Floats, penalty: Floats | float
) -> Floats:
    """The likeliest weights, where each is normal around `prior` with precision `penalty`. By Newton's method."""

    def loss(weights: Floats) -> float:
        return log_loss(offset + features @ weights, labels) + float((penalty * (weights - prior) ** 2).sum()) / 2

    weights = prior
    for _ in range(50):
        probability = sigmoid(offset + features @ weights)
        slope = features.T @ (probability - labels) + penalty * (weights - prior)
        scaled = features * np.sqrt(probability * (1 - probability))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + penalty * np.eye(len(prior)), slope)
        while loss(weights - step) > loss(weights) + 1e-9:
            step /= 2
        weights = weights - step
        if step @ slope < 1e-8:
            break
    return weights
