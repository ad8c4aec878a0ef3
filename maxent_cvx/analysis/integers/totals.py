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

from maxent_cvx.analysis.integers.branching import Incumbent, SearchBudget, whole_optimum
from maxent_cvx.analysis.integers.lattice import MAX_COUNT, Lattice, log_factorial_ratio
from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import TIE
from maxent_cvx.errors import ModelError, number
from maxent_cvx.options import setting
from maxent_cvx.solvers.control import Clock, OutOfTime
from maxent_cvx.solvers.highs import extremes

MAX_INTERVALS = 1000


def best_over_totals(
    lattice: Lattice, multipliers: Floats, real_total: float, budget: SearchBudget, *, is_shape: bool
) -> Incumbent:
    """Ties take the largest total. The objective is measured from that of the first table found."""
    waiting = [(-np.inf, *_total_range(lattice, real_total, budget.clock, is_shape))]
    branched = False
    best, best_total, least, unsettled, solved = None, 0.0, 0.0, np.inf, 0
    while waiting:
        bound, low, high = heapq.heappop(waiting)
        if low > high or (best is not None and not _beats(bound - least, high, best_total)):
            continue
        slope = log_factorial_ratio(high, low) / (high - low) if high > low else math.log(high + 1)
        part, found = lattice.with_total(low, high), Incumbent(None, np.inf)
        part = replace(part, log_prior=part.log_prior + slope)
        if solved < MAX_INTERVALS:
            solved = solved + 1
            start = np.append(multipliers, slope - math.log(max(real_total, 1)))
            try:
                found = whole_optimum(part, start, budget)
            except OutOfTime:
                solved = MAX_INTERVALS
        branched |= found.branched
        if found.counts is None:
            unsettled = min(unsettled, bound if found.gap else np.inf)
            continue
        total = float(lattice.weights @ found.counts)
        change = 0.0
        if best is not None:
            change = lattice.change(best, found.counts) - log_factorial_ratio(total, best_total)
        if found.gap:
            unsettled = min(unsettled, least + change - found.gap)
        bound = least + change - found.gap - (slope * (total - low) - log_factorial_ratio(total, low))
        if best is None or _beats(change, total, best_total):
            best, best_total, least = found.counts, total, least + change
        heapq.heappush(waiting, (bound, low, total - 1))
        heapq.heappush(waiting, (bound, total + 1, high))
    return Incumbent(best, float(max(least - unsettled, 0)), branched)


def _total_range(lattice: Lattice, real_total: float, clock: Clock, is_shape: bool) -> Floats:
    """Whole numbers between which the total lies, which HiGHS's round-off cannot narrow. They may cross."""
    least, most = ends = np.rint(extremes(lattice.polytope, lattice.weights, clock))
    if not most <= MAX_COUNT:
        raise ModelError(
            "Whole numbers need a limit on the total to search within, and the constraints give none. "
            "Give the total, or an upper bound on it."
        )
    if is_shape and least == 0 < most:
        raise ModelError(
            f"With {setting('objective', 'relative_shape')} the empty table would win in whole numbers, as it is "
            f"certain for a total of 0. Give a whole number as the total: in real numbers it is {number(real_total)}."
        )
    return ends


def _beats(change: float, total: float, best_total: float) -> bool:
    return change < -TIE or (change <= TIE and total > best_total)
