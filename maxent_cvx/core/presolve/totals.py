"""Make totals equal that differ by less than the tolerance, as those of rounded figures do."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.program import EMPTYING, ROUNDING, Multipliers, Program


def level_totals(program: Program, most: float) -> Rewrite | None:
    """Each block that covers the table is scaled to the first one's total, if that changes it by at most `most`."""
    first, total = program.total_block, program.fixed_total
    if first is None or not total:
        return None
    blocks, scaled = list(program.blocks), []
    for k, block in enumerate(blocks[first + 1 :], first + 1):
        if block.gives_total and ROUNDING < abs((own := block.low.sum()) / total - 1) <= most:
            targets = block.low * (total / own)
            blocks[k] = replace(block, low=targets, high=targets)
            scaled.append(k)
    if not scaled:
        return None

    def centred(multipliers: Multipliers) -> Multipliers:
        # A scaled block misses all its targets by one share, which adds nothing to the gap if its λ averages 0.
        shifted = list(multipliers)
        for k in scaled:
            level = float(np.where(shifted[k] < EMPTYING, shifted[k], 0.0) @ blocks[k].low) / total
            shifted[k], shifted[first] = shifted[k] - level, shifted[first] + level
        return tuple(shifted)

    return Rewrite(replace(program, blocks=tuple(blocks)), centred)
