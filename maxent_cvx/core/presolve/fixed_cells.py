"""Take fixed cells out of the table and their values out of the targets."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.program import Block, CellBlock, Program
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.core.tolerances import ROUNDING


def fix_cells(program: Program) -> Rewrite | None:
    """Afterwards the fixed cells are impossible, and there are cell bounds only if other cells have them."""
    (lower, upper), layout = program.box, program.layout
    if upper is None or program.symmetric:
        return None
    if not (is_fixed := upper == (0 if lower is None else lower)).any():
        return None
    is_fixed = layout.each(is_fixed)
    fixed = np.flatnonzero(is_fixed) if layout.in_memory else is_fixed
    values = layout.each(upper)[fixed]
    if program.homogeneous and values.any():
        return None  # fixed cells count in a free total
    blocks = program.blocks
    if values.any():
        known = CellTable(layout, np.where(is_fixed, upper, 0.0))
        blocks = tuple(_less(block, known) for block in blocks)
    box = CellBlock.of(_freed(lower, is_fixed, 0.0), _freed(upper, is_fixed, np.inf))

    def restore(table: Table) -> Table:
        cells = table.cells  # the engine's own array, which nothing else holds yet
        cells[fixed] = values
        return CellTable(layout, cells)

    prior = program.prior.without(fixed, layout.size)
    simpler = replace(program, prior=prior, blocks=blocks, cell_blocks=(box,))
    return Rewrite(simpler, lambda multipliers: multipliers, restore)


def _freed(side: Floats | None, is_fixed: np.ndarray, none: float) -> Floats | None:
    """One side of the box without the fixed cells."""
    return None if side is None or ((side == none) | is_fixed).all() else np.where(is_fixed, none, side)


def _less(block: Block, known: Table) -> Block:
    part, size = known.read(block.operator), known.magnitude(block.operator)
    low, high = (
        np.where(np.abs(side - part) <= ROUNDING * size, 0.0, side - part) for side in (block.low, block.high)
    )
    return replace(block, low=low, high=high, removed=size)
