"""Newton's method on F, damped as Levenberg and Marquardt do, so that repeated rows and flat stretches are safe."""

from __future__ import annotations

import math

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import ROUNDING, Program
from maxent_cvx.solvers.dual.bounds import TINY, Bounds, removed
from maxent_cvx.solvers.dual.cells import IMPOSSIBLE, Cells, Response
from maxent_cvx.solvers.dual.direction import Model, direction
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.levelling import levelling_step, turns
from maxent_cvx.solvers.dual.line_search import Line, Point, search
from maxent_cvx.solvers.dual.linear import Equations
from maxent_cvx.solvers.dual.monitor import CLOSE, End, Monitor, Patience, Run, Stall
from maxent_cvx.solvers.dual.stack import Stack

LEAST_DAMPING = 1e-15
LONGEST_STEP = 30.0  # in logarithms of cells, at first
DRIFT = 0.05  # a converged solve whose last step moved a logarithm this far may be heading for forced zeros
PAUSE = 10  # steps without a tenfold gain


class Newton:
    """With `softness`, a row may miss its target by softness × λ: F gains ½ softness λ²."""

    def __init__(self, program: Program, bounds: Bounds, monitor: Monitor) -> None:
        program.layout.require_storable()
        self.program, self.bounds, self.monitor = program, bounds, monitor
        self.stack, self.response = Stack(program), Response(program)
        self.equations = Equations(self.stack, monitor.clock)
        self.removed = removed(program)
        self.softness = np.zeros(self.stack.count)
        self.radius = LONGEST_STEP
        self.is_bound = bounds.low != bounds.high

    def start(self, multipliers: Floats, *, cold: bool) -> Point:
        program = self.program
        logs = program.prior.log(program.layout.size)
        logs -= self.stack.adjoint(multipliers)
        if self.bounds.emptying.any():
            logs -= self.stack.adjoint(self.bounds.emptying)
            logs[logs < -1e100] = IMPOSSIBLE
        np.maximum(logs, IMPOSSIBLE, out=logs)
        if cold and self.response.has_box:  # cells at their bounds would hide how far off the prior's size is
            unboxed = Response(program, boxed=False)
            rough = self._levelled(self.point(multipliers, unboxed.at(logs)), unboxed)
            multipliers, logs = rough.multipliers, rough.cells.logs
        return self.point(multipliers, self.response.at(logs))

    def point(self, multipliers: Floats, cells: Cells) -> Point:
        return Point(multipliers, cells, self.stack.apply(cells.values))

    def solve(self, point: Point, tol: float, pauses: int, damping: float = 1e-3) -> Run[tuple[Point, End]]:
        """The last point, and how the search ended. It gives up after this many pauses."""
        patience, paused = Patience(PAUSE), 0
        moved, reach, last_error, least = math.inf, 0.0, math.inf, math.inf
        earlier = marked = point.multipliers
        brakes = np.zeros(len(earlier))
        while True:
            if moved > 0.5:  # sizes only weigh the rows, so a small step leaves them as they were
                magnitudes, moved = self.stack.magnitude(point.cells.values), 0.0
            gradient, sizes, error = self._state(point, magnitudes)
            # Where the data disagrees slightly, the error stops falling, and then rises with the gap.
            if error <= tol or least / 4 < error <= 2 * tol:
                if reach > DRIFT:
                    yield Stall.between(self.program, earlier, point.multipliers, lasting=False)
                    return point, End.DRIFTING
                return point, End.CONVERGED
            self.monitor.step(error)
            least = min(least, error)
            if patience.has_run_out(error) or not math.isfinite(error):
                paused += 1
                lasting, close = paused > 1, least < CLOSE * tol
                yield Stall.between(self.program, marked, point.multipliers, lasting=lasting, close=close)
                marked = point.multipliers
                if paused >= pauses or (lasting and error < CLOSE * tol) or not math.isfinite(error):
                    return point, End.STUCK
            if error > 0.3 and (levelled := self._levelled(point, self.response)) is not point:
                point, magnitudes = levelled, self.stack.magnitude(levelled.cells.values)
                gradient, sizes, error = self._state(point, magnitudes)
            if not error * last_error <= tol:  # otherwise the last Hessian is good enough for one last step
                hessian = Hessian(self.stack, point.cells.curvature)
            last_error = error if hessian.curvature is point.cells.curvature else math.inf
            typical = self._typical(point, hessian, magnitudes)
            damping = max(min(damping, error), LEAST_DAMPING)
            ridge = np.maximum(np.maximum(damping * typical * sizes, brakes) + self.softness, TINY)
            allowed = max(min(error, 0.05) * error, tol / 4) * sizes
            sides = self._sides(point.multipliers, gradient)
            free = (~self.is_bound | (sides != 0)) & ((magnitudes > 0) | (gradient != 0))
            model = Model(hessian, ridge, gradient, free, point.multipliers, sides, allowed)
            earlier = point.multipliers
            point, length, reach = self._advanced(point, model, sizes, typical)
            damping = damping / (10 * length) if length >= 1 else min(damping * 4 / max(length, 1e-3), 1e3)
            moved += reach
            if self.response.has_box:
                brakes = np.maximum(brakes / 4, self._overshot(model, point))

    def _targets(self, point: Point) -> Floats:
        return self.bounds.pressed(point.multipliers, point.values) + self.softness * point.multipliers

    def _state(self, point: Point, magnitudes: Floats) -> tuple[Floats, Floats, float]:
        """The gradient, each row's size, and the worse of the relative residual and the duality gap."""
        multipliers = point.multipliers
        targets = self._targets(point)
        gradient = targets - point.values
        sizes = np.maximum(np.maximum(np.abs(targets), magnitudes) + self.removed, TINY)
        relative = np.abs(gradient) / sizes
        error = float(relative.max(initial=0))
        if error < 1e-6 and not self.softness.any():
            gap = abs(float(multipliers @ np.where(relative > ROUNDING / 2, gradient, 0.0)))
            error = max(error, gap / max(point.cells.total, self.removed.max(initial=TINY)))
        return gradient, sizes, error

    def _typical(self, point: Point, hessian: Hessian, magnitudes: Floats) -> Floats:
        """Each row's typical coefficient, which turns its multiplier into a change of logarithms."""
        squares = self.stack.squares(point.cells.values) if self.response.has_box else hessian.diagonal
        typical = squares / magnitudes
        known = (typical > 0) & np.isfinite(typical)
        return typical if known.all() else np.where(known, typical, self.stack.largest)

    def _sides(self, multipliers: Floats, gradient: Floats) -> Floats:
        return np.asarray(
            np.where(multipliers == 0, -np.sign(gradient), np.sign(multipliers)) * self.is_bound
        )

    def _advanced(
        self, point: Point, model: Model, sizes: Floats, typical: Floats
    ) -> tuple[Point, float, float]:
        """The next point, the share of the Newton step taken, and how far that moved the cells' logarithms."""
        step = direction(model, self.equations)
        shift = self.stack.adjoint(step)
        reach = float(max(shift.max(initial=0), -shift.min(initial=0)))
        stride = max(min(reach, float(np.abs(step * typical).max())), TINY)
        first = longest = min(1.0, self.radius / stride)
        if reach > 0.3:  # on an exponential's tail a Newton step falls short
            crossing = model.sides * step < 0
            room = np.abs(point.multipliers[crossing] / step[crossing]).min(initial=np.inf)
            longest = min(self.radius / stride, room)

        def at(length: float) -> Point:
            cells = self.response.at(point.cells.logs, shift, length)
            return self.point(point.multipliers + length * step, cells)

        bend, blur = float(step @ (self.softness * step)), 4e-16 * float(sizes @ np.abs(step))
        found, length = search(Line(point, at, step, model.gradient, bend, blur), first, longest)
        is_held = length * stride > self.radius / 2
        self.radius = 2 * self.radius if is_held else max(self.radius / 2, LONGEST_STEP)
        return found, length, length * reach

    def _overshot(self, model: Model, point: Point) -> Floats:
        """The curvature that a row met and the Hessian lacked, if its cells jumped from one bound to the other."""
        gradient = self._targets(point) - point.values
        secant = (gradient - model.gradient) / (point.multipliers - model.multipliers)
        jumped = (gradient * model.gradient < 0) & (secant > 0) & (model.hessian.diagonal < secant / 10)
        return np.where(jumped & np.isfinite(secant), secant, 0.0)

    def _levelled(self, point: Point, response: Response) -> Point:
        magnitudes = self.stack.magnitude(point.cells.values)
        for rows in turns(self.program):
            rows = rows & (self.softness * np.abs(point.multipliers) <= 0.01 * np.abs(point.values))
            change = levelling_step(
                self.stack, self.bounds, rows, point.multipliers, point.values, magnitudes
            )
            if change is not None:
                cells = response.at(point.cells.logs, self.stack.adjoint(change))
                point = self.point(point.multipliers + change, cells)
                magnitudes = self.stack.magnitude(cells.values)
        return point
