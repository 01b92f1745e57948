"""The paper's seven baselines: language models that are fine-tuned for each redditor. Importing this loads no torch."""

import polars as pl

from subground.errors import SubgroundError, TooLittleData
from subground.models.hub import Pinned, pin
from subground.solar.history import keep_probabilities
from subground.solar.methods import BASELINES
from subground.solar.settings import Baselines, Training
from subground.store import Attempt, File, Job, RowCache, stage

_VERSION = 1


def baseline_models(method: str, settings: Baselines) -> dict[str, Pinned]:
    """The method's models at their exact revisions, by their field of `Baselines`."""
    if method not in BASELINES:
        raise SubgroundError(f"There is no baseline {method!r}. Choose from {', '.join(BASELINES)}.")
    chosen = {role: getattr(settings, role) for role in BASELINES[method].models}
    return {role: pin(model.name, model.revision) for role, model in chosen.items()}


def baseline_job(method: str, situations: File, verdicts: File, settings: Baselines) -> Job:
    """The job whose table `probabilities` has redditor, post_id, method, split and probability."""
    models = list(baseline_models(method, settings).values())
    return fine_tune(method, situations, verdicts, models, settings.training).named(method)


@stage("solar.baseline", version=_VERSION, pool="gpu")
def fine_tune(
    attempt: Attempt, method: str, situations: File, verdicts: File, models: list[Pinned], training: Training
) -> None:
    """Each redditor is a row of the row cache, so a crash loses only the one in training."""
    from subground.lm.devices import resolve_dtype
    from subground.solar import baselines_ways

    training = training.model_copy(update={"dtype": resolve_dtype(training.dtype)})

    def predict(histories: pl.DataFrame) -> pl.DataFrame:
        way = getattr(baselines_ways, BASELINES[method].way)
        probabilities = [
            way(baselines_ways.History.of(row), training, *models) for row in histories.iter_rows(named=True)
        ]
        return pl.DataFrame({"probability": probabilities}, schema={"probability": pl.List(pl.Float64)})

    histories = _histories(attempt.store.table(situations), attempt.store.table(verdicts))
    if histories.is_empty():
        raise TooLittleData("No verdict fell into the validation or test split. Ingest more comments.")
    cache = RowCache(attempt.store, "baselines", [_VERSION, BASELINES[method].way, models, training])
    found = cache.fill(
        attempt, histories.select("train", "validation", "test"), predict, label=BASELINES[method].title, chunk_rows=1
    )
    probabilities = (
        histories.with_columns(found["probability"])
        .select("redditor", "post_id", pl.lit(method).alias("method"), "split", "probability")
        .explode("post_id", "split", "probability")
        .sort("redditor", "post_id")
    )
    keep_probabilities(attempt, probabilities)
    attempt.metrics.update(redditors=histories.height, predictions=probabilities.height)


def _histories(situations: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
    """For each redditor, all that a model is shown, in which a test item is only its text.

    `post_id` and `split` list the items to predict: validation first, then test.
    """
    split, example = pl.col("split"), pl.struct("text", "comment", "label")
    texts = situations.select("post_id", text=pl.col("title") + "\n\n" + pl.col("story"))
    return (
        verdicts.join(texts, on="post_id")
        .sort("redditor", split == "test", "post_id")
        .group_by("redditor", maintain_order=True)
        .agg(
            pl.col("post_id", "split").filter(split != "train"),
            train=example.filter(split == "train"),
            validation=example.filter(split == "validation"),
            test=pl.col("text").filter(split == "test"),
        )
        .filter(pl.col("post_id").list.len() > 0)
    )
