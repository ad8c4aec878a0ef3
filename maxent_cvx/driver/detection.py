"""Infeasibility detection and facial reduction: what is found out about a program that gives a solver trouble."""

from __future__ import annotations

import numpy as np

from maxent_cvx.analysis.diagnosis import Effort, diagnose
from maxent_cvx.arrays import Ints
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.proof import reduced_to_face
from maxent_cvx.core.tolerances import LAST_TOLERANCE
from maxent_cvx.model.statement import Statement
from maxent_cvx.solvers.dual import Monitor, Stall

EXAMINED_UP_TO = 50_000  # cells; in a larger table linear programs wait until the solver has given up


class Detection:
    """Its methods raise a conflict that they find, and tell whether they proved more cells to be at a bound."""

    def __init__(self, statement: Statement, program: Program, monitor: Monitor) -> None:
        self.statement, self.program, self.monitor = statement, program, monitor
        self.forcing: tuple[Multipliers, ...] = ()
        self.face = program  # with the cells fixed that those rays force
        self._hints: tuple[Multipliers, ...] = ()
        self._is_examined = False  # in full, with these rays
        self._next_look = [0, 0]  # in steps of the solver: for a first pause, and for a lasting stall

    def inspect(self, stall: Stall) -> bool:
        """A stall may be only a hard problem, so the solver's work must double between looks."""
        self._hints = stall.hints
        if stall.ray is not None and self.try_ray(stall.ray):
            return True
        if stall.lasting and stall.came_close:
            self.examine_closely(Effort.MARGINS)
        if self.monitor.steps < self._next_look[stall.lasting] and stall.ray is None:
            return False
        self._next_look[stall.lasting] = 2 * self.monitor.steps
        is_thorough = stall.lasting and self.program.layout.size <= EXAMINED_UP_TO
        return self.examine(Effort.FULL if is_thorough else Effort.CELLS)

    def examine(self, effort: Effort, tol: float | None = None) -> bool:
        if self._is_examined and tol is None:
            return False
        tol, clock = tol or self.monitor.tol, self.monitor.clock
        rays = diagnose(self.statement, self.program, self.forcing, self._hints, effort, tol, clock)
        self._is_examined = effort == Effort.FULL and not rays
        return not self.program.custom and self.accept(rays)

    def examine_closely(self, effort: Effort) -> None:
        """For a conflict that is within the tolerance, and yet too near it for any solver."""
        self.examine(effort, max(self.monitor.tol / 50, LAST_TOLERANCE))

    def try_ray(self, ray: Multipliers) -> bool:
        """Accept a solver's own ray, if it is a proof and holds more cells."""
        with np.errstate(all="ignore"):
            face = reduced_to_face(self.face, ray)
        if face is None:
            return False
        (lower, upper), (new_lower, new_upper) = self.face.cell_limits(), face.cell_limits()
        return bool(((lower != upper) & (new_lower == new_upper)).any()) and self.accept((ray,))

    def accept(self, rays: tuple[Multipliers, ...]) -> bool:
        for ray in rays:
            self.face = reduced_to_face(self.face, ray) or self.face
            self.forcing += (ray,)
        return bool(rays)

    def forced_zeros(self) -> Ints:
        """The cells that the rays empty, less those that one statement already does."""
        if not self.forcing:
            return np.zeros(0, np.intp)
        program, size = self.program.hard, self.program.layout.size
        lost = np.flatnonzero(
            program.effective_prior.possible(size) > self.face.effective_prior.possible(size)
        )
        lost = lost[~program.is_impossible(lost)]
        emptied = [1.0 * ((b.high == 0) & b.operator.nonnegative_rows) for b in program.blocks]
        return lost[program.adjoint(emptied)[lost] == 0] if any(map(np.any, emptied)) else lost
