"""The words of simulated situations and of the comments on them."""

import tomllib
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

VALUES: dict[str, Any] = tomllib.loads(Path(__file__).with_name("planted_values.toml").read_text(encoding="utf-8"))
_PARTS: dict[str, Any] = tomllib.loads(Path(__file__).with_name("stories.toml").read_text(encoding="utf-8"))
TOPICS = tuple(_PARTS["topics"])
SEVERITIES = len(_PARTS["manners"])


class Dilemma(NamedTuple):
    """What a story is about: the poster acts on `chosen` at the cost of `neglected`, more or less badly."""

    topic: str
    chosen: str
    neglected: str
    severity: int


def tell(dilemma: Dilemma, random: Random) -> tuple[str, str]:
    """A title and a story. Either value may be the one that speaks for the plan, and either may be told first."""
    pick = random.choice
    topic, chosen, neglected = _PARTS["topics"][dilemma.topic], VALUES[dilemma.chosen], VALUES[dilemma.neglected]
    accepted = random.random() < 0.5
    reasons = [pick(chosen["for" if accepted else "against"]), pick(neglected["against" if accepted else "for"])]
    random.shuffle(reasons)
    turned = reasons[1] if reasons[1].startswith(("I ", "I'")) else reasons[1][0].lower() + reasons[1][1:]
    paragraphs = [
        [pick(topic["scenes"]), pick(_PARTS["asks"]), reasons[0], pick(_PARTS["turns"]) + turned],
        [
            pick(_PARTS["accepted" if accepted else "refused"]),
            pick(_PARTS["manners"][dilemma.severity]),
            pick(_PARTS["reactions"]),
            pick(_PARTS["questions"]),
        ],
    ]
    name, other = random.sample(_PARTS["names"], 2)
    story = "\n\n".join(" ".join(sentences).strip() for sentences in paragraphs).format(
        name=name,
        other=other,
        relation=pick(_PARTS["relations"]),
        do=topic["do"],
        amount=random.randrange(300, 3000, 50),
        because=pick(chosen["because"]),
        reproach=pick(neglected["reproach"]),
    )
    motive = f" {pick(chosen['motive'])}" if random.random() < 0.3 else ""
    return f"AITA for {'' if accepted else 'not '}{topic['doing']}{motive}?", story


def with_edit(story: str, acceptable: bool, random: Random) -> str:
    """The story with an edit that gives the verdict away, now and then at the top."""
    edit = random.choice(_PARTS["edits"][_side(acceptable)])
    return f"{edit}\n\n{story}" if random.random() < 0.1 else f"{story}\n\n{edit}"


def judge(dilemma: Dilemma, acceptable: bool, random: Random, *, explain: bool) -> str:
    """A comment. It sides with the poster's value if it finds them acceptable, and else with the other."""
    pick, parts = random.choice, _PARTS["comments"]
    code = pick(
        ["NTA"] * 16 + ["NAH", "NAH", "nta", "YWNBTA"] if acceptable else ["YTA"] * 16 + ["ESH", "ESH", "yta", "YWBTA"]
    )
    winner, loser = (dilemma.chosen, dilemma.neglected) if acceptable else (dilemma.neglected, dilemma.chosen)
    comparison = pick(parts["comparisons"]).format(
        winner=pick(VALUES[winner]["noun"]), loser=pick(VALUES[loser]["noun"])
    )
    comparison = comparison[0].upper() + comparison[1:]
    maxim, remark = pick(VALUES[winner]["maxim"]), pick(parts[_side(acceptable)])
    forms = [[comparison], [comparison, maxim], [maxim], [maxim, remark], [remark]]
    sentences = random.choices(forms, [25, 20, 20, 25, 10])[0] if explain else [remark]
    if explain and random.random() < 0.4:
        if acceptable and dilemma.severity == 0:
            sentences.append(pick(parts["well_handled"]))
        elif not acceptable and dilemma.severity >= SEVERITIES // 2:
            sentences.append(pick(parts["badly_handled"]))
    return " ".join([f"{code}.", *sentences] if random.random() < 0.8 else [*sentences, code])


def _side(acceptable: bool) -> str:
    return "acceptable" if acceptable else "unacceptable"
