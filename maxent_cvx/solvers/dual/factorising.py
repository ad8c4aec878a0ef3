"""Solves of (H + ridge)·p = given on the free rows, each row scaled to a unit diagonal."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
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


class SparseSolver:
    """Exact for independent blocks and where the factors stay thin, else multigrid.

    An order for the rows costs as much to find as the factors do, so it is kept for these free rows.
    """

    def __init__(self, free: Bools, null_vector: Floats | None) -> None:
        self.free, self._rows, self._null_vector = free.copy(), np.flatnonzero(free), null_vector
        self._method: str | None = None

    def factorised(self, matrix: Sparse, ridge: Floats) -> Solve | None:
        """None if no method suits. The matrix must store its whole diagonal."""
        from scipy.sparse.csgraph import connected_components
        from scipy.sparse.linalg import splu

        scaled, rows = _principal(matrix, self._rows), self._rows
        own = np.arange(len(rows), dtype=scaled.indices.dtype).repeat(np.diff(scaled.indptr))
        is_diagonal = own == scaled.indices
        scale = 1 / np.sqrt(np.maximum(scaled.data[is_diagonal], 0) + ridge[rows])
        scaled.data *= scale[scaled.indices] * scale[own]
        scaled.data[is_diagonal] = 1 + LAST_TOLERANCE
        if self._method is None:
            labels = connected_components(scaled, connection="strong")[1]
            if np.square(np.bincount(labels)).sum() <= min(scaled.nnz / DENSE_FROM, MOST_FILL):
                return _placed(_block_solver(scaled, labels), rows, scale)
            order, self._method = _banded(scaled, self._null_vector is not None)
            scaled = _principal(scaled, order)
            rows = rows[order]
            scale = scale[order]
            self._rows = rows
        if self._method == "multigrid" and self._null_vector is not None:
            return _placed(_multigrid(scaled, self._null_vector[rows] / scale), rows, scale)
        if self._method == "none":
            return None
        factors = splu(scaled.T, self._method, 0, options={"SymmetricMode": True})
        self._rows, self._method = rows[np.argsort(factors.perm_c)], "NATURAL"
        return _placed(factors.solve, rows, scale)


def _banded(matrix: Sparse, is_laplacian: bool) -> tuple[Ints, str]:
    """An order that keeps linked rows close, and what then suits: an ordering of SuperLU's, "multigrid" or "none"."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    count = matrix.shape[0]
    is_long = np.diff(matrix.indptr) > np.sqrt(10 * count)
    short, long = np.flatnonzero(~is_long), np.flatnonzero(is_long)
    order = np.append(
        short[reverse_cuthill_mckee(_principal(matrix, short) if long.size else matrix, True)], long
    )
    places = np.argsort(order).astype(matrix.indices.dtype)
    envelope = (places - np.minimum.reduceat(places[matrix.indices], matrix.indptr[:-1])).sum(dtype=float)
    # A mesh has a band about as wide as the root of its size. Rows that are linked at random have no band.
    if is_laplacian and count > MULTIGRID_FROM and 100 * count < envelope < 30 * count**1.5:
        return order, "multigrid"
    return order, "none" if envelope > MOST_FILL else "NATURAL" if long.size else "MMD_AT_PLUS_A"


def _principal(matrix: Sparse, rows: Ints) -> Sparse:
    """matrix[rows][:, rows], which for a permutation is only a renaming of the columns."""
    picked = matrix[rows]
    if len(rows) < matrix.shape[0]:
        return picked[:, rows]
    columns = np.argsort(rows).astype(picked.indices.dtype)[picked.indices]
    return sparse.csr_array((picked.data, columns, picked.indptr), matrix.shape)


def _block_solver(matrix: Sparse, labels: Ints) -> Solve:
    """Independent blocks, those of one size together."""
    sizes = np.bincount(labels)[labels]
    order, groups = np.lexsort((labels, sizes)), []
    for size in np.unique(sizes):
        rows = order[sizes[order] == size]
        entries, blocks = _principal(matrix, rows).tocoo(), np.zeros((len(rows), size))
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
    """Two partitions of a sparse table give the Laplacian of a graph, which smoothed aggregation suits.

    The few other rows, on which the null vector is 0, are left to their diagonal.
    """
    import pyamg

    if not null_vector.all():
        mesh, others = np.flatnonzero(null_vector), null_vector == 0
        solve = _placed(_multigrid(_principal(matrix, mesh), null_vector[mesh]), mesh, np.ones(1))
        return lambda given: solve(given) + others * given
    compact = sparse.csr_array((matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)))
    # For the first level, and for the others. The default estimates a spectral radius at random.
    smoothing = [("jacobi", {"weighting": "local"}), ("energy", {"maxiter": 2, "weighting": "diagonal"})]
    levels = pyamg.smoothed_aggregation_solver(
        compact,
        null_vector[:, None],
        smooth=smoothing,
        improve_candidates=None,
        strength=("symmetric", {"theta": 0.03}),
        max_coarse=300,
        presmoother=("gauss_seidel", {"sweep": "forward"}),
        postsmoother=("gauss_seidel", {"sweep": "backward"}),
    )
    for level in levels.levels[:-1]:  # as blocks of one entry, they would be several times slower
        level.A, level.P, level.R = (sparse.csr_array(each) for each in (level.A, level.P, level.R))
    return levels.aspreconditioner().matvec  # type: ignore[no-any-return]


def _placed(solve: Solve, rows: Ints, scale: Floats) -> Solve:
    def solved(given: Floats) -> Floats:
        found = np.zeros(len(given))
        found[rows] = scale * solve(scale * given[rows])
        return found

    return solved
