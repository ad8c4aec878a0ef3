"""Make the totals agree, where several blocks each add up to the total."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.presolve.independent import independent_blocks
from maxent_cvx.core.program import Block, Multipliers, Program
from maxent_cvx.core.tolerances import ROUNDING, SUMMED_ROUNDINGS, UNMOVED


@dataclass(frozen=True, eq=False)
class Agreement:
    program: Program  # with the new targets
    rescaled: dict[int, float]  # the largest relative change of each exact block that was changed
    prices: Multipliers = ()  # which prove the measurements' moves (see least_moves.py)


def agree_totals(program: Program, tol: float) -> Agreement:
    """Exact targets are rescaled if `tol` or their own precision allows it.

    Without a dispersion, measurements move by least squares. No reconciliation can move them less, so if a table
    meets the new targets, they are the answer's. All this is done within each independent block.
    """
    is_plain = program.dispersion is None
    covering = {
        k: b
        for k, b in enumerate(program.blocks)
        if b.gives_total or (is_plain and b.is_exact and b.operator.is_partition)
    }
    order = sorted(
        covering, key=lambda k: ((sd := covering[k].sd) is not None and sd.any(), covering[k].precision)
    )
    if len(order) < 2:
        return Agreement(program, {})
    if any(covering[k].sd is not None or covering[k].precision for k in order):
        labels = independent_blocks(program, [covering[k].operator for k in order])
    else:
        sums = [float(covering[k].low.sum()) for k in order]
        if max(sums) - min(sums) <= ROUNDING * abs(sums[0]):
            return Agreement(program, {})
        labels = [np.zeros(covering[k].rows, np.intp) for k in order]
    count = max(int(own.max()) for own in labels) + 1
    unit = program.sds.max() or 1.0
    variances = [(program.split(program.sds)[k] / unit) ** 2 for k in order]
    totals = np.array(
        [np.bincount(own, covering[k].low, count) for k, own in zip(order, labels, strict=True)]
    )
    give = np.array([np.bincount(own, each, count) for own, each in zip(labels, variances, strict=True)])
    with np.errstate(all="ignore"):
        leader = give.argmin(axis=0), np.arange(count)
        weights = np.where(give > 0, give[leader] / give, 0.0)
        weights[leader] = 1
        agreed = (weights * totals).sum(axis=0) / weights.sum(axis=0)
        shifts = np.where(
            (give > 0) & (np.abs(agreed - totals) > UNMOVED * np.abs(agreed)), (agreed - totals) / give, 0.0
        )
        ratios = np.where((give == 0) & (totals != 0), agreed / totals - 1, 0.0)
    blocks, rescaled = list(program.blocks), {}
    for k, own, variance, shift, ratio in zip(order, labels, variances, shifts, ratios, strict=True):
        allowed = max(tol, SUMMED_ROUNDINGS * blocks[k].precision)
        ratio = np.where((np.abs(ratio) > ROUNDING) & (np.abs(ratio) <= allowed), ratio, 0.0)
        if ratio.any():
            rescaled[k] = float(np.abs(ratio).max())
        blocks[k] = _at(blocks[k], blocks[k].low * (1 + ratio[own]) + variance * shift[own])
    shifts[leader] -= shifts.sum(axis=0)  # the prices cancel in every cell
    prices = [np.zeros(block.rows) for block in blocks]
    for k, own, shift in zip(order, labels, shifts, strict=True):
        prices[k] = shift[own]
    return Agreement(replace(program, blocks=tuple(blocks)), rescaled, tuple(prices))


def _at(block: Block, targets: Floats) -> Block:
    return replace(block, low=targets, high=targets)
