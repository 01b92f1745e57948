"""Keyless annotation: stories and comments are matched against the catalogue by their embeddings."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from subground.models.embeddings import embed
from subground.models.settings import Embedder
from subground.solar.catalogue import catalogue
from subground.solar.history import ITEM
from subground.solar.logistic import Floats
from subground.solar.sides import LOSER, WINNER
from subground.solar.vectors import SITUATION_TEXT, Matrix, unit
from subground.solar.voices import deed, voices
from subground.store import Attempt

# Scores are cosines. These were set under the default embedding model, on real stories and one simulated set.
_CONFLICTS = 3
_TITLE_SHARE = 0.45
_NO_QUARREL = 0.25  # the score of a pair of values that no quarrel like this story speaks for
_POOLING = 0.06  # how softly a pair takes the best of its quarrels
_SPREAD = 0.04  # a conflict that scores this much less than another weighs 1/e as much
# One sentence says much of a short story. In a long one, the sentence most like a value is usually so by chance.
_SENTENCE_WEIGHT, _SHORT_STORY, _LONG_STORY = 2.0, 450, 900
_WRONG_VOICE, _EARLIER, _UNSAID = 0.2, 0.06, 0.1  # what a sentence loses by its side and its place; the floor
_CLEAR_FACET = 0.45  # a facet is named only when something said is this like it
_WINNER_WEIGHT, _LOSER_WEIGHT = 0.3, 0.15
_CLEAR_CHOICE = 0.65  # of the weight; a narrower lead among a story's conflicts is wrong more often than right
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

    A pair of values scores by how like its quarrels the story is, and in a short story, by how like each value's
    cues the sentences of its side are.
    """
    brevity = ((_LONG_STORY - pl.col("story").str.len_chars().cast(pl.Int64)) / (_LONG_STORY - _SHORT_STORY)).clip(0, 1)
    told = stories.with_row_index("row").with_columns(brevity=brevity)
    said = voices(told.filter(pl.col("brevity") > 0))
    titles, wholes = stories.select(deed(pl.col("title")), SITUATION_TEXT.alias("whole"))
    cues, quarrels, deeds, situations, sentences = _embed(
        attempt, embedder, catalogue().cues["text"], catalogue().quarrels["text"], titles, wholes, said["text"]
    )
    found = []
    for block in told.iter_slices(_STORIES_AT_ONCE):
        rows, within = block["row"].to_numpy(), said["row"].is_in(block["row"].implode())
        heard = sentences[within.to_numpy()] @ cues.T
        sides = [_evidence(heard, said.filter(within), rows, by_poster=side) for side in (True, False)]
        spoken = _by_family(sides[0])[:, :, None] + _by_family(sides[1])[:, None, :]  # (stories, poster's, other's)
        alike = _TITLE_SHARE * (deeds[rows] @ quarrels.T) + (1 - _TITLE_SHARE) * (situations[rows] @ quarrels.T)
        scores = _by_pair(alike) + _SENTENCE_WEIGHT * block["brevity"].to_numpy()[:, None, None] * spoken
        titled = deeds[rows] @ cues.T
        found.append(_best_pairs(block["post_id"], scores, [np.maximum(side, titled) for side in sides]))
    return pl.concat(found)


def _evidence(heard: Matrix, said: pl.DataFrame, rows: NDArray[np.uint32], *, by_poster: bool) -> Matrix:
    """(stories, cues): how strongly any sentence speaks for each cue on one side."""
    loss = said.select(_WRONG_VOICE * (pl.col("by_poster") != by_poster) + _EARLIER * pl.col("from_end")).to_numpy()
    evidence = np.full((len(rows), heard.shape[1]), _UNSAID, np.float32)
    np.maximum.at(evidence, said["row"].to_numpy() - rows[0], heard - loss.astype(np.float32))
    return evidence


def _by_pair(alike: Matrix) -> Floats:
    """(stories, quarrels) -> (stories, poster's value, other value)."""
    families, _, quarrels = catalogue()
    pooled = np.full((len(families), len(families), len(alike)), np.exp(_NO_QUARREL / _POOLING))
    np.add.at(pooled, (quarrels["poster"], quarrels["other"]), np.exp(alike.T.astype(np.float64) / _POOLING))
    scores: Floats = _POOLING * np.log(pooled).transpose(2, 0, 1)
    scores[:, range(len(families)), range(len(families))] = -np.inf
    return scores


def _best_pairs(post_ids: pl.Series, scores: Floats, sides: list[Matrix]) -> pl.DataFrame:
    families, cues, _ = catalogue()
    flat = scores.reshape(len(scores), -1).round(9)
    best = np.argsort(-flat, axis=1, kind="stable")[:, :_CONFLICTS]
    top = np.take_along_axis(flat, best, axis=1)
    weights = np.exp((top - top[:, :1]) / _SPREAD)
    story, rank = np.indices(best.shape).reshape(2, -1)
    whole_value = _CLEAR_FACET * cues["value"].is_in(families).to_numpy()
    poster, other = (
        cues["value"].gather(
            np.where(cues["family"].to_numpy() == family[:, None], np.maximum(side, whole_value)[story], -1).argmax(1)
        )
        for family, side in zip(np.divmod(best.ravel(), len(families)), sides, strict=True)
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
    """For each verdict, the conflict that story and comment clearly point to, if any. The verdict says who won."""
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
    likelihood = pl.col("weight") * pl.Series(np.exp(fit / _SPREAD))
    share = pl.col("likelihood") / pl.col("likelihood").sum().over(ITEM)
    chosen = candidates.with_columns(likelihood=likelihood).filter(share >= _CLEAR_CHOICE)
    attempt.funnel.count(
        "training comments to annotate",
        history.height,
        {"no one conflict fits clearly": history.height - chosen.height},
    )
    return chosen
