"""Multipliers for whole numbers. Those of the real answer are off, as each cell loses its fraction."""

from __future__ import annotations

import numpy as np

from maxent_cvx.analysis.integers.lattice import Lattice, modes
from maxent_cvx.arrays import Floats
from maxent_cvx.solvers.control import Clock

SWEEPS = 30
OVERSHOOT = 16  # times the Newton step
HALVINGS = 14
NOISE = 0.02  # of a unit


def good_start(lattice: Lattice, multipliers: Floats, clock: Clock) -> tuple[Floats, Floats]:
    """Multipliers and counts that nearly meet the rows, by ascent on the dual, a block of rows at a time.

    They only shorten the linear programs' work, so a little noise may keep tied cells from moving as one.
    """
    clock.check()
    multipliers = multipliers.copy()
    blocks = [_RowBlock(lattice, rows) for rows in lattice.blocks]
    log_rates, least = lattice.log_rates(multipliers), np.inf
    noise = np.random.default_rng(0).uniform(-NOISE, NOISE, len(log_rates))
    noise[np.diff(lattice.columns.indptr) == 0] = 0  # no row would put such a column right
    log_rates += noise / (lattice.best_counts(log_rates) + 1)
    for _ in range(SWEEPS):
        missing = 0.0
        for block in blocks:
            clock.check()
            missing += block.reprice(multipliers, log_rates)
        if missing == 0 or missing > 0.95 * least:
            break
        least = missing
    return multipliers, lattice.best_counts(log_rates)


class _RowBlock:
    def __init__(self, lattice: Lattice, rows: slice) -> None:
        polytope = lattice.polytope
        entries = polytope.matrix[rows].tocoo()
        self.rows, self.low, self.high = rows, polytope.low[rows], polytope.high[rows]
        self.row, self.column, self.coefficients = entries.row, entries.col, entries.data
        self.overlap = np.bincount(self.column).max(initial=1)  # each row takes only its share of a step
        self.slopes = self.coefficients / lattice.weights[self.column]
        self.lower, self.upper = polytope.lower[self.column], polytope.upper[self.column]

    def reprice(self, multipliers: Floats, log_rates: Floats) -> float:
        """Move each row's multiplier, in place, towards where it meets its bound. Returns the miss before."""
        own, start = multipliers[self.rows], log_rates[self.column]
        counts = modes(start, self.lower, self.upper)
        value = self._sums(self.coefficients * counts)
        target = active_bounds(own, value, self.low, self.high)
        direction, miss = np.sign(value - target), np.abs(value - target)

        # The multiplier of an inequality stops at 0, where its target changes.
        limit = np.where((self.low < self.high) & (own * direction < 0), np.abs(own), np.inf)
        stiffness = self._sums(self.coefficients * self.slopes * counts)
        near, far = np.zeros(len(own)), np.minimum(OVERSHOOT * miss / np.maximum(stiffness + miss, 1), limit)
        # Few counts change within that reach, and bisection reads only those.
        slopes = self.slopes * direction[self.row]
        some = np.flatnonzero(modes(start - slopes * far[self.row], self.lower, self.upper) != counts)
        row, coefficients, lower, upper = (
            a[some] for a in (self.row, self.coefficients, self.lower, self.upper)
        )
        start, slopes, counts = start[some], slopes[some], counts[some]
        for _ in range(HALVINGS):
            middle = (near + far) / 2
            change = coefficients * (modes(start - slopes * middle[row], lower, upper) - counts)
            remainder = miss + direction * np.bincount(row, change, len(miss))
            near, far = np.where(remainder >= 0, middle, near), np.where(remainder <= 0, middle, far)
        step = direction * near / self.overlap
        multipliers[self.rows] += step
        np.subtract.at(log_rates, self.column, self.slopes * step[self.row])
        return float(miss.sum())

    def _sums(self, terms: Floats) -> Floats:
        return np.bincount(self.row, terms, len(self.low)).astype(float, copy=False)


def active_bounds(multipliers: Floats, values: Floats, low: Floats, high: Floats) -> Floats:
    """The bound that each row's multiplier makes active. With no multiplier, its nearest allowed value."""
    return np.where(multipliers > 0, high, np.where(multipliers < 0, low, np.clip(values, low, high)))
