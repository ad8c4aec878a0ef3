"""Sifting, for a linear program with far more columns than rows: HiGHS sees only those that its duals ask for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Floats, sparse
from maxent_cvx.core.priors import LogPrior
from maxent_cvx.core.standard_form import Polytope, StandardForm
from maxent_cvx.core.tolerances import LP_TOLERANCE
from maxent_cvx.progress import Progress
from maxent_cvx.solvers import dual
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import LinearSolver

PENALTY = 1e3  # for missing a row. With costs of at most 1, a true dual is seldom larger
PER_ROW = 5  # columns that join in each round
ITERATIONS_PER_ROW = 100  # over all rounds. It usually takes under 25, but a degenerate program can stall
MOST_SHARE = 0.15  # of the columns. If more are needed, as when most end at their caps, sifting gains nothing
STEEPNESS = 50  # the fall in ln q for each standard deviation of the cost
ROUGHLY = 0.01  # the share by which the table that picks the first columns may miss a row


def sifted(form: StandardForm, cost: Floats, clock: Clock) -> Floats | None:
    """The point of least cost, or None if it was not found this way.

    The columns left out stay at their lower bounds. Once none of them has a negative reduced cost, and no row is
    missed, the duals prove the optimum for all.
    """
    scaled, sizes, count = form.scaled(), form.scales[1], len(form.low)
    by_column = scaled.matrix.T.tocsr()
    start = scaled.matrix @ scaled.lower
    stretch = sparse.eye_array(count)
    misses = sparse.hstack([stretch, -stretch], format="csr"), scaled.low - start, scaled.high - start
    first = Polytope(*misses, np.zeros(2 * count), np.full(2 * count, np.inf))
    solver = LinearSolver(first, clock, rescale=False)
    most = ITERATIONS_PER_ROW * (count + 50)
    # The first columns are drawn with chances that follow the cheap table, so that they soon meet the rows.
    lots = np.random.default_rng(0).random(len(cost))
    working = np.zeros(0, np.intp)
    reduced = -1 - (_cheap_table(form, cost, clock) - form.lower) / sizes / lots
    cost = cost * sizes / np.abs(cost * sizes).max()
    while (joining := np.flatnonzero(reduced < -LP_TOLERANCE)).size:
        if len(joining) > (wanted := len(working) // 8 + PER_ROW * (count + 1)):
            joining = joining[np.argpartition(reduced[joining], wanted)[:wanted]]
        working = np.append(working, joining)
        if len(working) > MOST_SHARE * len(cost) + 20 * count:
            return None
        solver.add_columns(by_column[joining], scaled.upper[joining] - scaled.lower[joining])
        costs = np.append(np.full(2 * count, PENALTY), cost[working])
        if (found := solver.minimise_sharply(costs, most - solver.iterations)).status != "optimal":
            return None
        in_use = np.abs(costs[found.point != 0]).max(initial=0) or 1.0
        reduced = (cost + by_column @ found.duals) / in_use
        reduced[working] = 0
    if not working.size or found.point[: 2 * count].max(initial=0) > LP_TOLERANCE:
        return None
    return form.lower + sizes * np.bincount(working, found.point[2 * count :], len(cost))


def _cheap_table(form: StandardForm, cost: Floats, clock: Clock) -> Floats:
    """The most likely table under a prior that falls steeply with the cost. Its large cells hold the optimum."""
    each = cost / form.copies
    logs = form.unfold @ (STEEPNESS * (each.min() - each) / (each.std() or 1))
    prior = LogPrior(np.where(form.column < 0, -np.inf, logs))
    program = replace(form.program, prior=prior, homogeneous=False, dispersion=None)
    for event in dual.attempts(program, None, dual.Monitor(clock, Progress("", False), ROUGHLY)):
        if not isinstance(event, dual.Stall):
            return form.mean(event.table.cells)
        if event.lasting:
            break
    return form.lower + form.scales[1]
