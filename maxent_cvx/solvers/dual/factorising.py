"""Solves of (H + ridge)·p = given on the free rows, each row scaled to a unit diagonal."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse
from maxent_cvx.core.parallel import serial_blas
from maxent_cvx.core.tolerances import LAST_TOLERANCE, ROUNDING

MOST_FILL = 30_000_000  # entries of the factors
MULTIGRID_FROM = 20_000  # rows
DENSE_FROM = 0.1  # the share of non-zeros in independent blocks from which they are factorised as dense ones

Solve = Callable[[Floats], Floats]


def cholesky(matrix: Floats) -> Floats:
    """The lower factor of a symmetric matrix, taken to have a unit diagonal."""
    from scipy.linalg import lapack

    extra = 0.0
    while True:
        np.fill_diagonal(matrix, 1 + extra)
        factor, failed = lapack.dpotrf(matrix.T, lower=True)
        if not failed or extra > 1:
            return factor  # type: ignore[no-any-return]
        extra = max(100 * extra, ROUNDING)  # round-off has made repeated rows indefinite


def inverse_factors(blocks: Floats, ridge: Floats) -> Floats:
    """For each of a stack of matrices, the R with RᵀR = (block + ridge)⁻¹. The stack is written over."""
    from scipy.linalg import lapack

    scale = 1 / np.sqrt(np.maximum(np.diagonal(blocks, axis1=1, axis2=2), 0) + ridge)
    blocks *= scale[:, :, None]
    blocks *= scale[:, None, :]
    with serial_blas():
        for block in blocks if blocks.size else ():
            block[...] = lapack.dtrtri(cholesky(block), lower=True, overwrite_c=True)[0]
    blocks *= scale[:, None, :]
    return blocks


def dense_solver(matrix: Floats, ridge: Floats, free: Bools) -> Solve:
    from scipy.linalg import lapack

    rows = np.flatnonzero(free)
    scale = 1 / np.sqrt(np.maximum(matrix[rows, rows], 0) + ridge[rows])
    scaled = matrix * scale if len(rows) == len(free) else matrix[rows][:, rows] * scale
    scaled *= scale[:, None]
    with serial_blas():
        factor = cholesky(scaled)
    return _placed(lambda given: lapack.dpotrs(factor, given, lower=True)[0], rows, scale)


def sparse_solver(matrix: Sparse, ridge: Floats, free: Bools, null_vector: Floats | None) -> Solve | None:
    """Exact for independent blocks and where the factors stay thin, else multigrid. None if neither suits."""
    from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    rows = np.flatnonzero(free)
    scale = 1 / np.sqrt(np.maximum(matrix.diagonal()[rows], 0) + ridge[rows])
    scaled = matrix[rows][:, rows]
    scaled.data *= scale[scaled.indices] * scale.repeat(np.diff(scaled.indptr))
    scaled = sparse.csr_array(scaled + sparse.diags_array(1 + LAST_TOLERANCE - scaled.diagonal()))
    labels = connected_components(scaled, directed=False)[1]
    if np.square(np.bincount(labels)).sum() <= min(scaled.nnz / DENSE_FROM, MOST_FILL):
        return _placed(_block_solver(scaled, labels), rows, scale)
    is_long = np.diff(scaled.indptr) > np.sqrt(10 * len(rows))
    short, long = np.flatnonzero(~is_long), np.flatnonzero(is_long)
    order = np.append(short[reverse_cuthill_mckee(scaled[short][:, short], symmetric_mode=True)], long)
    banded, rows, scale = scaled[order][:, order], rows[order], scale[order]
    envelope = (np.arange(len(rows)) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])).sum()
    # A mesh has a band about as wide as the root of its size. Rows that are linked at random have no band.
    if (
        null_vector is not None
        and len(rows) > MULTIGRID_FROM
        and 100 * len(rows) < envelope < 30 * len(rows) ** 1.5
    ):
        return _placed(_multigrid(banded, null_vector[rows] / scale), rows, scale)
    if envelope > MOST_FILL:
        return None
    ordering = "NATURAL" if long.size else "MMD_AT_PLUS_A"
    return _placed(splu(banded.T, ordering, 0, options={"SymmetricMode": True}).solve, rows, scale)


def _block_solver(matrix: Sparse, labels: Ints) -> Solve:
    """Independent blocks, those of one size together."""
    sizes = np.bincount(labels)[labels]
    order, groups = np.lexsort((labels, sizes)), []
    for size in np.unique(sizes):
        rows = order[sizes[order] == size]
        entries, blocks = matrix[rows][:, rows].tocoo(), np.zeros((len(rows), size))
        blocks[entries.row, entries.col % size] = entries.data
        groups.append((rows, inverse_factors(blocks.reshape(-1, size, size), np.zeros(1))))

    def solve(given: Floats) -> Floats:
        found = np.empty(len(given))
        for rows, factors in groups:
            found[rows] = np.vecmat(
                np.matvec(factors, given[rows].reshape(len(factors), -1)), factors
            ).ravel()
        return found

    return solve


def _multigrid(matrix: Sparse, null_vector: Floats) -> Solve:
    """Two partitions of a sparse table give the Laplacian of a graph, which smoothed aggregation suits."""
    import pyamg

    compact = sparse.csr_array((matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)))
    smoothing = ("jacobi", {"weighting": "local"})  # the default estimates a spectral radius at random
    levels = pyamg.smoothed_aggregation_solver(
        compact,
        null_vector[:, None],
        smooth=smoothing,
        improve_candidates=None,
        strength=("symmetric", {"theta": 0.03}),
        max_coarse=300,
    )
    return levels.aspreconditioner().matvec  # type: ignore[no-any-return]


def _placed(solve: Solve, rows: Ints, scale: Floats) -> Solve:
    def solved(given: Floats) -> Floats:
        found = np.zeros(len(given))
        found[rows] = scale * solve(scale * given[rows])
        return found

    return solved
