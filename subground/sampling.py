"""Samples and splits that new data cannot move."""

from hashlib import blake2b

import polars as pl


def draw(key: pl.Expr, salt: str) -> pl.Expr:
    """A number in [0, 1) that depends on nothing but the text `key` and `salt`.

    Different salts give independent draws. polars' own `hash` changes between its releases, so it cannot serve.
    """
    prefix = salt.encode() + b"\0"

    def uniform(keys: pl.Series) -> pl.Series:
        distinct = keys.unique().drop_nulls()
        bits = [int.from_bytes(blake2b(prefix + text.encode(), digest_size=6).digest()) for text in distinct]
        return keys.replace_strict(distinct, pl.Series(bits, dtype=pl.Int64)).cast(pl.Float64) / 2**48

    return key.map_batches(uniform, return_dtype=pl.Float64, is_elementwise=True)
