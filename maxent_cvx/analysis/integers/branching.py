"""Branch and bound, where the linear program's optimum has fractions.

Net of the multipliers, every step away from that optimum costs something. So a table that costs at most a
cutoff takes only steps within the cutoff, and HiGHS need not see the others (reduced-cost fixing).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.analysis.integers.lattice import Lattice, round_instead
from maxent_cvx.analysis.integers.relaxation import relax
from maxent_cvx.analysis.integers.segments import COST_SCALE, HIGHS_OPTIONS, Segments, breakpoints
from maxent_cvx.arrays import Floats
from maxent_cvx.core.standard_form import Polytope
from maxent_cvx.core.tolerances import TIE
from maxent_cvx.errors import ModelError
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import NO_LIMIT, LinearSolver, WholeOptimum

MAX_MIXED_CELLS = 100_000
MAX_STEPS = 60_000  # columns in one mixed-integer program
MAX_REACH = 4096  # units around the start, in one column
WORK = 30_000_000  # nodes × the rows and coefficients of their programs
NODE_OVERHEAD = 200  # coefficients
ROOT_NODES = 20  # what presolve and the cuts at the root are worth


@dataclass(eq=False)
class SearchBudget:
    """What branch and bound may still spend. A time limit takes the place of the limit on work."""

    clock: Clock
    spent: float = 0.0

    @property
    def left(self) -> float:
        return WORK - self.spent if self.clock.limit is None else np.inf if self.clock.remaining > 0 else 0

    def search(
        self, polytope: Polytope, costs: Floats, whole: int, *, brief: bool, **options: float
    ) -> WholeOptimum:
        """Minimise with the first `whole` columns in whole numbers. A brief search leaves work for others."""
        size = NODE_OVERHEAD + len(polytope.low) + polytope.matrix.nnz
        nodes = int(min(self.left / size, WORK / 8 / size if brief else NO_LIMIT))
        solver = LinearSolver(polytope, self.clock, rescale=False, **HIGHS_OPTIONS | options)
        found = solver.minimise_whole(costs, whole, nodes)
        self.spent += (found.nodes + ROOT_NODES) * size
        return found


@dataclass(frozen=True, eq=False)
class Incumbent:
    """The best table found, and how much better another could be. A gap of 0 with no table proves there is none."""

    counts: Floats | None
    gap: float = 0.0
    branched: bool = False


def whole_optimum(lattice: Lattice, multipliers: Floats, budget: SearchBudget) -> Incumbent:
    relaxation = relax(lattice, multipliers, budget.clock)
    if relaxation is None or not (relaxation.counts % 1).any():
        return Incumbent(None if relaxation is None else relaxation.counts)
    if (free := np.count_nonzero(lattice.polytope.lower < lattice.polytope.upper)) > MAX_MIXED_CELLS:
        raise ModelError(
            "In whole numbers these constraints need a mixed-integer solver, whose limit is "
            f"{MAX_MIXED_CELLS:,} free cells, and this table has {free:,}. Keep to row, column, total and cell "
            f"constraints on two axes, or {round_instead()}.",
            option="integer",
        )
    base, best = np.rint(relaxation.counts), None
    reach, cutoff, bound = np.full(len(base), 2), 0.0, 0.0
    while budget.left > 0 and reach.max() <= MAX_REACH:
        # Costs are exact within each column's reach and too low beyond, so an optimum within is true.
        points = []
        for width in np.unique(reach).tolist():
            some = np.flatnonzero(reach == width)
            points.append(breakpoints(lattice.polytope, some, base[some, None] + np.arange(1 - width, width)))
        segments = Segments(lattice, points, base, relaxation.multipliers)
        costs = segments.costs(np.log(np.where(segments.rising, segments.start + 1, segments.end)))
        prices = np.maximum(costs[: len(segments.start)], TIE * COST_SCALE)
        cutoff = cutoff or _cutoff_for(prices, 3 * (len(relaxation.multipliers) + 10))
        room = np.floor((cutoff + TIE * COST_SCALE) / prices)
        steps = int(np.count_nonzero(room))
        if steps > MAX_STEPS:
            break
        polytope, kept = segments.within(room)
        # With few steps to choose from, even a first table can be hard to find, so leave work to offer more.
        found = budget.search(polytope, costs[kept], steps, brief=best is None and cutoff < np.inf)
        bound = max(bound, min(np.inf if found.status == "infeasible" else found.bound, cutoff))
        if found.point is None:
            if cutoff == np.inf:
                break
            cutoff = _cutoff_for(prices, 3 * steps)
            continue
        counts = segments.counts(np.bincount(kept, found.point, len(costs)).astype(float))
        cost, beyond = float(costs[kept] @ found.point), np.abs(counts - base) > reach
        if found.status == "optimal" and cost <= cutoff + TIE * COST_SCALE and not beyond.any():
            return Incumbent(counts, branched=True)
        if best is None or lattice.change(best, counts) < 0:
            best = counts
        reach[beyond] *= 4
        cutoff = max(cutoff, min(cost, _cutoff_for(prices, 3 * steps)))
    if best is None:
        return Incumbent(None, 0.0 if bound == np.inf else np.inf)
    return Incumbent(best, max(lattice.change(relaxation.counts, best) - bound / COST_SCALE, 0.0), True)


def _cutoff_for(prices: Floats, steps: int) -> float:
    """The cutoff that admits more than this many of the steps."""
    return float(np.partition(prices, steps)[steps]) if steps < len(prices) else np.inf
