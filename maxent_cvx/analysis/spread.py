"""The spread around the answer x, whose covariance is about D − D Aᵀ (A D Aᵀ + V)⁺ A D.

A is the binding constraints, D is diag(φx), and V holds the variances of the measurements; for counts, φ = 1 and
V = 0. So the variance of c·x is the squared distance of [c√D, 0] from the row space of [A√D, √V], and nothing of
the size cells × cells is needed.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from maxent_cvx.analysis.row_space import RowSpace, squared_lengths
from maxent_cvx.arrays import Bools, Floats, Sparse, sparse
from maxent_cvx.core.certificate import RowValues
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.standard_form import standard_form
from maxent_cvx.core.tables import Answer
from maxent_cvx.core.tolerances import DEPENDENT, HALF_DIGITS
from maxent_cvx.errors import ModelError
from maxent_cvx.solvers.dual.factorising import MULTIGRID_FROM
from maxent_cvx.solvers.dual.stack import Stack

MAX_CELLS = 10_000_000


def standard_deviation(program: Program, answer: Answer, operator: Operator) -> Floats:
    """The standard deviation of each row of the operator."""
    if program.custom:
        raise ModelError("std() takes no custom constraints. State them with linear() or dot().")
    if program.layout.size > MAX_CELLS:
        raise ModelError(
            f"'std' takes up to {MAX_CELLS:,} cells, and this table has {program.layout.size:,}. Use a sparse "
            "prior, or fewer labels."
        )
    answer = answer.real or answer
    root, rows = _square_roots(program, answer.table.cells)
    binding = _binding_rows(program, answer, rows)
    vectors = root if operator.is_cells else sparse.csr_array(operator.matrix() @ root)
    unconstrained = squared_lengths(vectors)
    variances = binding.squared_distances(vectors, unconstrained)
    if program.homogeneous and program.total_block is None:
        variances += _from_free_total(binding, root, vectors, answer.table.total)
    return np.sqrt(np.where(variances > DEPENDENT**2 * unconstrained, variances, 0.0))


def _is_at(values: Floats, bound: Floats, sizes: Floats) -> Bools:
    return np.asarray(np.abs(values - bound) <= HALF_DIGITS * sizes)


def _square_roots(program: Program, cells: Floats) -> tuple[Sparse, Sparse]:
    """[√D, 0] and [A√D, √V]. A cell at a bound has no column, and mirror cells vary as one."""
    (lower, upper), dispersion = program.cell_limits(), program.divergence.dispersion
    form = standard_form(program, held=_is_at(cells, lower, cells) | _is_at(cells, upper, cells))
    deviations = np.sqrt(form.mean(cells if dispersion is None else dispersion * cells) / form.copies)
    root, rows = (
        sparse.csr_array((m.data * deviations[m.indices], m.indices, m.indptr), m.shape)
        for m in (form.unfold, form.matrix)
    )
    if dispersion is not None:
        rows = sparse.hstack([rows, sparse.diags_array(program.sds, format="csr")], format="csr")
        root.resize(len(cells), rows.shape[1])
    return root, rows


def _binding_rows(program: Program, answer: Answer, matrix: Sparse) -> RowSpace:
    """The rows that bind. The largest block whose rows share no cell is marked, as it needs no factorisation."""
    rows = RowValues(program, answer.table)
    lengths = np.sqrt(squared_lengths(matrix))
    binds = (rows.low == rows.high) | (program.sds > 0) | (join(answer.multipliers) != 0)
    binds |= _is_at(rows.value, rows.low, rows.magnitude) | _is_at(rows.value, rows.high, rows.magnitude)
    kept = np.flatnonzero(binds & (lengths > 0))
    matrix = matrix if len(kept) == len(binds) else matrix[kept]
    matrix.data /= lengths[kept].repeat(np.diff(matrix.indptr))
    starts = np.searchsorted(kept, np.cumsum([0, *(block.rows for block in program.blocks)]))
    disjoint = np.zeros(len(kept), bool)
    for start, stop in sorted(pairwise(starts), key=lambda span: span[0] - span[1]):
        if np.bincount(matrix.indices[matrix.indptr[start] : matrix.indptr[stop]]).max(initial=0) == 1:
            disjoint[start:stop] = True
            break
    null = Stack(program).null_vector if len(kept) > MULTIGRID_FROM else None
    return RowSpace(matrix, disjoint, None if null is None else (null * lengths)[kept])


def _from_free_total(binding: RowSpace, root: Sparse, vectors: Sparse, total: float) -> Floats:
    """ln S! adds −11ᵀ/S to the curvature, and so a term of rank one to the covariance (Sherman and Morrison)."""
    free = binding.remainder(root.T @ np.ones(root.shape[0]))
    left = total - free @ free
    if left <= HALF_DIGITS * total:  # every multiple of the table ties, so its total is taken as given
        return np.asarray(-np.square(vectors @ free / np.sqrt(total or 1)))
    return np.asarray(np.square(vectors @ free / np.sqrt(left)))
