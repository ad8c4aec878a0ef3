"""The sums that rounding has to keep: the one-way margins, the total, and those that the user stated."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maxent_cvx.analysis.integers.lattice import is_whole
from maxent_cvx.arrays import Bools, Floats, Ints, Sparse
from maxent_cvx.core.operators import Groups, Margin, Matrix, Operator
from maxent_cvx.core.presolve import presolve, use_known_total
from maxent_cvx.core.program import Program
from maxent_cvx.model.lowering import with_signs
from maxent_cvx.model.statement import Statement


@dataclass(frozen=True, eq=False)
class Sums:
    """Plain sums of signed cells, each of which must end between its `low` and its `high`."""

    name: str
    operator: Operator
    low: Floats
    high: Floats

    def classes(self) -> tuple[Ints, int] | None:
        """Each cell's sum and their number, with one more for the cells in none. None if sums overlap."""
        source = self.operator.plain
        if isinstance(source, Margin):
            return source.layout.codes(source.axes), source.count
        if isinstance(source, Groups):
            return source.codes, source.count
        entries = self.operator.matrix().tocoo()
        codes = np.full(entries.shape[1], self.operator.rows)
        codes[entries.col] = entries.row
        return (codes, self.operator.rows + 1) if (codes[entries.col] == entries.row).all() else None

    def are_met(self, cells: Floats) -> bool:
        values = self.operator.apply(cells)
        return bool(((self.low <= values) & (values <= self.high)).all())


def margin_sums(statement: Statement, cells: Floats) -> Iterator[Sums]:
    layout = statement.program.layout
    margins = [((k,), f"the margin on {axis.name!r}") for k, axis in enumerate(statement.axes)]
    for axes, name in [*(margins if len(margins) > 1 else ()), ((), "the total")]:
        operator = Operator.of(Margin(layout, axes))
        yield _keeping(name, operator, cells, np.array(-np.inf), np.array(np.inf))


def stated_sums(statement: Statement, program: Program, cells: Floats) -> Iterator[Sums]:
    blocks = presolve(program, [use_known_total]).program.blocks
    for block, origin in zip(blocks, statement.origins, strict=True):
        operator = with_signs(block.operator, program.signs)  # a second time, which takes the signs out
        if isinstance(operator.plain, Margin | Groups):
            yield _keeping(origin.name, operator, cells, block.low, block.high)
            continue
        matrix = operator.matrix().copy()
        matrix.eliminate_zeros()
        rows = np.flatnonzero(_is_plain_sum(matrix))
        if rows.size:
            operator = Operator.of(Matrix(matrix[rows]))
            yield _keeping(origin.name, operator, cells, block.low[rows], block.high[rows])


def _is_plain_sum(matrix: Sparse) -> Bools:
    lengths = np.diff(matrix.indptr)
    row = np.repeat(np.arange(len(lengths)), lengths)
    return np.asarray(np.bincount(row, matrix.data != 1, len(lengths)) == 0)


def _keeping(name: str, operator: Operator, cells: Floats, low: Floats, high: Floats) -> Sums:
    """A sum that is whole stays where it is. Any other stays within those of its bounds that are whole."""
    values = np.clip(operator.apply(cells), low, high)  # an answer meets its targets only to within tol
    sides = []
    for side, none in ((low, -np.inf), (high, np.inf)):
        finite = np.where(np.isfinite(side), side, 0.5)
        sides.append(
            np.where(is_whole(values), np.rint(values), np.where(is_whole(finite), np.rint(finite), none))
        )
    return Sums(name, operator, *sides)
