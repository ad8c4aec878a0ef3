"""The search over a free total S, where the objective has the further term −ln S!.

That term is concave, so over an interval of totals it is at least its chord. With the chord in its place the
problem is that of a prior, and its optimum bounds the interval (Falk and Soland, "An Algorithm for Separable
Nonconvex Programming Problems"). An interval is split at its optimum until none can hold a better table.
"""

from __future__ import annotations

import heapq
import math
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.integers.branching import Best, whole_optimum
from maxent_cvx.analysis.integers.lattice import MAX_COUNT, Lattice, log_factorial_ratio
from maxent_cvx.analysis.integers.relaxation import TIE, relax
from maxent_cvx.analysis.lp import LinearSolver
from maxent_cvx.arrays import Floats
from maxent_cvx.engines.control import Clock
from maxent_cvx.errors import ModelError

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


def best_over_totals(
    lattice: Lattice,
    multipliers: Floats,
    real_total: float,
    totals: tuple[float, float],
    clocks: tuple[Clock, Clock],
) -> Best:
    """Ties take the largest total. The first clock ends the solve with an error, the second only the search."""
    lattice, (clock, patience) = lattice.with_total(), clocks
    best: Floats | None = None
    proved, branched, solved = True, False, 0
    # Each entry is (a bound on the objective, less that of the first table found; the interval).
    waiting: list[tuple[float, float, float]] = [(-np.inf, *totals)]
    first, least, best_total = None, np.inf, -1.0
    while waiting:
        bound, low, high = heapq.heappop(waiting)
        if bound > least + TIE or (bound >= least - TIE and high <= best_total):
            continue
        if solved == MAX_INTERVALS or (solved and patience.remaining <= 0):
            return Best(best, False, branched)
        solved += 1
        slope = _log_ratio(high, low) / (high - low) if high > low else math.log(high + 1)
        part = _within(lattice, low, high, slope)
        relaxed = relax(part, np.append(multipliers, slope - math.log(max(real_total, 1))), clock)
        found = Best(None, True) if relaxed is None else whole_optimum(part, relaxed, patience)
        proved, branched = proved and found.proved, branched or found.branched
        if found.counts is None:
            continue
        first = found.counts if first is None else first
        total = float(lattice.weights @ found.counts)
        value = lattice.change(first, found.counts) - _log_ratio(total, float(lattice.weights @ first))
        if value < least - TIE or (value <= least + TIE and total > best_total):
            best, least, best_total = found.counts, value, total
        bound = value - (slope * (total - low) - _log_ratio(total, low))
        for piece in ((low, total - 1), (total + 1, high)):
            if piece[0] <= piece[1]:
                heapq.heappush(waiting, (bound, *piece))
    return Best(best, proved, branched)


def _log_ratio(top: float, bottom: float) -> float:
    return float(log_factorial_ratio(np.array(float(top)), np.array(float(bottom))))


def _within(lattice: Lattice, low: float, high: float, slope: float) -> Lattice:
    rows = lattice.polytope
    rows = replace(rows, low=np.append(rows.low[:-1], low), high=np.append(rows.high[:-1], high))
    return replace(lattice, polytope=rows, log_prior=lattice.log_prior + slope)
