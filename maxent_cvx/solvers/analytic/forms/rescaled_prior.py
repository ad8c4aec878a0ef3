"""A prior with one margin, or one grouping: each slice of the prior is scaled to its sum."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.operators import Margin, Operator
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.program import Block
from maxent_cvx.core.tables import Answer, CellTable, ScaledTable
from maxent_cvx.core.tolerances import LARGEST_LOG
from maxent_cvx.solvers.analytic.facts import SMALL, Facts
from maxent_cvx.solvers.analytic.filling import CONFLICT, FORCED, WaterFilling, common_level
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
    whole = Block(Margin(layout, ()), np.zeros(1), np.full(1, np.inf))
    block = whole if k is None else facts.program.blocks[k]
    prior, shifts = _linear(facts.program.effective_prior, block.operator, layout.size)
    masses = block.operator.apply(prior.linear(layout.size))
    possible, low = masses > 0, np.maximum(block.low, 0.0)
    if (low[~possible] > 0).any() or (low > block.high).any():
        return CONFLICT
    masses = np.where(possible, masses, 1.0)
    logs = np.log(masses) + shifts
    if np.abs(logs[possible & (low < block.high)]).max(initial=0) > LARGEST_LOG:
        return OUT_OF_RANGE
    weights = np.exp(np.clip(logs, -LARGEST_LOG, LARGEST_LOG))
    slices = WaterFilling(low[None], np.where(possible, block.high, 0.0)[None], weights[None])
    found = common_level(facts, slices)
    if isinstance(found, Declined):
        return found
    level, on_total = found
    sums = slices.filled(np.array([level]))[0]
    if level == 0 and sums.any():
        return FORCED
    on_parts, moved = np.where(block.high == 0, np.inf, 0.0), (sums > 0) & (sums != level * weights)
    on_parts[moved] = math.log(level or 1) + logs[moved] - np.log(sums[moved])
    on_parts[np.where(on_parts > 0, sums < block.high, sums > low)] = 0  # a sign that only rounding gave
    multipliers = facts.multipliers({(): np.array([on_total])}, {} if k is None else {k: on_parts})
    with np.errstate(over="ignore"):
        factors = sums / masses
    if np.isinf(factors).any():
        return OUT_OF_RANGE
    term = block.operator.terms[0]
    if term.source.axes is None:
        table = CellTable(layout, prior.linear(layout.size) * block.operator.adjoint(factors))
    else:
        table = ScaledTable(layout, prior, {term.source.axes: term.unmixed(factors)})
    return Answer(table, multipliers, "rescaled_prior")


def _linear(prior: Prior, parts: Operator, size: int) -> tuple[Prior, Floats | float]:
    """A prior that can be read as it is, and the logarithm that was taken out of each part to make it so."""
    if not prior.is_log or parts.partition is None:
        return prior, prior.log_factor
    logs, codes, peaks = prior.log(size), parts.partition.codes(), np.full(parts.rows, -np.inf)
    np.maximum.at(peaks, codes, logs)
    peaks[peaks == -np.inf] = 0
    return prior.derived(np.exp(logs - peaks[codes])), peaks
