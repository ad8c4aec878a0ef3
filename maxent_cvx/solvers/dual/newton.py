"""Newton's method on F, damped as Levenberg and Marquardt do, so that repeated rows and flat stretches are safe."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import Program
from maxent_cvx.core.tolerances import CLOSE, EPSILON, LEAST_DAMPING, NEWTON_DRIFT, ROUNDING, TINY
from maxent_cvx.solvers.dual.bounds import RowBounds, removed
from maxent_cvx.solvers.dual.direction import QuadraticModel, direction
from maxent_cvx.solvers.dual.dual_function import DualFunction, Point
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.iterative_scaling import generalised_sweep
from maxent_cvx.solvers.dual.line_search import Line, search
from maxent_cvx.solvers.dual.monitor import Monitor, Patience, Run, Stall
from maxent_cvx.solvers.dual.newton_system import NewtonSystem

LONGEST_STEP = 30.0  # in logarithms of cells, at first
SHORT_STEP = 0.1  # in logarithms: it leaves the rows' sizes about as they were
MESH_FROM = 100  # rows
PAUSE = 10  # steps without a tenfold gain


class Newton:
    """A row with a variance misses its target by variance × λ."""

    def __init__(self, program: Program, bounds: RowBounds, monitor: Monitor) -> None:
        self.program, self.bounds, self.monitor = program, bounds, monitor
        self.function = DualFunction(program, bounds.zero_rows)
        self.system = NewtonSystem(self.function.stack, monitor.clock)
        self.variances = program.sds**2
        # A measurement keeps its size even where the answer takes it to 0.
        self.removed = removed(program) + np.where(
            program.sds > 0, np.maximum(np.abs(bounds.low), program.sds) / 2, 0.0
        )
        self.radius = LONGEST_STEP

    def start(self, multipliers: Floats, *, cold: bool) -> Point:
        function, bounded = self.function, self.function.divergence
        if cold and bounded.is_bounded:  # cells at their bounds would hide how far off the prior's size is
            function.divergence = replace(bounded, lower=None, upper=None)
            multipliers = self._scaled(function.at(multipliers, multipliers)).multipliers
            function.divergence = bounded
        return function.at(multipliers, multipliers)

    def solve(self, point: Point, tol: float, pauses: int) -> Run[tuple[Point, Floats | None] | None]:
        """The last point, and where it came from if it was still drifting. It gives up after this many pauses."""
        function, patience, paused = self.function, Patience(PAUSE), 0
        length, reach, drift, damping, last_error, least = 1.0, 0.0, 0.0, 1e-3, math.inf, math.inf
        earlier = marked = point.multipliers
        secants = np.zeros(len(earlier))
        while True:
            gradient, sizes, error = self._state(point)
            # Where the data disagrees slightly, the error stops falling, and then rises with the gap.
            if error <= tol or least / 4 < error <= 2 * tol:
                return point, earlier if drift > NEWTON_DRIFT else None
            self.monitor.step(error, point.multipliers)
            least = min(least, error)
            if patience.has_run_out(error) or not math.isfinite(error):
                paused += 1
                lasting, close = paused > 1, least < CLOSE * tol
                yield Stall.between(self.program, marked, point.multipliers, lasting=lasting, close=close)
                marked = point.multipliers
                if paused >= pauses or (lasting and error < CLOSE * tol) or not math.isfinite(error):
                    return None
            if error > 0.3 and (scaled := self._scaled(point)) is not point:
                point = scaled
                gradient, sizes, error = self._state(point)
            is_fresh = not error * last_error <= tol  # otherwise the last Hessian serves for one last step
            if is_fresh:
                hessian = Hessian(function.stack, function.curvature(point))
            typical = self._typical(point, hessian)
            point = function.absorbed(point, typical)
            # A short step went as the model said. The slowest mode of a mesh has a curvature of about 1 / rows.
            # Near the tolerance no mode is that slow, and damping holds back data that disagrees slightly.
            is_eased = reach < SHORT_STEP and length == 1 and error > CLOSE * tol
            easing = min(MESH_FROM / len(sizes), 1.0) if is_eased else 1.0
            damping = max(min(damping, easing * error), LEAST_DAMPING)
            ridge = np.maximum(
                np.maximum(damping * typical * sizes * (self.variances == 0), secants) + self.variances, TINY
            )
            # Rows that nearly repeat each other would turn their round-off into long steps, and wreck small rows.
            noise = min(ROUNDING, tol) / 4 * sizes
            gradient -= np.minimum(np.maximum(gradient, -noise), noise)
            allowed = max(min(error, 0.05) * error, tol / 4) * sizes
            is_bound = self.bounds.low != self.bounds.high
            sides = (
                np.where(point.multipliers == 0, -np.sign(gradient), np.sign(point.multipliers)) * is_bound
            )
            free = (~is_bound | (sides != 0)) & ((point.magnitudes > 0) | (gradient != 0))
            model = QuadraticModel(hessian, ridge, gradient, free, point.multipliers, sides, allowed)
            diagonal = hessian.diagonal
            before, drift = point.multipliers, reach / 10  # an inexact last step may leave dying cells alone
            point, length, reach = self._advanced(point, model, sizes, typical)
            earlier, drift = before if reach > drift else earlier, max(reach, drift)
            last_error = error if is_fresh and hessian.is_formed else math.inf
            damping = damping / (10 * length) if length >= 1 else min(damping * 4 / max(length, 1e-3), 1e3)
            if point.squares is not None:  # no row can have more curvature than it would with no bounds
                secants = np.clip(self._overshot(model, diagonal, point), secants / 4, point.squares)

    def _typical(self, point: Point, hessian: Hessian) -> Floats:
        """Each row's typical coefficient times φ, which turns its multiplier into a change of logarithms."""
        typical = (hessian.diagonal if point.squares is None else point.squares) / point.magnitudes
        known = (typical > 0) & np.isfinite(typical)
        return typical if known.all() else np.where(known, typical, self.function.stack.largest)

    def _targets(self, point: Point) -> Floats:
        return self.bounds.active(point.multipliers, point.values) + self.variances * point.multipliers

    def _state(self, point: Point) -> tuple[Floats, Floats, float]:
        """The gradient, each row's size, and the worse of the relative residual and the duality gap."""
        targets = self._targets(point)
        gradient = targets - point.values
        sizes = np.maximum(np.maximum(np.abs(targets), point.magnitudes) + self.removed, TINY)
        relative = np.abs(gradient) / sizes
        error = float(relative.max(initial=0))
        if error < 1e-6:
            gap = abs(float(point.multipliers @ np.where(relative > ROUNDING / 2, gradient, 0.0)))
            total = point.total + float(point.multipliers @ (self.variances * point.multipliers))
            error = max(
                error,
                gap / max(total, self.removed.max(initial=TINY) * (self.program.dispersion is None), TINY),
            )
        return gradient, sizes, error

    def _advanced(
        self, point: Point, model: QuadraticModel, sizes: Floats, typical: Floats
    ) -> tuple[Point, float, float]:
        """The next point, the share of the Newton step taken, and how far that moved the cells' logarithms."""
        step = direction(model, self.system)
        reach = stride = max(float(np.abs(step * typical).max()), TINY)
        if stride > NEWTON_DRIFT / 10:
            reach = self.function.reach(self.function.stack.potential(step))
            stride = max(min(reach, stride), TINY)
        first = longest = min(1.0, self.radius / stride)
        if reach > 0.3:  # on an exponential's tail a Newton step falls short
            crossing = model.sides * step < 0
            room = np.abs(point.multipliers[crossing] / step[crossing]).min(initial=np.inf)
            longest = min(self.radius / stride, room)
        penalty = float(step @ (self.variances * step))
        round_off = 2 * EPSILON * float(sizes @ np.abs(step))
        line = Line(self.function, point, step, model.gradient, penalty, round_off, reach < SHORT_STEP)
        found, length = search(line, first, longest)
        is_held = length * stride > self.radius / 2
        self.radius = 2 * self.radius if is_held else max(self.radius / 2, LONGEST_STEP)
        return found, length, length * reach

    def _overshot(self, model: QuadraticModel, diagonal: Floats, point: Point) -> Floats:
        """The curvature that a row met and the Hessian lacked, if its cells jumped from one bound to the other."""
        gradient = self._targets(point) - point.values
        secant = (gradient - model.gradient) / (point.multipliers - model.multipliers)
        jumped = (gradient * model.gradient < 0) & (secant > 0) & (diagonal + self.variances < secant / 10)
        return np.where(jumped & np.isfinite(secant), secant, 0.0)

    def _scaled(self, point: Point) -> Point:
        """Scaling moves cells by one factor, so it does not suit a dispersion that differs among them."""
        dispersion = self.program.dispersion
        if dispersion is not None and dispersion.ndim:
            return point
        return generalised_sweep(self.function, self.bounds, point, self.variances == 0)
