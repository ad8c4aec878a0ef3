"""The one way in which tables can tie: as multiples of the prior, when only its shape counts."""

from __future__ import annotations

import math

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.tables import CellTable
from maxent_cvx.core.tolerances import CANCELLED


def tying_shape(program: Program) -> Floats | None:
    """q, if all its multiples have the best value, 0. That needs Σ q = 1: a shape, or G on one open cell."""
    prior, size = program.effective_prior, program.layout.size
    if not program.homogeneous:
        return None
    empty = [(b.operator, (b.high == 0) & b.operator.nonnegative_rows) for b in program.blocks]
    if prior.is_uniform and size > 1 and not (program.cell_blocks or any(r.any() for _, r in empty)):
        return None
    shape = np.where(program.cell_limits()[1] > 0, np.exp(prior.log(size)), 0.0)
    for operator, rows in empty:
        if rows.any():
            shape[operator.adjoint(1.0 * rows) > 0] = 0
    return shape if abs(shape.sum() - 1) <= CANCELLED * max(1, abs(prior.log_factor)) else None


def largest_multiple(program: Program, shape: Floats) -> float:
    """The largest t for which t × shape meets the linear constraints. It may be infinite. 0 if none does."""
    table, (lower, upper) = CellTable(program.layout, shape), program.cell_limits()
    rates = join([*(table.read(block.operator) for block in program.blocks), shape])
    sizes = join([*(table.magnitude(block.operator) for block in program.blocks), shape])
    low = join([*(block.low for block in program.blocks), lower])
    high = join([*(block.high for block in program.blocks), upper])
    moves = np.abs(rates) > CANCELLED * sizes
    if (low[~moves] > 0).any() or (high[~moves] < 0).any():
        return 0.0
    with np.errstate(over="ignore"):
        ends = low[moves] / rates[moves], high[moves] / rates[moves]
    most = float(np.maximum(*ends).min(initial=math.inf))
    return most if np.minimum(*ends).max(initial=0) <= most * (1 + CANCELLED) else 0.0
