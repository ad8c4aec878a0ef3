"""Steps up and down from a table as the columns of a linear program, each at a constant cost per unit."""

from __future__ import annotations

import numpy as np

from maxent_cvx.analysis.integers.lattice import Lattice
from maxent_cvx.arrays import Floats, Ints, sparse
from maxent_cvx.core.standard_form import Polytope

COST_SCALE = 1e4  # HiGHS's tolerances are absolute, and neighbouring units differ in cost by only 1/x
HIGHS_OPTIONS = {
    "primal_feasibility_tolerance": 1e-8,
    "dual_feasibility_tolerance": 1e-8,
    "dual_simplex_cost_perturbation_multiplier": 0.01,  # the default swamps the costs of large counts
}


def breakpoints(polytope: Polytope, columns: Ints, counts: Floats) -> Floats:
    """A row of counts for each of these columns, and their bounds, as a list of (column, count)."""
    lower, upper = polytope.lower[columns, None], polytope.upper[columns, None]
    counts = np.hstack([lower, np.clip(counts, lower, upper), upper])
    return np.column_stack([columns.repeat(counts.shape[1]), counts.ravel()])


def anchors(multipliers: Floats, values: Floats, low: Floats, high: Floats) -> Floats:
    """The bound that each row's multiplier makes active. With no multiplier, its nearest allowed value."""
    return np.where(multipliers > 0, high, np.where(multipliers < 0, low, np.clip(values, low, high)))


class Segments:
    """The stretches between breakpoints, as steps away from `base`, which is a breakpoint of every column.

    Costs are net of the multipliers, so that they are small and the solver starts near its end. The
    polytope's last columns are the slacks of the inequalities, which carry what that takes out.
    """

    def __init__(self, lattice: Lattice, points: list[Floats], base: Floats, multipliers: Floats) -> None:
        listed = np.concatenate(points)
        columns, counts = listed[np.lexsort(listed.T[::-1])].T
        inside = (columns[1:] == columns[:-1]) & (counts[1:] != counts[:-1])
        self._owners = columns[1:][inside].astype(int)
        self.start, self.end = counts[:-1][inside], counts[1:][inside]
        self.rising = self.start >= base[self._owners]
        self.log_rates = lattice.log_rates(multipliers)[self._owners]
        self._base, self._signs = base, np.where(self.rising, 1.0, -1.0)
        self._weights = lattice.weights[self._owners]

        rows = lattice.polytope
        values = rows.matrix @ base
        anchor = anchors(multipliers, values, rows.low, rows.high)
        loose = np.flatnonzero(rows.low < rows.high)
        steps = sparse.diags_array(self._signs) @ lattice.columns[self._owners]
        slacks = -sparse.eye_array(len(values), format="csr")[loose]
        self._slack_costs = -multipliers[loose]
        self.polytope = Polytope(
            sparse.vstack([steps, slacks]).T.tocsr(),
            anchor - values,
            anchor - values,
            np.concatenate([np.zeros(len(self.start)), (rows.low - anchor)[loose]]),
            np.concatenate([self.end - self.start, (rows.high - anchor)[loose]]),
        )

    def costs(self, log_counts: Floats) -> Floats:
        """The scaled costs, where each unit k of a segment is charged as if ln k were its `log_counts`."""
        own = self._signs * self._weights * (log_counts - self.log_rates)
        return COST_SCALE * np.concatenate([own, self._slack_costs])

    def within(self, room: Floats) -> tuple[Polytope, Ints]:
        """The polytope with at most this many units of each segment, and the columns that it keeps."""
        full, upper = self.polytope, self.polytope.upper.copy()
        upper[: len(room)] = np.minimum(upper[: len(room)], room)
        kept = np.flatnonzero(full.lower < upper)
        return Polytope(full.matrix[:, kept], full.low, full.high, full.lower[kept], upper[kept]), kept

    def counts(self, point: Floats) -> Floats:
        """The table that a point of the polytope stands for."""
        return self._base + np.bincount(self._owners, self._signs * point[: len(self.start)], len(self._base))
