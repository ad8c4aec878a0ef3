"""Multipliers for whole numbers. Those of the real answer are off, as each cell loses its fraction."""

from __future__ import annotations

import numpy as np

from maxent_cvx.analysis.integers.lattice import Lattice
from maxent_cvx.arrays import Floats, Ints, Sparse
from maxent_cvx.solvers.control import Clock

SWEEPS = 30
OVERSHOOT = 16  # times the Newton step
HALVINGS = 14
NOISE = 0.02  # of a unit


def good_start(lattice: Lattice, multipliers: Floats, clock: Clock) -> tuple[Floats, Floats]:
    """Multipliers and counts that nearly meet the rows, by ascent on the dual, a block of rows at a time.

    They only shorten the linear programs' work, so a little noise may keep tied cells from moving as one.
    """
    multipliers, blocks = (
        multipliers.copy(),
        [lattice.polytope.matrix[rows].tocoo() for rows in lattice.blocks],
    )
    log_rates, least = lattice.log_rates(multipliers), np.inf
    noise = np.random.default_rng(0).uniform(-NOISE, NOISE, len(log_rates))
    noise[np.diff(lattice.columns.indptr) == 0] = 0  # no row would put such a column right
    log_rates += noise / (lattice.best_counts(log_rates) + 1)
    for _ in range(SWEEPS):
        missing = 0.0
        for rows, entries in zip(lattice.blocks, blocks, strict=True):
            clock.check()
            missing += _reprice(lattice, rows, entries, multipliers[rows], log_rates)
        if missing == 0 or missing > 0.95 * least:
            break
        least = missing
    return multipliers, lattice.best_counts(log_rates)


def _reprice(lattice: Lattice, rows: slice, entries: Sparse, own: Floats, log_rates: Floats) -> float:
    """Move each row's own multiplier, in place, towards where it meets its bound. Returns the miss before."""
    row, column, low, high = entries.row, entries.col, lattice.polytope.low[rows], lattice.polytope.high[rows]
    slopes, counts = entries.data / lattice.weights[column], lattice.best_counts(log_rates[column], column)
    value = np.bincount(row, entries.data * counts, len(own)).astype(float)
    excess = value - active_bounds(own, value, low, high)
    stiffness = np.bincount(row, entries.data * slopes * counts, len(own))
    near, far = np.zeros(len(own)), OVERSHOOT * excess / np.maximum(stiffness + np.abs(excess), 1)
    # The multiplier of an inequality stops at 0, where its target changes.
    far = np.where((low < high) & (own * (own + far) < 0), -own, far)

    def changes(step: Floats, some: Ints | slice) -> Floats:
        rates = log_rates[column[some]] - slopes[some] * step[row[some]]
        return np.asarray(entries.data[some] * (lattice.best_counts(rates, column[some]) - counts[some]))

    some = np.flatnonzero(changes(far, slice(None)))  # bisection reads only these few
    for _ in range(HALVINGS):
        middle = (near + far) / 2
        left = excess * (excess + np.bincount(row[some], changes(middle, some), len(own)))
        near, far = np.where(left >= 0, middle, near), np.where(left <= 0, middle, far)
    step = near / np.bincount(column).max(initial=1)  # rows that overlap each take a share of their step
    own += step
    np.subtract.at(log_rates, column, slopes * step[row])
    return float(np.abs(excess).sum())


def active_bounds(multipliers: Floats, values: Floats, low: Floats, high: Floats) -> Floats:
    """The bound that each row's multiplier makes active. With no multiplier, its nearest allowed value."""
    return np.where(multipliers > 0, high, np.where(multipliers < 0, low, np.clip(values, low, high)))
