"""Settings of ingestion."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from subground.corpus.subreddits import canonical
from subground.errors import SubgroundError
from subground.section import RunOnly, Section

EARLIEST = date(1970, 1, 1)
LATEST = date(9999, 12, 31)

Day = date | str | None


class Scope(Section):
    """Some subreddits between two days."""

    subreddits: tuple[str, ...] = ()
    """Subreddits to keep. With none, monthly files give those that the studies need, and others are kept whole."""

    since: date = EARLIEST
    """The first day to keep, in UTC."""

    until: date = LATEST
    """The last day to keep, in UTC."""

    @field_validator("subreddits")
    @classmethod
    def _canonical(cls, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({canonical(name) for name in names}))

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since > self.until:
            raise ValueError(f"since ({self.since}) is after until ({self.until})")
        return self

    def covers(self, other: "Scope") -> bool:
        """Whether every row of `other` is among these. No subreddits stands for all of them."""
        named = not self.subreddits or (bool(other.subreddits) and set(other.subreddits) <= set(self.subreddits))
        return named and self.since <= other.since and other.until <= self.until


def checked_scope(subreddits: str | Iterable[str] | None, since: Day, until: Day) -> Scope:
    """The scope that a caller from Python means."""
    names = [subreddits] if isinstance(subreddits, str) else list(subreddits or ())
    try:
        return Scope.model_validate({"subreddits": names, "since": since or EARLIEST, "until": until or LATEST})
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise SubgroundError(f"Cannot keep the days from {since} to {until}: {reason}. Use YYYY-MM-DD.") from None


class Ingestion(Scope):
    """What to keep of each dump, and how many to read at once."""

    workers: Annotated[int, RunOnly] = Field(default=0, ge=0)
    """The most files to read at once on one machine. 0 means one for each core."""

    memory_gb: Annotated[float, RunOnly] = Field(default=6.0, gt=0)
    """Memory for the files that are open at once. Each counts as 1 GB plus its zstd window, which is up to 2 GB."""
