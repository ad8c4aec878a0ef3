"""Mend the sums that the network could not hold, by changing the direction in which some cells are rounded."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from maxent_cvx.analysis.integers.solvers import Search, search
from maxent_cvx.analysis.lp import Polytope
from maxent_cvx.analysis.rounding.sums import Sums
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.program import join
from maxent_cvx.solvers.control import Clock

SEARCH_SECONDS = 30.0
CELLS_PER_UNIT = 16  # the cells that are first set free for each unit by which a sum is off
CELLS_PER_SUM = 2


def repair(
    families: list[Sums], cells: Floats, rounded: Floats, positions: Ints, rng: np.random.Generator
) -> Search:
    """Search ever larger random samples of the cells with fractions. The point found is the whole table."""
    matrix = sparse.vstack([sums.operator.matrix() for sums in families], format="csr")
    low, high = join([sums.low for sums in families]), join([sums.high for sums in families])
    values, matrix = matrix @ rounded, matrix[:, positions]
    misses = np.abs(values - np.clip(values, low, high))
    shares = (CELLS_PER_SUM + CELLS_PER_UNIT * misses) / np.maximum(np.diff(matrix.indptr), 1)
    chances, matrix = matrix.T @ (shares * (np.isfinite(low) | np.isfinite(high))), matrix.tocsc()
    flips = np.where(rounded[positions] > cells[positions], -1.0, 1.0)
    luck, clock = rng.random(len(positions)), Clock(SEARCH_SECONDS)
    while True:
        free = np.flatnonzero(luck < chances)
        everything = len(free) == np.count_nonzero(chances)
        steps = sparse.csr_array(matrix[:, free] @ sparse.diags_array(flips[free]))
        polytope = Polytope(steps, low - values, high - values, np.zeros(len(free)), np.ones(len(free)))
        patience = clock if everything else Clock(clock.remaining / 4)
        found = (
            search(polytope, np.zeros(len(free)), len(free), patience) if len(free) else Search(None, True)
        )
        if found.point is not None:
            mended = rounded.copy()
            mended[positions[free]] += flips[free] * found.point
            return Search(mended, True)
        if everything:
            return found
        chances *= 4
