"""The best table of whole numbers where the linear program's optimum has fractions.

Net of the multipliers, every step away from that optimum costs something. So a table that costs at most a
budget takes only steps within the budget, and the mixed-integer solver need not see the others.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.analysis.integers.lattice import Lattice
from maxent_cvx.analysis.integers.relaxation import TIE, Relaxed
from maxent_cvx.analysis.integers.segments import COST_SCALE, Breakpoints, Segments
from maxent_cvx.analysis.integers.solvers import Search, search
from maxent_cvx.analysis.lp import Polytope
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import ModelError
from maxent_cvx.solvers.control import Clock

MAX_MIXED_CELLS = 100_000
MAX_STEPS = 60_000  # columns in one mixed-integer program
FIRST_STEPS_PER_ROW = 3
MAX_REACH = 4096  # units around the start, in one column


@dataclass(frozen=True, eq=False)
class Best:
    """`proved` with no counts means that no table exists."""

    counts: Floats | None
    proved: bool
    branched: bool = False


def whole_optimum(lattice: Lattice, relaxed: Relaxed, clock: Clock) -> Best:
    if relaxed.is_whole:
        return Best(relaxed.counts, True)
    _require_within_limit(lattice)
    base, best = np.rint(relaxed.counts), None
    reach, budget = np.full(len(base), 2), None
    while clock.remaining > 0 and reach.max() <= MAX_REACH:
        segments, costs = _steps(lattice, base, reach, relaxed.multipliers)
        prices = np.maximum(costs[: len(segments.start)], TIE * COST_SCALE)
        if budget is None:
            budget = _budget_for(prices, FIRST_STEPS_PER_ROW * (len(relaxed.multipliers) + 10))
        room = np.floor(budget / prices * (1 + 1e-9))
        steps = int(np.count_nonzero(room))
        if steps > MAX_STEPS:
            break
        # With few steps to choose from, even a first table can be hard to find, so leave time to offer more.
        share = 1 / 4 if best is None and budget < np.inf else 1
        found = _search_within(segments, costs, room, Clock(share * clock.remaining))
        if found.point is None:
            if budget == np.inf:
                return Best(best, found.finished and best is None, True)
            budget = _budget_for(prices, 3 * steps)
            continue
        counts, cost = segments.counts(found.point), float(costs @ found.point)
        beyond = np.abs(counts - base) > reach
        if found.finished and cost <= budget + TIE * COST_SCALE and not beyond.any():
            return Best(counts, True, True)
        if best is None or lattice.change(best, counts) < 0:
            best = counts
        reach[beyond] *= 4
        budget = max(budget, min(cost, _budget_for(prices, 3 * steps)))
    return Best(best, False, True)


def _require_within_limit(lattice: Lattice) -> None:
    free = np.count_nonzero(lattice.polytope.lower < lattice.polytope.upper)
    if free > MAX_MIXED_CELLS:
        raise ModelError(
            "In whole numbers these constraints need a mixed-integer solver, whose limit is "
            f"{MAX_MIXED_CELLS:,} free cells, and this table has {free:,}. Solve without integer=True and "
            "call rounded(), or keep to row, column, total and cell constraints on two axes."
        )


def _steps(lattice: Lattice, base: Floats, reach: Ints, multipliers: Floats) -> tuple[Segments, Floats]:
    """Costs that are exact within each column's reach and too low beyond, so an optimum within is true."""
    points = Breakpoints.none()
    for width in np.unique(reach).tolist():
        some = np.flatnonzero(reach == width)
        points = points.adding(lattice.polytope, some, base[some, None] + np.arange(1 - width, width))
    segments = Segments(lattice, points, base, multipliers)
    return segments, segments.costs(np.log(np.where(segments.rising, segments.start + 1, segments.end)))


def _budget_for(prices: Floats, steps: int) -> float:
    """The budget that affords more than this many of the steps."""
    return float(np.partition(prices, steps)[steps]) if steps < len(prices) else np.inf


def _search_within(segments: Segments, costs: Floats, room: Floats, clock: Clock) -> Search:
    full = segments.polytope
    upper = np.minimum(full.upper, np.append(room, np.full(len(costs) - len(room), np.inf)))
    kept = np.flatnonzero(full.lower < upper)
    polytope = Polytope(full.matrix[:, kept], full.low, full.high, full.lower[kept], upper[kept])
    found = search(polytope, costs[kept], int(np.count_nonzero(room)), clock)
    if found.point is None:
        return found
    return Search(np.bincount(kept, found.point, len(costs)).astype(float), found.finished)
