"""A redditor's likely verdict on a new story, with its grounds."""

import os
from tempfile import TemporaryDirectory
from typing import Literal

import polars as pl
from pydantic import BaseModel

from subground import DEFAULT_STORE
from subground.corpus import Corpus
from subground.errors import SubgroundError
from subground.solar.abstraction import abstracted
from subground.solar.calibrated import Calibration, signals_for
from subground.solar.ground import Ground
from subground.solar.history import base_rate
from subground.solar.judge import judged, precedents
from subground.solar.matcher import matcher_for
from subground.solar.matching import matched_conflicts
from subground.solar.methods import CALIBRATED, RETRIEVALS, judged_for
from subground.solar.predictor import Predictor
from subground.solar.retrieval import examples_for
from subground.solar.schwartz import basic_values, situation_values
from subground.solar.sides import SIDES, values_in
from subground.solar.stories import story_of, without_flair
from subground.solar.values import asked_conflicts
from subground.solar.vectors import SITUATION_TEXT, embedded
from subground.solar.win_rates import WINS, contests
from subground.store import Attempt, Store
from subground.texts import well_formed

_NEW = "(new)"
_LONGEST_TITLE, _LONGEST_STORY = 300, 40_000  # Reddit's own limits


class ValueConflict(BaseModel):
    """A conflict in the story, and how the redditor has resolved it before."""

    poster_value: str
    other_value: str
    weight: float
    """Its share of the story's conflicts."""
    contests: int
    """How many of their training comments resolved this conflict, whichever side the poster was on."""
    wins: int
    """In how many of those they put `poster_value` first."""


class PastComment(BaseModel):
    title: str
    comment: str
    acceptable: bool
    trade_offs: str
    """Such as "Honesty > Kindness and tact"."""
    similarity: float


class Prediction(BaseModel):
    """It quotes the redditor's comments beside their values, so it identifies them."""

    redditor: str
    """As the report calls them."""
    pseudonym: str
    method: str
    verdict: Literal["acceptable", "unacceptable"]
    probability: float
    """Of "acceptable"."""
    threshold: float
    """The verdict is "acceptable" from here up. It is tuned for macro F1, so it leans to the person's rarer verdict."""
    base_rate: float
    conflicts: list[ValueConflict]
    comments: list[PastComment]
    history: int
    """How many of their verdicts the prediction draws on."""
    synthetic: bool


def predict(
    redditor: str,
    story: str,
    store: str | os.PathLike[str] | Store | Corpus = DEFAULT_STORE,
    method: str = "calibrated",
) -> Prediction:
    """Predict with the store's latest SolAr study, and with its models. Nothing is written to the store.

    `redditor` is a username, a pseudonym, or the report's "Redditor 3". The story's first line is its title.
    `method` is `calibrated`, or one of the study's methods that ask the judge.
    """
    store = store.store if isinstance(store, Corpus) else store if isinstance(store, Store) else Store.open(store)
    stories, study = _as_situation(story), Predictor.latest(store)
    pseudonym, label = _identify(store, store.table(study.redditors), redditor)
    threshold = _threshold(store.table(study.thresholds), method, pseudonym)
    item, asked = pl.DataFrame({"redditor": pseudonym, "post_id": _NEW}), judged_for([method])
    clusters = store.table(study.abstract.members), store.table(study.abstract.centroids)
    trade_offs, ground = store.table(study.abstract.trade_offs), Ground.read(store, study.ground)

    # An empty row cache is quicker than the study's, and the story is not left behind in it.
    with TemporaryDirectory(prefix="subground-") as scratch:
        attempt = Attempt(Store(scratch), "predict", "predict")
        ground = _annotated(attempt, study, ground, stories, _conflicts(attempt, store, study, stories), method)
        examples = examples_for(ground, item, asked, study.shots)
        judgment = judged(attempt, study.judge or study.embedder, ground, item, examples, asked)

    conflicts = abstracted(ground.conflicts.filter(post_id=_NEW), ground.value_vectors, *clusters)
    probability = judgment["probability"].item()
    if method in CALIBRATED and study.calibration:
        calibration = Calibration.model_validate(store.json(study.calibration))
        every = pl.concat([store.table(study.abstract.conflicts), conflicts], how="diagonal")
        signals = signals_for(ground, item, judgment, (trade_offs, every), clusters[1].height, calibration)
        probability = calibration.probability(method, signals).item()
    shown = examples.join(precedents(ground), on="past", maintain_order="left").rename({"label": "acceptable"})
    return Prediction(
        redditor=label,
        pseudonym=pseudonym,
        method=method,
        verdict="acceptable" if probability >= threshold else "unacceptable",
        probability=probability,
        threshold=threshold,
        base_rate=item.select(base_rate(ground.history)).item(),
        conflicts=_records(conflicts, trade_offs.filter(redditor=pseudonym), store.table(study.abstract.names)),
        comments=[PastComment(**row) for row in shown.fill_null("").to_dicts()],
        history=ground.history.filter(redditor=pseudonym).height,
        synthetic=study.synthetic,
    )


