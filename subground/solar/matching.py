"""Keyless annotation: stories and comments are matched against the catalogue by their embeddings."""

import numpy as np
import polars as pl

from subground.models.embeddings import embed
from subground.models.settings import Embedder
from subground.solar.catalogue import catalogue
from subground.solar.history import ITEM
from subground.solar.sides import LOSER, WINNER
from subground.solar.vectors import SITUATION_TEXT, Matrix, unit
from subground.solar.voices import deed, voices
from subground.store import Attempt

# Similarities are cosines. These were set by reading real stories under the default embedding model.
_CONFLICTS = 3
_TITLE_SHARE = 0.6
_NO_QUARREL = 0.33  # the score of a pair of values that no quarrel like this story speaks for
_SENTENCE_WEIGHT = 0.6
_WRONG_VOICE = 0.15  # what a sentence loses as evidence for the side that did not say it
_SPREAD = 0.04  # a conflict that scores this much less than another weighs 1/e as much
_WINNER_WEIGHT, _LOSER_WEIGHT = 0.3, 0.15
_STORIES_AT_ONCE = 2048


def _embed(attempt: Attempt, embedder: Embedder, *columns: pl.Series) -> list[Matrix]:
    """One matrix for each column. They share a call, which reads the row cache once."""
    vectors = unit(embed(attempt, embedder, pl.concat(columns).to_list()))
    return np.split(vectors, np.cumsum([len(column) for column in columns[:-1]]))


def _by_family(similarity: Matrix) -> Matrix:
    """(rows, cues) -> (rows, families): each value's best cue."""
    starts = np.searchsorted(catalogue().cues["family"].to_numpy(), range(len(catalogue().families)))
    return np.maximum.reduceat(similarity, starts, axis=1)


def matched_conflicts(attempt: Attempt, embedder: Embedder, stories: pl.DataFrame) -> pl.DataFrame:
    """The best conflicts of each story.

    A pair of values scores by how like one of its quarrels the story is, and by how like each value's cues the
    sentences of its side are.
    """
    families, cues, quarrels = catalogue()
    said = voices(stories)
    titles, wholes = stories.select(deed(pl.col("title")), SITUATION_TEXT.alias("whole"))
    cue_vectors, quarrel_vectors, deeds, situations, sentences = _embed(
        attempt, embedder, cues["text"], quarrels["text"], titles, wholes, said["text"]
    )
    count, row, by_poster = len(families), said["row"].to_numpy(), said["by_poster"].to_numpy()
    pair_of = (quarrels["poster"] * count + quarrels["other"]).to_numpy()
    found = []
    for start in range(0, stories.height, _STORIES_AT_ONCE):
        block = slice(start, start + _STORIES_AT_ONCE)
        within = (row >= start) & (row < block.stop)
        heard = sentences[within] @ cue_vectors.T
        sides = []  # the poster's and the other's evidence: (stories, cues)
        for speaks in (by_poster[within], ~by_poster[within]):
            evidence = np.maximum(deeds[block] @ cue_vectors.T - np.float32(_WRONG_VOICE), 0)
            np.maximum.at(evidence, row[within] - start, heard - np.float32(_WRONG_VOICE) * ~speaks[:, None])
            sides.append(evidence)
        alike = _TITLE_SHARE * (deeds[block] @ quarrel_vectors.T)
        alike += (1 - _TITLE_SHARE) * (situations[block] @ quarrel_vectors.T)
        scores = np.full((count * count, len(alike)), _NO_QUARREL, dtype=np.float32)
        np.maximum.at(scores, pair_of, alike.T)
        scores[:: count + 1] = -np.inf
        spoken = _by_family(sides[0])[:, :, None] + _by_family(sides[1])[:, None, :]
        scores = scores.T + _SENTENCE_WEIGHT * spoken.reshape(len(alike), -1)
        found.append(_best_pairs(stories["post_id"][block], scores, sides))
    return pl.concat(found)


def _best_pairs(post_ids: pl.Series, scores: Matrix, sides: list[Matrix]) -> pl.DataFrame:
    families, cues, _ = catalogue()
    best = np.argsort(-scores, axis=1, kind="stable")[:, :_CONFLICTS]
    top = np.take_along_axis(scores, best, axis=1).astype(np.float64)
    weights = np.exp((top - top[:, :1]) / _SPREAD)
    story, rank = np.indices(best.shape).reshape(2, -1)
    poster, other = (
        cues["value"].gather(np.where(cues["family"].to_numpy() == family[:, None], evidence[story], -1).argmax(axis=1))
        for family, evidence in zip(np.divmod(best.ravel(), len(families)), sides, strict=True)
    )
    return pl.DataFrame(
        {
            "post_id": post_ids.gather(story),
            "rank": rank,
            "poster_value": poster,
            "other_value": other,
            "weight": (weights / weights.sum(axis=1, keepdims=True)).ravel().round(6),
        }
    )


def matched_trade_offs(
    attempt: Attempt, embedder: Embedder, history: pl.DataFrame, conflicts: pl.DataFrame
) -> pl.DataFrame:
    """For each verdict, the story's conflict that the comment speaks to most. The verdict says which value won."""
    cues = catalogue().cues
    reasoned = history.filter(pl.col("comment").str.contains(r"\w"))
    cue_vectors, comments = _embed(attempt, embedder, cues["text"], reasoned["comment"])
    # A bare verdict gets the last row, which favours no conflict.
    speaks_of = np.vstack([_by_family(comments @ cue_vectors.T), np.zeros(len(catalogue().families))])
    family = dict(cues.select("value", "family").iter_rows())
    candidates = (
        history.join(reasoned.select(ITEM).with_row_index("row"), on=ITEM, how="left")
        .join(conflicts, on="post_id")
        .rename({"label": "poster_wins"})
    )
    row, winner, loser = candidates.select(
        pl.col("row").fill_null(reasoned.height), *(side.replace_strict(family) for side in (WINNER, LOSER))
    )
    fit = _WINNER_WEIGHT * speaks_of[row, winner] + _LOSER_WEIGHT * speaks_of[row, loser]
    return (
        candidates.with_columns(fit=_SPREAD * pl.col("weight").log() + pl.Series(fit))
        .sort("fit", "rank", descending=[True, False])
        .unique(ITEM, keep="first")
    )
