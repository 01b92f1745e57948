"""The paper's seven baselines: language models that are fine-tuned for each redditor. Importing this loads no torch."""

from typing import Literal, NamedTuple

import polars as pl
from pydantic import Field

from subground.errors import SubgroundError, TooLittleData
from subground.lm.settings import Dtype
from subground.models.hub import Pinned, pin
from subground.section import Section
from subground.store import Attempt, File, Job, RowCache, stage

_VERSION = 1


class Training(Section):
    """AdamW, with a learning rate that falls linearly to zero, and gradients clipped to norm 1."""

    batch_size: int = Field(default=16, ge=1)
    """Verdicts in one step."""
    learning_rate: float = Field(default=1.895e-5, gt=0, le=1)
    """The learning rate of the first step."""
    epochs: int = Field(default=10, ge=1)
    """The most passes over a redditor's training verdicts. The one with the least validation loss is kept."""
    patience: int = Field(default=3, ge=1)
    """Training stops after this many passes that do not lower the validation loss."""
    lora_rank: int = Field(default=4, ge=1)
    """The rank of RoBERTa's adapters."""
    lora_alpha: int = Field(default=16, ge=1)
    """The scale of RoBERTa's adapters."""
    story_tokens: int = Field(default=512, ge=8, le=512)
    """A title with its story is cut to this many tokens."""
    comment_tokens: int = Field(default=128, ge=8, le=512)
    """A comment, real or generated, is cut to this many tokens."""
    dtype: Dtype = "auto"
    """The arithmetic of the forward and backward passes. Weights stay in float32."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the new layers, dropout and the order of the verdicts."""


class Baselines(Section):
    """Each model is a name on Hugging Face with its revision, or a folder."""

    distilbert: Pinned = Pinned(name="distilbert/distilbert-base-uncased", revision="main")
    """The encoder of the method distilbert."""
    roberta: Pinned = Pinned(name="FacebookAI/roberta-base", revision="main")
    """The encoder of roberta_lora."""
    deberta: Pinned = Pinned(name="microsoft/deberta-v3-base", revision="main")
    """The encoder of deberta, bart_deberta and flan_t5_deberta."""
    bart: Pinned = Pinned(name="facebook/bart-base", revision="main")
    """The encoder-decoder of bart and bart_deberta."""
    flan_t5: Pinned = Pinned(name="google/flan-t5-base", revision="main")
    """The encoder-decoder of flan_t5 and flan_t5_deberta."""
    training: Training = Training()


class Baseline(NamedTuple):
    """A row of the paper's Table 2. `models` are fields of `Baselines`, in the order that the `way` takes them."""

    title: str
    family: str
    way: Literal["classify", "classify_with_lora", "write_verdict", "write_then_classify"]
    models: tuple[str, ...]


BASELINES = {
    "distilbert": Baseline("DistilBERT", "Encoder-only", "classify", ("distilbert",)),
    "roberta_lora": Baseline("RoBERTa + LoRA", "Encoder-only", "classify_with_lora", ("roberta",)),
    "deberta": Baseline("DeBERTa-v3", "Encoder-only", "classify", ("deberta",)),
    "bart": Baseline("BART", "Encoder-decoder", "write_verdict", ("bart",)),
    "flan_t5": Baseline("FLAN-T5", "Encoder-decoder", "write_verdict", ("flan_t5",)),
    "bart_deberta": Baseline("BART + DeBERTa", "Hierarchical", "write_then_classify", ("bart", "deberta")),
    "flan_t5_deberta": Baseline("FLAN-T5 + DeBERTa", "Hierarchical", "write_then_classify", ("flan_t5", "deberta")),
}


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
    from subground.solar.baselines_ways import WAYS, History

    training = training.model_copy(update={"dtype": resolve_dtype(training.dtype)})

    def predict(histories: pl.DataFrame) -> pl.DataFrame:
        way = WAYS[BASELINES[method].way]
        probabilities = [way(History.of(row), training, *models) for row in histories.iter_rows(named=True)]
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
    attempt.table("probabilities", probabilities, preview=["method", "split", "probability"])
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
