"""How well the keyless study does: on simulated redditors, whose values are known, and on real crowd verdicts.

python -m benchmarks.solar_quality STORE [SEED ...]. It embeds for minutes, so it keeps its stores under STORE.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from benchmarks.table import REAL_DATA
from subground.corpus import Corpus, ingest
from subground.flows.solar import solar_study
from subground.sample.files import write_dumps
from subground.sample.redditors import Simulation, simulate
from subground.settings import load_settings
from subground.solar.methods import FIVE_SHOT
from subground.solar.sides import SIDES
from subground.solar.vectors import matrix
from subground.store import Runner, Store

CROWD = REAL_DATA / "tables" / "aita-crowd-verdicts-2019.parquet"


class Finished:
    """The study, run on these records."""

    def __init__(self, folder: Path, posts: list[Any], comments: list[Any], *overrides: str) -> None:
        self.store = Store.open(folder / "store", create=True)
        if not (folder / "dumps").exists():
            write_dumps(folder / "dumps", posts, comments)
        ingest(folder / "dumps", self.store)
        self.run, self.corpus = Runner(self.store), Corpus(self.store)
        self.study = solar_study(self.run, self.corpus, load_settings(overrides=overrides))

    def table(self, stage: str, name: str) -> pl.DataFrame:
        return self.store.table(next(ran.output for ran in self.run.history if ran.name == f"solar.{stage}")[name])


def recovery(finished: Finished, simulation: Simulation) -> dict[str, float]:
    """Correlations of planted weights with the profiles' strengths, over redditors and values.

    A planted value stands for the cluster that the study most often found in its place. Both are centred within each
    redditor; for `personal`, within each value too, which leaves only how people differ.
    """
    found = finished.table("abstract_values", "conflicts").filter(rank=0).join(simulation.situations, on="post_id")
    sides = zip(("chosen", "neglected"), SIDES, strict=True)
    clusters = (
        pl.concat(found.select(planted=planted, value=side) for planted, side in sides)
        .group_by("planted")
        .agg(pl.col("value").mode().min())
    )
    redditor = pl.col("username").map_elements(finished.corpus.pseudonym, pl.String)
    both = pl.col("weight", "strength")
    rows = (
        simulation.weights.select("weight", planted="value", redditor=redditor)
        .join(clusters, on="planted")
        .join(finished.table("preferences", "value_wins"), on=["redditor", "value"])
        .with_columns(both - both.mean().over("redditor"))
    )
    personal = rows.with_columns(both - both.mean().over("planted"))
    together = pl.corr("weight", "strength")
    return {"overall": rows.select(together).item(), "personal": personal.select(together).item()}


def simulated(folder: Path, seed: int) -> str:
    simulation = simulate(seed)
    finished = Finished(folder, simulation.posts, simulation.comments)
    metrics, recovered = finished.study.metrics, recovery(finished, simulation)
    f1 = {name[3:-6]: 100 * value for name, value in metrics.items() if name.endswith("_tuned")}
    best = max(FIVE_SHOT, key=f1.__getitem__)
    return (
        f"seed {seed}: calibrated {f1['calibrated']:.1f}, best of the seven {f1[best]:.1f} ({best}), "
        f"plain retrieval {f1['similar_comments']:.1f}, without win rates {f1['calibrated_no_win_rates']:.1f}, "
        f"someone else's history {f1['other_history']:.1f}, Brier {metrics['brier_calibrated']:.3f}; "
        f"planted weights and strengths correlate {recovered['overall']:.2f} ({recovered['personal']:.2f} between "
        f"people); redditors differ at p = {metrics['difference_p']}"
    )


def crowd(folder: Path, split: str) -> str:
    """The subreddit as one redditor, beside a linear model on the same vectors and the same split."""
    rows = pl.read_parquet(CROWD).with_columns(
        subreddit=pl.lit("AmItheAsshole"), created_utc=pl.col("created").str.to_datetime().dt.epoch("s")
    )
    posts = rows.select(
        "subreddit", "created_utc", "title", "selftext", id="post_id", author="poster_" + pl.col("post_id")
    )
    link, code = "t3_" + pl.col("post_id"), pl.when("acceptable").then(pl.lit("NTA")).otherwise(pl.lit("YTA"))
    comments = rows.select(
        "subreddit", "created_utc", id="post_id", link_id=link, parent_id=link, author=pl.lit("crowd"), body=code
    )
    finished = Finished(
        folder, posts.to_dicts(), comments.to_dicts(), "solar.redditors=1", f"solar.selection.split={split}"
    )

    vectors, verdicts = finished.table("situation_vectors", "vectors"), finished.table("verdicts", "verdicts")
    train, validation, test = (verdicts.filter(split=part) for part in ("train", "validation", "test"))
    model = LogisticRegression().fit(matrix(vectors, train.select("post_id")), train["label"])
    held_out, tested = (
        model.predict_proba(matrix(vectors, part.select("post_id")))[:, 1] for part in (validation, test)
    )
    threshold = max(
        np.unique(held_out), key=lambda cut: f1_score(validation["label"], held_out >= cut, average="macro")
    )
    linear = f1_score(test["label"], tested >= threshold, average="macro")
    ours = (
        finished.table("evaluation", "scores")
        .filter(subset="overall", rule="tuned", method="calibrated")
        .row(0, named=True)
    )
    return (
        f"crowd, split by {split}: calibrated {ours['f1']:.3f} ({ours['low']:.3f} to {ours['high']:.3f}), "
        f"tuned linear model {linear:.3f}, majority {finished.study.metrics['f1_majority']:.3f}, {test.height} items"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("seeds", type=int, nargs="*", help="seeds to simulate; with none, the crowd verdicts")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        print(simulated(arguments.store / f"seed-{seed}", seed), flush=True)
    for split in () if arguments.seeds else ("time", "hash"):
        print(crowd(arguments.store / "crowd", split), flush=True)
