"""A fixed diagonal, or fixed diagonal blocks, with the row and column sums known.

The blocks are solved as the nodes of a table with a zero diagonal, and each node's factor is split among its
rows or columns in proportion to their sums. This generalises §7 of Oikonomou, "Analytical Forms for Most
Likely Matrices Derived from Incomplete Information", which is the symmetric case.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.core.tolerances import ROUNDING
from maxent_cvx.solvers.analytic.facts import SMALL, Facts, over
from maxent_cvx.solvers.analytic.filling import FORCED, UNBOUNDED
from maxent_cvx.solvers.analytic.off_diagonal import off_diagonal
from maxent_cvx.solvers.analytic.recognition import WRITTEN_UP_TO
from maxent_cvx.solvers.analytic.slices import NOT_BINDING, FilledMargins, Slicing, slicings
from maxent_cvx.solvers.control import Declined

RANK = 5
GLANCE = 8  # rows of a prior that are looked at before all of it is


class SquareSum(NamedTuple):
    """The cells at `positions`, a square on the diagonal, sum to `value`. A block's row says so, times a weight."""

    block: int
    row: int
    weight: float
    positions: Ints
    value: float


def attempts(facts: Facts) -> Iterator[Answer | Declined]:
    options = [slicing for slicing in slicings(facts) if len(slicing.sides) == 2]
    if not (options and facts.margins and _may_have_blocks(facts)):
        return
    if (log_prior := facts.flat_log_prior()) is None:
        return
    known = _fixed_cells(facts)
    for slicing in options:
        # A block's sum is first taken to be redundant, and then to be news.
        yield from _solved(facts, slicing, log_prior, *known, squares=[])
        if squares := list(_square_sums(facts, known[0])):
            yield from _solved(facts, slicing, log_prior, *known, squares=squares)


def _solved(
    facts: Facts,
    slicing: Slicing,
    log_prior: float,
    fixed: Bools,
    values: Floats,
    zero_rows: dict[int, Floats],
    squares: list[SquareSum],
) -> Iterator[Answer | Declined]:
    """Nothing, unless the fixed cells and the squares are the same diagonal blocks in every slice."""
    inside = fixed.copy()
    for square in squares:
        inside[square.positions] = True
    inside, stacked = (slicing.stacked(cells, *slicing.sides) for cells in (inside, values))
    if not inside.any() or (inside[1:] != inside[0]).any() or (nodes := _nodes_of(inside[0])) is None:
        return
    by_row = stacked.sum(axis=2)
    filled = FilledMargins(facts, slicing, (by_row, stacked.sum(axis=1), by_row.sum(axis=1, keepdims=True)))
    (u, v, totals), (of_row, of_column), count = filled.sums, nodes, inside.shape[2] + 2
    if not np.isfinite(totals).all():
        yield UNBOUNDED
        return
    sent, received = np.zeros((2, len(totals), count))
    np.add.at(sent.T, of_row, u.T)
    np.add.at(received.T, of_column, v.T)
    row_shares, column_shares = over(u, sent[:, of_row]), over(v, received[:, of_column])
    is_forced = any(((filled.sums[k] == 0) & (filled.high[k] > 0)).any() for k in (0, 1))
    for square in squares:
        node = of_row[square.positions[0] // len(of_column)]
        sent[0, node] -= square.value
        received[0, node] -= square.value
        is_forced |= min(sent[0, node], received[0, node]) <= ROUNDING * square.value
    rows, columns, leader, starved = off_diagonal(sent, received)
    rows, columns = rows[:, of_row] * row_shares, columns[:, of_column] * column_shares
    level = log_prior + facts.log_scale(totals.sum() + by_row.sum())
    on_margins = filled.levelled([rows, columns, np.ones(totals.shape)], level)
    if is_forced or (squares and starved.any()):
        yield FORCED
    elif on_margins is None or any((filled.low[k] != filled.high[k])[starved].any() for k in (0, 1)):
        yield NOT_BINDING
    else:
        cells = rows[:, :, None] * columns[:, None, :]
        # The other nodes' rows less the leader's columns are the cells that do not touch it, and sum to 0.
        others, leading = starved[:, None] & ~leader[:, of_row], starved[:, None] & leader[:, of_column]
        cells[starved] *= ~others[starved, :, None] | leading[starved, None, :]
        ray = [others.astype(float), -leading.astype(float)]
        forcing = (facts.multipliers(slicing.by_margin(ray), zero_rows),) if starved.any() else ()
        table = CellTable(facts.program.layout, np.where(fixed, values, slicing.flat(cells, *slicing.sides)))
        on_blocks = {k: np.where(empty, np.inf, 0.0) for k, empty in zero_rows.items()}
        multipliers = facts.multipliers(slicing.by_margin(on_margins), on_blocks)
        for square in squares:
            ratio = table.cells[square.positions].sum() / square.value
            table.cells[square.positions] /= ratio
            multipliers[square.block][square.row] = np.log(ratio) / square.weight
        yield Answer(table, multipliers, "fixed_diagonal", forcing=forcing)


def _nodes_of(inside: Bools) -> tuple[Ints, Ints] | None:
    """The block of each row and column, if the marked cells are rectangles that share no row or column.

    Rows in no block make up one more node, and so do columns in none.
    """
    width = inside.shape[1]
    of_row = np.where(inside.any(axis=1), inside.argmax(axis=1), width)
    of_column = np.where(inside.any(axis=0), of_row[inside.argmax(axis=0)], width + 1)
    return (of_row, of_column) if np.array_equal(inside, of_row[:, None] == of_column) else None


def _may_have_blocks(facts: Facts) -> bool:
    """Whether something may fix cells, and the zeros in the prior's first rows could belong to blocks."""
    program, (rows, columns, *slices) = facts.program, facts.program.layout.shape
    if not isinstance(program.layout, FullLayout):
        return False
    if program.prior.is_uniform:
        return bool(program.cell_blocks or facts.others)
    first = np.arange(min(rows, GLANCE) * columns) * math.prod(slices)
    zeros = ~program.prior.at(first).possible(len(first)).reshape(-1, columns)
    return program.layout.size <= SMALL or _nodes_of(zeros) is not None


def _fixed_cells(facts: Facts) -> tuple[Bools, Floats, dict[int, Floats]]:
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


def _square_sums(facts: Facts, fixed: Bools) -> Iterator[SquareSum]:
    """The known positive sums of blocks on the diagonal of a square table, but for those of fixed cells."""
    layout = facts.program.layout
    for k in facts.others if layout.shape == layout.shape[:1] * 2 and layout.size <= WRITTEN_UP_TO else ():
        block = facts.program.blocks[k]
        known = np.flatnonzero((block.low == block.high) & (block.low > 0))
        term, *more = block.operator.terms
        if more or term.source.zone_axes is not None or not 0 < len(known) <= layout.shape[0]:
            continue
        matrix = block.operator.matrix()
        for row in known.tolist():
            weights, cells = (a[slice(*matrix.indptr[row : row + 2])] for a in (matrix.data, matrix.indices))
            is_square = len(cells) == len(np.union1d(*layout.coords(cells))) ** 2 < layout.size
            if is_square and not fixed[cells].all() and 0 < weights.min() == weights.max():
                yield SquareSum(k, row, weights[0], cells, block.low[row] / weights[0])
