"""Which cells are fixed, and whether they are diagonal blocks in some order of the rows and columns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.solvers.analytic.facts import SMALL, Facts
from maxent_cvx.solvers.analytic.recognition import WRITTEN_UP_TO

GLANCE = 8  # rows of a prior that are looked at before all of it is


class SquareSum(NamedTuple):
    """The cells at `positions`, a square on the diagonal, sum to `value`. A block's row says so, times a weight."""

    block: int
    row: int
    weight: float
    positions: Ints
    value: float


def nodes_of(inside: Bools) -> tuple[Ints, Ints] | None:
    """The block of each row and column, if the marked cells are rectangles that share no row or column.

    Rows in no block make up one more node, and so do columns in none.
    """
    width = inside.shape[1]
    of_row = np.where(inside.any(axis=1), inside.argmax(axis=1), width)
    of_column = np.where(inside.any(axis=0), of_row[inside.argmax(axis=0)], width + 1)
    return (of_row, of_column) if np.array_equal(inside, of_row[:, None] == of_column) else None


def may_have_blocks(facts: Facts) -> bool:
    """Whether something may fix cells, and the zeros in the prior's first rows could belong to blocks."""
    program, (rows, columns, *slices) = facts.program, facts.program.layout.shape
    if not isinstance(program.layout, FullLayout):
        return False
    if program.prior.is_uniform:
        return bool(program.cell_blocks or facts.others)
    first = np.arange(min(rows, GLANCE) * columns) * math.prod(slices)
    zeros = ~program.prior.at(first).possible(len(first)).reshape(-1, columns)
    return program.layout.size <= SMALL or nodes_of(zeros) is not None


def fixed_cells(facts: Facts) -> tuple[Bools, Floats, dict[int, Floats]]:
    """The cells that have one possible value, those values, and a 1 for each sum that is 0."""
    (lower, upper), zero_rows = facts.program.cell_limits(), {}
    fixed = lower == upper
    for k in facts.others:
        block = facts.program.blocks[k]
        empty = 1.0 * ((block.high == 0) & block.operator.nonnegative_rows)
        if empty.any() and block.operator.terms[0].source.axes is None:
            fixed |= block.operator.adjoint(empty) > 0
            zero_rows[k] = empty
    return fixed, lower * fixed, zero_rows


def square_sums(facts: Facts, fixed: Bools) -> Iterator[SquareSum]:
    """The known positive sums of blocks on the diagonal of a square table, but for those of fixed cells."""
    layout = facts.program.layout
    for k in facts.others if layout.shape == layout.shape[:1] * 2 and layout.size <= WRITTEN_UP_TO else ():
        block = facts.program.blocks[k]
        known, (term, *more) = (
            np.flatnonzero((block.low == block.high) & (block.low > 0)),
            block.operator.terms,
        )
        if more or term.source.zone_axes is not None or not 0 < len(known) <= layout.shape[0]:
            continue
        matrix = block.operator.matrix()
        for row in known.tolist():
            weights, cells = (a[slice(*matrix.indptr[row : row + 2])] for a in (matrix.data, matrix.indices))
            is_square = len(cells) == len(np.union1d(*layout.coords(cells))) ** 2 < layout.size
            if is_square and not fixed[cells].all() and 0 < weights.min() == weights.max():
                yield SquareSum(k, row, weights[0], cells, block.low[row] / weights[0])
