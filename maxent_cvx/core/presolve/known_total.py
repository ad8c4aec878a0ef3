"""Put in the total wherever it appears, when some block fixes it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.operators import Combination, Term
from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.program import Multipliers, Program


def use_known_total(program: Program) -> Rewrite | None:
    """Shares of the total become targets, and a prior that is scaled by the total becomes a plain one."""
    fixing, total = program.total_block, program.fixed_total
    if fixing is None or total is None:
        return None
    blocks = list(program.blocks)
    shares: dict[int, Floats] = {}
    for k, block in enumerate(blocks):
        kept = tuple(term for term in block.operator.terms if not _is_total(term))
        if kept and len(kept) < len(block.operator.terms):
            shares[k] = next(term.mixed(np.ones(1)) for term in block.operator.terms if _is_total(term))
            low, high = block.less(shares[k] * total)
            blocks[k] = replace(block, operator=Combination.of_terms(kept), low=low, high=high)
    if not shares and not program.homogeneous:
        return None

    def shifted(multipliers: Multipliers, sign: float) -> Multipliers:
        # What the total's term added to every cell's Aᵀλ is taken up by the block that fixes the total.
        level = sum(float(share @ multipliers[k]) for k, share in shares.items())
        return tuple(rows + sign * level if k == fixing else rows for k, rows in enumerate(multipliers))

    prior = program.prior
    if program.homogeneous and total > 0:
        prior = prior.scaled(math.log(total))
    return Rewrite(
        replace(program, prior=prior, blocks=tuple(blocks), homogeneous=False),
        lambda multipliers: shifted(multipliers, -1),
        carry=lambda multipliers: shifted(multipliers, 1),
    )


def _is_total(term: Term) -> bool:
    return term.source.axes == ()
