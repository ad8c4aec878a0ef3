"""Whether the constraints that bind leave the total free, so that the prior's size affects the answer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.program import Program, join
from maxent_cvx.report.readings import Reading, is_unlisted

NEGLIGIBLE = 1e-9  # of d ln(total) / d ln(prior's size), which lies between 0 and 1
MOST_STEPS = 2_000
PROBES = 8


def is_total_free(outcome: Outcome, readings: Sequence[Reading]) -> bool:
    """The total is fixed if the rows that bind add up, with some weights, to 1 on each movable cell."""
    program, table = outcome.program, outcome.answer.table
    sums = [reading for reading in readings if reading.magnitude is not None]
    active = [(reading.binds | reading.exact).astype(float) for reading in sums]
    for block, reading, rows in zip(program.blocks, sums, active, strict=True):
        if block.operator.is_partition and rows[reading.value != 0].all():
            return False
    if is_unlisted(table):
        return True  # a product is held by its margins alone, and none of them binds throughout
    movable = _movable_cells(outcome, readings)
    if not movable.any():
        return False
    if ((movable != 0) & (program.magnitudes().adjoint(active) == 0)).any():
        return True
    return _unexplained(program, np.sqrt(movable / movable.sum()), join(active)) > NEGLIGIBLE


def _movable_cells(outcome: Outcome, readings: Sequence[Reading]) -> Floats:
    """The answer, with 0 in each cell that a bound of its own holds."""
    program, cells = outcome.program, outcome.answer.table.cells.copy()
    on_cells = [reading for reading in readings if reading.magnitude is None]
    for block, reading in zip(program.cell_blocks, on_cells, strict=True):
        held = reading.binds | reading.exact
        cells[held if block.positions is None else block.positions[held]] = 0
    return np.minimum(cells, program.layout.mirrored(cells, 0)) if program.symmetric else cells


def _unexplained(program: Program, root: Floats, active: Floats) -> float:
    """The least Σ p (1 − Aᵀμ)² over weights μ on the active rows, where p = root² sums to 1."""
    from scipy.sparse.linalg import LinearOperator, lsmr

    def read(cells: Floats) -> Floats:
        cells = (cells + program.layout.mirrored(cells, 0)) / 2 if program.symmetric else cells
        return join([block.operator.apply(root * cells) for block in program.blocks])

    # Rows come in any unit. Random probes give their lengths well enough to scale them alike.
    random = np.random.default_rng(0)
    lengths = np.sqrt(sum(read(random.standard_normal(len(root))) ** 2 for _ in range(PROBES)))
    scale = np.divide(active, lengths, out=np.zeros(len(active)), where=lengths > 0)
    system = LinearOperator(
        (len(root), len(active)),
        matvec=lambda weights: root * program.adjoint(program.split(scale * weights)),
        rmatvec=lambda cells: scale * read(cells),
        dtype=float,
    )
    return float(lsmr(system, root, atol=1e-8, btol=1e-6, conlim=1e12, maxiter=MOST_STEPS)[3]) ** 2
