"""Simulated redditors with planted value preferences, as dump records, with the truth beside them.

A person finds the poster acceptable with log-odds

    leniency + weight[chosen value] - weight[neglected value] - severity + the post's unexplained appeal

The topic plays no part. Leniency is solved for, so that each person has the base rate that they were given.
"""

import math
from datetime import UTC, datetime
from random import Random
from typing import Any, NamedTuple

import polars as pl

from subground.sample.wording import SEVERITIES, TOPICS, VALUES, Dilemma, judge, tell, with_edit

Record = dict[str, Any]
Weights = dict[str, float]

# After SolAr's Table 1: two in three verdicts are "acceptable", two people say so over nine times in ten, the busiest
# has 1.6 times the verdicts of the least busy, and 7% of verdicts fall on a post that another of them judged.
_BASE_RATES = (0.62, 0.52, 0.93, 0.68, 0.45, 0.92, 0.72, 0.58)
_USUAL_RATE = 0.66
_BUSIEST_TO_LEAST = 1.6
_SHARED = 0.07

# Standard deviations, in log-odds, of a weight's three parts and of a post's unexplained appeal.
_CONSENSUS, _KIN, _OWN, _APPEAL = 0.5, 0.6, 0.8, 0.5
_SEVERITY_STEP = 0.7
_EDITED = 0.2
_FIRST_DAY, _DAYS = int(datetime(2023, 1, 1, tzinfo=UTC).timestamp()), 58


class Simulation(NamedTuple):
    posts: list[Record]
    comments: list[Record]
    values: dict[str, str]
    """A plain description of each planted value."""
    situations: pl.DataFrame
    """post_id, topic, chosen, neglected, severity (0 to 3), and story, which is without its edit."""
    weights: pl.DataFrame
    """username, value, weight. Of two values, a person prefers the one with the greater weight."""
    verdicts: pl.DataFrame
    """username, post_id, label, and the probability that it was drawn with: no predictor can do better."""


class _Case(NamedTuple):
    dilemma: Dilemma
    appeal: float

    def log_odds(self, weights: Weights) -> float:
        _, chosen, neglected, severity = self.dilemma
        return weights[chosen] - weights[neglected] - _SEVERITY_STEP * (severity - (SEVERITIES - 1) / 2) + self.appeal


def simulate(
    seed: int = 0,
    redditors: int = 8,
    verdicts: int = 18_000,
    *,
    values: int = len(VALUES),
    crowded: float = 0.3,
    identical: bool = False,
    random_verdicts: bool = False,
) -> Simulation:
    """`verdicts` verdicts by `redditors` people, on nearly as many situations that each set two of `values` at odds.

    A `crowded` share of the posts has 10 to 15 other judges, who each comment once. `identical` people have the same
    weights and base rate. `random_verdicts` are tosses of a fair coin, and their comments argue for the toss.
    """
    random = Random(seed)
    names = list(VALUES)[:values]
    consensus = {name: random.gauss(0, _CONSENSUS) for name in names}
    people = [_weights(consensus, random) for _ in range(redditors)]
    if identical:
        people = [people[0]] * redditors
    cases = [_case(names, random) for _ in range(verdicts - int(verdicts * _SHARED) * (redditors > 1))]

    votes: list[list[tuple[str, float]]] = [[] for _ in cases]
    for person, judged in enumerate(_workloads(redditors, verdicts, len(cases), random)):
        log_odds = [cases[index].log_odds(people[person]) for index in judged]
        leniency = _leniency(log_odds, _USUAL_RATE if identical else _BASE_RATES[person % len(_BASE_RATES)])
        for index, odds in zip(judged, log_odds, strict=True):
            votes[index].append((_username(person), 0.5 if random_verdicts else _sigmoid(leniency + odds)))

    posts, comments, situations, truth = [], [], [], []
    for index, (case, studied) in enumerate(zip(cases, votes, strict=True)):
        title, story = tell(case.dilemma, random)
        post = post_record(f"v{seed}p{index:05}", title, story, _FIRST_DAY + random.randrange(_DAYS * 86_400))
        situations.append({"post_id": post["id"], **case.dilemma._asdict(), "story": story})
        labels = [random.random() < probability for _, probability in studied]
        if random.random() < _EDITED:
            post |= {"selftext": with_edit(story, labels[0], random), "edited": post["created_utc"] + 80_000}
        posts.append(post)
        for number, ((username, probability), label) in enumerate(zip(studied, labels, strict=True)):
            comments.append(comment_record(post, number, username, judge(case.dilemma, label, random, explain=True)))
            truth.append({"username": username, "post_id": post["id"], "label": label, "probability": probability})
        for number in range(len(studied), len(studied) + (random.random() < crowded) * random.randint(10, 15)):
            label = random.random() < _sigmoid(1 + case.log_odds(_weights(consensus, random)))
            body = judge(case.dilemma, label, random, explain=False)
            comments.append(comment_record(post, number, f"passer_{post['id']}_{number}", body))

    weights = [
        {"username": _username(person), "value": name, "weight": weight}
        for person, held in enumerate(people)
        for name, weight in held.items()
    ]
    described = {name: VALUES[name]["description"] for name in names}
    return Simulation(posts, comments, described, pl.DataFrame(situations), pl.DataFrame(weights), pl.DataFrame(truth))


