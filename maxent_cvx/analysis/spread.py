"""The spread around the answer x, whose covariance is about D − D Aᵀ (A D Aᵀ + V)⁺ A D.

A is the binding constraints, D is diag(φx), and V holds the variances of the measurements; for counts, φ = 1 and
V = 0. So the variance of c·x is the squared distance of [c√D, 0] from the row space of [A√D, √V], and nothing of
the size cells × cells is needed.
"""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.sparse.linalg import lsqr

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.certificate import RowValues
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.standard_form import standard_form
from maxent_cvx.core.tables import Answer
from maxent_cvx.core.tolerances import DEPENDENT, HALF_DIGITS, ROUNDING
from maxent_cvx.errors import ConvergenceError, ModelError

MAX_CELLS = 10_000_000
MAX_GRAM = 50_000_000  # the binding rows × those of them that are outside the largest margin
MAX_ITERATED = 100  # entries, past that limit
REFINING_WORK = 20_000_000  # entries × nonzeros
FEW_STEPS, MAX_STEPS = 20, 20_000  # of the iteration for one entry
FLOPS_PER_NONZERO = 2_000  # dense operations that take as long as one nonzero does in ten steps
WORKING_SIZE = 1 << 22  # numbers held at a time


def standard_deviation(program: Program, answer: Answer, operator: Operator) -> Floats:
    """The standard deviation of each row of the operator."""
    if program.custom:
        raise ModelError("std() takes no custom constraints. State them with linear() or dot().")
    if program.layout.size > MAX_CELLS:
        raise ModelError(
            f"std() takes up to {MAX_CELLS:,} cells, and this table has {program.layout.size:,}. Use a sparse "
            "prior, or fewer labels."
        )
    answer = answer.real or answer
    root, rows = _square_roots(program, answer.table.cells)
    binding, disjoint = _binding_rows(program, answer, rows)
    vectors = root if operator.is_cells else sparse.csr_array(operator.matrix() @ root)
    unconstrained = _squared_lengths(vectors)
    variances = _variances(binding, disjoint, vectors, unconstrained)
    if program.homogeneous and program.total_block is None:
        variances += _from_free_total(binding, root, vectors, answer.table.total)
    return np.sqrt(np.where(variances > DEPENDENT**2 * unconstrained, variances, 0.0))


