"""Exact solves of (H + ridge)·p = given on the free rows, each row scaled to a unit diagonal."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse

MOST_FILL = 30_000_000  # entries of a sparse factor

Solve = Callable[[Floats], Floats]


def dense_solver(matrix: Floats, ridge: Floats, free: Bools) -> Solve:
    from scipy.linalg import lapack

    rows = np.flatnonzero(free)
    scale = 1 / np.sqrt(np.maximum(matrix[rows, rows], 0) + ridge[rows])
    extra = 0.0
    while True:
        scaled = matrix * scale if len(rows) == len(free) else matrix[rows][:, rows] * scale
        scaled *= scale[:, None]
        np.fill_diagonal(scaled, 1 + extra)
        factor, failed = lapack.dpotrf(scaled.T, lower=True, clean=False, overwrite_a=True)
        if not failed or extra > 1:
            break
        extra = max(100 * extra, 1e-14)  # rounding has made repeated rows indefinite
    return _placed(lambda given: lapack.dpotrs(factor, given, lower=True)[0], rows, scale)


def band_solver(matrix: Sparse, ridge: Floats, free: Bools) -> Solve | None:
    """For rows that form chains or separate clusters, apart from a few long ones. None if the factor would fill."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    is_long = np.diff(matrix.indptr) > np.sqrt(10 * len(free))
    short, long = np.flatnonzero(free & ~is_long), np.flatnonzero(free & is_long)
    rows = np.append(short[reverse_cuthill_mckee(matrix[short][:, short], symmetric_mode=True)], long)
    scale = 1 / np.sqrt(np.maximum(matrix.diagonal()[rows], 0) + ridge[rows])
    scaling = sparse.diags_array(scale)
    scaled = scaling @ matrix[rows][:, rows] @ scaling
    scaled = sparse.csc_array(scaled + sparse.diags_array(1 + 1e-13 - scaled.diagonal()))
    if (np.arange(len(rows)) - np.minimum.reduceat(scaled.indices, scaled.indptr[:-1])).sum() > MOST_FILL:
        return None
    return _placed(splu(scaled, permc_spec="NATURAL", diag_pivot_thresh=0).solve, rows, scale)


def _placed(solve: Solve, rows: Ints, scale: Floats) -> Solve:
    def solved(given: Floats) -> Floats:
        found = np.zeros(len(given))
        found[rows] = scale * solve(scale * given[rows])
        return found

    return solved
