"""How far vectors lie from the space that some sparse rows span: by a dense factorisation, or by iteration."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.tolerances import AGREEING, DEPENDENT, HALF_DIGITS, RIDGE
from maxent_cvx.errors import ConvergenceError, ModelError
from maxent_cvx.solvers.dual.factorising import MOST_FILL, Solve, SparseSolver

MAX_GRAM = 50_000_000  # the rows × those of them that are not `disjoint`
MAX_ITERATED = 100  # vectors, past that limit
REFINING_WORK = 20_000_000  # vectors × nonzeros
PLAIN_STEPS, MAX_STEPS = 80, 20_000  # of the iteration for one vector: with no preconditioner, and in all
FLOPS_PER_NONZERO = 300  # dense operations that take as long as one nonzero does in a step
WORKING_SIZE = 1 << 22  # numbers held at a time


@dataclass(eq=False)
class RowSpace:
    """The rows have length 1, and the `disjoint` ones share no column. `null_vector` may be a y with yᵀ rows ≈ 0."""

    rows: Sparse
    disjoint: Bools
    null_vector: Floats | None
    _is_slow: bool = False

    def squared_distances(self, vectors: Sparse, lengths: Floats) -> Floats:
        """`lengths` are the vectors' squared lengths."""

        def iterated(distances: Floats, some: Ints, steps: int = MAX_STEPS) -> Floats:
            for k in some:
                distances[k] = np.square(self.remainder(vectors[[k]].toarray()[0], steps)).sum()
            return distances

        count = len(self.disjoint)
        outside = int(np.count_nonzero(~self.disjoint))
        asked = np.flatnonzero(lengths)
        gram, step_work = outside * count, max(self.rows.nnz, 20_000)
        if gram > MAX_GRAM:
            if len(asked) > MAX_ITERATED:
                raise ModelError(
                    f"With {count:,} binding constraints, 'std' takes up to {MAX_ITERATED} entries at a time, "
                    f"and this expression has {len(asked):,}. Ask for fewer, as with 'cells' and its 'where'."
                )
            return iterated(np.zeros_like(lengths), asked)
        # For a few vectors, iteration gets the time that the factorisation would take.
        steps = outside * gram // (FLOPS_PER_NONZERO * step_work * max(len(asked), 1))
        if steps >= PLAIN_STEPS:
            with suppress(ConvergenceError):
                return iterated(np.zeros_like(lengths), asked, steps)
        distances = lengths - _projected(self.rows, self.disjoint, vectors)
        inexact = np.flatnonzero((distances <= HALF_DIGITS * lengths) & (lengths > 0))
        if len(inexact) * step_work > REFINING_WORK:
            return np.where(distances < DEPENDENT * lengths, 0, distances)
        return iterated(distances, inexact)

    def remainder(self, vector: Floats, steps: int = MAX_STEPS) -> Floats:
        """What is left of a vector after its projection, by conjugate gradients, which cancel no digits."""
        rows = self.rows
        columns = self.rows.T
        least = DEPENDENT**2 * (vector @ vector)
        direction, last = np.zeros(len(self.disjoint)), np.inf
        for step in range(steps):
            products, length = rows @ vector, vector @ vector
            if length <= least or products @ products <= AGREEING**2 * length:
                return vector
            if step == PLAIN_STEPS and not self._is_slow:
                self._is_slow, last = True, np.inf
            weights = self._preconditioner(products) if self._is_slow else products
            direction = weights + products @ weights / last * direction
            last = products @ weights
            change = columns @ direction
            vector = vector - (change @ vector) / (change @ change) * change
        raise ConvergenceError(
            "The standard deviation did not converge, as the binding constraints are nearly dependent. Leave "
            "out those that repeat what the others say."
        )

    @cached_property
    def _preconditioner(self) -> Solve:
        """Rows that are linked only to their neighbours take ever more steps, but have a thin factorisation."""
        count, solve = len(self.disjoint), None
        if np.square(np.bincount(self.rows.indices), dtype=float).sum() <= 2 * MOST_FILL:
            gram = sparse.csr_array(self.rows @ self.rows.T)
            solve = SparseSolver(np.ones(count, bool), self.null_vector).factorised(
                gram, np.full(count, RIDGE)
            )
        return solve or np.asarray


def _projected(rows: Sparse, disjoint: Bools, vectors: Sparse) -> Floats:
    """The squared length of each vector's projection on rows of length 1. The `disjoint` rows E are orthonormal.

    With the other rows F and W = F Eᵀ, the rows F − W E are orthogonal to E, with the Gram matrix
    F Fᵀ − W Wᵀ = Rᵀ R. So a vector with the products e and f gives |e|² + (f − W e)ᵀ (RᵀR)⁻¹ (f − W e).
    """
    others = rows[~disjoint]
    by_column = [part.T.tocsr() for part in (rows[disjoint], others)]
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
    count = rows.shape[0]
    return np.bincount(np.arange(count).repeat(np.diff(rows.indptr)), rows.data**2, count).astype(float)
