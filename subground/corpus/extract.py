"""An extract: the files that hold some subreddits and days, read back with each row once."""

from itertools import pairwise

import polars as pl
from pydantic import BaseModel, ConfigDict

from subground.corpus.schema import SCHEMAS, Kind, in_days, in_subreddits, stored
from subground.corpus.settings import Scope
from subground.store import File, Store

ROWS_AT_ONCE = 4_000_000
_SAMPLES_IN_A_SLICE = 200


class Extract(BaseModel):
    """A stage's argument. Its fingerprint changes only when the files that hold its rows do."""

    model_config = ConfigDict(frozen=True)

    scope: Scope
    post_files: tuple[File, ...]
    comment_files: tuple[File, ...]
    synthetic: bool

    def posts(self, store: Store) -> pl.LazyFrame:
        """Each post's latest capture. The call itself reads the ids, so keep the frame if you need it twice."""
        return self._latest(store, "posts", self.post_files)

    def comments(self, store: Store) -> pl.LazyFrame:
        """Each comment's latest capture. The call itself reads the ids, so keep the frame if you need it twice."""
        return self._latest(store, "comments", self.comment_files)

    def _latest(self, store: Store, kind: Kind, files: tuple[File, ...]) -> pl.LazyFrame:
        if not files:
            return SCHEMAS[kind].to_frame(eager=False)
        # Sources outlive the code that wrote them, so their columns may differ from today's.
        copies = store.scan(
            files, schema=stored(kind), missing_columns="insert", extra_columns="ignore", row_index_name="row"
        ).filter(in_subreddits(self.scope), in_days(self.scope))
        outranked = pl.concat(_outranked(copies.filter(ids)) for ids in _id_slices(copies))
        if outranked.height:
            copies = copies.join(outranked.lazy(), on="row", how="anti", maintain_order="left")
        return copies.select(SCHEMAS[kind].names())


def _id_slices(copies: pl.LazyFrame) -> list[pl.Expr]:
    """Ranges of ids with about `ROWS_AT_ONCE` rows each. Ids grow with time, so each touches few row groups."""
    sample = copies.select("id").gather_every(ROWS_AT_ONCE // _SAMPLES_IN_A_SLICE).collect(engine="streaming")
    cuts = sample["id"].sort().gather_every(_SAMPLES_IN_A_SLICE, _SAMPLES_IN_A_SLICE).unique(maintain_order=True)
    bounds = ["", *cuts]
    slices = [(pl.col("id") >= low) & (pl.col("id") < high) for low, high in pairwise(bounds)]
    return [*slices, pl.col("id") >= bounds[-1]]


def _outranked(copies: pl.LazyFrame) -> pl.DataFrame:
    """The `row` of each copy that another outranks."""
    keys = copies.select("row", "subreddit", "id", "precedence").collect(engine="streaming")
    suspects = keys.filter(pl.col("id").hash().is_duplicated()).sort("precedence", "row", descending=True)
    return suspects.filter(~pl.struct("subreddit", "id").is_first_distinct()).select("row")
