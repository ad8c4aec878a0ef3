"""Which cells are fixed, and whether they are diagonal blocks in some order of the rows and columns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.solvers.analytic.facts import SMALL, Facts
from maxent_cvx.solvers.analytic.recognition import WRITTEN_UP_TO

GLANCE = 8  # rows of a prior that are looked at before all of it is


@dataclass(frozen=True, eq=False)
class Nodes:
    """The block of each row and column. Rows in none make up one more node, and so do columns in none."""

    of_row: Ints
    of_column: Ints
    count: int


@dataclass(frozen=True, eq=False)
class SquareSum:
    """The cells of members × members sum to `value`. A block's row says so, times a coefficient."""

    block: int
    row: int
    coefficient: float
    members: Ints
    value: float


def nodes_of(inside: Bools) -> Nodes | None:
    """None unless the marked cells of the matrix are rectangles that share no row or column."""
    width = inside.shape[1]
    of_row = np.where(inside.any(axis=1), inside.argmax(axis=1), width)
    of_column = np.where(inside.any(axis=0), of_row[inside.argmax(axis=0)], width + 1)
    if not np.array_equal(inside, of_row[:, None] == of_column):
        return None
    names, codes = np.unique(np.concatenate([of_row, of_column]), return_inverse=True)
    return Nodes(codes[: len(of_row)], codes[len(of_row) :], len(names))


def may_have_blocks(facts: Facts) -> bool:
    """Whether the zeros in the first few rows of the prior could belong to blocks on the first two axes."""
    prior, (rows, columns, *slices) = facts.program.prior, facts.program.layout.shape
    if prior.is_uniform or facts.program.layout.size <= SMALL:
        return True
    first = np.arange(min(rows, GLANCE) * columns) * math.prod(slices)
    return nodes_of(~prior.at(first).possible(len(first)).reshape(-1, columns)) is not None


def fixed_cells(facts: Facts) -> tuple[Bools, Floats | None, dict[int, Floats]]:
    """The cells that have one possible value; the values, if some are not 0; and the sums that are 0."""
    program, (lower, upper) = facts.program, facts.program.box
    program.layout.require_storable()
    fixed = ~program.effective_prior.possible(program.layout.size)
    if upper is not None:
        fixed |= upper == (0 if lower is None else lower)
    zero_rows = {}
    for k in facts.others:
        block = facts.program.blocks[k]
        empty = (block.high == 0) & block.operator.nonnegative_rows
        if empty.any() and block.operator.terms[0].source.axes is None:
            fixed |= block.operator.adjoint(1.0 * empty) > 0
            zero_rows[k] = 1.0 * empty
    return fixed, None if lower is None else lower * fixed, zero_rows


def square_sums(facts: Facts) -> Iterator[SquareSum]:
    """The known positive sums of blocks on the diagonal of a square table."""
    layout = facts.program.layout
    for k in facts.others if layout.shape == layout.shape[:1] * 2 and layout.size <= WRITTEN_UP_TO else ():
        block = facts.program.blocks[k]
        known = np.flatnonzero((block.low == block.high) & (block.low > 0))
        if not 0 < len(known) <= layout.shape[0] or len(block.operator.terms) > 1:
            continue
        matrix = block.operator.matrix()
        for row in known.tolist():
            entries = slice(*matrix.indptr[row : row + 2])
            weights, (rows, columns) = matrix.data[entries], layout.coords(matrix.indices[entries])
            members = np.union1d(rows, columns)
            if 0 < len(weights) == len(members) ** 2 < layout.size and 0 < weights.min() == weights.max():
                yield SquareSum(k, row, weights[0], members, block.low[row] / weights[0])
