"""Plain `near`: the least moves of the measurements, by the method of multipliers.

Each round solves the penalised problem with the last round's table as its prior, and with smaller variances. So
the misses tend to the least squares, and every table on the way is the most likely one for the sums that it has.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core import presolve
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.tables import CellTable, Prices, Table
from maxent_cvx.core.tolerances import ROUGH, STIFFEST, TINY, UNMOVED
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.drift import null_part, shares
from maxent_cvx.solvers.dual.dual_function import Point
from maxent_cvx.solvers.dual.engine import restored
from maxent_cvx.solvers.dual.fitting import GENTLE, PAUSES, flattened, steepness
from maxent_cvx.solvers.dual.monitor import End, Monitor, Run
from maxent_cvx.solvers.dual.newton import Newton

STIFFENING = 10.0  # from round to round
MOST_ROUNDS = 120


@dataclass(frozen=True, eq=False)
class Nearest:
    table: Table  # its sums are the moved targets
    stages: tuple[Prices, ...]  # which show that the moves are the least
    ray: Multipliers  # which should prove that the moved targets hold some cells at their bounds
    start: Multipliers  # for the program with those cells fixed


def nearest(program: Program, monitor: Monitor) -> Run[Nearest | None]:
    rewrite = presolve.presolve(program, [presolve.fold_symmetry, presolve.merge_equal_columns])
    found = yield from restored(_Rounds(rewrite.program, program.sds.max(), monitor).run(), rewrite, monitor)
    if found is None:
        return None
    back = rewrite.multipliers
    stages = (
        Prices(back(s.multipliers), tuple(rows > 0 for rows in back(tuple(1.0 * own for own in s.settled))))
        for s in found.stages
    )
    return Nearest(rewrite.table(found.table), tuple(stages), back(found.ray), back(found.start))


class _Rounds:
    def __init__(self, program: Program, unit: float, monitor: Monitor) -> None:
        """The variances are in units of `unit` squared."""
        program = replace(program, own_scale=False)
        steep = steepness(program)
        self.program = flattened(program, 3 * GENTLE / steep) if steep > 3 * GENTLE else program
        self.newton = Newton(self.program, RowBounds.of(program), monitor)
        self.variances, self.unsettled = (program.sds / unit) ** 2, program.sds > 0
        self.stages: list[Prices] = []

    def run(self) -> Run[Nearest | None]:
        newton = self.newton
        point = newton.start(np.zeros(len(self.variances)), cold=True)
        # At first every measurement is at least as soft as its cells.
        weight, change = float((self._stiffness(point) / self.variances)[self.unsettled].max()), 1.0
        for _ in range(MOST_ROUNDS):
            newton.variances, newton.anchor = weight * self.variances * self.unsettled, point.multipliers
            is_stiff = self.unsettled & (newton.variances < STIFFEST * self._stiffness(point))
            tol = UNMOVED / 10 if is_stiff.any() else min(max(change / 100, UNMOVED / 10), ROUGH)
            last, steps, newton.radius = point, newton.monitor.steps, math.inf
            point, end = yield from newton.solve(point, tol, PAUSES)
            if end is End.STUCK:
                return None
            change = float((np.abs(point.values - last.values) / self._sizes(point))[self.unsettled].max())
            is_done = change <= 10 * UNMOVED and tol <= UNMOVED and not self._is_growing(last, point)
            if is_done or is_stiff.any():
                self._settle(self.unsettled if is_done else is_stiff, point, weight)
            if not self.unsettled.any():
                return self._result(point)
            weight /= STIFFENING if newton.monitor.steps - steps > 2 else STIFFENING**2
        return None

    def _sizes(self, point: Point) -> Floats:
        return np.maximum(point.magnitudes + self.newton.removed, TINY)

    def _stiffness(self, point: Point) -> Floats:
        """About how much each row changes for a unit of its multiplier."""
        return self._sizes(point) * self.newton.function.stack.largest

    def _is_growing(self, last: Point, point: Point) -> bool:
        """Whether a cell that is still too small to show in the sums is on its way up."""
        function = self.newton.function
        growth = -function.stack.potential(point.multipliers - last.multipliers).cells(function.layout)
        upper = np.inf if function.divergence.upper is None else function.divergence.upper
        logs = function.logs(point)
        return bool(((growth > 0.01) & (logs > -np.inf) & (logs < np.log(upper))).any())

    def _settle(self, rows: Bools, point: Point, weight: float) -> None:
        """These measurements become exact where they now stand, since looser ones can no longer move them."""
        newton, bounds, split = self.newton, self.newton.bounds, self.program.split
        prices = weight * (point.multipliers - newton.anchor)
        prices[(bounds.low != bounds.high) & (prices * point.multipliers <= 0)] = 0
        prices[bounds.zero_rows] = (
            1e3
            * np.abs(prices * newton.function.stack.largest).max()
            / newton.function.stack.largest[bounds.zero_rows]
        )
        self.stages.append(Prices(split(prices), tuple(own > 0 for own in split(1.0 * rows))))
        bounds.low[rows] = bounds.high[rows] = point.values[rows]
        self.unsettled = self.unsettled & ~rows

    def _result(self, point: Point) -> Nearest:
        newton, function, bounds = self.newton, self.newton.function, self.newton.bounds
        stack, lower = function.stack, function.divergence.lower
        is_free = function.curvature(point) > 0
        cells = function.table(point).cells
        living = is_free & (shares(stack, cells, newton.removed) > UNMOVED / 100)
        movable = (bounds.low == bounds.high) | (point.multipliers != 0)
        ray = null_part(stack, point.multipliers, movable, living, newton.monitor.clock)
        start = point.multipliers - ray
        ray[bounds.zero_rows] = 1e3 * max(np.abs(ray).max(), 1)
        if lower is not None:
            living |= lower > 0
        cells = np.where(living | ~is_free, cells, 0.0)
        split = self.program.split
        return Nearest(CellTable(function.layout, cells), tuple(self.stages), split(ray), split(start))
