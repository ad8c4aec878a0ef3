"""The optimum with ln x! joined by straight lines between whole numbers, which is a linear program.

Only the cheapest few steps in each row are written down. More are added until, at the solver's multipliers,
no column would rather have a unit more or less, and that proves the optimum over all tables. Where the rows
are those of a flow, the optimum is a vertex in whole numbers.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np

from maxent_cvx.analysis.integers.lattice import Lattice, round_instead
from maxent_cvx.analysis.integers.segments import COST_SCALE, HIGHS_OPTIONS, Segments, anchors, breakpoints
from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.standard_form import Polytope
from maxent_cvx.core.tolerances import EPSILON, ROUNDING, TIE, UNIT_ROUND_OFF, WHOLE
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import LinearSolver

FIRST_PER_ROW = 6
MAX_ROUNDS = 200
STEP_SHARES = np.minimum(6 * 0.8 ** np.arange(30), 1)  # they shrink, as tied cells would swing to and fro
NOISE = 0.02  # of a unit


class Relaxation(NamedTuple):
    counts: Floats
    multipliers: Floats


def relax(lattice: Lattice, multipliers: Floats, clock: Clock) -> Relaxation | None:
    """The optimum, from any guess at the multipliers. None if nothing is feasible."""
    rows = lattice.polytope
    multipliers = _with_valid_signs(multipliers, np.isfinite(rows.low), np.isfinite(rows.high))
    base = _good_start(lattice, multipliers, clock)
    per_row, points, listed = FIRST_PER_ROW, [], np.zeros(len(base), bool)
    entering = _cheapest(lattice, base, multipliers, per_row)
    for _ in range(MAX_ROUNDS):
        clock.check()
        points.append(breakpoints(rows, np.flatnonzero(entering), base[entering, None] + (-1, 0, 1)))
        listed |= entering
        segments = Segments(lattice, points, base, multipliers)
        # A long segment is charged as its middle unit, and an endless one enough to keep the program bounded.
        endless = np.maximum(np.log(2 * segments.start + 2), segments.log_rates + 1)
        middle = np.log((segments.start + segments.end + 1) / 2)
        costs = segments.costs(np.where(np.isinf(segments.end), endless, middle))
        optimum = LinearSolver(segments.polytope, clock, rescale=False, **HIGHS_OPTIONS).minimise(costs)
        if optimum.status == "infeasible":
            if (listed | (rows.lower == rows.upper)).all():
                return None
            per_row *= 3
            entering = _cheapest(lattice, base, multipliers, per_row) & ~listed
            continue
        if optimum.status != "optimal":
            break
        found = _cleaned(rows, segments.counts(optimum.point), multipliers + optimum.duals / COST_SCALE)
        round_off = ROUNDING * (np.abs(lattice.log_prior) + abs(lattice.columns) @ np.abs(found.multipliers))
        unsettled = np.minimum(*_step_costs(lattice, *found)) < -TIE - round_off
        if not unsettled.any():
            return found
        moved = np.flatnonzero(listed & (unsettled | (found.counts != base)))
        multipliers, base = found.multipliers, np.floor(found.counts)
        # Far from its best, a column gets there by steps of at most a doubling.
        now = base[moved]
        wanted = np.minimum(lattice.best_counts(lattice.log_rates(multipliers))[moved], 2 * now + 1)
        points.append(breakpoints(rows, moved, np.column_stack([now, wanted, np.floor((wanted + now) / 2)])))
        entering = unsettled & (listed | _cheapest(lattice, base, multipliers, per_row))
    raise ConvergenceError(
        f"The linear programs for whole numbers did not settle. Instead, {round_instead()}."
    )


def _cleaned(rows: Polytope, counts: Floats, multipliers: Floats) -> Relaxation:
    """Without the solver's round-off: near-whole counts are whole, and a slack row has no multiplier."""
    counts = np.where(np.abs(counts - np.rint(counts)) <= WHOLE, np.rint(counts), counts)
    values = rows.matrix @ counts
    round_off = UNIT_ROUND_OFF + EPSILON * (abs(rows.matrix) @ counts)
    at_low, at_high = values <= rows.low + round_off, values >= rows.high - round_off
    exact = rows.low == rows.high
    return Relaxation(counts, _with_valid_signs(multipliers, at_low | exact, at_high | exact))


