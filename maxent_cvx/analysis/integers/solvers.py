"""HiGHS on a polytope in the units of counts, with the costs exactly as they are given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.analysis.lp import LinearSolver, Polytope
from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.solvers.control import Clock

_OPTIONS = {
    "primal_feasibility_tolerance": 1e-8,
    "dual_feasibility_tolerance": 1e-8,
    "dual_simplex_cost_perturbation_multiplier": 0.01,  # the default swamps the costs of large counts
}
_MIXED_OPTIONS = {
    "presolve": "on",
    "mip_rel_gap": 0.0,
    "mip_feasibility_tolerance": 1e-9,
}


@dataclass(frozen=True, eq=False)
class Search:
    """`finished` with no point means that none exists."""

    point: Floats | None
    finished: bool


def minimise(polytope: Polytope, costs: Floats, clock: Clock) -> tuple[Floats, Floats] | None:
    """The best vertex and its multipliers, or None if the polytope is empty."""
    if not len(costs):
        return None if polytope.low.any() else (costs, np.zeros(len(polytope.low)))
    highs = _loaded(polytope, costs, clock, _OPTIONS)
    highs.run()
    clock.check()
    status = highs.getModelStatus().name
    if status == "kInfeasible":
        return None
    if status != "kOptimal":
        raise ConvergenceError(
            "HiGHS could not solve a linear program on the way to the table of whole numbers. Solve without "
            "integer=True and call rounded()."
        )
    solution = highs.getSolution()
    return np.array(solution.col_value), -np.array(solution.row_dual)


def search(polytope: Polytope, costs: Floats, whole: int, clock: Clock) -> Search:
    """Minimise with the first `whole` columns in whole numbers, for as long as the clock allows."""
    highs = _loaded(polytope, costs, clock, _OPTIONS | _MIXED_OPTIONS)
    highs.changeColsIntegrality(whole, np.arange(whole), np.ones(whole, np.uint8))
    highs.run()
    finished = highs.getModelStatus().name in ("kOptimal", "kInfeasible")
    solution = highs.getSolution()
    if not solution.value_valid:
        return Search(None, finished)
    point = np.array(solution.col_value)
    point[:whole] = np.rint(point[:whole])
    return Search(point, finished)


def _loaded(polytope: Polytope, costs: Floats, clock: Clock, options: dict[str, Any]) -> Any:
    highs = LinearSolver(polytope, clock, rescale=False).highs
    for name, value in {**options, "time_limit": max(clock.remaining, 0.0)}.items():
        highs.setOptionValue(name, value)
    highs.changeColsCost(len(costs), np.arange(len(costs)), costs)
    return highs
