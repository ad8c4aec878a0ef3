"""Find the independent blocks of a problem: sets of rows that share no possible cell with the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from maxent_cvx.arrays import Ints, sparse
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.program import Program
from maxent_cvx.limits import MAX_STORED_CELLS

SAMPLED = 12  # cells for each row: enough that a sample nearly always links all that is linked


def independent_blocks(program: Program, partitions: Sequence[Operator]) -> list[Ints]:
    """The block of each row of each partition. A sample of cells links the rows, and a pass finds any it missed."""
    from scipy.sparse.csgraph import connected_components

    layout, prior = program.layout, program.effective_prior
    if not prior.in_memory or not 0 < layout.size <= MAX_STORED_CELLS:
        return [np.zeros(operator.rows, np.intp) for operator in partitions]
    starts = np.cumsum([0, *(operator.rows for operator in partitions)])
    possible, count = prior.possible(layout.size), SAMPLED * starts[-1]
    cells = (
        np.arange(layout.size)
        if layout.size <= count
        else np.random.default_rng(0).integers(layout.size, size=count)
    )
    while True:
        cells = cells[possible[cells]]
        rows = [
            start + each.columns(cells).tocsc().indices
            for start, each in zip(starts, partitions, strict=False)
        ]
        links = np.tile(rows[0], len(rows)), np.concatenate(rows)
        graph = sparse.coo_array((np.ones(len(links[0])), links), shape=(starts[-1], starts[-1]))
        blocks = np.split(connected_components(graph, directed=False)[1], starts[1:-1])
        first, *others = (
            each.spread(1.0 * own, layout.view_shape) for each, own in zip(partitions, blocks, strict=True)
        )
        is_split = np.zeros(layout.view_shape, dtype=bool)
        for other in others:
            is_split |= first != other
        missed = np.flatnonzero(is_split.ravel() & possible)
        if not missed.size:
            return blocks
        cells = np.append(cells, missed[:: 1 + len(missed) // count])
