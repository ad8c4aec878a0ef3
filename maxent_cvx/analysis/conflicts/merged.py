"""Some rows of a program, written out small: cells that those rows cannot tell apart share one column."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.operators import SparseMatrix, selection
from maxent_cvx.core.parallel import CHUNK
from maxent_cvx.core.priors import UniformPrior
from maxent_cvx.core.program import Block, CellBlock, Program
from maxent_cvx.core.proof import FarkasCheck, check_ray, row_bounds
from maxent_cvx.core.standard_form import Polytope, StandardForm


def merge(program: Program, most_entries: int, chosen: Bools | None = None) -> StandardForm | None:
    """The chosen rows that have a bound, or None if their matrix would have more entries than that.

    A column is the mean of its cells. Cells that are impossible, or that no such row reads, have none.
    """
    (low, high), size = row_bounds(program), program.layout.size
    bounded = (np.isfinite(low) | np.isfinite(high)) & (True if chosen is None else chosen)
    rows = np.flatnonzero(bounded)
    if len(rows) > most_entries // 4:
        return None
    operators = [
        block.operator if some.all() else block.operator.mixed(selection(np.flatnonzero(some), block.rows))
        for block, some in zip(program.blocks, program.split(bounded.astype(float)), strict=True)
        if some.any()
    ]
    most_columns = most_entries / max(sum(operator.entries for operator in operators) / max(size, 1), 1)
    marks = _marks(program, bounded)
    cells = np.flatnonzero((marks != 0) & program.effective_prior.possible(size))
    for sample in (cells[:: len(cells) // CHUNK + 1], cells):
        if len(distinct := np.unique(marks[sample])) > most_columns:
            return None
    column, example = np.full(size, -1), np.empty(len(distinct), np.intp)
    column[cells] = own = np.searchsorted(distinct, marks[cells])
    example[own], copies = cells, np.bincount(own, minlength=len(distinct))
    places = [example, program.layout.mirror_positions()[example]] if program.symmetric else [example]
    parts = (sum(map(operator.columns, places)) for operator in operators)
    matrix = sparse.vstack([sparse.csr_array((0, len(copies))), *parts], format="csr")
    matrix = sparse.csr_array(matrix @ sparse.diags_array(copies / len(places)))
    matrix.eliminate_zeros()
    lower, upper = (np.bincount(own, side[cells], len(copies)) / copies for side in program.cell_limits())
    ends = low[rows], high[rows], np.minimum(lower, upper), upper
    return StandardForm(matrix, *ends, program, rows, column, np.broadcast_to(0.0, size))


def check_merged(merged: Polytope, ray: Floats) -> FarkasCheck:
    """The check of a ray on the columns, which is far quicker than one on the cells."""
    blocks = (Block(SparseMatrix(merged.matrix), merged.low, merged.high),)
    bounds = (CellBlock(None, merged.lower, merged.upper),)
    return check_ray(Program(FullLayout((len(merged.lower),)), UniformPrior(), blocks, bounds), (ray,))


def _marks(program: Program, rows: Bools) -> Floats:
    """A random weighing of each column. Equal columns get equal marks, and others almost surely do not."""
    weights = program.split(np.random.default_rng(0).uniform(1, 2, len(rows)) * rows)
    for block, own in zip(program.blocks, weights, strict=True):
        if own.any() and not block.operator.is_partition:  # so that large weights do not drown the other rows
            sizes = block.operator.magnitude(np.ones(program.layout.size))
            own /= np.where(sizes > 0, sizes, 1)
    return program.adjoint(weights)
