"""How estimates and their intervals are written, in sentences and in tables."""

import polars as pl


def span(low: float, high: float, digits: int, sign: str = "") -> str:
    return f"{low:{sign}z.{digits}f} to {high:{sign}z.{digits}f}"


def with_interval(value: float, low: float, high: float, digits: int, *, level: float = 0.95, sign: str = "") -> str:
    return f"{value:{sign}z.{digits}f} ({level * 100:g}% interval {span(low, high, digits, sign)})"


def span_column(low: pl.Expr, high: pl.Expr, digits: int) -> pl.Expr:
    ends = pl.struct(low.alias("low"), high.alias("high"))
    return ends.map_elements(lambda row: "" if None in row.values() else span(**row, digits=digits), pl.String)


def agreement_table(pairs: pl.DataFrame) -> pl.DataFrame:
    """How far labellers agree with each other and with the model."""
    measures = (
        column
        for name in ("agreement", "kappa")
        for column in (
            pl.col(name).round(2).alias(name.capitalize()),
            span_column(pl.col(f"{name}_low"), pl.col(f"{name}_high"), 2).alias(f"{name.capitalize()} interval"),
        )
    )
    return pairs.select(
        pl.col("first").alias("Labeller"),
        pl.col("second").alias("Compared with"),
        pl.col("items").alias("Items"),
        *measures,
    )
