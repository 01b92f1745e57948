"""The table of methods. Each five-shot method is one row: whose history, ranked how, and shown how."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from subground.errors import TooLittleData

Closeness = Literal["situation", "schwartz", "conflict"]


class Retrieval(NamedTuple):
    title: str
    history: Literal["own", "others", "one other", "none"]
    closeness: Closeness
    """What makes two situations alike. It also weighs the keyless judge's vote."""
    at_random: bool = False
    both_verdicts: bool = False
    shows: tuple[Literal["comment", "schwartz", "trade_offs"], ...] = ("comment",)
    """What a chat judge reads of each example, besides its title and verdict."""


FIVE_SHOT = {
    "random_author": Retrieval("Random author's comments", "others", "situation", at_random=True),
    "random_comments": Retrieval("Same author, random comments", "own", "situation", at_random=True),
    "similar_titles": Retrieval("Similar situations, title and verdict", "own", "situation", shows=()),
    "similar_comments": Retrieval("Similar situations, with comments", "own", "situation"),
    "both_verdicts": Retrieval("Similar situations, both verdicts", "own", "situation", both_verdicts=True),
    "schwartz": Retrieval("Schwartz's values", "own", "schwartz", shows=("comment", "schwartz")),
    "trade_offs": Retrieval("Value trade-offs", "own", "conflict", shows=("comment", "trade_offs")),
}
RETRIEVALS = {
    **FIVE_SHOT,
    "zero_shot": Retrieval("Zero-shot", "none", "situation"),
    "other_history": FIVE_SHOT["trade_offs"]._replace(title="Trade-offs of someone else", history="one other"),
}
FITTED = {
    "majority": "The person's commoner verdict",
    "pooled": "Pooled model and base rate",
    "calibrated_no_win_rates": "Calibrated, without win rates",
    "calibrated": "Calibrated",
}
TITLES = {**{name: method.title for name, method in RETRIEVALS.items()}, **FITTED}
DEFAULT_METHODS = tuple(TITLES)

PLAIN_RETRIEVAL = "similar_comments"
"""What every other method is tested against."""
CALIBRATED_JUDGE = "trade_offs"
"""The method whose probability `calibrated` builds on."""
CALIBRATED = ("calibrated_no_win_rates", "calibrated")


class Baseline(NamedTuple):
    """A row of the paper's Table 2. `way` is a function in `baselines_ways`, and `models` are fields of `Baselines`,
    in the order that it takes them."""

    title: str
    way: str
    models: tuple[str, ...]


BASELINES = {
    "distilbert": Baseline("DistilBERT", "classify", ("distilbert",)),
    "roberta_lora": Baseline("RoBERTa + LoRA", "classify_with_lora", ("roberta",)),
    "deberta": Baseline("DeBERTa-v3", "classify", ("deberta",)),
    "bart": Baseline("BART", "write_verdict", ("bart",)),
    "flan_t5": Baseline("FLAN-T5", "write_verdict", ("flan_t5",)),
    "bart_deberta": Baseline("BART + DeBERTa", "write_then_classify", ("bart", "deberta")),
    "flan_t5_deberta": Baseline("FLAN-T5 + DeBERTa", "write_then_classify", ("flan_t5", "deberta")),
}


def possible(methods: Sequence[str], redditors: int) -> tuple[str, ...]:
    """`methods`, less those that need another person's history where there is only one person."""
    borrowing = {name for name, method in RETRIEVALS.items() if method.history in ("others", "one other")}
    if kept := tuple(name for name in methods if redditors > 1 or name not in borrowing):
        return kept
    raise TooLittleData(f"{methods[0]} needs the history of a second redditor. Raise --redditors, or ingest more.")


def judged_for(methods: Sequence[str]) -> tuple[str, ...]:
    """The methods that the judge must run to give `methods`."""
    needed = {*methods, CALIBRATED_JUDGE} if set(methods) & set(CALIBRATED) else set(methods)
    return tuple(name for name in RETRIEVALS if name in needed)
