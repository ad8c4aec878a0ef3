"""The rows' bounds as the engine uses them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.program import Block, Program, join


@dataclass(frozen=True, eq=False)
class RowBounds:
    """All rows, end to end. One of the `zero_rows` empties its cells, and has no bounds here."""

    low: Floats
    high: Floats
    zero_rows: Bools

    @staticmethod
    def of(program: Program, *, has_shares: bool = False) -> RowBounds:
        """A row that was a share of the total has coefficients on all cells, so fixed cells cannot empty it."""
        low, high = join([b.low for b in program.blocks]), join([b.high for b in program.blocks])
        zero_rows = np.zeros(len(low), dtype=bool)
        if low.min(initial=1) <= 0:
            adds = np.concatenate([_nonnegative(block) for block in program.blocks]) & (program.sds == 0)
            zero_rows = adds & (high == 0) & (removed(program) == 0 if has_shares else True)
            high[zero_rows] = np.inf
            low[adds & (low <= 0) & (high > 0)] = -np.inf
        return RowBounds(low, high, zero_rows)

    def allowed(self, multipliers: Floats) -> Floats:
        """The multipliers, with 0 for each that has no bound to press on."""
        return np.where(np.isfinite(np.where(multipliers > 0, self.high, self.low)), multipliers, 0.0)

    def active(self, multipliers: Floats, values: Floats) -> Floats:
        """The bound that each row is held to or is past; for a slack row, its value."""
        nearest = np.minimum(np.maximum(values, self.low), self.high)
        return np.where(multipliers > 0, self.high, np.where(multipliers < 0, self.low, nearest))


def removed(program: Program) -> Floats:
    return join([np.zeros(b.rows) if b.removed is None else b.removed for b in program.blocks])


def _nonnegative(block: Block) -> Bools:
    if not ((block.low == 0).any() or (block.high == 0).any() or block.operator.is_partition):
        return np.zeros(block.rows, dtype=bool)  # finding out would take a pass over a matrix
    return block.operator.nonnegative_rows