def post_record(post_id: str, title: str, body: str, created: int) -> Record:
    return _record(post_id, f"poster_{post_id}", created) | {"title": title, "selftext": body}


def comment_record(post: Record, number: int, author: str, body: str) -> Record:
    """The post's top-level comment of that number."""
    link = f"t3_{post['id']}"
    record = _record(f"{post['id']}c{number}", author, post["created_utc"] + 600 * (number + 1))
    return record | {"link_id": link, "parent_id": link, "body": body}


def _record(record_id: str, author: str, created: int) -> Record:
    return {
        "id": record_id,
        "subreddit": "AmItheAsshole",
        "author": author,
        "created_utc": created,
        "score": 1,
        "synthetic": True,
    }


def _username(person: int) -> str:
    return f"judge_{person + 1}"


def _weights(consensus: Weights, random: Random) -> Weights:
    kin = {group: random.gauss(0, _KIN) for group in dict.fromkeys(VALUES[name]["kin"] for name in consensus)}
    return {name: shared + kin[VALUES[name]["kin"]] + random.gauss(0, _OWN) for name, shared in consensus.items()}


def _case(names: list[str], random: Random) -> _Case:
    """Earlier values come up more often. Which of the two the poster chooses is a toss."""
    pair = [""] * 2
    while pair[0] == pair[1]:
        pair = random.choices(names, [1 / (rank + 4) for rank in range(len(names))], k=2)
    return _Case(
        Dilemma(random.choice(TOPICS), pair[0], pair[1], random.randrange(SEVERITIES)), random.gauss(0, _APPEAL)
    )


def _workloads(redditors: int, verdicts: int, cases: int, random: Random) -> list[list[int]]:
    """The cases that each person judges. Each case has a judge, and those left over go to a second."""
    shares = [_BUSIEST_TO_LEAST ** (-person / max(redditors - 1, 1)) for person in range(redditors)]
    first = random.choices(range(redditors), shares, k=cases)
    judged = [[index for index, owner in enumerate(first) if owner == person] for person in range(redditors)]
    for index in random.sample(range(cases), verdicts - cases):
        judged[(first[index] + random.randrange(1, redditors)) % redditors].append(index)
    return judged


def _leniency(log_odds: list[float], base_rate: float) -> float:
    low, high = -20.0, 20.0
    while high - low > 1e-3:
        middle = (low + high) / 2
        too_strict = sum(_sigmoid(middle + odds) for odds in log_odds) < base_rate * len(log_odds)
        low, high = (middle, high) if too_strict else (low, middle)
    return low


def _sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
