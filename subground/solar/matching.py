"""Keyless annotation: stories and comments are matched to the catalogue's values by their embeddings."""

import numpy as np
import polars as pl

from subground.models.settings import Embedder
from subground.solar.catalogue import catalogue
from subground.solar.history import ITEM
from subground.solar.logistic import Floats
from subground.solar.matcher import appeals, pair_scores, story_texts
from subground.solar.sides import CONFLICTS, LOSER, WINNER
from subground.solar.vectors import Matrix, embedded_columns
from subground.solar.voices import voices
from subground.store import Attempt

# These were set under the default embedding model, on real and simulated stories.
_CONFLICTS = 3
_SPREAD = 0.08  # a conflict that scores this much less than another weighs 1/e as much
# Only a short story's sentences count: in a longer one, the sentence most like a value is usually so by chance.
_SHORT_STORY, _SENTENCE_WEIGHT = 450, 1.5
_APPEAL_WEIGHT, _CUE_WEIGHT, _BY_CHANCE = 0.5, 1.5, 0.2
_WRONG_VOICE, _EARLIER = 0.3, 0.65  # what a sentence keeps on the other side, and for each one that follows it
_CLEAR_FACET = 0.45  # a facet is named only when the deed is this like it
_WINNER_WEIGHT, _LOSER_WEIGHT = 0.3, 0.15
_CLEAR_FIT = 0.42  # about a third of real stories reach it; most mistakes lie below
_CLEAR_CHOICE = 0.5  # of the weight, among a story's conflicts
_STORIES_AT_ONCE = 2048


def _spoken_for(matcher: pl.DataFrame, texts: Matrix, cues: Matrix) -> Floats:
    """(texts, values). The matcher is the better at reasons, and likeness to a value's best cue at accusations."""
    starts = np.searchsorted(catalogue().cues["family"].to_numpy(), range(len(catalogue().families)))
    alike = np.maximum.reduceat(texts @ cues.T, starts, axis=1)
    spoken: Floats = _APPEAL_WEIGHT * appeals(matcher, texts) + _CUE_WEIGHT * (alike - _BY_CHANCE).clip(0)
    return spoken


def matched_conflicts(
    attempt: Attempt, embedder: Embedder, matcher: pl.DataFrame, stories: pl.DataFrame
) -> pl.DataFrame:
    """The best conflicts of each story. In a short one, what each side's sentences speak for counts as well."""
    told = stories.with_row_index("row")
    said = voices(told.filter(pl.col("story").str.len_chars() < _SHORT_STORY))
    cues, sentences, deeds, acts, wholes = embedded_columns(
        attempt, embedder, catalogue().cues["text"], said["text"], *story_texts(stories)
    )
    heard = _SENTENCE_WEIGHT * _spoken_for(matcher, sentences, cues)
    poster, other = (_evidence(heard, said, stories.height, by_poster=side) for side in (True, False))
    found = []
    for block in told.iter_slices(_STORIES_AT_ONCE):
        rows = block["row"].to_numpy()
        spoken = poster[rows, :, None] + other[rows, None, :]
        scores = pair_scores(matcher, deeds[rows], acts[rows], wholes[rows]) + spoken
        found.append(_best_pairs(block["post_id"], scores, deeds[rows] @ cues.T))
    return pl.concat(found).cast(CONFLICTS)


def _evidence(heard: Floats, said: pl.DataFrame, stories: int, *, by_poster: bool) -> Floats:
    """(stories, values): how strongly any sentence speaks for each value on one side."""
    voice = pl.when(pl.col("by_poster") == by_poster).then(1.0).otherwise(_WRONG_VOICE)
    kept = said.select(voice * _EARLIER ** pl.col("from_end")).to_numpy()
    evidence = np.zeros((stories, heard.shape[1]))
    np.maximum.at(evidence, said["row"].to_numpy(), heard * kept)
    return evidence


def _best_pairs(post_ids: pl.Series, scores: Floats, like_cues: Matrix) -> pl.DataFrame:
    families, _, cues = catalogue()
    flat = scores.reshape(len(scores), -1).round(9)
    best = np.argsort(-flat, axis=1, kind="stable")[:, :_CONFLICTS]
    top = np.take_along_axis(flat, best, axis=1)
    weights = np.exp((top - top[:, :1]) / _SPREAD)
    story, rank = np.indices(best.shape).reshape(2, -1)
    whole_value = _CLEAR_FACET * cues["value"].is_in(families).to_numpy()
    facets = np.maximum(like_cues, whole_value)[story]
    poster, other = (
        cues["value"].gather(np.where(cues["family"].to_numpy() == family[:, None], facets, -1).argmax(axis=1))
        for family in np.divmod(best.ravel(), len(families))
    )
    return pl.DataFrame(
        {
            "post_id": post_ids.gather(story),
            "rank": rank,
            "poster_value": poster,
            "other_value": other,
            "weight": (weights / weights.sum(axis=1, keepdims=True)).ravel().round(6),
            "fit": top.ravel().round(6),
        }
    )


def matched_trade_offs(
    attempt: Attempt, embedder: Embedder, matcher: pl.DataFrame, history: pl.DataFrame, conflicts: pl.DataFrame
) -> pl.DataFrame:
    """For each verdict, the conflict that story and comment clearly point to, if any. The verdict says who won."""
    cues = catalogue().cues
    reasoned = history.filter(pl.col("comment").str.contains(r"\w"))
    cue_vectors, comments = embedded_columns(attempt, embedder, cues["text"], reasoned["comment"])
    # A bare verdict gets the last row, which favours no conflict.
    speaks_of = np.vstack([_spoken_for(matcher, comments, cue_vectors), np.zeros(len(catalogue().families))])
    family = dict(cues.select("value", "family").iter_rows())
    candidates = (
        history.join(reasoned.select(ITEM).with_row_index("row"), on=ITEM, how="left")
        .join(conflicts, on="post_id")
        .rename({"label": "poster_wins"})
    )
    row, winner, loser = candidates.select(
        pl.col("row").fill_null(reasoned.height), *(side.replace_strict(family) for side in (WINNER, LOSER))
    )
    voiced = _WINNER_WEIGHT * speaks_of[row, winner] + _LOSER_WEIGHT * speaks_of[row, loser]
    likelihood = pl.col("weight") * pl.Series(np.exp(voiced / _SPREAD))
    share = pl.col("likelihood") / pl.col("likelihood").sum().over(ITEM)
    chosen = candidates.with_columns(likelihood=likelihood).filter(share > _CLEAR_CHOICE, pl.col("fit") >= _CLEAR_FIT)
    attempt.funnel.count(
        "training comments to annotate",
        history.height,
        {"no one conflict fits clearly": history.height - chosen.height},
    )
    return chosen
