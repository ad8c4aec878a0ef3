"""The best table of whole numbers where the linear program's optimum has fractions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.analysis.integers.lattice import Lattice
from maxent_cvx.analysis.integers.solvers import search
from maxent_cvx.analysis.integers.relaxation import Relaxed
from maxent_cvx.analysis.integers.segments import Breakpoints, Segments
from maxent_cvx.arrays import Floats
from maxent_cvx.engines.control import Clock
from maxent_cvx.errors import ModelError

MAX_MIXED_CELLS = 10_000
MAX_REACH = 4096  # units around the start, in one column


@dataclass(frozen=True, eq=False)
class Best:
    """`proved` with no counts means that no table exists."""

    counts: Floats | None
    proved: bool
    branched: bool = False


def whole_optimum(lattice: Lattice, relaxed: Relaxed, clock: Clock) -> Best:
    """Each column's cost is exact near the start and too low further out, so an optimum within is the true one."""
    if relaxed.is_whole:
        return Best(relaxed.counts, True)
    rows = lattice.polytope
    free = np.flatnonzero(rows.lower < rows.upper)
    if len(free) > MAX_MIXED_CELLS:
        raise ModelError(
            f"In whole numbers these constraints need a mixed-integer solver, whose limit is "
            f"{MAX_MIXED_CELLS:,} free cells, and this table has {len(free):,}. Solve without integer=True and "
            "call rounded(), or keep to row, column, total and cell constraints on two axes."
        )
    base, reach, best = np.rint(relaxed.counts), np.full(len(relaxed.counts), 3), None
    while clock.remaining > 0 and reach.max() <= MAX_REACH:
        points = Breakpoints.none()
        for width in np.unique(reach[free]).tolist():
            some = free[reach[free] == width]
            points = points.adding(rows, some, base[some, None] + np.arange(1 - width, width))
        segments = Segments(lattice, points, base, relaxed.multipliers)
        costs = segments.costs(np.log(np.where(segments.rising, segments.start + 1, segments.end)))
        found = search(segments.polytope, costs, len(segments.start), clock)
        if found.point is None:
            return Best(best, found.finished and best is None, True)
        counts = segments.counts(found.point)
        beyond = np.abs(counts - base) > reach
        if found.finished and not beyond.any():
            return Best(counts, True, True)
        if best is None or lattice.change(best, counts) < 0:
            best = counts
        if not found.finished:
            break
        reach[beyond] *= 4
    return Best(best, False, True)
