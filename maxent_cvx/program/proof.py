"""Proofs from a weighted sum of constraints: that nothing satisfies them, or that some cells must be zero.

A ray y weighs each row. The rows' bounds say that yᵀA x is at most Σ y·(high if y > 0 else low), and the
cells' bounds say that it is at least Σ c·(lower if c > 0 else upper), where c = Aᵀy. If the least is above
the most, nothing is feasible. If they are equal, every cell with c ≠ 0 is at that bound.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.program.program import Multipliers, Program, join

# A coefficient or a shortfall below this share of the terms that cancel in it is taken as 0.
CANCELLED = 1e-12


@dataclass(frozen=True, eq=False)
class Weighing:
    coefficients: Floats  # c, over the stored cells
    shortfall: float  # least − most
    size: float  # of the terms in those two sums

    def proves_conflict(self, tol: float) -> bool:
        return self.shortfall > tol * self.size

    @property
    def is_tight(self) -> bool:
        return self.shortfall >= -CANCELLED * self.size and bool(np.isfinite(self.size))


def weigh(program: Program, ray: Multipliers) -> Weighing:
    coefficients = program.adjoint(ray)
    cancelling = program.magnitudes().adjoint([np.abs(rows) for rows in ray])
    coefficients[np.abs(coefficients) <= CANCELLED * cancelling] = 0
    lower, upper = program.cell_limits()
    low, high = join([b.low for b in program.blocks]), join([b.high for b in program.blocks])
    least, most = _products(coefficients, lower, upper), _products(join(ray), high, low)
    return Weighing(
        coefficients, float(least.sum() - most.sum()), float(np.abs(least).sum() + np.abs(most).sum())
    )


def without_forced(program: Program, ray: Multipliers) -> Program | None:
    """The program with what a tight ray proves: its cells impossible and its rows exact. None if not tight."""
    weighing = weigh(program, ray)
    if not weighing.is_tight:
        return None
    lower = program.box[0]
    forced = (weighing.coefficients > 0) & (True if lower is None else lower == 0)
    blocks = tuple(
        replace(
            block, low=np.where(y > 0, block.high, block.low), high=np.where(y < 0, block.low, block.high)
        )
        for block, y in zip(program.blocks, ray, strict=True)
    )
    return replace(program, prior=program.prior.without(forced, program.layout.size), blocks=blocks)


def _products(weights: Floats, if_positive: Floats, if_negative: Floats) -> Floats:
    used = np.flatnonzero(weights)
    return weights[used] * np.where(weights[used] > 0, if_positive[used], if_negative[used])
