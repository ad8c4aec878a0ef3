"""What every engine shares: the clock, and the way to decline."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

from maxent_cvx.errors import ConvergenceError


@dataclass(frozen=True)
class Declined:
    """An engine does not apply, or found nothing. `reason` completes the sentence 'It gave no answer: …'."""

    reason: str


class OutOfTime(ConvergenceError):
    """The time limit has passed. No other engine is tried after this."""


@dataclass(frozen=True)
class Clock:
    limit: float | None = None  # seconds
    started: float = field(default_factory=time.monotonic)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def remaining(self) -> float:
        return math.inf if self.limit is None else self.limit - self.elapsed

    def check(self) -> None:
        if self.remaining <= 0:
            raise OutOfTime(
                f"No certified answer was found within the time limit of {self.limit:g} s. Raise time_limit."
            )
