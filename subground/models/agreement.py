"""How far labellers agree with each other and with the model."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from subground.models.sheets import MODEL, Sheet
from subground.store import File, Store

_RESAMPLES = 2000
_COLUMNS = pl.Schema(
    {"first": pl.String, "second": pl.String, "items": pl.Int64}
    | {f"{measure}{end}": pl.Float64 for measure in ("agreement", "kappa") for end in ("", "_low", "_high")}
)


def agreement(store: Store, sheet: Sheet, labels: Sequence[File], model: pl.DataFrame) -> pl.DataFrame:
    """A row for each pair that labelled some of the same items; the model is always `second`.

    `model` has each `item` as it was offered, and its `label` among the sheet's choices, or null. Intervals are 95%:
    Wilson's for agreement, a bootstrap over items for Cohen's kappa. Kappa is null where both always gave one label.
    """
    tables = sorted((store.table(file) for file in labels), key=lambda table: table["labeller"][0])
    if tables:
        coded = model.select(sheet.codes(model["item"]), "label", labeller=pl.lit(MODEL))
        tables.append(coded.drop_nulls())
    rows = []
    for first, second in combinations(tables, 2):
        pairs = first.join(second, on="item")
        if pairs.height:
            counts = np.zeros((len(sheet.choices),) * 2)
            for one, other, count in pairs.group_by("label", "label_right").len().iter_rows():
                counts[sheet.choices.index(one), sheet.choices.index(other)] = count
            rows.append((first["labeller"][0], second["labeller"][0], pairs.height, *_measures(counts)))
    return pl.DataFrame(rows, schema=_COLUMNS, orient="row").fill_nan(None)


def _measures(counts: NDArray[np.float64]) -> list[float]:
    from scipy.stats import binomtest

    items = int(counts.sum())
    agreed = binomtest(int(counts.trace()), items)
    resampled = np.random.default_rng(0).multinomial(items, counts.ravel() / items, _RESAMPLES)
    kappas = _kappa(resampled.reshape(-1, *counts.shape) / items)
    kappas = kappas[~np.isnan(kappas)]
    interval = np.quantile(kappas, [0.025, 0.975]) if kappas.size else [np.nan, np.nan]
    found = [agreed.statistic, *agreed.proportion_ci(method="wilson"), _kappa(counts[None] / items)[0], *interval]
    return [float(value) for value in found]


def _kappa(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Cohen's kappa of each table; `shares` has the shape (tables, choices, choices)."""
    chance = (shares.sum(axis=1) * shares.sum(axis=2)).sum(axis=1)
    with np.errstate(invalid="ignore"):
        kappas: NDArray[np.float64] = (shares.trace(axis1=1, axis2=2) - chance) / (1 - chance)
    return kappas