def _variances(binding: Sparse, disjoint: Bools, vectors: Sparse, unconstrained: Floats) -> Floats:
    """The squared length of each vector's part outside the binding rows: by a factorisation, or by iteration."""

    def iterated(variances: Floats, rows: Ints, steps: int = MAX_STEPS) -> Floats:
        for row in rows:
            variances[row] = np.square(_remainder(binding, vectors[[row]].toarray()[0], steps)).sum()
        return variances

    outside, asked = int(np.count_nonzero(~disjoint)), np.flatnonzero(unconstrained)
    gram, step_work = outside * len(disjoint), max(binding.nnz, 20_000)
    if gram > MAX_GRAM:
        if len(asked) > MAX_ITERATED:
            raise ModelError(
                f"With {binding.shape[0]:,} binding constraints, std() takes up to {MAX_ITERATED} entries at a time, "
                f"and this expression has {len(asked):,}. Ask for fewer, as with cells(where=mask)."
            )
        return iterated(np.zeros_like(unconstrained), asked)
    # For a few entries, iteration gets a tenth or so of the time that the factorisation would take.
    if (steps := outside * gram // (FLOPS_PER_NONZERO * step_work * max(len(asked), 1))) >= FEW_STEPS:
        with suppress(ConvergenceError):
            return iterated(np.zeros_like(unconstrained), asked, steps)
    variances = unconstrained - _projected(binding, disjoint, vectors)
    inexact = np.flatnonzero((variances <= HALF_DIGITS * unconstrained) & (unconstrained > 0))
    if len(inexact) * step_work > REFINING_WORK:
        return np.where(variances < DEPENDENT * unconstrained, 0, variances)
    return iterated(variances, inexact)


def _is_at(values: Floats, bound: Floats, sizes: Floats) -> Bools:
    return np.asarray(np.abs(values - bound) <= HALF_DIGITS * sizes)


def _square_roots(program: Program, cells: Floats) -> tuple[Sparse, Sparse]:
    """[√D, 0] and [A√D, √V]. A cell at a bound has no column, and mirror cells vary as one."""
    (lower, upper), dispersion = program.cell_limits(), program.divergence.dispersion
    form = standard_form(program, held=_is_at(cells, lower, cells) | _is_at(cells, upper, cells))
    deviations = np.sqrt(form.mean(cells if dispersion is None else dispersion * cells) / form.copies)
    root, rows = (sparse.csr_array(matrix * deviations) for matrix in (form.unfold, form.matrix))
    if dispersion is not None:
        rows = sparse.hstack([rows, sparse.diags_array(program.sds, format="csr")], format="csr")
        root.resize(len(cells), rows.shape[1])
    return root, rows


def _binding_rows(program: Program, answer: Answer, matrix: Sparse) -> tuple[Sparse, Bools]:
    """The rows that bind, each of length 1, and which of them are the largest block whose rows share no cell."""
    rows, lengths = RowValues(program, answer.table), np.sqrt(_squared_lengths(matrix))
    binds = (rows.low == rows.high) | (program.sds > 0) | (join(answer.multipliers) != 0)
    binds |= _is_at(rows.value, rows.low, rows.magnitude) | _is_at(rows.value, rows.high, rows.magnitude)
    kept = np.flatnonzero(binds & (lengths > 0))
    matrix = matrix[kept]
    matrix.data /= lengths[kept].repeat(np.diff(matrix.indptr))
    starts = np.searchsorted(kept, np.cumsum([0, *(block.rows for block in program.blocks)]))
    disjoint = np.zeros(len(kept), bool)
    for start, stop in sorted(pairwise(starts), key=lambda span: span[0] - span[1]):
        if np.bincount(matrix.indices[matrix.indptr[start] : matrix.indptr[stop]]).max(initial=0) == 1:
            disjoint[start:stop] = True
            break
    return matrix, disjoint


def _from_free_total(binding: Sparse, root: Sparse, vectors: Sparse, total: float) -> Floats:
    """ln S! adds −11ᵀ/S to the curvature, and so a term of rank one to the covariance (Sherman and Morrison)."""
    free = _remainder(binding, root.T @ np.ones(root.shape[0]))
    left = total - free @ free
    if left <= HALF_DIGITS * total:  # every multiple of the table ties, so its total is taken as given
        return np.asarray(-np.square(vectors @ free / np.sqrt(total or 1)))
    return np.asarray(np.square(vectors @ free / np.sqrt(left)))


def _projected(rows: Sparse, disjoint: Bools, vectors: Sparse) -> Floats:
    """The squared length of each vector's projection on rows of length 1. The `disjoint` rows E are orthonormal.

    With the other rows F and W = F Eᵀ, the rows F − W E are orthogonal to E, with the Gram matrix
    F Fᵀ − W Wᵀ = Rᵀ R. So a vector with the products e and f gives |e|² + (f − W e)ᵀ (RᵀR)⁻¹ (f − W e).
    """
    others = rows[~disjoint]
    by_column = rows[disjoint].T.tocsr(), others.T.tocsr()
    overlap, gram = ((others @ columns).toarray() for columns in by_column)
    along, across = (vectors @ columns for columns in by_column)
    lengths = _squared_lengths(along)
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


def _squared_lengths(rows: Sparse) -> Floats:
    return np.asarray(rows.power(2) @ np.ones(rows.shape[1]))


def _remainder(matrix: Sparse, vector: Floats, steps: int = MAX_STEPS) -> Floats:
    """What is left of a vector after its projection, by iteration. It needs no Gram matrix and cancels no digits."""
    if not matrix.shape[0]:
        return vector
    weights, reason, *_ = lsqr(matrix.T, vector, atol=ROUNDING, btol=ROUNDING, conlim=0, iter_lim=steps)
    if reason == 7:  # LSQR's code for its limit on steps
        raise ConvergenceError(
            "The standard deviation did not converge, as the binding constraints are nearly dependent. Leave "
            "out those that repeat what the others say."
        )
    return np.asarray(vector - matrix.T @ weights)
