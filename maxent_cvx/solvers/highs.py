"""HiGHS on a polytope: linear programs, and programs with whole numbers.

HiGHS never runs in the caller's thread, and has no workers. It keeps its scheduler in the thread that runs it, so
none is left behind to hang a forked process, and a run takes the same path on any machine, however busy.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from maxent_cvx.arrays import Floats, Sparse
from maxent_cvx.core.standard_form import Polytope, power_of_two
from maxent_cvx.core.tolerances import CANCELLED, LP_TOLERANCE, NEGLIGIBLE
from maxent_cvx.solvers.control import Clock, OutOfTime
from maxent_cvx.solvers.interrupt import ThreadClock, interruptibly

Status = Literal["optimal", "infeasible", "unbounded", "limit", "unknown"]

NO_LIMIT = 2**31 - 1
COST_SPAN = 1e3
LATE_SECONDS = 0.7  # that a search may take, past the time limit, to hand over its best point
_STATUSES: dict[str, Status] = {
    "kOptimal": "optimal",
    "kInfeasible": "infeasible",
    "kUnbounded": "unbounded",
    **dict.fromkeys(["kIterationLimit", "kSolutionLimit", "kTimeLimit"], "limit"),
}
_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "presolve": "off",  # it discards the basis that later solves start from
    "primal_feasibility_tolerance": LP_TOLERANCE,
    "dual_feasibility_tolerance": LP_TOLERANCE,
    "mip_feasibility_tolerance": NEGLIGIBLE,
    "mip_rel_gap": 0.0,
    "small_matrix_value": CANCELLED,
    "infinite_bound": 1e30,
}


@dataclass(frozen=True, eq=False)
class Optimum:
    """What HiGHS says, in the polytope's units. A status is an opinion: a claim needs a proof (proof.py).

    `duals` has the signs of multipliers: positive on an upper bound, with cost + matrixᵀ duals = 0 on free columns.
    """

    status: Status
    value: float
    point: Floats
    duals: Floats


@dataclass(frozen=True, eq=False)
class WholeOptimum:
    """The best point found, if any. No point costs less than `bound`."""

    status: Status
    point: Floats | None
    bound: float
    nodes: int


class LinearSolver:
    """Minimises one cost after another over a polytope. Each solve starts from the basis of the last."""

    def __init__(self, polytope: Polytope, clock: Clock, *, rescale: bool = True, **options: Any) -> None:
        """Without `rescale`, HiGHS gets the polytope and the costs as they are. `options` are HiGHS's own."""
        import highspy

        count, width = polytope.matrix.shape
        units: tuple[Floats, Floats] = polytope.scales if rescale else (np.ones(count), np.ones(width))
        self._rows, self._columns = units
        self._clock, self._rescale, self._cost = clock, rescale, np.zeros(width)
        self.iterations = 0  # over all solves
        self._highs: Any = highspy.Highs()
        self.configure(**_OPTIONS | options)
        scaled = polytope.scaled() if rescale else polytope
        matrix = scaled.matrix
        self._highs.addVars(width, scaled.lower, scaled.upper)
        self._highs.addRows(
            count, scaled.low, scaled.high, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        )

    def configure(self, **options: Any) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)

    def forget(self) -> None:
        """Start the next solve from no basis, by the dual simplex method."""
        self._highs.clearSolver()
        self.configure(simplex_strategy=1)

    def rebound(self, low: Floats, high: Floats, lower: Floats, upper: Floats) -> None:
        """New bounds for the first rows and the first columns. The solver must not rescale."""
        self._highs.changeRowsBounds(len(low), np.arange(len(low)), low, high)
        self._highs.changeColsBounds(len(lower), np.arange(len(lower)), lower, upper)

    def add_columns(self, columns: Sparse, upper: Floats) -> None:
        """More columns from 0 to `upper`, given as the rows of a CSR matrix. The solver must not rescale."""
        count = len(upper)
        entries = columns.nnz, columns.indptr[:-1], columns.indices, columns.data
        self._highs.addCols(count, np.zeros(count), np.zeros(count), upper, *entries)
        self._columns, self._cost = np.ones(len(self._cost) + count), np.append(self._cost, np.zeros(count))

    def minimise(self, cost: Floats, iterations: int = NO_LIMIT, unit: float = 0.0) -> Optimum:
        """The status is "limit" after that many iterations. The time limit raises its error."""
        unit, most = self._set_cost(cost, unit), min(max(iterations, 0), NO_LIMIT)
        self.configure(simplex_iteration_limit=most, ipm_iteration_limit=most)
        status = self._run(self._clock)
        if status == "unknown":  # a basis that has gone bad is the usual cause
            self.forget()
            status = self._run(self._clock)
        if status != "optimal" or not len(cost):
            value = {"optimal": 0.0, "infeasible": np.inf, "unbounded": -np.inf}.get(status, np.nan)
            return Optimum(status, value, np.zeros(len(cost)), np.zeros(len(self._rows)))
        solution = self._highs.getSolution()
        point = np.array(solution.col_value) * self._columns
        return Optimum(status, float(cost @ point), point, -np.array(solution.row_dual) * unit / self._rows)

    def minimise_sharply(self, cost: Floats, iterations: int = NO_LIMIT) -> Optimum:
        """HiGHS's tolerance is absolute, so if the columns in use are far from the dearest, go on in their unit."""
        found, sizes = self.minimise(cost, iterations), np.abs(cost * self._columns)
        if 0 < (used := sizes[found.point != 0].max(initial=0)) < sizes.max(initial=0) / COST_SPAN:
            sharper = self.minimise(cost, iterations, max(used, CANCELLED * sizes.max()))
            return sharper if sharper.status == "optimal" else found
        return found

    def minimise_whole(self, cost: Floats, whole: int, nodes: int = NO_LIMIT) -> WholeOptimum:
        """Branch and bound, with the first `whole` columns in whole numbers. They must not have been rescaled.

        The status is "limit" after that many nodes, and also at the time limit, so that the best point is kept.
        """
        if not whole:
            found = self.minimise(cost)
            point = found.point if found.status == "optimal" else None
            return WholeOptimum(found.status, point, found.value, 0)
        unit, seconds = self._set_cost(cost), max(self._clock.remaining, 0.0)
        self._highs.changeColsIntegrality(whole, np.arange(whole), np.ones(whole, np.uint8))
        self.configure(presolve="on", mip_max_nodes=min(max(nodes, 1), NO_LIMIT), time_limit=seconds)
        try:
            status = self._run(Clock(seconds + LATE_SECONDS))
        except OutOfTime:
            return WholeOptimum("limit", None, -np.inf, 0)
        solution = self._highs.getSolution()
        info = self._highs.getInfo()
        point = None
        if solution.value_valid:
            point = np.array(solution.col_value)
            point[:whole] = np.rint(point[:whole])
        return WholeOptimum(status, point, info.mip_dual_bound * unit, max(info.mip_node_count, 0))

    def _set_cost(self, cost: Floats, unit: float = 0.0) -> float:
        """Hand over the costs that changed, and return the unit that they are in."""
        scaled = cost * self._columns
        unit = float(power_of_two(unit or (self._rescale and np.abs(scaled).max(initial=0)) or 1.0))
        changed = np.flatnonzero(scaled / unit != self._cost)
        self._cost = scaled / unit
        self._highs.changeColsCost(len(changed), changed, self._cost[changed])
        return unit

    def _run(self, clock: Clock) -> Status:
        highs = self._highs
        if not len(self._columns):  # HiGHS does not look at the rows of a model with no columns
            model = highs.getLp()
            met = max(model.row_lower_, default=0) <= 0 <= min(model.row_upper_, default=0)
            return "optimal" if met else "infeasible"

        def run(clock: ThreadClock) -> None:
            for callback in (highs.cbSimplexInterrupt, highs.cbIpmInterrupt, highs.cbMipInterrupt):
                callback.subscribe(lambda event: event.interrupt(clock.abandoned.is_set()))
            highs.run()
            highs.clearCallbacks()

        interruptibly(run, clock)
        info = highs.getInfo()
        self.iterations += max(info.simplex_iteration_count, 0) + max(info.ipm_iteration_count, 0)
        return _STATUSES.get(highs.getModelStatus().name, "unknown")


def extremes(polytope: Polytope, weights: Floats, clock: Clock, iterations: int = NO_LIMIT) -> list[float]:
    """The least and the greatest weighted sum. Each is NaN if that many iterations do not find it."""
    solver = LinearSolver(polytope, clock)
    return [sign * solver.minimise_sharply(sign * weights, iterations).value for sign in (1, -1)]
