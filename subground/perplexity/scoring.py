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

        scored = []
        for context in scoring.contexts:
            rows = shard.select("text", question="question" if context == "question" else pl.lit(""))
            values = saved.fill(attempt, rows, compute, label=f"context: {context}", chunk_rows=scoring.save_every)
            scored.append(shard.select("comment_id", context=pl.lit(context)).hstack(values))
    attempt.table("scores", pl.concat(scored), preview=["context", "tokens", "nll"])
    attempt.metrics |= {"answers": shard.height, "dtype": dtype}
