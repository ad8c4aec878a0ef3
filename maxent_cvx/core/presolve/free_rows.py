"""Drop the rows that have no bound, where a target is known for only a few of the cells."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.core.operators import selection
from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.program import Program


def drop_free_rows(program: Program) -> Rewrite | None:
    """Other sums have few rows beside their cells, and keep their structure."""
    blocks, picks = list(program.blocks), {}
    for k, block in enumerate(blocks):
        if block.operator.is_cells and program.layout.in_memory:
            rows = np.flatnonzero(np.isfinite(block.low) | np.isfinite(block.high))
            if 0 < 2 * len(rows) < block.rows:
                picks[k] = selection(rows, block.rows)
                blocks[k] = block.at(rows, block.operator.mixed(picks[k]))
    if not picks:
        return None
    return Rewrite(
        replace(program, blocks=tuple(blocks)),
        lambda multipliers: tuple(
            picks[k].T @ rows if k in picks else rows for k, rows in enumerate(multipliers)
        ),
        carry=lambda multipliers: tuple(
            picks[k] @ rows if k in picks else rows for k, rows in enumerate(multipliers)
        ),
    )
