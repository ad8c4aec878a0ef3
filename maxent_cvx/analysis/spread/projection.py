"""The squared distance of vectors from the row space of a sparse matrix B whose rows have length 1."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular
from scipy.sparse.linalg import lsqr

from maxent_cvx.arrays import Floats, Ints, Sparse
from maxent_cvx.core.tolerances import DEPENDENT, ROUNDING
from maxent_cvx.errors import ConvergenceError

WORKING_SIZE = 1 << 22  # numbers held at a time


class Projection:
    """B is given as rows E with no column in common, which are orthonormal already, and the other rows F.

    With W = F Eᵀ, the rows F − W E are orthogonal to E, and have the Gram matrix F Fᵀ − W Wᵀ = Rᵀ R.
    """

    def __init__(self, disjoint: Sparse, others: Sparse) -> None:
        overlap = (others @ disjoint.T).toarray()
        gram = (others @ others.T).toarray() - overlap @ overlap.T
        kept, self._root = np.zeros(0, np.intp), np.zeros((0, 0))
        if gram.diagonal().max(initial=0) > DEPENDENT:
            root, order, rank, _ = lapack.dpstrf(gram.T, tol=DEPENDENT, overwrite_a=True)
            kept, self._root = order[:rank] - 1, np.triu(root[:rank, :rank])
        self._disjoint, self._others, self._overlap = disjoint, others[kept], overlap[kept]

    def lengths(self, vectors: Sparse) -> Floats:
        """The squared length of each row's projection."""
        along, across = vectors @ self._disjoint.T, vectors @ self._others.T
        lengths, rank = np.asarray(along.power(2).sum(axis=1), float), len(self._root)
        step, overlap = WORKING_SIZE // max(rank, 1), np.ascontiguousarray(self._overlap.T)
        for start in range(0, len(lengths) if rank else 0, step):
            part = slice(start, start + step)
            rest = across[part].toarray() - along[part] @ overlap
            rest = solve_triangular(self._root, rest.T, trans="T", check_finite=False)
            lengths[part] += np.square(rest).sum(axis=0)
        return lengths

    def leverages(self) -> Floats:
        """The same for every unit vector: the diagonal of the projection."""
        columns, rank = sparse.csr_array(self._others.T), len(self._root)
        size, width = columns.shape[0], int(np.diff(columns.indptr).max(initial=0))
        if 50 * width**2 >= rank**2:  # looking up pairs gains nothing over products of whole matrices
            return self.lengths(sparse.eye_array(size, format="csr"))
        # A column with e in row r of E and the entries f in F gives e² + (f − e Wᵣ)ᵀ (RᵀR)⁻¹ (f − e Wᵣ).
        inverse = lapack.dpotri(self._root)[0]
        inverse += np.triu(inverse, 1).T
        mixed = inverse @ self._overlap
        entries = self._disjoint.tocoo()
        e, r = np.zeros(size), np.zeros(size, np.intp)
        e[entries.col], r[entries.col] = entries.data, entries.row
        leverages = e**2 * (1 + np.einsum("ij,ij->j", self._overlap, mixed))[r]
        earlier: list[tuple[Floats, Ints]] = []
        for k in range(width):
            places = np.minimum(columns.indptr[:-1] + k, columns.nnz - 1)
            f, i = columns.data[places] * (k < np.diff(columns.indptr)), columns.indices[places]
            leverages += f * (f * inverse[i, i] - 2 * e * mixed[i, r])
            for g, j in earlier:
                leverages += 2 * f * g * inverse[i, j]
            earlier.append((f, i))
        return np.asarray(leverages)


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
