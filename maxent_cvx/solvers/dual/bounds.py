"""The rows' bounds as the engine uses them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import EMPTYING, Program, join

TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Bounds:
    """All rows, end to end. A sum that must be 0 has no bounds here: its `emptying` multiplier sees to it."""

    low: Floats
    high: Floats
    emptying: Floats

    @staticmethod
    def of(program: Program, *, has_shares: bool = False) -> Bounds:
        """A row that was a share of the total has coefficients on all cells, so fixed cells cannot empty it."""
        low, high = join([b.low for b in program.blocks]), join([b.high for b in program.blocks])
        emptying = np.zeros(len(low))
        if low.min(initial=1) <= 0:
            adds = np.concatenate([_nonnegative(program, k) for k in range(len(program.blocks))])
            emptied = adds & (high == 0) & (removed(program) == 0 if has_shares else True)
            emptying[emptied], high[emptied] = EMPTYING, np.inf
            low[adds & (low <= 0) & (high > 0)] = -np.inf
        return Bounds(low, high, emptying)

    def allowed(self, multipliers: Floats) -> Floats:
        """The multipliers, with 0 for each that has no bound to press on."""
        side = np.where(multipliers > 0, self.high, self.low)
        return np.where(np.isfinite(side) & (np.abs(multipliers) < EMPTYING**0.5), multipliers, 0.0)

    def pressed(self, multipliers: Floats, values: Floats) -> Floats:
        """The bound that each row is held to or is past; for a slack row, its value."""
        nearest = np.minimum(np.maximum(values, self.low), self.high)
        return np.where(multipliers > 0, self.high, np.where(multipliers < 0, self.low, nearest))


def removed(program: Program) -> Floats:
    return join([np.zeros(b.rows) if b.removed is None else b.removed for b in program.blocks])


def _nonnegative(program: Program, k: int) -> np.ndarray:
    block = program.blocks[k]
    if not ((block.low == 0).any() or (block.high == 0).any() or block.operator.is_partition):
        return np.zeros(block.rows, dtype=bool)  # finding out would take a pass over a matrix
    return block.operator.nonnegative_rows
