"""The squared distance of vectors from the row space of a sparse matrix B whose rows have length 1."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular
from scipy.sparse.linalg import lsqr

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse
from maxent_cvx.core.tolerances import DEPENDENT, ROUNDING
from maxent_cvx.errors import ConvergenceError

WORKING_SIZE = 1 << 22  # numbers held at a time


def projected(rows: Sparse, disjoint: Bools, vectors: Sparse) -> Floats:
    """The squared length of each vector's projection. The `disjoint` rows E share no column, so are orthonormal.

    With the other rows F and W = F Eᵀ, the rows F − W E are orthogonal to E, with the Gram matrix
    F Fᵀ − W Wᵀ = Rᵀ R. So a vector with the products e and f gives |e|² + (f − W e)ᵀ (RᵀR)⁻¹ (f − W e).
    """
    others = rows[~disjoint]
    by_column = rows[disjoint].T.tocsr(), others.T.tocsr()
    overlap, gram = ((others @ columns).toarray() for columns in by_column)
    along, across = (vectors @ columns for columns in by_column)
    lengths = squared_lengths(along)
    gram -= overlap @ overlap.T
    if gram.diagonal().max(initial=0) <= DEPENDENT:
        return lengths
    root, order, rank, _ = lapack.dpstrf(gram.T, tol=DEPENDENT, overwrite_a=True)
    kept, root = order[:rank] - 1, np.triu(root[:rank, :rank])
    overlap, across = overlap[kept], across[:, kept]
    # Where the vectors are many and each meets few rows, as cells do, pairs of entries are looked up.
    if len(lengths) > rank > 7 * _width(across) and _width(along) <= 1:
        return lengths + _by_pairs(root, overlap, along, across)
    step, turned = WORKING_SIZE // rank, np.ascontiguousarray(overlap.T)
    for start in range(0, len(lengths), step):
        part = slice(start, start + step)
        rest = across[part].toarray() - along[part] @ turned
        lengths[part] += np.square(solve_triangular(root, rest.T, trans="T", check_finite=False)).sum(axis=0)
    return lengths


def _by_pairs(root: Floats, overlap: Floats, along: Sparse, across: Sparse) -> Floats:
    inverse = lapack.dpotri(root)[0]
    inverse += np.triu(inverse, 1).T
    overlap = overlap if overlap.size else np.zeros((len(root), 1))  # E may have no rows
    mixed, (e, r) = inverse @ overlap, _entry(along, 0)
    lengths = e**2 * np.einsum("ij,ij->j", overlap, mixed)[r]
    entries = [_entry(across, k) for k in range(_width(across))]
    for k, (f, i) in enumerate(entries):
        earlier = sum(g * inverse[i, j] for g, j in entries[:k])
        lengths += f * (f * inverse.diagonal()[i] + 2 * (earlier - e * mixed[i, r]))
    return np.asarray(lengths)


def _width(matrix: Sparse) -> int:
    return int(np.diff(matrix.indptr).max(initial=0))


def _entry(matrix: Sparse, k: int) -> tuple[Floats, Ints]:
    """The value and the column of each row's k-th entry. Both are 0 in a shorter row."""
    places = np.where(k < np.diff(matrix.indptr), matrix.indptr[:-1] + k, -1)
    return np.append(matrix.data, 0)[places], np.append(matrix.indices, 0)[places]


def squared_lengths(rows: Sparse) -> Floats:
    squares = sparse.csr_array((np.square(rows.data), rows.indices, rows.indptr), rows.shape)
    return np.asarray(squares @ np.ones(rows.shape[1]))


def remainder(matrix: Sparse, vector: Floats) -> Floats:
    """What is left of a vector after its projection, by iteration. It needs no Gram matrix and cancels no digits."""
    if not matrix.shape[0]:
        return vector
    weights, reason, *_ = lsqr(matrix.T, vector, atol=ROUNDING, btol=ROUNDING, conlim=0, iter_lim=20_000)
    if reason == 7:  # LSQR's code for its limit on steps
        raise ConvergenceError(
            "The standard deviation did not converge, as the binding constraints are nearly dependent. Leave "
            "out those that repeat what the others say."
        )
    return np.asarray(vector - matrix.T @ weights)
