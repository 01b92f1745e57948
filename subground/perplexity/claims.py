"""The paper's four claims, and the one rule that decides them."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel

from subground.perplexity.bootstrap import Estimate
from subground.perplexity.settings import Analysis

Verdict = Literal["supported", "contradicted", "inconclusive", "no verdict"]


class Claim(BaseModel):
    """A claim that each of some effects lies below the value that means no effect."""

    verdict: Verdict
    comparisons: int
    judged: int
    """Comparisons with enough questions."""
    supporting: int
    """Judged comparisons whose interval lies on the claim's side."""
    weakest: str = ""
    """The judged comparison that is least favourable to the claim, or the only comparison."""
    effect: Estimate = Estimate(questions=0, answers=0)
    """The effect in that comparison."""


class Claims(BaseModel):
    better_rated: Claim
    every_subreddit: Claim
    finetuning: Claim
    profession: Claim


def judge(effects: Mapping[str, Estimate], no_effect: float, analysis: Analysis) -> Claim:
    """Supported if every comparison supports it. Contradicted if one goes against it, allowing for their number."""
    alpha = 1 - analysis.confidence
    judged = {
        name: (effect.value, effect.p)
        for name, effect in effects.items()
        if effect.questions >= analysis.min_questions and effect.value is not None and effect.p is not None
    }
    supporting = sum(value < no_effect and p < alpha for value, p in judged.values())
    against = [name for name, (value, p) in judged.items() if value > no_effect and p < alpha / len(judged)]
    verdict: Verdict = "inconclusive"
    if not judged:
        verdict = "no verdict"
    elif against:
        verdict = "contradicted"
    elif supporting == len(effects):
        verdict = "supported"
    claim = Claim(verdict=verdict, comparisons=len(effects), judged=len(judged), supporting=supporting)
    if judged:
        claim.weakest = max(against or judged, key=lambda name: judged[name][0])
    elif len(effects) == 1:
        (claim.weakest,) = effects
    claim.effect = effects.get(claim.weakest, claim.effect)
    return claim
