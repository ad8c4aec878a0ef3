"""The product of water-fills: X = s · Π (margin / s), for the largest total s that the bounds allow.

This is (2.7), (3.2), §4 and (5.8) of Oikonomou, "Analytical Forms for Most Likely Matrices Derived from
Incomplete Information", with lower bounds too and on any number of axes.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.priors import UniformPrior
from maxent_cvx.core.program import Multipliers
from maxent_cvx.core.tables import Answer, ProductTable, ScaledTable, Table
from maxent_cvx.solvers.analytic import slices
from maxent_cvx.solvers.analytic.facts import Facts
from maxent_cvx.solvers.analytic.filling import water_filled
from maxent_cvx.solvers.analytic.slices import MarginFactor, Slicing
from maxent_cvx.solvers.control import Declined

RANK = 3


def attempts(facts: Facts) -> Iterator[Answer | Declined]:
    """Margins of several axes may overlap only in the axes that all of them keep."""
    if (log_prior := facts.flat_log_prior(everywhere=True)) is not None:
        yield from (_solved(facts, slicing, log_prior) for slicing in slices.slicings(facts))


def _solved(facts: Facts, slicing: Slicing, log_prior: float) -> Answer | Declined:
    limits = slices.read_limits(facts, slicing)
    totals = slices.largest_totals(limits)
    if isinstance(totals, Declined):
        return totals
    factors, column = [], totals[:, None]
    for side in limits[:-1]:
        sums = water_filled(totals, side.low, side.high)
        factors.append(MarginFactor(side, sums, sums / np.where(column > 0, column, np.inf)))
    factors.append(MarginFactor(limits[-1], column, column))
    multipliers = slices.margin_multipliers(slicing, factors, log_prior + facts.log_scale(totals.sum()))
    if multipliers is None:
        return slices.NOT_BINDING
    forcing = tuple(_forcing(facts, slicing, factors))
    return Answer(_table(facts, slicing, factors), facts.multipliers(multipliers), "product", forcing=forcing)


def _table(facts: Facts, slicing: Slicing, factors: list[MarginFactor]) -> Table:
    layout, (first, *others, _) = facts.program.layout, factors
    parts = [(first.limits.side, first.sums), *((other.limits.side, other.values) for other in others)]
    flat = {slicing.margin(side): slicing.flat(values, side) for side, values in parts}
    if isinstance(layout, FullLayout) and list(flat) == [(axis,) for axis in layout.all_axes]:
        return ProductTable(layout, list(flat.values()))
    return ScaledTable(layout, UniformPrior(), flat)


def _forcing(facts: Facts, slicing: Slicing, factors: list[MarginFactor]) -> Iterator[Multipliers]:
    """Where some lower bounds use up a slice's total, the proof that the other entries are 0.

    It is the upper bounds that limit the total, less those lower bounds.
    """
    for factor in factors[:-1]:
        unproved = ((factor.sums == 0) & (factor.limits.high > 0)).any(axis=1) & factor.sums.any(axis=1)
        if not unproved.any():
            continue
        ray = {factor.limits.side: -1.0 * (unproved[:, None] & (factor.sums > 0))}
        for other in (other for other in factors if other is not factor):
            limiting = unproved & other.limits.at_high(other.sums).all(axis=1)
            ray[other.limits.side] = limiting[:, None] * np.ones(other.sums.shape)
            unproved = unproved & ~limiting
        yield facts.multipliers({slicing.margin(side): slicing.flat(y, side) for side, y in ray.items()})
