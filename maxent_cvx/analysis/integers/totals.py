"""The search over a free total S, where the objective has the further term −ln S!.

That term is concave, so over an interval of totals it is at least its chord. With the chord in its place the
problem is that of a prior, and its optimum bounds the interval (Falk and Soland, "An Algorithm for Separable
Nonconvex Programming Problems"). An interval is split at its optimum until none can hold a better table.
"""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.analysis.integers.branching import Best, whole_optimum
from maxent_cvx.analysis.integers.lattice import MAX_COUNT, Lattice, log_factorial_ratio
from maxent_cvx.analysis.integers.relaxation import TIE, relax
from maxent_cvx.analysis.lp import LinearSolver
from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ModelError
from maxent_cvx.solvers.control import Clock, OutOfTime

MAX_INTERVALS = 1000


def total_range(lattice: Lattice, clock: Clock) -> tuple[float, float] | None:
    """Whole numbers between which the total lies, or None if there are none."""
    solver = LinearSolver(lattice.polytope, clock)
    most, least = -solver.minimise(-lattice.weights).value, solver.minimise(lattice.weights).value
    if least == np.inf:
        return None
    if not most <= MAX_COUNT:
        raise ModelError(
            "Whole numbers need a limit on the total to search within, and the constraints give none. "
            "Add total() == a number, or total() <= one."
        )
    blur = 1e-6 + 1e-12 * most
    low, high = max(math.ceil(least - blur), 0), math.floor(most + blur)
    return (low, high) if low <= high else None


class TotalSearch:
    """Ties take the largest total. `clock` ends a solve with an error, and `patience` only the search."""

    def __init__(
        self, lattice: Lattice, multipliers: Floats, real_total: float, clock: Clock, patience: Clock
    ) -> None:
        self._lattice, self._multipliers = lattice.with_total(), multipliers
        self._log_total, self._clock, self._patience = math.log(max(real_total, 1)), clock, patience
        self._best = Best(None, True)

    def run(self, low: float, high: float) -> Best:
        waiting = [(-np.inf, _Interval(low, high))]
        solved, least = 0, 0.0  # the objective is measured from that of the first table found
        while waiting:
            bound, interval = heapq.heappop(waiting)
            best = self._best.counts
            if best is not None and not _beats(bound - least, interval.high, self._total(best)):
                continue
            if solved == MAX_INTERVALS:
                return replace(self._best, proved=False)
            solved += 1
            counts = self._optimum(interval)
            if counts is None:
                continue
            total, change = self._total(counts), 0.0 if best is None else self._change(best, counts)
            bound = least + change - interval.above_chord(total)
            if best is None or _beats(change, total, self._total(best)):
                self._best, least = replace(self._best, counts=counts), least + change
            for piece in (_Interval(interval.low, total - 1), _Interval(total + 1, interval.high)):
                if piece.low <= piece.high:
                    heapq.heappush(waiting, (bound, piece))
        return self._best

    def _optimum(self, interval: _Interval) -> Floats | None:
        """The best table with the chord in place of ln S!."""
        rows, best, slope = self._lattice.polytope, self._best, interval.slope
        low, high = np.append(rows.low[:-1], interval.low), np.append(rows.high[:-1], interval.high)
        part = replace(
            self._lattice,
            polytope=replace(rows, low=low, high=high),
            log_prior=self._lattice.log_prior + slope,
        )
        start = np.append(self._multipliers, slope - self._log_total)
        try:
            relaxed = relax(part, start, self._clock if best.counts is None else self._patience)
            found = Best(None, True) if relaxed is None else whole_optimum(part, relaxed, self._patience)
        except OutOfTime:
            found = Best(None, False)
        self._best = Best(best.counts, best.proved and found.proved, best.branched or found.branched)
        return found.counts

    def _total(self, counts: Floats) -> float:
        return float(self._lattice.weights @ counts)

    def _change(self, start: Floats, end: Floats) -> float:
        return self._lattice.change(start, end) - _log_ratio(self._total(end), self._total(start))


@dataclass(frozen=True, order=True)
class _Interval:
    low: float
    high: float

    @property
    def slope(self) -> float:
        width = self.high - self.low
        return _log_ratio(self.high, self.low) / width if width else math.log(self.high + 1)

    def above_chord(self, total: float) -> float:
        """How far −ln S! lies above its chord."""
        return self.slope * (total - self.low) - _log_ratio(total, self.low)


def _beats(change: float, total: float, best_total: float) -> bool:
    return change < -TIE or (change <= TIE and total > best_total)


def _log_ratio(top: float, bottom: float) -> float:
    return float(log_factorial_ratio(np.array(float(top)), np.array(float(bottom))))
