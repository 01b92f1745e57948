"""The SolAr study's tables."""

import polars as pl

from subground.report.intervals import span_column
from subground.report.solar_evidence import ALL_TITLES, Results
from subground.report.solar_paper import PAPER, TABLE_ONE
from subground.solar.evaluation import SUBSETS
from subground.solar.history import ITEM
from subground.solar.preferences import FEWEST_CONTESTS
from subground.solar.sides import TRADE_OFF

_VALUES_IN_PROFILE, _QUOTATIONS, _QUOTED_CHARACTERS = 3, 3, 400
_METHOD = pl.col("method").replace_strict(ALL_TITLES).alias("Method")
_RULE = pl.col("rule").replace_strict({"plain": "At 0.5", "tuned": "Tuned"})


def _points(column: str) -> pl.Expr:
    return (100 * pl.col(column)).round(1) + 0.0  # no negative zero


_RANGE = span_column(100 * pl.col("low"), 100 * pl.col("high"), 1)


def data_set(results: Results) -> pl.DataFrame:
    rows = [(title, results.facts[key], paper) for key, (title, paper) in TABLE_ONE.items()]
    return pl.DataFrame(rows, schema=["Count", "This study", "Paper"], orient="row")


def f1(results: Results, subset: str) -> pl.DataFrame:
    """One subset's part of the paper's Table 2 or 3."""
    column, scores = list(SUBSETS).index(subset), results.scores.filter(subset=subset)
    paper = {method: figures[column] for method, figures in PAPER.items() if column < len(figures)}
    plain = scores.filter(rule="plain").select(_METHOD, _points("f1").alias("F1 at 0.5"), _RANGE.alias("95% interval"))
    tuned = scores.filter(rule="tuned").select(
        _points("f1").alias("F1 tuned"),
        _RANGE.alias("95% interval, tuned"),
        Paper=pl.col("method").replace_strict(paper, default=None, return_dtype=pl.Float64),
    )
    return plain.hstack(tuned)


def comparisons(results: Results) -> pl.DataFrame:
    return results["comparisons"].select(
        _METHOD,
        pl.col("against").replace_strict(ALL_TITLES).alias("Against"),
        _RULE.alias("Threshold"),
        _points("gain").alias("Gain in F1"),
        _RANGE.alias("95% interval"),
        pl.col("p").round(4),
        pl.col("p_holm").round(4).alias("p (Holm)"),
    )


def brier(results: Results) -> pl.DataFrame:
    interval = span_column(pl.col("low"), pl.col("high"), 3)
    return results["brier"].select(
        _METHOD, pl.col("brier").round(3).alias("Brier score"), interval.alias("95% interval")
    )


def placement(results: Results) -> pl.DataFrame:
    placed = results["members"].group_by(Step="step").agg(Values=pl.len()).sort("Values", "Step", descending=True)
    return placed.with_columns((100 * pl.col("Values") / pl.col("Values").sum()).round(1).alias("Share (%)"))


def clusters(results: Results) -> pl.DataFrame:
    met = results["value_wins"].group_by(cluster="value").agg(pl.col("contests", "wins").sum())
    return (
        results["names"]
        .join(met, on="cluster")
        .sort("contests", "name", descending=[True, False])
        .select(
            pl.col("name").alias("Value"),
            pl.col("criterion").alias("Criterion"),
            pl.col("examples").alias("Examples"),
            pl.col("size").alias("Phrases"),
            pl.col("contests").alias("Trade-offs"),
            (pl.col("wins") / pl.col("contests")).round(2).alias("Win rate"),
        )
    )


def profiles(results: Results) -> pl.DataFrame:
    """Each person's strongest and weakest values."""
    strength = pl.col("strength")
    told = pl.format("{} ({}; won {} of {})", "value", strength.round(1) + 0.0, "wins", "contests")
    listed = (
        results.named("value_wins")
        .filter(pl.col("contests") >= FEWEST_CONTESTS)
        .sort(strength.abs(), "value", descending=[True, False])
        .group_by(label="who")
        .agg(
            first=told.filter(strength > 0).head(_VALUES_IN_PROFILE).str.join(", "),
            last=told.filter(strength < 0).head(_VALUES_IN_PROFILE).str.join(", "),
        )
    )
    return (
        results["redditors"]
        .join(listed, on="label", how="left", maintain_order="left")
        .with_columns(pl.col("first", "last").replace("", None).fill_null("too few trade-offs to say"))
        .select(
            pl.col("label").alias("Redditor"),
            pl.col("verdicts").alias("Verdicts"),
            _points("acceptable_share").alias("Acceptable (%)"),
            pl.col("first").alias("Puts first"),
            pl.col("last").alias("Gives up"),
        )
    )


def quotations(results: Results) -> pl.DataFrame:
    """A comment behind each of a person's commonest trade-offs. This identifies them."""
    return (
        results.named("trade_offs")
        .with_columns(TRADE_OFF, place=pl.col("who").rle_id())
        .join(results["history"], on=ITEM)
        .join(results["situations"].select("post_id", "title"), on="post_id")
        .sort(
            "place",
            pl.len().over("who", "trade_off"),
            "comment_id",
            "trade_off",
            descending=[False, True, False, False],
        )
        .unique(["who", "trade_off"], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("who") < _QUOTATIONS)
        .select(
            pl.col("who").alias("Redditor"),
            pl.col("trade_off").alias("Trade-off"),
            pl.col("title").alias("Situation"),
            pl.col("comment").str.head(_QUOTED_CHARACTERS).alias("Comment"),
        )
    )
