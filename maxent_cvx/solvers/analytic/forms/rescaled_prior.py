"""A prior with one margin, or one grouping: each slice of the prior is scaled to its sum."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.operators import Margin, Operator
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.program import Block
from maxent_cvx.core.tables import Answer, CellTable, ScaledTable, Table
from maxent_cvx.core.tolerances import LARGEST_LOG
from maxent_cvx.solvers.analytic.facts import SMALL, Facts, over
from maxent_cvx.solvers.analytic.filling import FORCED, WaterFilling, common_level
from maxent_cvx.solvers.control import Declined

RANK = 1
OUT_OF_RANGE = Declined("the prior's slices are too large or too small for a closed form")


def attempts(facts: Facts) -> Iterator[Answer | Declined]:
    program = facts.program
    if not program.prior.is_uniform and (program.layout.size <= SMALL or not program.cell_blocks):
        for k in facts.lone_partitions():
            if k is None or not program.symmetric or program.layout.size <= SMALL:
                yield _solved(facts, k)


def _solved(facts: Facts, k: int | None) -> Answer | Declined:
    layout = facts.program.layout
    unbounded = np.zeros(1), np.full(1, np.inf)
    block = Block(Margin(layout, ()), *unbounded) if k is None else facts.program.blocks[k]
    prior, shifts = _linear(facts.program.effective_prior, block.operator, layout.size)
    masses = block.operator.apply(prior.linear(layout.size))
    logs = np.log(masses) + shifts
    is_known = block.is_exact and not facts.program.homogeneous
    found = (block.low, 1.0, 0.0) if is_known else _filled(facts, block, logs)
    if isinstance(found, Declined):
        return found
    sums, level, on_total = found
    on_parts = np.where(sums > 0, np.log(level) + logs - np.log(sums), np.where(block.high == 0, np.inf, 0.0))
    on_parts[np.where(on_parts > 0, sums < block.high, sums > block.low)] = 0  # only rounding gave these
    multipliers = facts.multipliers({(): np.array([on_total])}, {} if k is None else {k: on_parts})
    factors = over(sums, masses)
    if np.isinf(factors).any():
        return OUT_OF_RANGE
    term = block.operator.terms[0]
    if term.source.axes is None:
        table: Table = CellTable(layout, prior.linear(layout.size) * block.operator.adjoint(factors))
    else:
        table = ScaledTable(layout, prior, {term.source.axes: term.unmixed(factors)})
    return Answer(table, multipliers, "rescaled_prior")


def _filled(facts: Facts, block: Block, logs: Floats) -> tuple[Floats, float, float] | Declined:
    """The sum of each slice, whose prior adds up to exp(logs), their common level and the total's multiplier."""
    low = np.maximum(block.low, 0.0)
    high = np.where(logs > -np.inf, block.high, 0.0)
    if (np.abs(logs[low < high]) > LARGEST_LOG).any():
        return OUT_OF_RANGE
    slices = WaterFilling(low[None], high[None], np.exp(logs.clip(-LARGEST_LOG, LARGEST_LOG))[None])
    if isinstance(found := common_level(facts, slices), Declined):
        return found
    level, on_total = found
    sums = slices.filled(np.array([level]))[0]
    return FORCED if level == 0 and sums.any() else (sums, level, on_total)


def _linear(prior: Prior, parts: Operator, size: int) -> tuple[Prior, Floats | float]:
    """A prior that can be read as it is, and the logarithm that was taken out of each part to make it so."""
    if not prior.is_log or parts.partition is None:
        return prior, prior.log_factor
    logs = prior.log(size)
    codes = parts.partition.codes()
    peaks = np.full(parts.rows, -np.inf)
    np.maximum.at(peaks, codes, logs)
    peaks[peaks == -np.inf] = 0
    return prior.derived(np.exp(logs - peaks[codes])), peaks
