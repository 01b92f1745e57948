"""The perplexity study in sentences: findings, cautions and methods."""

from typing import NamedTuple

import polars as pl
from pydantic import BaseModel

from subground.corpus.settings import LATEST
from subground.perplexity.analysis import ALL, FACT_DRIVEN, HEADLINE, Results, finetuning_group
from subground.perplexity.bootstrap import Estimate
from subground.perplexity.claims import Claim
from subground.perplexity.settings import Perplexity
from subground.report.intervals import with_interval
from subground.store import File, FunnelStep


class Tuning(BaseModel):
    """How fine-tuning went."""

    losses: File
    comments: int
    steps: int
    held_out_before: float | None
    held_out_after: float | None


class Provenance(BaseModel):
    """How the results came about."""

    settings: Perplexity
    fact_filter: str
    scored_by: list[str]
    dtypes: list[str]
    funnel: list[FunnelStep]
    synthetic: bool
    tuning: Tuning | None

    @property
    def roles(self) -> dict[str, str]:
        return {"question filter": self.fact_filter, "scored model": "; ".join(self.scored_by)}


class Wording(NamedTuple):
    text: str
    measure: str
    comparisons: str = ""
    too_few: str = "under {}"
    without_any: str = ""


CLAIMS = {
    "better_rated": Wording("better-rated answers are less perplexing", "controlled rho"),
    "every_subreddit": Wording(
        "the trend holds in every subreddit",
        "controlled rho",
        "subreddits",
        "no subreddit has {}",
        "only one subreddit",
    ),
    "finetuning": Wording("fine-tuning lowers perplexity", "perplexity ratio", without_any="no fine-tuned model"),
    "profession": Wording(
        "professional subreddits are modelled best",
        "ratio at equal length",
        "comparisons",
        "it takes {} in that category and in another",
    ),
}


def _basis(name: str, claim: Claim, min_questions: int) -> str:
    """Why a claim has its verdict, where its interval does not show that."""
    wording = CLAIMS[name]
    if not claim.comparisons:
        return wording.without_any
    if not claim.judged:
        if claim.effect.questions >= min_questions:
            return "too little variation for an estimate"
        return wording.too_few.format(f"{min_questions} fact-driven questions")
    if not wording.comparisons:
        return ""
    return (
        f"{claim.judged} of {claim.comparisons} {wording.comparisons} can be judged, {claim.supporting} in support; "
        f"least favourable: {claim.weakest}"
    )


def findings(results: Results, made: Provenance) -> list[str]:
    analysis = made.settings.analysis
    facts, everything = (results.estimates["questions"][group] for group in (FACT_DRIVEN, ALL))

    def figure(estimate: Estimate) -> str:
        if estimate.value is None:
            return "not estimable"
        numbers = (estimate.value, estimate.low or 0, estimate.high or 0)
        # Enough digits to show on which side of no effect, 0 or 1, each number lies.
        digits = 2 if min(abs(number - round(number)) for number in numbers) >= 0.02 else 3
        return with_interval(*numbers, digits, level=analysis.confidence)

    def ruling(name: str) -> str:
        claim: Claim = getattr(results.claims, name)
        basis = _basis(name, claim, analysis.min_questions)
        if claim.judged and CLAIMS[name].comparisons:
            basis += f", with a {CLAIMS[name].measure} of {figure(claim.effect)}"
        because = f"; {basis}" if basis else ""
        return f"The paper's claim that {CLAIMS[name].text}: {claim.verdict}{because}."

    sentences = [
        f"{ruling('better_rated')} Within a question, at equal length and delay, the correlation of score with "
        f"perplexity is {figure(facts[HEADLINE])}{_strength(facts[HEADLINE])}, over {facts[HEADLINE].answers:,} "
        f"answers to {facts[HEADLINE].questions:,} fact-driven questions.",
        f"Pooled and uncontrolled, as the paper plots it, the correlation is {figure(facts['pooled'])}. "
        "The paper gives no number to compare with.",
        f"Without the fact filter ({everything[HEADLINE].questions:,} questions) it is {figure(everything[HEADLINE])} "
        f"controlled and {figure(everything['pooled'])} pooled. Length's own correlation with perplexity is "
        f"{figure(everything['length'])}.",
        ruling("finetuning"),
        f"{ruling('every_subreddit')} {ruling('profession')}",
    ]
    if made.tuning:
        unfiltered = results.estimates["finetuning"][finetuning_group(results.main, ALL)]["ratio"]
        sentences[3] += (
            f" Answer by answer, it multiplies perplexity by {figure(results.claims.finetuning.effect)}, "
            f"and without the fact filter by {figure(unfiltered)}."
        )
    return sentences


def _strength(correlation: Estimate) -> str:
    if correlation.value is None or (correlation.low or 0) * (correlation.high or 0) <= 0:
        return ""
    sizes = {0.1: "very weak", 0.3: "weak", 0.5: "moderate"}
    return ", which is " + next((word for limit, word in sizes.items() if abs(correlation.value) < limit), "strong")


