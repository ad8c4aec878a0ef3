"""Ranges by linear programs, each started from the basis of the last.

Each row first gets a cheap bound that it cannot pass. A table that reaches that bound settles the row, so most
rows need no program of their own.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from maxent_cvx.analysis.ranges.sifting import sifted
from maxent_cvx.arrays import Floats, Sparse, sparse
from maxent_cvx.core.standard_form import Polytope, StandardForm
from maxent_cvx.core.tolerances import LP_LOOSE, LP_NOISE
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.progress import Progress
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import LinearSolver

LONG_COST = 5_000  # with more terms than this, the last basis is no help, and most columns will stay at 0
WORTH_A_SWEEP = 4  # rows settled by one program that pushes on all of them together


class Maximiser:
    """Finds the maximum of each row of `queries`."""

    def __init__(self, form: StandardForm, queries: Sparse, clock: Clock) -> None:
        self._form, self._queries, self._clock = form, queries, clock
        self._sizes, self._by_column = abs(queries), queries.T
        self._values = _extreme_sums(queries, _implied_upper(form), form.lower)
        self._open = np.flatnonzero(np.diff(queries.indptr) > 0)

    @cached_property
    def _solver(self) -> LinearSolver:
        return LinearSolver(self._form, self._clock)

    def run(self, bar: Progress) -> Floats:
        count = len(self._values)
        for side in (np.greater, np.less_equal):
            while self._sweep(side) >= WORTH_A_SWEEP:
                bar.show(1 - len(self._open) / count)
        while len(self._open):
            row, self._open = self._open[0], self._open[1:]
            own = slice(*self._queries.indptr[row : row + 2])
            gains = np.bincount(self._queries.indices[own], self._queries.data[own], len(self._form.lower))
            is_long = own.stop - own.start > LONG_COST
            self._values[row] = min(self._push(gains, is_long=is_long), self._values[row])
            bar.show(1 - len(self._open) / count, f"{len(self._open):,} bounds left")
        return self._values

    def _sweep(self, side: np.ufunc) -> int:
        """Push at once on the open rows whose bounds are on one side of 0, and count those that this settles."""
        bounds, before = self._values[self._open], len(self._open)
        if len(rows := self._open[np.isfinite(bounds) & side(bounds, 0)]) >= WORTH_A_SWEEP:
            self._push(self._by_column @ np.bincount(rows, minlength=len(self._values)))
        return before - len(self._open)

    def _push(self, gains: Floats, *, is_long: bool = False) -> float:
        """The maximum of this weighted sum of the columns. The table that reaches it settles what it can."""
        cost = -gains
        point = sifted(self._form, cost, self._clock) if is_long else None
        if point is None and (point := self._least(cost, "ipm" if is_long else "simplex")) is None:
            return np.inf
        values, sizes = self._queries @ point, self._sizes @ np.abs(point)
        self._open = self._open[(values < self._values - LP_NOISE * sizes)[self._open]]
        return -float(cost @ point)

    def _least(self, cost: Floats, method: str) -> Floats | None:
        """The point of least cost, or None if the cost can fall for ever."""
        # The second try is for targets that agree only to within a solve's tol.
        for options in ({"solver": method}, {"solver": "simplex", "primal_feasibility_tolerance": LP_LOOSE}):
            self._solver.configure(**options)
            if (optimum := self._solver.minimise_sharply(cost)).status in ("optimal", "unbounded"):
                # From here on the basis is feasible whatever the cost, which suits the primal simplex method.
                self._solver.configure(simplex_strategy=4)
                return optimum.point if optimum.status == "optimal" else None
        raise ConvergenceError(
            "HiGHS could not solve a linear program for this range. Targets that only just agree are the "
            "usual cause: widen them a little with between()."
        )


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
