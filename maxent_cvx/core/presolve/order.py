"""Put first the blocks that say most about the total."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.program import Block, Program


def tightest_first(program: Program) -> Rewrite | None:
    """The first block to be fitted takes up the prior's level. A looser one would hand it on only slowly."""
    order = sorted(range(len(program.blocks)), key=lambda k: _looseness(program.blocks[k]))
    if order == sorted(order):
        return None
    places = np.argsort(order).tolist()
    return Rewrite(
        replace(program, blocks=tuple(program.blocks[k] for k in order)),
        lambda multipliers: tuple(multipliers[k] for k in places),
        carry=lambda multipliers: tuple(multipliers[k] for k in order),
    )


def _looseness(block: Block) -> tuple[int, float]:
    if not block.operator.is_partition:
        return 2, math.inf
    with np.errstate(over="ignore"):
        return (0, 0.0) if block.is_exact else (1, float(block.high.sum()))
