"""Decision thresholds, tuned on validation data in the same way for every method."""

import numpy as np
import polars as pl

from subground.solar.logistic import logit, sigmoid
from subground.solar.scores import cells, macro_f1

_CANDIDATES = 200
_HALF_TRUSTED = 30  # validation items at which a person's own data counts as much as everyone's
_SOFTNESS = 0.5


def tuned_thresholds(validation: pl.DataFrame, redditors: pl.Series) -> pl.DataFrame:
    """A `threshold` for each of `redditors`, from one method's validation items (redditor, probability, label).

    It maximises a blend of the person's macro F1 and the average person's, so a thin history gets nearly the common
    threshold. Near the threshold an item counts partly for each side, since the sharp curve's peak is mostly noise.
    """
    if validation["label"].n_unique() < 2:
        return pl.DataFrame({"redditor": redditors, "threshold": 0.5})
    odds = logit(validation["probability"])
    candidates = np.linspace(odds.min() - 0.01, odds.max() + 0.01, _CANDIDATES)
    curves, trust = {}, {}
    for (redditor,), rows in validation.sort("redditor").group_by("redditor", maintain_order=True):
        own = logit(rows["probability"])
        width = max(_SOFTNESS * own.std() * rows.height**-0.2, 1e-6)
        said = sigmoid((own[:, None] - candidates) / width)
        curves[redditor] = macro_f1(cells(rows["label"].to_numpy()[:, None], said).sum(axis=0))
        trust[redditor] = rows.height / (rows.height + _HALF_TRUSTED)
    common = np.mean([*curves.values()], axis=0)
    blends = [common + trust.get(redditor, 0) * (curves.get(redditor, common) - common) for redditor in redditors]
    best = candidates[np.round(blends, 9).argmax(axis=1)]
    return pl.DataFrame({"redditor": redditors, "threshold": sigmoid(best).round(12)})