def cautions(results: Results, made: Provenance, questions: pl.DataFrame, *, checked: bool) -> list[str]:
    settings, found = made.settings, []
    facts = results.claims.better_rated.effect.questions
    if facts < settings.analysis.min_questions:
        found.append(
            f"The data is too thin for a conclusion: {facts:,} of {questions.height:,} questions are fact-driven, "
            f"and a verdict needs {settings.analysis.min_questions}."
        )
    if not checked:
        found.append(
            "The fact filter is unchecked: nobody's labels have been compared with it. The command "
            "'subground sheet questions FILE.csv' writes a sample to label. "
            "The paper's own filter agreed with a person about half the time."
        )
    if unanswered := questions["fact_driven"].null_count():
        found.append(f"The fact filter gave no answer for {unanswered:,} questions. They count as neither kind.")
    if not made.tuning and settings.training.comments:
        found.append(
            "There was no text to fine-tune on, so only the plain model was studied. Ingest r/AskReddit comments "
            "from threads that are not studied, or set perplexity.training.file."
        )
    elif made.tuning and made.tuning.comments < settings.training.comments:
        found.append(
            f"Only {made.tuning.comments:,} of the {settings.training.comments:,} fine-tuning texts were found. "
            "More text will train the model anew, and change its scores."
        )
    if foreign := questions.filter(~pl.col("english"))["subreddit"].unique().sort().to_list():
        found.append(
            f"Not in English: {_named(foreign)}. Perplexity there reflects the language as much as the answer, "
            "so the comparison of categories leaves them out."
        )
    if absent := sorted(set(settings.subreddits) - set(questions["subreddit"])):
        found.append(f"No thread was found, or none passed the selection, in {_named(absent)}.")
    if settings.analysis.training_cutoff == LATEST and not made.synthetic:
        found.append(
            "The model may have met these answers, the popular ones most, in its own training. "
            "Set perplexity.analysis.training_cutoff to see the newer ones apart."
        )
    return found


def methods(results: Results, made: Provenance, questions: pl.DataFrame) -> str:
    settings = made.settings
    selection, analysis = settings.selection, settings.analysis
    asked = questions["asked"].dt.date()
    share = "all" if selection.thread_share == 1 else f"a {selection.thread_share * 100:g}% sample of the"
    given = {"none": "alone", "question": "after its question"}
    return " ".join(
        [
            f"We took {share} threads in {_named(questions['subreddit'].unique().sort().to_list())}"
            ", and treated top-level comments as answers.",
            f"We left out deleted, removed and blank text, text over {selection.max_characters:,} characters, bots and "
            f"moderators' notices, scores that were missing or known to be under {selection.min_score_age_hours:g} "
            f"hours old, and threads with under {selection.min_answers} answers or with one score throughout.",
            f"That left {questions.height:,} questions, asked from {asked.min()!s} to {asked.max()!s}, and "
            f"{questions['answers'].sum():,} answers. Of these questions, {questions['fact_driven'].sum():,} were "
            f"labelled fact-driven by {made.fact_filter}.",
            f"Each answer was scored {' and '.join(given[context] for context in settings.scoring.contexts)}, over all "
            f"of its tokens after one start token, by {', '.join(made.scored_by)} in "
            f"{' and '.join(made.dtypes)}.",
            *([_tuning_method(made.tuning, settings)] if made.tuning else []),
            f"Unless stated otherwise, figures are for fact-driven questions and the "
            f"{'fine-tuned' if results.main.finetuned else 'plain'} model reading each answer "
            f"{given[results.main.context]}. The controlled correlation is Spearman's within each question, with "
            "splines in log length and log answer delay partialled out.",
            f"Intervals are {analysis.confidence * 100:g}% t-intervals, with standard errors from "
            f"{analysis.resamples:,} bootstrap resamples of questions (seed {analysis.seed}). No claim was judged on "
            f"under {analysis.min_questions} questions.",
        ]
    )


def _tuning_method(tuning: Tuning, settings: Perplexity) -> str:
    recipe = settings.recipe
    source = "texts from a file" if settings.training.file else "r/AskReddit comments from the earliest months"
    weights = f"LoRA of rank {recipe.lora_rank}" if recipe.lora_rank else "all weights"
    return (
        f"{settings.model} was also fine-tuned on {tuning.comments:,} {source} ({weights}; epochs: {recipe.epochs}; "
        f"{recipe.max_tokens} tokens; learning rate {recipe.learning_rate:g}; batch {recipe.batch_size}). None was "
        f"{'' if settings.training.file else 'from a studied thread or '}a copy of a studied answer."
    )


def _named(subreddits: list[str]) -> str:
    return ", ".join(f"r/{name}" for name in subreddits)
