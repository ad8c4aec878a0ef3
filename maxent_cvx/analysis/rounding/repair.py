"""Mend the hard sums by branch and bound, on ever larger samples of the cells. On all of them it is a proof."""

from __future__ import annotations

import numpy as np

from maxent_cvx.analysis.integers.branching import SearchBudget
from maxent_cvx.analysis.rounding.draw import Draw
from maxent_cvx.core.standard_form import Polytope
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import Status

CELLS_PER_UNIT = 16  # that are first set free for each unit by which a sum is off
CELLS_ANYWHERE = 200


def repair(draw: Draw, rng: np.random.Generator) -> Status:
    """The draw is mended in place if the status is "optimal"."""
    hard, budget = np.flatnonzero(draw.hard), SearchBudget(Clock())
    lots = draw.lots(CELLS_PER_UNIT * np.ceil(np.abs(draw.misses)) * draw.hard, CELLS_ANYWHERE, rng)
    order, count = np.argsort(lots), int(np.count_nonzero(lots < 1)) + 1
    while budget.left > 0:
        free, everything, count = order[:count], count >= len(order), 3 * count
        flips = draw.flips(free).T.tocsr()
        rows = hard[(np.diff(flips.indptr)[hard] > 0) | (draw.misses[hard] != 0)]
        low, high = ((side - draw.values)[rows] for side in (draw.low, draw.high))
        polytope = Polytope(flips[rows], low, high, np.zeros(len(free)), np.ones(len(free)))
        # The first table found will do. The costs steer the search to one that undoes little of the draw.
        costs = 2 - draw.moved[free]
        found = budget.search(polytope, costs, len(free), brief=not everything, mip_rel_gap=1.0)
        if found.point is not None:
            draw.flip(free[found.point > 0], flips @ found.point)
            return "optimal"
        if everything:
            return found.status
    return "limit"