def _with_valid_signs(multipliers: Floats, may_fall: Bools, may_rise: Bools) -> Floats:
    return np.where(np.where(multipliers > 0, may_rise, may_fall), multipliers, 0.0)


def _step_costs(lattice: Lattice, counts: Floats, multipliers: Floats) -> tuple[Floats, Floats]:
    """What a unit more and a unit less would cost each column, at these prices."""
    rows, log_rates = lattice.polytope, lattice.log_rates(multipliers)
    more = np.where(counts < rows.upper, np.log(np.floor(counts) + 1) - log_rates, np.inf)
    less = np.where(counts > rows.lower, log_rates - np.log(np.maximum(np.ceil(counts), 1)), np.inf)
    return more, less


def _cheapest(lattice: Lattice, counts: Floats, multipliers: Floats, per_row: int) -> Bools:
    """The columns that are among the cheapest to raise, or to lower, in some row."""
    matrix = lattice.polytope.matrix
    lengths = np.diff(matrix.indptr)
    if per_row >= lengths.max(initial=0):
        return lattice.polytope.lower < lattice.polytope.upper
    row = np.repeat(np.arange(len(lengths)), lengths)
    leading = np.arange(matrix.nnz) - matrix.indptr[row] < per_row
    shuffled = np.random.default_rng(0).permutation(len(counts))  # or tied rows take the same columns
    chosen = np.zeros(len(counts), dtype=bool)
    for costs in _step_costs(lattice, counts, multipliers):
        by_rank = shuffled[np.argsort(costs[shuffled])]
        ranks = np.empty_like(by_rank)
        ranks[by_rank] = np.arange(len(counts))
        best = by_rank[np.sort(row * len(counts) + ranks[matrix.indices])[leading] % len(counts)]
        chosen[best[np.isfinite(costs[best])]] = True
    return chosen


def _good_start(lattice: Lattice, multipliers: Floats, clock: Clock) -> Floats:
    """Counts that nearly meet the rows. The multipliers move in place, by a Newton step for each row, block by block.

    Those of the real answer are off, as each cell loses its fraction. The new ones only shorten the linear
    programs' work, so a little noise may keep tied cells from moving as one.
    """
    polytope, log_rates = lattice.polytope, lattice.log_rates(multipliers)
    noise = np.random.default_rng(0).uniform(-NOISE, NOISE, len(log_rates))
    noise[np.diff(lattice.columns.indptr) == 0] = 0  # no row would put such a column right
    log_rates += noise / (lattice.best_counts(log_rates) + 1)
    blocks = [(rows, polytope.matrix[rows].tocoo()) for rows in lattice.blocks]
    for share, (rows, entries) in product(STEP_SHARES, blocks):
        clock.check()
        row, column, own = entries.row, entries.col, multipliers[rows]
        slopes = entries.data / lattice.weights[column]
        low = polytope.low[rows]
        high = polytope.high[rows]
        terms = entries.data * lattice.best_counts(log_rates[column], column)
        values = np.bincount(row, terms, len(own)).astype(float)
        stiffness = np.bincount(row, slopes * terms, len(own))
        excess = values - anchors(own, values, low, high)
        overlap = np.bincount(column).max(initial=1)  # rows that overlap each take a part of their step
        step = share * excess / np.maximum(stiffness + np.abs(excess), 1) / overlap
        # The multiplier of an inequality stops at 0, where its target changes.
        step = np.where((low < high) & (own * (own + step) < 0), -own, step)
        own += step
        np.subtract.at(log_rates, column, slopes * step[row])
    return lattice.best_counts(log_rates)
