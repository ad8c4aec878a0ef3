"""Watching a solve: the clock, the progress bar, and the signs that it is getting nowhere."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.parallel import BUFFER
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.progress import Progress
from maxent_cvx.solvers.control import Clock


@dataclass(frozen=True, eq=False)
class Stall:
    """The multipliers keep moving. In a conflict, or with forced zeros, they move along the proof of it.

    `lasting` is False for a first pause, which a problem that is merely hard also has.
    """

    hints: tuple[Multipliers, ...]
    lasting: bool
    ray: Multipliers | None = None  # the engine's own attempt at a proof of forced zeros
    came_close: bool = False  # to the tolerance, as it does when the data disagrees very slightly

    @staticmethod
    def between(
        program: Program, earlier: Floats, now: Floats, *, lasting: bool, close: bool = False
    ) -> Stall:
        return Stall((program.split(now - earlier), program.split(now.copy())), lasting, came_close=close)


Result = TypeVar("Result")
Run: TypeAlias = Generator[Stall, None, Result]  # reports its stalls, and goes on if it is asked to


def with_rows(run: Run[Result], mapped: Callable[[Multipliers], Multipliers]) -> Run[Result]:
    """The run with its hints mapped to other rows. Overflow is the engine's to handle, so it raises no warning."""
    while True:
        try:
            with np.errstate(all="ignore"):
                np.setbufsize(BUFFER)
                stall = next(run)
                ray = None if stall.ray is None else mapped(stall.ray)
                stall = replace(stall, hints=tuple(map(mapped, stall.hints)), ray=ray)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        yield stall


@dataclass
class Monitor:
    clock: Clock
    progress: Progress
    tol: float
    steps: int = 0
    latest: Floats | None = None  # the multipliers to go on from, if the solve is stopped

    def step(self, error: float, multipliers: Floats | None) -> None:
        self.steps, self.latest = self.steps + 1, multipliers
        self.clock.check()
        if error > 0 and self.progress.is_due():
            self.progress.show(math.log(error) / math.log(self.tol), f"residual {error:.0e}")


class Patience:
    """Runs out when the error has not fallen tenfold within some steps."""

    def __init__(self, steps: int) -> None:
        self.steps, self._waited, self._mark = steps, 0, math.inf

    def has_run_out(self, error: float) -> bool:
        self._waited += 1
        if error < self._mark / 10:
            self._waited, self._mark = 0, error
        if self._waited < self.steps:
            return False
        self._waited = 0
        return True
