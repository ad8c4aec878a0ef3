"""The water-fill: clip(t × weights, low, high), at the level t that gives a required sum."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.tolerances import ROUNDING, SHORT_SUM
from maxent_cvx.solvers.analytic.facts import Facts
from maxent_cvx.solvers.control import Declined

UNBOUNDED = Declined("nothing that a closed form reads limits the total")
FORCED = Declined("the constraints together force some cells to 0")


@dataclass(frozen=True, eq=False)
class WaterFilling:
    """Several water-fills at once, one in each row of `low` and `high`. The weights are positive."""

    low: Floats
    high: Floats
    weights: Floats | None = None

    def filled(self, levels: Floats) -> Floats:
        raised = levels[:, None] if self.weights is None else levels[:, None] * self.weights
        filled = np.maximum(raised, self.low)
        return np.minimum(filled, self.high, out=filled)

    def level(self, sums: Floats) -> Floats:
        """The level that gives each sum, or else the one that comes nearest."""
        allowed = sums * (1 + SHORT_SUM)
        start, held, slope = self._last_breakpoint(lambda held, _: held <= allowed)
        rises = (slope > 0) & (sums - held > SHORT_SUM * held)
        return np.where(rises, start + (sums - held) / slope, start)

    def own_level(self) -> float:
        """The largest level that equals its own sum, for a single water-fill. It may be infinite."""
        most = float(self.high.sum())
        if most < math.inf and (self.filled(np.array([most])) == self.high).all():
            return most
        (start,), (held,), (slope,) = self._last_breakpoint(
            lambda held, level: held >= level * (1 - ROUNDING)
        )
        return float(start + max(held - start, 0) / (1 - slope)) if slope < 1 - ROUNDING else math.inf

    @cached_property
    def _ends(self) -> tuple[Floats, Floats]:
        """The levels at which each entry starts and stops rising."""
        weights = self.weights
        return (self.low, self.high) if weights is None else (self.low / weights, self.high / weights)

    @cached_property
    def _breakpoints(self) -> Floats:
        starts, stops = self._ends
        breakpoints = np.hstack([np.zeros((len(stops), 1)), stops, *([starts] if starts.any() else [])])
        breakpoints.sort(axis=1)
        return breakpoints

    def _last_breakpoint(self, holds: Callable[[Floats, Floats], Bools]) -> tuple[Floats, Floats, Floats]:
        """The last finite breakpoint where holds(sum, level), the sum there, and the sum's slope after it.

        Each sum is taken afresh: a running sum would lose small entries beside huge ones.
        """
        breakpoints, each = self._breakpoints, np.arange(len(self.low))
        below = np.zeros(len(each), np.intp)
        above = np.count_nonzero(breakpoints < np.inf, axis=1)
        for _ in range(int(above.max() - 1).bit_length()):
            middle = (below + above) // 2
            levels = breakpoints[each, middle]
            passed = holds(self.filled(levels).sum(axis=1), levels)
            below, above = np.where(passed, middle, below), np.where(passed, above, middle)
        levels, (starts, stops) = breakpoints[each, below], self._ends
        rising = (starts <= levels[:, None]) & (levels[:, None] < stops)
        slopes = rising if self.weights is None else rising * self.weights
        return levels, self.filled(levels).sum(axis=1), slopes.sum(axis=1)


def water_filled(sums: Floats, low: Floats, high: Floats) -> Floats:
    """Each sum spread over its row as evenly as the bounds allow."""
    if (low == high).all() or (high.sum(axis=1) <= sums).all():
        return high
    filling = WaterFilling(low, high)
    return filling.filled(filling.level(sums))


def common_level(facts: Facts, filling: WaterFilling) -> tuple[float, float] | Declined:
    """The level of one water-fill of the whole table, whose weights are q, and the multiplier of the total.

    Left alone the level is 1, or the total itself under G. A bound on the total moves it.
    """
    own = facts.program.homogeneous
    least, most = (float(side[0]) for side in facts.bounds(()))
    level = filling.own_level() if own else 1.0
    if level < 0:
        return Declined("the bounds on cells add up to less than 0")
    if level == 0 and filling.high.any():
        return Declined("the shape of the prior is matched best by an empty table")
    total = level if own else float(filling.filled(np.ones(1)).sum())
    if least * (1 - SHORT_SUM) <= total <= most * (1 + SHORT_SUM):
        return (level, 0.0) if total < math.inf else UNBOUNDED
    target = min(max(total, least), most)
    natural = target if own else 1.0
    moved = float(filling.level(np.array([target]))[0])
    level = min(moved, natural) if total > most else max(moved, natural)
    return level, math.log(natural) - math.log(level) if level > 0 else math.inf
