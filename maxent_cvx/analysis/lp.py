"""A program's feasible set as a linear program, and HiGHS on it in units that suit any data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import highspy
import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Floats, Ints, Sparse
from maxent_cvx.core.operators import selection
from maxent_cvx.core.program import Program
from maxent_cvx.solvers.control import Clock

Status = Literal["optimal", "infeasible", "unbounded", "unknown"]

_STATUSES: dict[str, Status] = {"kOptimal": "optimal", "kInfeasible": "infeasible", "kUnbounded": "unbounded"}
_OPTIONS = {
    "output_flag": False,
    "presolve": "off",  # it discards the basis that later solves start from
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "small_matrix_value": 1e-12,
    "infinite_bound": 1e30,
}


@dataclass(frozen=True, eq=False)
class Polytope:
    """low ≤ matrix z ≤ high and lower ≤ z ≤ upper, in the user's units. The matrix is CSR."""

    matrix: Sparse
    low: Floats
    high: Floats
    lower: Floats
    upper: Floats

    @cached_property
    def scales(self) -> tuple[Floats, Floats]:
        """The natural size of each row and of each column, as powers of two so that scaling is exact."""
        entries = self.matrix.tocoo()
        kept = entries.data != 0
        row, column, size = entries.row[kept], entries.col[kept], np.abs(entries.data[kept])
        demand = np.maximum(np.maximum(self.low, -self.high), 0.0)
        signed = np.bincount(row, entries.data[kept] < 0, len(demand)) > 0
        room = np.where(signed | (self.high <= 0), np.inf, self.high)

        # A column is as large as the most that is asked of it, but no larger than any limit on it.
        asked, allowed = np.maximum(self.lower, 0.0), np.where(self.upper > 0, self.upper, np.inf)
        with np.errstate(over="ignore"):
            np.maximum.at(asked, column, demand[row] / size)
            np.minimum.at(allowed, column, room[row] / size)
        known = asked[asked > 0] if asked.any() else allowed[np.isfinite(allowed)]
        usual = np.quantile(known, 0.5) if known.size else 1.0
        columns = np.minimum(np.where(asked > 0, asked, usual), allowed)
        rows = demand.copy()
        np.maximum.at(rows, row, size * columns[column])
        return power_of_two(np.where(rows > 0, rows, 1.0)), power_of_two(columns)

    def scaled(self) -> Polytope:
        """The same set in z / column size, with each row over its own size."""
        rows, columns = self.scales
        matrix = sparse.diags_array(1 / rows) @ self.matrix @ sparse.diags_array(columns)
        with np.errstate(over="ignore"):
            ends = (self.low / rows, self.high / rows, self.lower / columns, self.upper / columns)
        return Polytope(sparse.csr_array(matrix), *ends)


def feasible_set(program: Program) -> tuple[Polytope, Sparse]:
    """The program's rows in order, on a column for each possible cell, or pair of mirror cells if symmetric.

    The second result is the 0/1 matrix with cells = unfold @ z. So `unfold.T @ weights` is a cost on z.
    """
    lower, upper = program.cell_limits()
    everywhere = np.arange(program.layout.size)
    first = everywhere
    if program.symmetric:
        mirror = program.layout.mirrored(everywhere, -1)
        first = np.where(mirror < 0, everywhere, np.minimum(everywhere, mirror))
    # A cell with crossed limits keeps its column, so that the set is empty as it should be.
    leading = np.flatnonzero(((upper != 0) | (lower != 0)) & (first == everywhere))
    column = np.full(len(everywhere), -1)
    column[leading] = np.arange(len(leading))
    unfold = selection(column[first], len(leading))
    matrix, low, high = program.stacked()
    return Polytope(sparse.csr_array(matrix @ unfold), low, high, lower[leading], upper[leading]), unfold


@dataclass(frozen=True, eq=False)
class Optimum:
    """What HiGHS says, in the polytope's units. A status is an opinion: a claim needs a proof (proof.py).

    `duals` has the signs of multipliers: positive on an upper bound, with cost + matrixᵀ duals = 0 on free columns.
    """

    status: Status
    value: float
    point: Floats
    duals: Floats


class LinearSolver:
    """Minimises one cost after another over a polytope. Each solve starts from the basis of the last."""

    def __init__(self, polytope: Polytope, clock: Clock, *, rescale: bool = True) -> None:
        """Without `rescale` the columns keep their units, as whole numbers must."""
        count, width = polytope.matrix.shape
        units: tuple[Floats, Floats] = polytope.scales if rescale else (np.ones(count), np.ones(width))
        self._rows, self._columns = units
        self._clock = clock
        self.highs: Any = highspy.Highs()
        for name, value in _OPTIONS.items():
            self.highs.setOptionValue(name, value)
        scaled = polytope.scaled() if rescale else polytope
        matrix = scaled.matrix
        self.highs.addVars(width, scaled.lower, scaled.upper)
        self.highs.addRows(
            count, scaled.low, scaled.high, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        )
        self._cost = np.zeros(width)

    def bound_rows(self, rows: Ints, low: Floats, high: Floats) -> None:
        self.highs.changeRowsBounds(len(rows), rows, low / self._rows[rows], high / self._rows[rows])

    def bound_columns(self, columns: Ints, lower: Floats, upper: Floats) -> None:
        sizes = self._columns[columns]
        self.highs.changeColsBounds(len(columns), columns, lower / sizes, upper / sizes)

    def minimise(self, cost: Floats) -> Optimum:
        scaled = cost * self._columns
        unit = float(power_of_two(np.abs(scaled).max(initial=0) or 1.0))
        changed = np.flatnonzero(scaled / unit != self._cost)
        self._cost = scaled / unit
        self.highs.changeColsCost(len(changed), changed, self._cost[changed])
        status = self._run()
        if status == "unknown":  # a basis that has gone bad is the usual cause
            self.highs.clearSolver()
            status = self._run()
        if status != "optimal" or not len(cost):
            value = {"optimal": 0.0, "infeasible": np.inf, "unbounded": -np.inf, "unknown": np.nan}[status]
            return Optimum(status, value, np.zeros(len(cost)), np.zeros(len(self._rows)))
        solution = self.highs.getSolution()
        point = np.array(solution.col_value) * self._columns
        return Optimum(status, float(cost @ point), point, -np.array(solution.row_dual) * unit / self._rows)

    def _run(self) -> Status:
        self._clock.check()
        if not len(self._columns):  # HiGHS does not look at the rows of a model with no columns
            model = self.highs.getLp()
            met = max(model.row_lower_, default=0) <= 0 <= min(model.row_upper_, default=0)
            return "optimal" if met else "infeasible"
        # HiGHS counts its time limit over all runs.
        self.highs.setOptionValue("time_limit", self.highs.getRunTime() + max(self._clock.remaining, 0.0))
        self.highs.run()
        self._clock.check()
        return _STATUSES.get(self.highs.getModelStatus().name, "unknown")


def power_of_two(sizes: Any) -> Any:
    """The greatest power of two that is at most each size, but none so small that its inverse overflows."""
    return np.ldexp(0.5, np.maximum(np.frexp(sizes)[1], -1000))
