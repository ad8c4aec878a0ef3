"""HiGHS's mixed-integer solver on a polytope."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.analysis.lp import LinearSolver, Polytope
from maxent_cvx.arrays import Floats
from maxent_cvx.engines.control import Clock


@dataclass(frozen=True, eq=False)
class Search:
    """`finished` with no point means that none exists. `gap` is how much cheaper another point might be."""

    point: Floats | None
    finished: bool
    gap: float = np.inf


def search(polytope: Polytope, costs: Floats, whole: int, clock: Clock) -> Search:
    """Minimise with the first `whole` columns in whole numbers, for as long as the clock allows."""
    highs = LinearSolver(polytope, clock, rescale=False).highs
    options = {
        "presolve": "on",
        "time_limit": max(clock.remaining, 0.0),
        "mip_rel_gap": 0.0,
        "mip_feasibility_tolerance": 1e-9,
        "primal_feasibility_tolerance": 1e-7,
        "dual_feasibility_tolerance": 1e-7,
    }
    for name, value in options.items():
        highs.setOptionValue(name, value)
    highs.changeColsCost(len(costs), np.arange(len(costs)), costs)
    highs.changeColsIntegrality(whole, np.arange(whole), np.ones(whole, np.uint8))
    highs.run()
    finished = highs.getModelStatus().name in ("kOptimal", "kInfeasible")
    info = highs.getInfo()
    if info.primal_solution_status != 2:  # HiGHS's code for a feasible point
        return Search(None, finished)
    point = np.array(highs.getSolution().col_value)
    point[:whole] = np.rint(point[:whole])
    return Search(point, finished, max(info.objective_function_value - info.mip_dual_bound, 0.0))
