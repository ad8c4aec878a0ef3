"""A fixed diagonal, or fixed diagonal blocks, with the row and column sums known.

The blocks are solved as the nodes of a table with a zero diagonal, and each node's factor is split among its
rows or columns in proportion to their sums. This generalises §7 of Oikonomou, "Analytical Forms for Most
Likely Matrices Derived from Incomplete Information", which is the symmetric case.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.core.tolerances import ROUNDING
from maxent_cvx.solvers.analytic.blocks import SquareSum, fixed_cells, may_have_blocks, nodes_of, square_sums
from maxent_cvx.solvers.analytic.facts import Facts, over
from maxent_cvx.solvers.analytic.filling import FORCED, UNBOUNDED
from maxent_cvx.solvers.analytic.off_diagonal import off_diagonal
from maxent_cvx.solvers.analytic.slices import NOT_BINDING, FilledMargins, Slicing, slicings
from maxent_cvx.solvers.control import Declined

RANK = 5


def attempts(facts: Facts) -> Iterator[Answer | Declined]:
    options = [slicing for slicing in slicings(facts) if len(slicing.sides) == 2]
    if not (options and facts.margins and may_have_blocks(facts)):
        return
    if (log_prior := facts.flat_log_prior()) is None:
        return
    known = fixed_cells(facts)
    for slicing in options:
        # A block's sum is first taken to be redundant, and then to be news.
        yield from _solved(facts, slicing, log_prior, *known, squares=[])
        if squares := list(square_sums(facts, known[0])):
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
    if not inside.any() or (inside[1:] != inside[0]).any() or (nodes := nodes_of(inside[0])) is None:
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
