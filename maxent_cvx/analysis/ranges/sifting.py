"""Sifting, for a linear program with far more columns than rows: HiGHS sees only those that its duals ask for."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Floats
from maxent_cvx.core.standard_form import Polytope
from maxent_cvx.core.tolerances import LP_TOLERANCE
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import LinearSolver, Optimum

PENALTY = 1e3  # for missing a row. With costs of at most 1, a true dual is seldom larger
PER_ROW = 3  # columns that join in each round
ITERATIONS_PER_ROW = 100  # over all rounds. It usually takes about 25, but a degenerate program can stall
MOST_SHARE = 0.15  # of the columns. If more are needed, as when most end at their caps, sifting gains nothing


def sifted(polytope: Polytope, cost: Floats) -> Optimum | None:
    """The optimum of a scaled polytope and cost, or None if it was not found this way.

    The columns left out stay at their lower bounds. Once none of them has a negative reduced cost, and no row is
    missed, the duals prove the optimum for all.
    """
    matrix, by_column, count = polytope.matrix, polytope.matrix.T.tocsr(), len(polytope.low)
    start, room, stretch = matrix @ polytope.lower, polytope.upper - polytope.lower, sparse.eye_array(count)
    misses = sparse.hstack([stretch, -stretch], format="csr"), polytope.low - start, polytope.high - start
    first = Polytope(*misses, np.zeros(2 * count), np.full(2 * count, np.inf))
    solver = LinearSolver(first, Clock(), rescale=False)
    most = ITERATIONS_PER_ROW * (count + 50)
    # The first columns are random: they soon meet the rows, and so give duals that mean something.
    working, reduced = np.zeros(0, np.intp), -1 - np.random.default_rng(0).random(len(cost))
    while (joining := np.flatnonzero(reduced < -LP_TOLERANCE)).size:
        if len(joining) > (wanted := len(working) // 8 + PER_ROW * count):
            joining = joining[np.argpartition(reduced[joining], wanted)[:wanted]]
        working = np.append(working, joining)
        if len(working) > MOST_SHARE * len(cost) + 20 * count:
            return None
        solver.add_columns(by_column[joining], np.zeros(len(joining)), room[joining])
        found = solver.minimise(
            np.append(np.full(2 * count, PENALTY), cost[working]), most - solver.iterations
        )
        if found.status != "optimal":
            return None
        reduced = cost + by_column @ found.duals
        reduced[working] = 0
    if not working.size or found.point[: 2 * count].max() > LP_TOLERANCE:
        return None
    point = polytope.lower.copy()
    point[working] += found.point[2 * count :]
    return Optimum("optimal", float(cost @ point), point, found.duals)
