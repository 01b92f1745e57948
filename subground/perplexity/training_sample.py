"""The comments that the model is fine-tuned on.

Two rules pull against each other: nothing that is studied may be trained on, and a later month must not change the
sample. So whichever came first stays. A comment is passed over if, by the end of its month, its thread or its wording
was among the studied answers. An answer that turns up later with a trained wording or thread leaves the study instead.
"""

import polars as pl

from subground.corpus import Extract
from subground.corpus.schema import NOT_A_PERSONS_TEXT
from subground.perplexity.selection import BLANK
from subground.perplexity.text_file import TextFile
from subground.perplexity.training_text import by_month
from subground.sampling import draw
from subground.store import Attempt, File, Funnel, stage

UNIT = "fine-tuning texts"
_MOST_HELD_OUT = 0.2


def wording(text: str) -> pl.Expr:
    """A hash that ignores case, spacing and punctuation. Never store it: polars may change it."""
    return pl.col(text).str.to_lowercase().str.replace_all(r"[\p{P}\s]+", "").hash()


@stage("perplexity.training_sample", version=1)
def draw_training_sample(
    attempt: Attempt, source: Extract | TextFile, answers: File, texts: list[File], comments: int, held_out: int
) -> None:
    """Write `sample`: up to `comments` training texts from the earliest months, and `held_out` from other threads."""
    studied = attempt.store.scan([answers]).select("comment_id", "post_id", "studied_from").collect()
    threads = studied.group_by("post_id").agg(thread_from=pl.col("studied_from").min())
    wordings = attempt.store.scan(texts).select("comment_id", wording=wording("text")).collect(engine="streaming")
    wordings = wordings.join(studied, on="comment_id").group_by("wording").agg(copy_from=pl.col("studied_from").min())

    share = min(held_out / (held_out + comments), _MOST_HELD_OUT)
    months: list[pl.LazyFrame] = []
    marked: list[pl.DataFrame] = []
    sample = pl.DataFrame(schema={"post_id": pl.String, "text": pl.String, "held_out": pl.Boolean})
    for month, pool in by_month(attempt.store, source) if comments else ():
        # Text from before the first answers is checked against those, since no study is older than they are.
        as_of = pl.max_horizontal(pl.lit(month), pl.lit(studied["studied_from"].min()))
        reasons = {
            **NOT_A_PERSONS_TEXT,
            "blank": BLANK,
            "from a studied thread": pl.col("thread_from") <= as_of,
            "a copy of a studied answer": pl.col("copy_from") <= as_of,
        }
        rows = pool.with_columns(wording=wording("body")).join(threads.lazy(), on="post_id", how="left")
        rows = rows.join(wordings.lazy(), on="wording", how="left").select("id", "post_id", "wording", **reasons)
        if (found := rows.collect(engine="streaming")).is_empty():
            continue
        months.append(pool)
        found = found.with_columns(held_out=draw(pl.col("post_id"), "held-out threads") < share)
        marked.append(found.sort(draw(pl.col("id"), "training sample"), "id"))
        attempt.funnel = Funnel()  # the counts are those of the last try, which covers all months read
        usable = attempt.funnel.drop(pl.concat(marked), UNIT, {reason: pl.col(reason) for reason in reasons})
        chosen = _first_that_fit(attempt.funnel, usable, comments, held_out)
        if (~chosen["held_out"]).sum() == comments:
            break

    if months:
        drawn = pl.concat(months).join(chosen.lazy().select("id", "held_out"), on="id")
        sample = drawn.select("post_id", pl.col("body").alias("text"), "held_out").collect(engine="streaming")
    attempt.table("sample", sample.sort("held_out", "text"), preview=["text", "held_out"])
    attempt.metrics |= {"comments": (~sample["held_out"]).sum(), "held_out": sample["held_out"].sum()}


def _first_that_fit(funnel: Funnel, usable: pl.DataFrame, comments: int, held_out: int) -> pl.DataFrame:
    distinct = funnel.drop(usable, UNIT, {"a repeat of another text": ~pl.col("wording").is_first_distinct()})
    room = pl.when("held_out").then(held_out).otherwise(comments)
    return funnel.drop(distinct, UNIT, {"not needed": pl.int_range(pl.len()).over("held_out") >= room})
