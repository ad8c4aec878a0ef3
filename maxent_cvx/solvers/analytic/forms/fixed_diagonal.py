"""A fixed diagonal, or fixed diagonal blocks, with the row and column sums known.

The blocks are solved as the nodes of a table with a zero diagonal, and each node's factor is split among its
rows or columns in proportion to their sums. This generalises §7 of Oikonomou, "Analytical Forms for Most
Likely Matrices Derived from Incomplete Information", which is the symmetric case.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.core.tolerances import ROUNDING
from maxent_cvx.solvers.analytic import blocks, slices
from maxent_cvx.solvers.analytic.blocks import Nodes, SquareSum
from maxent_cvx.solvers.analytic.facts import Facts
from maxent_cvx.solvers.analytic.filling import CONFLICT, FORCED, water_filled
from maxent_cvx.solvers.analytic.off_diagonal import OffDiagonal, off_diagonal
from maxent_cvx.solvers.analytic.slices import MarginBounds, MarginFactor, Slicing
from maxent_cvx.solvers.control import Declined

RANK = 5


@dataclass(frozen=True, eq=False)
class _DiagonalBlocks:
    """What is known of the blocks. `fixed` is the same in every slice, and `values` has a matrix for each."""

    fixed: Bools
    values: Floats | None
    zero_rows: dict[int, Floats]
    sums: tuple[SquareSum, ...] = ()

    @cached_property
    def nodes(self) -> Nodes | None:
        inside = self.fixed.copy() if self.sums else self.fixed
        for square in self.sums:
            if inside[square.members].any() or inside[:, square.members].any():
                return None
            inside[np.ix_(square.members, square.members)] = True
        return blocks.nodes_of(inside) if inside.any() else None


def attempts(facts: Facts) -> Iterator[Answer | Declined]:
    program = facts.program
    options = [slicing for slicing in slices.slicings(facts) if len(slicing.sides) == 2]
    fixes = program.cell_blocks or facts.others or not program.prior.is_uniform
    if not (options and facts.margins and fixes and blocks.may_have_blocks(facts)):
        return
    if (log_prior := facts.flat_log_prior()) is None:
        return
    fixed, values, zero_rows = blocks.fixed_cells(facts)
    for slicing in options:
        pattern = slicing.stacked(fixed, *slicing.sides)
        if (pattern[1:] != pattern[0]).any():
            continue
        stacked = None if values is None else slicing.stacked(values, *slicing.sides)
        known = _DiagonalBlocks(pattern[0], stacked, zero_rows)
        # A block's sum is first taken to be redundant, and then to be news.
        if known.nodes is not None:
            yield _solved(facts, slicing, known, known.nodes, log_prior)
        sums = tuple(
            s for s in blocks.square_sums(facts) if not known.fixed[np.ix_(s.members, s.members)].all()
        )
        if sums and (known := replace(known, sums=sums)).nodes is not None:
            yield _solved(facts, slicing, known, known.nodes, log_prior)


def _solved(
    facts: Facts, slicing: Slicing, known: _DiagonalBlocks, nodes: Nodes, log_prior: float
) -> Answer | Declined:
    limits = _less_fixed(slices.read_limits(facts, slicing), known.values)
    totals = slices.largest_totals(limits)
    if isinstance(totals, Declined):
        return totals
    u, v = (water_filled(totals, side.low, side.high) for side in limits[:2])
    if any(((sums == 0) & (side.high > 0)).any() for sums, side in zip((u, v), limits, strict=False)):
        return FORCED
    sent, row_shares = _by_node(u, nodes.of_row, nodes.count)
    received, column_shares = _by_node(v, nodes.of_column, nodes.count)
    between = _between_nodes(sent, received, known.sums, nodes)
    if isinstance(between, Declined):
        return between
    rows = MarginFactor(limits[0], u, between.rows[:, nodes.of_row] * row_shares)
    columns = MarginFactor(limits[1], v, between.columns[:, nodes.of_column] * column_shares)
    factors = [rows, columns, MarginFactor(limits[2], totals[:, None], np.ones((len(totals), 1)))]
    total = totals.sum() + (0.0 if known.values is None else known.values.sum())
    on_margins = slices.margin_multipliers(slicing, factors, log_prior + facts.log_scale(total))
    forced = _forced_slices(between)
    if on_margins is None or any((side.low != side.high)[forced].any() for side in limits[:2]):
        return slices.NOT_BINDING
    cells = _cells(rows.values, columns.values, known, nodes, between)
    on_blocks = _scale_squares(facts, cells[0], known)
    ray = facts.multipliers(_ray(slicing, nodes, between.leader, forced), known.zero_rows)
    table = CellTable(facts.program.layout, slicing.flat(cells, *slicing.sides))
    multipliers = facts.multipliers(on_margins, on_blocks)
    return Answer(table, multipliers, "fixed_diagonal", forcing=(ray,) if forced.any() else ())


def _between_nodes(
    sent: Floats, received: Floats, sums: tuple[SquareSum, ...], nodes: Nodes
) -> OffDiagonal | Declined:
    """The table of what the nodes send each other, once the known sums within them are taken out."""
    for square in sums:
        node = nodes.of_row[square.members[0]]
        sent[0, node] -= square.value
        received[0, node] -= square.value
        if min(sent[0, node], received[0, node]) <= ROUNDING * square.value:
            return Declined("a block's sum leaves nothing for the rest of its rows or columns")
    between = off_diagonal(sent, received)
    if between is None:
        return CONFLICT
    return FORCED if sums and _forced_slices(between).any() else between


def _scale_squares(facts: Facts, cells: Floats, known: _DiagonalBlocks) -> dict[int, Floats]:
    """Scale each block with a known sum to it, in place. Gives the λ of those sums and the empty ones."""
    multipliers = {k: np.where(rows, np.inf, 0.0) for k, rows in known.zero_rows.items()}
    for square in known.sums:
        inside = np.ix_(square.members, square.members)
        ratio = cells[inside].sum() / square.value
        cells[inside] /= ratio
        rows = multipliers.setdefault(square.block, np.zeros(facts.program.blocks[square.block].rows))
        rows[square.row] = math.log(ratio) / square.coefficient
    return multipliers


def _less_fixed(limits: list[MarginBounds], values: Floats | None) -> list[MarginBounds]:
    """The bounds on the rows, the columns and the total of the cells that are not fixed."""
    if values is None:
        return limits
    by_row = values.sum(axis=2)
    parts, left = (by_row, values.sum(axis=1), by_row.sum(axis=1, keepdims=True)), []
    for each, part in zip(limits, parts, strict=True):
        ends = (np.where(end - part > ROUNDING / 2 * part, end - part, 0.0) for end in (each.low, each.high))
        left.append(MarginBounds(each.side, *ends))
    return left


def _by_node(sums: Floats, nodes: Ints, count: int) -> tuple[Floats, Floats]:
    """Each node's sum, and each member's share of it."""
    places = nodes + count * np.arange(len(sums))[:, None]
    totals = np.bincount(places.ravel(), sums.ravel(), count * len(sums)).reshape(-1, count).astype(float)
    return totals, sums / np.where(sums > 0, totals[:, nodes], 1.0)


def _cells(
    rows: Floats, columns: Floats, known: _DiagonalBlocks, nodes: Nodes, between: OffDiagonal
) -> Floats:
    cells = rows[:, :, None] * columns[:, None, :]
    for k in np.flatnonzero(_forced_slices(between)):
        cells[k] *= between.leader[k, nodes.of_row, None] | between.leader[k, nodes.of_column]
    np.copyto(cells, 0.0 if known.values is None else known.values, where=known.fixed)
    return cells


def _forced_slices(between: OffDiagonal) -> Bools:
    """The slices in which the leader leaves nothing for two other nodes that could have traded."""
    senders, receivers = ((side > 0) & ~between.leader for side in (between.rows, between.columns))
    pairs = senders.sum(axis=1) * receivers.sum(axis=1) - (senders & receivers).sum(axis=1)
    return np.asarray(between.starred & (pairs > 0))


def _ray(slicing: Slicing, nodes: Nodes, leader: Bools, forced: Bools) -> dict[Axes, Floats]:
    """The other nodes' rows less the leader's columns are the cells that do not touch it, and sum to 0."""
    weights = (
        1.0 * (forced[:, None] & ~leader[:, nodes.of_row]),
        -1.0 * (forced[:, None] & leader[:, nodes.of_column]),
    )
    pairs = zip(slicing.sides, weights, strict=True)
    return {slicing.margin(side): slicing.flat(y, side) for side, y in pairs}
