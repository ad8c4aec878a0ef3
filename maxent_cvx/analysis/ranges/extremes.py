"""Ranges by linear programs, each started from the basis of the last.

Each row first gets a cheap bound that it cannot pass. A table that reaches that bound settles the row, so most
rows need no program of their own.
"""

from __future__ import annotations

from collections.abc import Iterator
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

LONG_COST = 5_000  # with more terms than this, the last basis is no help
WIDE = 25  # columns a row, from which most columns will stay at 0
SPAN, ROW_SPAN = 2.0**14, 2.0**20  # the most units in a column and a row; more would pass HiGHS's tolerance
WORTH_A_SWEEP = 4  # rows settled by one program that pushes on all of them together


class _PlainSumsPolytope(Polytope):
    """Plain sums keep their coefficients of ±1 in one common unit, and the simplex method is far quicker on those."""

    @cached_property
    def scales(self) -> tuple[Floats, Floats]:
        rows, columns = super().scales
        unit = max(columns.max() / SPAN, columns.min())
        return np.clip(unit, rows / ROW_SPAN, rows), np.minimum(columns, unit)


class Maximiser:
    """Finds the maximum of each row of `queries`."""

    def __init__(self, form: StandardForm, queries: Sparse, clock: Clock) -> None:
        self._form, self._queries, self._clock = form, queries, clock
        self._sizes, self._by_column = abs(queries), queries.T
        self._values = _extreme_sums(queries, _implied_upper(form), form.lower)
        self._open = np.flatnonzero(np.diff(queries.indptr) > 0)
        self._solvers = _solvers(form, clock)

    @cached_property
    def _solver(self) -> LinearSolver:
        return next(self._solvers)

    def run(self, bar: Progress) -> Floats:
        count, width = (queries := self._queries).shape
        for side in (np.greater, np.less_equal):
            while self._sweep(side) >= WORTH_A_SWEEP:
                bar.show(1 - len(self._open) / count)
        while len(self._open):
            row, self._open = self._open[0], self._open[1:]
            gains = np.zeros(width)
            own = slice(queries.indptr[row], queries.indptr[row + 1])
            gains[queries.indices[own]] = queries.data[own]
            # With one query, the last basis is that of its opposite end, and so is of no help either.
            is_long = (own.stop - own.start if count > 2 else width) > LONG_COST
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
        cost, (count, width) = -gains, self._form.matrix.shape
        is_wide = is_long and width > WIDE * count
        point = sifted(self._form, cost, self._clock) if is_wide else None
        if point is None and (point := self._least(cost, "ipm" if is_wide else "simplex", is_long)) is None:
            return np.inf
        values, sizes = self._queries @ point, self._sizes @ np.abs(point)
        self._open = self._open[(values < self._values - LP_NOISE * sizes)[self._open]]
        return -float(cost @ point)

    def _least(self, cost: Floats, method: str, afresh: bool) -> Floats | None:
        """The point of least cost, or None if the cost can fall for ever."""
        while True:
            self._solver.configure(solver=method)
            if afresh:
                self._solver.forget()
            if (optimum := self._solver.minimise_sharply(cost)).status in ("optimal", "unbounded"):
                # From here on the basis is feasible whatever the cost, which suits the primal simplex method.
                self._solver.configure(simplex_strategy=4)
                return optimum.point if optimum.status == "optimal" else None
            if method == "simplex":
                self._solver = next(self._solvers)
            method = "simplex"


def _solvers(form: Polytope, clock: Clock) -> Iterator[LinearSolver]:
    """Each is more lenient than the last, for targets that agree only to within a solve's tol."""
    if form.matrix.nnz and (np.abs(form.matrix.data) == 1).all():
        plain = _PlainSumsPolytope(form.matrix, form.low, form.high, form.lower, form.upper)
        yield LinearSolver(plain, clock)
    yield LinearSolver(form, clock)
    yield LinearSolver(form, clock, primal_feasibility_tolerance=LP_LOOSE)
    raise ConvergenceError(
        "HiGHS could not solve a linear program for this range. Targets that only just agree are the "
        "usual cause: widen them a little with 'between'."
    )


def _extreme_sums(matrix: Sparse, if_positive: Floats, if_negative: Floats) -> Floats:
    """Each row's sum with every column at the bound that its coefficient's sign picks."""
    return np.asarray(matrix.maximum(0) @ if_positive + matrix.minimum(0) @ if_negative)


def _implied_upper(polytope: Polytope) -> Floats:
    """The most that a column can be in any one row, with the row's other columns out of its way."""
    matrix = sparse.vstack([polytope.matrix, -polytope.matrix], format="csr")
    least = _extreme_sums(matrix, polytope.lower, polytope.upper)
    room = np.maximum(np.append(polytope.high, -polytope.low) - least, 0)
    rising = matrix.maximum(0).tocoo()
    upper = polytope.upper.copy()
    np.minimum.at(upper, rising.col, polytope.lower[rising.col] + room[rising.row] / rising.data)
    return upper
