"""Scoring one shard of answers under one model."""

from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

import polars as pl
from pydantic import BaseModel

from subground.lm.settings import SCORING_VERSION
from subground.models.hub import Pinned
from subground.perplexity.settings import Scoring
from subground.store import Attempt, File, RowCache, stage

if TYPE_CHECKING:
    from subground.lm.scorer import Scorer


class Weights(BaseModel):
    """A model as it was published or, with `finetuned` files, as we trained it."""

    base: Pinned
    finetuned: list[File] = []


@stage("perplexity.scoring", version=SCORING_VERSION, pool="gpu")
def score_shard(attempt: Attempt, texts: File, weights: Weights, scoring: Scoring) -> None:
    """Write `scores`: each answer's tokens and their summed negative log-likelihood, in each context."""
    from subground.lm.devices import resolve_dtype

    dtype = resolve_dtype(scoring.dtype)
    saved = RowCache(attempt.store, "perplexities", (weights, dtype, SCORING_VERSION))
    shard = attempt.store.table(texts)
    rows = pl.concat(
        shard.with_columns(context=pl.lit(context), question="question" if context == "question" else pl.lit(""))
        for context in scoring.contexts
    )
    with ExitStack() as downloads:

        @cache
        def scorer() -> "Scorer":
            from subground.lm.scorer import Scorer

            if weights.finetuned:
                return Scorer(str(downloads.enter_context(attempt.store.local_folder(weights.finetuned))), dtype)
            return Scorer(weights.base.name, dtype, weights.base.revision)

        def compute(rows: pl.DataFrame) -> pl.DataFrame:
            scores = scorer().score(rows["text"].to_list(), rows["question"].to_list())
            return pl.DataFrame({"tokens": scores.tokens, "nll": scores.nll})

        values = saved.fill(
            attempt, rows.select("text", "question"), compute, label="Scoring", chunk_rows=scoring.save_every
        )
    attempt.table("scores", rows.select("comment_id", "context").hstack(values), preview=["context", "tokens", "nll"])
    attempt.metrics |= {"answers": shard.height, "dtype": dtype}
