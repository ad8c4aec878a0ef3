"""Ranges by linear programs, each started from the basis of the last.

Each row first gets a cheap bound that it cannot pass. A table that reaches that bound settles the row, so most
rows need no program of their own.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from maxent_cvx.analysis.ranges.sifting import sifted
from maxent_cvx.arrays import Floats, Sparse
from maxent_cvx.core.standard_form import Polytope, power_of_two
from maxent_cvx.core.tolerances import LP_LOOSE, LP_NOISE
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.progress import Progress
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import LinearSolver, Optimum

LONG_COST = 5_000  # with more terms than this, the last basis is no help, and most columns will stay at 0
WORTH_A_SWEEP = 4  # rows settled by one program that pushes on all of them together


def greatest_values(polytope: Polytope, queries: Sparse, progress: bool | None) -> Floats:
    """The maximum of each row of `queries` over the polytope."""
    with Progress("Ranges", progress) as bar:
        scaled = sparse.csr_array(queries @ sparse.diags_array(polytope.scales[1]))
        return _Maximiser(polytope.scaled(), scaled).run(bar)


class _Maximiser:
    def __init__(self, polytope: Polytope, queries: Sparse) -> None:
        self._queries, self._polytope = queries, polytope
        self._values = _extreme_sums(queries, _implied_upper(polytope), polytope.lower)
        self._open = np.flatnonzero(np.diff(queries.indptr) > 0)
        self._sizes = abs(queries)

    @cached_property
    def _solver(self) -> LinearSolver:
        return LinearSolver(self._polytope, Clock(), rescale=False)

    def run(self, bar: Progress) -> Floats:
        count = len(self._values)
        for side in (np.greater, np.less_equal):
            while self._sweep(side) >= WORTH_A_SWEEP:
                bar.show(1 - len(self._open) / count)
        while len(self._open):
            row, self._open = self._open[0], self._open[1:]
            query = self._queries[[row]]
            optimum = self._minimise(-query.toarray()[0], is_long=query.nnz > LONG_COST)
            self._values[row] = min(-optimum.value, self._values[row])
            self._settle(optimum)
            bar.show(1 - len(self._open) / count, f"{len(self._open):,} bounds left")
        return self._values

    def _sweep(self, side: np.ufunc) -> int:
        """Push at once on the open rows whose bounds are on one side of 0, and count those that this settles."""
        bounds = self._values[self._open]
        rows = self._open[np.isfinite(bounds) & side(bounds, 0)]
        if len(rows) < WORTH_A_SWEEP:
            return 0
        before = len(self._open)
        self._settle(self._minimise(-np.asarray(self._queries[rows].sum(axis=0))))
        return before - len(self._open)

    def _settle(self, optimum: Optimum) -> None:
        if optimum.status == "optimal":
            values, sizes = self._queries @ optimum.point, self._sizes @ np.abs(optimum.point)
            self._open = self._open[(values < self._values - LP_NOISE * sizes)[self._open]]

    def _minimise(self, cost: Floats, *, is_long: bool = False) -> Optimum:
        unit = float(power_of_two(np.abs(cost).max() or 1.0))
        if is_long and (found := sifted(self._polytope, cost / unit)) is not None:
            return replace(found, value=found.value * unit)
        self._solver.configure(solver="ipm" if is_long else "simplex")
        optimum = self._solver.minimise(cost / unit)
        if optimum.status in ("infeasible", "unknown"):  # targets that agree only to within a solve's tol
            self._solver.configure(primal_feasibility_tolerance=LP_LOOSE, solver="simplex")
            optimum = self._solver.minimise(cost / unit)
        if optimum.status in ("infeasible", "unknown"):
            raise ConvergenceError(
                "HiGHS could not solve a linear program for this range. Targets that only just agree are the "
                "usual cause: widen them a little with between()."
            )
        # From here on the basis is feasible whatever the cost, which suits the primal simplex method.
        self._solver.configure(simplex_strategy=4)
        return replace(optimum, value=optimum.value * unit)


def _extreme_sums(matrix: Sparse, if_positive: Floats, if_negative: Floats) -> Floats:
    """Each row's sum with every column at the bound that its coefficient's sign picks."""
    return np.asarray(matrix.maximum(0) @ if_positive + matrix.minimum(0) @ if_negative)


def _implied_upper(polytope: Polytope) -> Floats:
    """The most that a column can be in any one row, with the row's other columns out of its way."""
    matrix = sparse.vstack([polytope.matrix, -polytope.matrix], format="csr")
    least = _extreme_sums(matrix, polytope.lower, polytope.upper)
    room, rising = np.maximum(np.append(polytope.high, -polytope.low) - least, 0), matrix.maximum(0).tocoo()
    upper = polytope.upper.copy()
    np.minimum.at(upper, rising.col, polytope.lower[rising.col] + room[rising.row] / rising.data)
    return upper
