"""The paper's two off-diagonal lists: answers on which the voters and the model disagree."""

import polars as pl

SURPRISING, EXPECTED = "well rated but surprising", "poorly rated but expected"
_EACH = 10
_LENGTH_BANDS = 5
_OFF_CENTRE = 1 / 6  # in the top or the bottom third on both counts


def off_diagonal(answers: pl.DataFrame) -> pl.DataFrame:
    """The most extreme answers of each `kind`, at most one of a question, and on that side of its median score.

    An answer's surprise is ranked among answers of about its length. Otherwise the lists would be the shortest and the
    longest answers.
    """

    def standing(column: str) -> pl.Expr:
        return (pl.col(column).rank() - 0.5) / pl.len() - 0.5

    placed = answers.with_columns(
        band=((standing("tokens") + 0.5) * _LENGTH_BANDS).floor(),
        rating=standing("score"),
        lead=pl.col("score") - pl.col("score").median().over("question"),
    ).with_columns(surprise=standing("log_perplexity").over("band"))
    return pl.concat(
        placed.with_columns(kind=pl.lit(kind), extent=pl.min_horizontal(side * pl.col("rating", "surprise")))
        .filter(pl.col("extent") > _OFF_CENTRE, side * pl.col("lead") > 0)
        .sort("extent", "comment_id", descending=[True, False])
        .unique("question", keep="first", maintain_order=True)
        .head(_EACH)
        for kind, side in ((SURPRISING, 1), (EXPECTED, -1))
    )
