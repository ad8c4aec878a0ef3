"""What has been found out about a program that gives an engine trouble."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.analysis.diagnosis import Effort, diagnose
from maxent_cvx.arrays import Ints
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.proof import without_forced
from maxent_cvx.model.statement import Statement
from maxent_cvx.options import Options
from maxent_cvx.solvers import dual
from maxent_cvx.solvers.control import Clock, OutOfTime

EXAMINED_UP_TO = 50_000  # cells; in a larger table linear programs wait until the engine has given up
LEAST_SECONDS = 3.0  # that a look at a stall may take
PATIENCE = 5.0  # times the solve's own time
LAST_TOLERANCE = 1e-13  # for a conflict that is too slight to reject, and yet defeats every engine


@dataclass(frozen=True, eq=False)
class Job:
    statement: Statement
    options: Options
    monitor: dual.Monitor
    start: Multipliers | None


class Inquiry:
    """Its methods raise a conflict that they find, and tell whether they proved more cells to be zero."""

    def __init__(self, job: Job, program: Program) -> None:
        self.job, self.program = job, program
        self.forcing: tuple[Multipliers, ...] = ()
        self.reduced = program  # without the cells that the rays force to 0
        self._hints: tuple[Multipliers, ...] = ()
        self._is_examined = False  # in full, with these rays
        self._next_look = 0.0  # on the clock

    def look_at(self, stall: dual.Stall, *, briefly: bool) -> bool:
        """A stall may be only a hard problem, so looking must not cost much more than going on would."""
        clock, self._hints = self.job.monitor.clock, stall.hints
        if stall.ray is not None and self._is_proof(stall.ray):
            return self.accept((stall.ray,))
        if stall.lasting and stall.came_close and not briefly:
            self.examine_closely(Effort.MARGINS)
        began = clock.elapsed
        if began < self._next_look and not stall.lasting:
            return False
        thorough = stall.lasting and not briefly and self.program.layout.size <= EXAMINED_UP_TO
        allowance = Clock(min(clock.remaining, max(LEAST_SECONDS, PATIENCE * began)))
        try:
            if self.examine(Effort.FULL if thorough else Effort.CELLS, clock=allowance):
                return True
        except OutOfTime:
            clock.check()
        self._next_look = clock.elapsed + PATIENCE * (clock.elapsed - began)
        return False

    def examine(self, effort: Effort, tol: float | None = None, clock: Clock | None = None) -> bool:
        if self._is_examined and tol is None:
            return False
        job = self.job
        tol, clock = tol or job.options.tol, clock or job.monitor.clock
        rays = diagnose(job.statement, self.program, self.forcing, self._hints, effort, tol, clock)
        self._is_examined = effort == Effort.FULL and not rays
        return not self.program.custom and self.accept(rays)

    def examine_closely(self, effort: Effort) -> None:
        """For a conflict that is within the tolerance, and yet too near it for any engine."""
        self.examine(effort, max(self.job.options.tol / 50, LAST_TOLERANCE))

    def accept(self, rays: tuple[Multipliers, ...]) -> bool:
        for ray in rays:
            self.reduced = without_forced(self.reduced, ray) or self.reduced
            self.forcing += (ray,)
        return bool(rays)

    def forced_cells(self) -> Ints:
        """Those that the rays empty, less those that one statement already does."""
        program = self.program
        lost = self._lost(program, self.reduced)
        emptied = [1.0 * ((b.high == 0) & b.operator.nonnegative_rows) for b in program.blocks]
        if any(rows.any() for rows in emptied):
            lost = lost[program.adjoint(emptied)[lost] == 0]
        return lost

    def _is_proof(self, ray: Multipliers) -> bool:
        with np.errstate(all="ignore"):
            reduced = without_forced(self.reduced, ray)
        return reduced is not None and self._lost(self.reduced, reduced).size > 0

    @staticmethod
    def _lost(before: Program, after: Program) -> Ints:
        size = before.layout.size
        lost = np.flatnonzero(before.effective_prior.possible(size) & ~after.effective_prior.possible(size))
        return lost[~before.is_impossible(lost)]
