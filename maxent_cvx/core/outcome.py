"""A certified answer with everything that is known about it, before it is given labels."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.core.certificate import Certificate
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import Answer


@dataclass(frozen=True)
class CrossCheck:
    """A conic solver's own table against the answer. `difference` is the largest, over the largest cell."""

    solver: str
    difference: float
    status: str  # "agreed" or "inconclusive"


@dataclass(frozen=True)
class Move:
    """A `near` target that the answer misses. `in_sd` is the change in units of its sd."""

    constraint: str
    labels: tuple[Hashable, ...]
    target: float
    value: float
    change: float
    in_sd: float


@dataclass(frozen=True, eq=False)
class Outcome:
    program: Program  # as stated, but with each plain `near` target where it moved to, as an equality
    answer: Answer
    method: str  # "analytic", "dual", "conic" or "integer"
    certificate: Certificate
    cross_check: CrossCheck | None = None
    list_moves: Callable[[], tuple[Move, ...]] = tuple
    # The stored cells that no single statement makes zero, but the information as a whole does.
    forced: Ints = field(default_factory=lambda: np.zeros(0, np.intp))

    @cached_property
    def moved(self) -> tuple[Move, ...]:
        return self.list_moves()