def _as_situation(text: str) -> pl.DataFrame:
    """The story, cleaned as the study's were. Without a short first line, its first sentence is its title."""
    if len(text) > _LONGEST_STORY:
        raise SubgroundError(f"The story has {len(text):,} characters. Shorten it to {_LONGEST_STORY:,}, as on Reddit.")
    whole = pl.lit(well_formed(text).replace("\r\n", "\n").strip("\ufeff \t\n"))
    opening = rf"^[^\n]{{1,{_LONGEST_TITLE}}}\n|^[^\n]{{1,{_LONGEST_TITLE}}}?[.?!]\s"
    title, body = (
        whole.str.extract(opening, 0).fill_null(whole.str.head(_LONGEST_TITLE)),
        whole.str.replace(opening, ""),
    )
    stories = pl.select(
        post_id=pl.lit(_NEW), title=without_flair(title.str.strip_chars()), story=story_of(body), training=False
    )
    if not stories.select(SITUATION_TEXT.str.contains(r"\w")).item():
        raise SubgroundError("The story is empty. Give its title on the first line, and then what happened.")
    return stories


def _identify(store: Store, redditors: pl.DataFrame, name: str) -> tuple[str, str]:
    labels: dict[str, str] = dict(redditors.select("redditor", "label").iter_rows())
    for pseudonym, label in labels.items():
        if name.strip().lower() in (pseudonym, label.lower(), label.split()[-1]):
            return pseudonym, label
    if (pseudonym := Corpus(store).pseudonym(name)) in labels:
        return pseudonym, labels[pseudonym]
    raise SubgroundError(
        f"{name!r} is not among the {len(labels)} redditors of the latest SolAr study. Give a username, a pseudonym or "
        f"a label from 'Redditor 1' to 'Redditor {len(labels)}', or run `subground solar` with more --redditors."
    )


def _threshold(thresholds: pl.DataFrame, method: str, redditor: str) -> float:
    if method not in (able := (*CALIBRATED, *RETRIEVALS)):
        raise SubgroundError(f"Cannot predict by {method!r}. Choose from {', '.join(able)}.")
    if method not in thresholds["method"]:
        raise SubgroundError(f"The latest SolAr study did not run {method}. Run `subground solar --method {method}`.")
    return next(iter(thresholds.filter(method=method, redditor=redditor)["threshold"]), 0.5)


def _conflicts(attempt: Attempt, store: Store, study: Predictor, stories: pl.DataFrame) -> pl.DataFrame:
    if study.annotator:
        return asked_conflicts(attempt, study.annotator, stories)
    matcher = store.table(study.matcher) if study.matcher else matcher_for(attempt, study.embedder)
    return matched_conflicts(attempt, study.embedder, matcher, stories)


def _annotated(
    attempt: Attempt, study: Predictor, ground: Ground, stories: pl.DataFrame, conflicts: pl.DataFrame, method: str
) -> Ground:
    """The ground, with the new story in it as a test post would be."""
    ground = ground.including(
        stories=stories,
        conflicts=conflicts,
        situation_vectors=embedded(attempt, study.embedder, stories, "post_id", SITUATION_TEXT),
    )
    if len(unseen := values_in(conflicts).join(ground.value_vectors, on="value", how="anti")):
        ground = ground.including(value_vectors=embedded(attempt, study.embedder, unseen, "value", pl.col("value")))
    if method == "schwartz":
        ground = ground.including(schwartz=basic_values(attempt, situation_values(conflicts), study.annotator))
    return ground


def _records(conflicts: pl.DataFrame, trade_offs: pl.DataFrame, names: pl.DataFrame) -> list[ValueConflict]:
    record = contests(trade_offs).group_by(poster_value="value", other_value="rival").agg(WINS)
    rows = (
        conflicts.group_by(SIDES, maintain_order=True)
        .agg(pl.col("weight").sum())
        .join(record, on=SIDES, how="left", maintain_order="left")
        .with_columns(pl.col(SIDES).replace_strict(names["cluster"], names["name"]))
    )
    return [ValueConflict(**row) for row in rows.fill_null(0).to_dicts()]
