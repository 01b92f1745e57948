import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subground.sampling import draw
from subground.store import Attempt, RowCache


def lengths(store, texts, recipe="v1", fail_on=None):
    computed = []

    def compute(rows):
        if fail_on in rows["text"].to_list():
            raise ConnectionError
        computed.extend(rows["text"])
        return rows.select(length=pl.col("text").str.len_chars())

    attempt = Attempt(store, "job", "run")
    rows = pl.DataFrame({"text": texts})
    values = RowCache(store, "lengths", recipe).fill(attempt, rows, compute, label="lengths", chunk_rows=2)
    assert values["length"].to_list() == [len(text) for text in texts]
    assert attempt.usage.model_calls == len(computed)
    return computed


def test_only_new_rows_are_computed(any_store):
    assert lengths(any_store, ["a", "bb", "a", "ccc"]) == ["a", "bb", "ccc"]
    assert lengths(any_store, ["dddd", "ccc", "a"]) == ["dddd"]
    assert lengths(any_store, ["a"], recipe="v2") == ["a"]


def test_a_crash_costs_only_the_rows_not_yet_done(store):
    with pytest.raises(ConnectionError):
        lengths(store, ["a", "bb", "ccc"], fail_on="ccc")
    assert lengths(store, ["a", "bb", "ccc"]) == ["ccc"]


def test_a_damaged_chunk_is_computed_again(store):
    lengths(store, ["a", "bb"])
    (chunk,) = store.list("rows")
    store.write(chunk, store.read(chunk)[:-5])
    assert lengths(store, ["a", "bb"]) == ["a", "bb"]


@given(st.lists(st.none() | st.text()), st.lists(st.text()))
def test_new_rows_move_no_old_draw(old, new):
    def draws(keys):
        return pl.DataFrame({"id": keys}, {"id": pl.String}).select(draw(pl.col("id"), "split"))["id"].to_list()

    assert draws(new + old)[len(new) :] == draws(old)


def test_draws_are_uniform_and_independent_across_salts():
    frame = pl.DataFrame({"id": [str(n) for n in range(20_000)]})
    frame = frame.select(a=draw(pl.col("id"), "a"), b=draw(pl.col("id"), "b"))
    assert (frame["a"] < 0.3).mean() == pytest.approx(0.3, abs=0.01)
    assert abs(frame.select(pl.corr("a", "b")).item()) < 0.02


def test_many_small_chunks_are_joined_and_lose_no_row(any_store):
    texts = [str(n) for n in range(80)]
    assert lengths(any_store, texts) == texts
    assert len(any_store.list("rows")) == 1
    assert lengths(any_store, texts) == []
