"""How far to go along a Newton direction: far enough to flatten F, and no further than F falls."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.solvers.dual.cells import Cells

SUFFICIENT = 1e-4  # of the fall that the slope promises
STILL_STEEP = 0.9  # of the first slope. A step that ends before a cell leaves its bound would learn nothing
MOST_TRIALS = 60


@dataclass(frozen=True, eq=False)
class Point:
    multipliers: Floats
    cells: Cells
    values: Floats  # A x


@dataclass(frozen=True, eq=False)
class Line:
    start: Point
    at: Callable[[float], Point]
    step: Floats
    gradient: Floats
    bend: float  # of the soft rows' term in F
    blur: float  # the rounding error of a slope

    def slope(self, point: Point, length: float) -> float:
        return float((self.gradient + (self.start.values - point.values)) @ self.step) + length * self.bend

    def falls(self, point: Point, length: float, first: float, last: float) -> bool:
        """Whether F has fallen enough, given its slope at both ends."""
        old, new = self.start.cells, point.cells
        if last <= self.blur - first / 100:
            return True
        rows = length * (float((self.gradient + self.start.values) @ self.step) + length * self.bend / 2)
        rise = (new.total - old.total) + (new.excess - old.excess) + rows
        if abs(rise) <= 1e-13 * (old.total + old.excess_size) + 100 * length * self.blur:
            # Large cells hide small ones in F itself, but not in its departure from the tangent.
            rise = length * (first - self.blur + length * self.bend / 2) + _above_tangent(old, new)
        return rise <= SUFFICIENT * length * first


def search(line: Line, length: float, longest: float) -> tuple[Point, float]:
    """The point and its distance. The first trial is at `length`, which is doubled up to `longest`."""
    first = line.slope(line.start, 0.0)
    best, short, long = line.start, 0.0, math.inf
    for _ in range(MOST_TRIALS if first < 0 else 0):
        point = line.at(length)
        slope = line.slope(point, length)
        if math.isinf(long) and short and not slope <= 0:
            break
        if line.falls(point, length, first, slope):
            best, short = point, length
            steep = first / 4 if math.isinf(long) else STILL_STEEP * first
            if slope > steep - 100 * line.blur or (math.isinf(long) and 2 * length > longest):
                break
        else:
            long = length
        if math.isinf(long):
            length *= 2
        else:
            length = (short + long) / 2 if short or slope < -10 * first else long / 5
    return best, short


def _above_tangent(old: Cells, new: Cells) -> float:
    """Σ φ(u′) − φ(u) − x·(u′ − u), term by term and without cancellation."""
    kept = (old.values > 0) & (new.values > 0)
    before, after = old.values[kept], new.values[kept]
    moved = np.log(after / before)
    curved = np.where(np.abs(moved) < 1e-4, before * moved**2 / 2, after - before - before * moved)
    beyond = np.where(new.curvature[kept] > 0, 0.0, new.logs[kept] - np.log(after))
    emptied = old.values[~kept] @ (old.logs[~kept] - new.logs[~kept] - 1) + new.values[~kept].sum()
    return float(curved.sum() + (after - before) @ beyond + emptied)
