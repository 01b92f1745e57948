"""The spending cap of a run whose stages may share nothing but the store."""

import json
import math
from typing import Any

from subground.errors import SubgroundError
from subground.models.tokens import Tokens
from subground.store import Attempt, fingerprint

SPENDING = "spending"
_CLAIM_STEP = 0.01  # of the cap; so that not every request rewrites the claim


class Ledger:
    """One job's share of the cap.

    Each job of a run keeps a claim in the store that covers all it has spent and all it has in flight. It writes a
    larger claim first and reads the others' second, so two jobs that race cannot both take the last dollar.
    """

    def __init__(self, attempt: Attempt, cap: float) -> None:
        self.attempt, self.store, self.cap = attempt, attempt.store, cap
        self.folder, self.job = f"{SPENDING}/{attempt.run}", fingerprint(attempt.checkpoints)
        self.record_path = f"{attempt.checkpoints}/spent.json"
        self.spent = self.held = self.claim = self.others = 0.0
        if text := self.store.read_if_there(self.record_path):
            self._take_over(json.loads(text))

    def allows(self, dollars: float) -> bool:
        """Whether the run can still pay `dollars` besides what is spent and held. If so, they are claimed."""
        needed = self.spent + self.held + dollars
        if dollars and needed > self.claim:
            wanted = needed + self.cap * _CLAIM_STEP
            self._publish(wanted)
            self.others = self._others()
            if wanted > self.cap - self.others:
                self._publish(max(self.cap - self.others, self.spent + self.held))
        return not dollars or needed <= self.claim

    def room(self, wanted: float) -> float:
        """As many of `wanted` dollars as the run can still pay."""
        return math.inf if self.allows(wanted) else self.claim - self.spent - self.held

    def charge(self, tokens: Tokens, dollars: float) -> None:
        usage = self.attempt.usage
        usage.input_tokens += tokens.input
        usage.output_tokens += tokens.output
        usage.dollars += dollars
        self.spent += dollars

    def refusal(self, what: str, dollars: float) -> SubgroundError:
        """The error that stops a run which cannot pay `dollars` more for `what`."""
        taken = self.others + self.spent
        return SubgroundError(
            f"{what} would cost about ${dollars:,.4f}; with ${taken:,.4f} spent or promised, that could pass the cap "
            f"of ${self.cap:g}. All replies so far are kept. See `subground estimate`, and run again with "
            f"--set models.cap={math.ceil(max(self.cap, taken + dollars) * 1.2 + 0.01)} or more."
        )

    def record(self) -> None:
        """Keep what the job has cost, for a later attempt at it."""
        usage = self.attempt.usage
        cost = {"tokens": [usage.input_tokens, usage.output_tokens], "dollars": usage.dollars}
        who = {"attempt": self.attempt.id, "run": self.attempt.run, "spent": self.spent}
        if usage.input_tokens or self.spent:
            self.store.write(self.record_path, json.dumps(cost | who).encode())

    def close(self) -> None:
        """Give back what was claimed and not used."""
        self.record()
        if self.claim or self.spent + self.held:
            self._publish(self.spent + self.held)

    def _take_over(self, record: dict[str, Any]) -> None:
        """A stage's cost includes its attempts that were stopped; the cap counts only those of this run."""
        if record["attempt"] != self.attempt.id:
            self.charge(Tokens(*record["tokens"]), record["dollars"])
        self.spent = record["spent"] if record["run"] == self.attempt.run else 0.0
        self.record()

    def _publish(self, claim: float) -> None:
        """A claim is the name of a new file, so one listing shows them all and none is ever seen half written."""
        self.claim = claim
        mine = f"{self.folder}/{self.job}"
        self.store.write(f"{mine}/{len(self.store.list(mine)):06}_{claim!r}", b"{}")

    def _others(self) -> float:
        newest = {path.split("/")[-2]: float(path.rpartition("_")[2]) for path in self.store.list(self.folder)}
        return math.fsum(claim for job, claim in newest.items() if job != self.job)
