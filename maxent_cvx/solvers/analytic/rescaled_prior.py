"""A prior with one margin, or one grouping: each slice of the prior is scaled to its sum."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.operators import Margin, Operator
from maxent_cvx.core.program import EMPTYING, Block, Prior
from maxent_cvx.core.tables import Answer, CellTable, ScaledTable, Table
from maxent_cvx.solvers.analytic.facts import SMALL, Facts
from maxent_cvx.solvers.analytic.filling import CONFLICT, FORCED, Vessels, common_level
from maxent_cvx.solvers.control import Declined

LARGEST_LOG = 600.0  # of a slice's sum, or of its factor, that is taken out of its logarithm
OUT_OF_RANGE = Declined("the prior's slices are too large or too small for a closed form")


def rescaled_prior(facts: Facts) -> Iterator[Answer | Declined]:
    program = facts.program
    if program.layout.size <= SMALL or not program.cell_blocks:
        for k in facts.lone_partitions():
            if k is None or not program.symmetric or program.layout.size <= SMALL:
                yield _solved(facts, k)


def _solved(facts: Facts, k: int | None) -> Answer | Declined:
    whole = Block(Operator.of(Margin(facts.program.layout, ())), np.zeros(1), np.full(1, np.inf))
    block = whole if k is None else facts.program.blocks[k]
    values, shifts = _plain_values(facts.stated.effective_prior, block.operator)
    masses = block.operator.apply(values)
    possible, low = masses > 0, np.maximum(block.low, 0.0)
    if (low[~possible] > 0).any() or (low > block.high).any():
        return CONFLICT
    masses[~possible] = 1.0
    logs = np.log(masses) + shifts + facts.program.prior.log_factor
    if np.abs(logs[possible & (low < block.high)]).max(initial=0) > LARGEST_LOG:
        return OUT_OF_RANGE
    weights = np.exp(np.clip(logs, -LARGEST_LOG, LARGEST_LOG))
    slices = Vessels(low[None], np.where(possible, block.high, 0.0)[None], weights[None])
    found = common_level(facts, slices)
    if isinstance(found, Declined):
        return found
    level, on_total = found
    sums = slices.filled(np.array([level]))[0]
    if level == 0 and sums.any():
        return FORCED
    pressed, moved = np.where(block.high == 0, EMPTYING, 0.0), (sums > 0) & (sums != level * weights)
    pressed[moved] = math.log(level or 1) + logs[moved] - np.log(sums[moved])
    pressed[np.where(pressed > 0, sums < block.high, sums > low)] = 0  # a sign that only rounding gave
    multipliers = facts.multipliers({(): np.array([on_total])}, {} if k is None else {k: pressed})
    with np.errstate(over="ignore"):
        factors = sums / masses
    if np.isinf(factors).any():
        return OUT_OF_RANGE
    return Answer(_table(facts, block.operator, values, factors), multipliers, "rescaled_prior")


def _plain_values(prior: Prior, operator: Operator) -> tuple[Floats, Floats | float]:
    """The prior's values, and the logarithm that was taken out of each slice so that none underflows."""
    assert prior.values is not None
    if not prior.is_log:
        return prior.values, 0.0
    codes = operator.adjoint(np.arange(operator.rows, dtype=float)).astype(np.intp)
    peaks = np.full(operator.rows, -np.inf)
    np.maximum.at(peaks, codes, prior.values)
    peaks[peaks == -np.inf] = 0
    return np.exp(prior.values - peaks[codes]), peaks


def _table(facts: Facts, operator: Operator, values: Floats, factors: Floats) -> Table:
    layout, term = facts.program.layout, operator.terms[0]
    if isinstance(term.source, Margin):
        return ScaledTable(layout, Prior(values), {term.source.axes: term.unmixed(factors)})
    return CellTable(layout, values * operator.adjoint(factors))
