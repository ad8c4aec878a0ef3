"""How far to go along a Newton direction: far enough to flatten F, and no further than F falls."""

from __future__ import annotations

import math
from dataclasses import dataclass

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import ROUNDING
from maxent_cvx.solvers.dual.dual_function import DualFunction, Point

SUFFICIENT = 1e-4  # of the fall that the slope promises
STILL_STEEP = 0.9  # of the first slope. A step that ends before a cell leaves its bound would learn nothing
MOST_TRIALS = 60


@dataclass(frozen=True, eq=False)
class Line:
    function: DualFunction
    start: Point
    step: Floats
    gradient: Floats
    penalty: float  # the second derivative of the measurements' term in F
    round_off: float  # of a slope
    is_short: bool  # the rows' sizes hardly change along it

    def slope(self, point: Point, length: float) -> float:
        return float((self.gradient + (self.start.values - point.values)) @ self.step) + length * self.penalty

    def falls(self, point: Point, length: float, first: float, last: float) -> bool:
        """Whether F has fallen enough, given its slope at both ends."""
        if last <= self.round_off - first / 100:
            return True
        rows = length * (float((self.gradient + self.start.values) @ self.step) + length * self.penalty / 2)
        rise = point.conjugate - self.start.conjugate + rows
        if (
            abs(rise)
            <= 8 * ROUNDING * (self.start.total + abs(self.start.conjugate)) + 100 * length * self.round_off
        ):
            # Large cells hide small ones in F itself, but not in its departure from the tangent.
            rise = length * (first - self.round_off + length * self.penalty / 2)
            rise += self.function.above_tangent(self.start, point)
        return rise <= SUFFICIENT * length * first


def search(line: Line, length: float, longest: float) -> tuple[Point, float]:
    """The point and its distance. The first trial is at `length`, which is doubled up to `longest`."""
    first = line.slope(line.start, 0.0)
    best, short, long = line.start, 0.0, math.inf
    for _ in range(MOST_TRIALS if first < 0 else 0):
        point = line.function.moved(line.start, length * line.step, is_near=line.is_short)
        slope = line.slope(point, length)
        if math.isinf(long) and short and not slope <= 0:
            break
        if line.falls(point, length, first, slope):
            best, short = point, length
            steep = first / 4 if math.isinf(long) else STILL_STEEP * first
            if slope > steep - 100 * line.round_off or (math.isinf(long) and 2 * length > longest):
                break
        else:
            long = length
        if math.isinf(long):
            length *= 2
        else:
            length = (short + long) / 2 if short or slope < -10 * first else long / 5
    return best, short
