"""Some rows of a program, written out small: cells that those rows cannot tell apart share one column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.operators import Groups, Margin, Matrix, Operator, Source, indicator
from maxent_cvx.core.parallel import CHUNK
from maxent_cvx.core.program import Block, CellBlock, Multipliers, Prior, Program, join


@dataclass(frozen=True, eq=False)
class Merged:
    """low ≤ matrix z ≤ high and lower ≤ z ≤ upper, where z[k] is the sum of the cells in column k."""

    whole: Program
    rows: Ints  # among the rows of all the blocks
    cells: Ints  # the possible cells that the rows read
    column: Ints  # of each of those cells
    matrix: Sparse
    low: Floats
    high: Floats
    lower: Floats
    upper: Floats

    def lifted(self, weights: Floats) -> Multipliers:
        """A weight for each of these rows, as a ray of the whole program."""
        ray = np.zeros(sum(block.rows for block in self.whole.blocks))
        ray[self.rows] = weights
        return self.whole.split(ray)

    def program(self) -> Program:
        """The same as a program of one block, in which a ray is weighed quickly."""
        block = Block(Operator.of(Matrix(self.matrix)), self.low, self.high)
        return Program(
            FullLayout((len(self.lower),)), Prior(), (block,), (CellBlock(None, self.lower, self.upper),)
        )


def merge(program: Program, most_entries: int, chosen: Bools | None = None) -> Merged | None:
    """The chosen rows that have a bound, or None if their matrix would have more entries than that."""
    low, high = join([b.low for b in program.blocks]), join([b.high for b in program.blocks])
    bounded = (np.isfinite(low) | np.isfinite(high)) & (True if chosen is None else chosen)
    rows = np.flatnonzero(bounded)
    if len(rows) > most_entries // 4:
        return None
    used = [(b.operator, some) for b, some in zip(program.blocks, program.split(bounded), strict=True)]  # type: ignore[arg-type]
    depth = max(sum(_depth(operator) for operator, some in used if some.any()), 1)
    marks = _marks(program, bounded)
    cells = np.flatnonzero((marks != 0) & program.effective_prior.possible(len(marks)))
    if len(np.unique(marks[cells[:: len(cells) // CHUNK + 1]])) * depth > most_entries:
        return None
    distinct = np.unique(marks[cells])
    if len(distinct) * depth > most_entries:
        return None
    column = np.searchsorted(distinct, marks[cells])
    example = np.empty(len(distinct), np.intp)
    example[column] = cells
    matrix = _columns(program, used, example)
    lower, upper = (
        np.bincount(column, side[cells], len(distinct)).astype(float) for side in program.cell_limits()
    )
    return Merged(
        program, rows, cells, column, matrix, low[rows], high[rows], np.minimum(lower, upper), upper
    )


def _depth(operator: Operator) -> float:
    """About how many entries the operator has in a column."""
    depth = 0.0
    for term in operator.terms:
        values = term.source.values if isinstance(term.source, Matrix) else None
        spread = 1 if term.mix is None else max(term.mix.nnz / term.source.count, 1)
        depth += spread * (1 if values is None else values.size / max(values.shape[1], 1))
    return depth


def _marks(program: Program, rows: Bools) -> Floats:
    """A random weighing of each column. Equal columns get equal marks, and others almost surely do not."""
    weights = program.split(np.random.default_rng(0).uniform(1, 2, len(rows)) * rows)
    for block, own in zip(program.blocks, weights, strict=True):
        if own.any() and not block.operator.is_partition:  # so that large weights do not drown the other rows
            sizes = block.operator.absolute().apply(np.ones(program.layout.size))
            own /= np.where(sizes > 0, sizes, 1)
    return program.adjoint(weights)


def _columns(program: Program, used: list[tuple[Operator, Floats]], cells: Ints) -> Sparse:
    """The chosen rows of A at these cells, each averaged with its mirror if the table is symmetric."""
    places = [cells]
    if program.symmetric:
        first, second, *others = program.layout.coords(cells)
        places.append(program.layout.locate((second, first, *others)))
    blocks = [sparse.csr_array((0, len(cells)))]
    for operator, some in used:
        if some.any():
            mixes = [(term.mix_matrix()[np.flatnonzero(some)], term.source) for term in operator.terms]
            blocks.append(
                sum(mix @ _read(source, at) for mix, source in mixes for at in places) / len(places)
            )
    matrix = sparse.vstack(blocks, format="csr")
    matrix.eliminate_zeros()
    return matrix


def _read(source: Source, cells: Ints) -> Sparse:
    if isinstance(source, Matrix):
        return sparse.csr_array(source.values[:, cells])
    return indicator(classes(source, cells), source.count)


def classes(source: Margin | Groups, cells: Ints) -> Ints:
    """The sum that each of these cells counts in."""
    if isinstance(source, Groups):
        return source.codes[cells]
    if source.is_cells or not source.axes:
        return cells if source.is_cells else np.zeros(len(cells), np.intp)
    coords, shape = source.layout.coords(cells), source.layout.shape
    return np.asarray(np.ravel_multi_index([coords[a] for a in source.axes], [shape[a] for a in source.axes]))
