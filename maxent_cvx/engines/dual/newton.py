"""Newton's method on F, damped as Levenberg and Marquardt do, so that repeated rows and flat stretches are safe."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.engines.dual.bounds import TINY, Bounds
from maxent_cvx.engines.dual.cells import IMPOSSIBLE, Cells, Response
from maxent_cvx.engines.dual.direction import Model, direction
from maxent_cvx.engines.dual.hessian import Hessian
from maxent_cvx.engines.dual.levelling import levelling_step, turns
from maxent_cvx.engines.dual.linear import Equations
from maxent_cvx.engines.dual.monitor import Monitor, Patience, Run, Stall
from maxent_cvx.engines.dual.stack import Stack
from maxent_cvx.program.program import ROUNDING, Program, join

LEAST_DAMPING = 1e-15
LONGEST_STEP = 30.0  # in logarithms of cells, at first
DRIFT = 0.05  # a converged solve whose last step moved a logarithm this far may be heading for forced zeros
PAUSE = 10  # steps without a tenfold gain


@dataclass(frozen=True, eq=False)
class Point:
    multipliers: Floats
    cells: Cells
    values: Floats  # A x


class Newton:
    """With `softness`, a row may miss its target by softness × λ: F gains ½ softness λ²."""

    def __init__(self, program: Program, bounds: Bounds, monitor: Monitor) -> None:
        program.layout.require_storable()
        self.program, self.bounds, self.monitor = program, bounds, monitor
        self.stack, self.response = Stack(program), Response(program)
        self.equations = Equations(self.stack, monitor.clock)
        self.removed = join([np.zeros(b.rows) if b.removed is None else b.removed for b in program.blocks])
        self.softness = np.zeros(self.stack.count)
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

    def solve(self, point: Point, tol: float, pauses: int) -> Run[tuple[Point, bool]]:
        """The last point, and whether it meets `tol`. It gives up after this many pauses."""
        patience, paused = Patience(PAUSE), 0
        damping, radius, moved, reach = 1e-3, LONGEST_STEP, math.inf, 0.0
        earlier = marked = point.multipliers
        while True:
            if (
                moved > 0.5
            ):  # the rows' sizes only weigh them, so they are not worked out afresh for a small step
                magnitudes, squares, moved = self.stack.magnitude(point.cells.values), None, 0.0
            gradient, sizes, error = self._state(point, magnitudes)
            if error <= tol:
                if reach > DRIFT:
                    yield Stall.between(self.program, earlier, point.multipliers, lasting=True)
                return point, True
            self.monitor.step(error)
            if patience.has_run_out(error) or not math.isfinite(error):
                paused += 1
                yield Stall.between(self.program, marked, point.multipliers, lasting=paused > 1)
                marked = point.multipliers
                if paused >= pauses or not math.isfinite(error):
                    return point, False
            if error > 0.3 and (levelled := self._levelled(point, self.response)) is not point:
                point, magnitudes, squares = levelled, self.stack.magnitude(levelled.cells.values), None
                gradient, sizes, error = self._state(point, magnitudes)
            squares = self.stack.squares(point.cells.values) if squares is None else squares
            # A row's typical coefficient, which turns its multiplier into a change of logarithms.
            typical = squares / magnitudes
            if not (typical > 0).all():
                typical = np.where(typical > 0, typical, self.stack.largest)
            damping = max(min(damping, error), LEAST_DAMPING)
            model = self._model(
                point,
                gradient,
                damping * typical * sizes,
                max(min(error, 0.05) * error, tol / 4) * sizes,
                squares,
            )
            step = direction(model, self.equations)
            shift = self.stack.adjoint(step)
            reach = float(max(shift.max(initial=0), -shift.min(initial=0)))
            stride = max(min(reach, float(np.abs(step * typical).max())), TINY)
            found, length = self._line_search(point, model, step, shift, radius / stride, sizes)
            radius = 2 * radius if length * stride > radius / 2 else max(radius / 2, LONGEST_STEP)
            damping = damping / (10 * length) if length >= 1 else min(damping * 4 / max(length, 1e-3), 1e3)
            earlier, point, reach = point.multipliers, found, reach * length
            moved += reach

    def _state(self, point: Point, magnitudes: Floats) -> tuple[Floats, Floats, float]:
        """The gradient, each row's size, and the worse of the relative residual and the duality gap."""
        multipliers = point.multipliers
        targets = self.bounds.pressed(multipliers, point.values) + self.softness * multipliers
        gradient = targets - point.values
        sizes = np.maximum(np.maximum(np.abs(targets), magnitudes) + self.removed, TINY)
        relative = np.abs(gradient) / sizes
        error = float(relative.max(initial=0))
        if error < 1e-6 and not self.softness.any():
            gap = abs(float(multipliers @ np.where(relative > ROUNDING / 2, gradient, 0.0)))
            error = max(error, gap / max(point.cells.total, self.removed.max(initial=TINY)))
        return gradient, sizes, error

    def _model(
        self, point: Point, gradient: Floats, ridge: Floats, allowed: Floats, squares: Floats
    ) -> Model:
        multipliers, curvature = point.multipliers, point.cells.curvature
        sides = np.where(multipliers == 0, -np.sign(gradient), np.sign(multipliers)) * self.is_bound
        free = (~self.is_bound | (sides != 0)) & ((squares > 0) | (gradient != 0))
        diagonal = self.stack.squares(curvature) if self.response.has_box else squares
        hessian, ridge = Hessian(self.stack, curvature), np.maximum(ridge + self.softness, TINY)
        return Model(hessian, ridge, diagonal, gradient, free, multipliers, sides, allowed)

    def _line_search(
        self, point: Point, model: Model, step: Floats, shift: Floats, longest: float, sizes: Floats
    ) -> tuple[Point, float]:
        """A length at which F is lower. Where F cannot show that for rounding, its slope decides."""
        slope = float(model.gradient @ step)
        if not slope < 0:
            return point, 0.0
        targets = model.gradient + point.values
        linear, bend = float(targets @ step), float(step @ (self.softness * step))
        blur = 4e-16 * float(sizes @ np.abs(step))

        def tried(length: float) -> tuple[Point, float, float, float]:
            new = self.point(
                point.multipliers + length * step, self.response.at(point.cells.logs, shift, length)
            )
            old, now = point.cells, new.cells
            rise = (now.total - old.total) + (now.excess - old.excess) + length * (linear + length * bend / 2)
            noise = 1e-14 * (old.total + old.excess_size) + 10 * length * blur
            return new, rise, noise, float((targets - new.values) @ step) + length * bend

        length = min(1.0, longest)
        for _ in range(40):
            best, rise, noise, new_slope = tried(length)
            if rise <= 1e-4 * length * slope - noise or (rise <= noise and new_slope <= blur - 0.8 * slope):
                break
            length *= 0.5 if rise < -10 * length * slope else 0.2
        else:
            return point, 0.0
        crossing = model.sides * step < 0
        longest = min(longest, np.abs(point.multipliers[crossing] / step[crossing]).min(initial=np.inf))
        while length >= 1 and new_slope < slope / 4 - blur and 2 * length <= longest:
            further, _, _, new_slope = tried(2 * length)
            if not new_slope <= 0:
                break
            best, length = further, 2 * length
        return best, length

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
