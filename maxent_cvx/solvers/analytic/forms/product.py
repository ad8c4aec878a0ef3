"""The product of water-fills: X = s · Π (margin / s), for the largest total s that the bounds allow.

This is (2.7), (3.2), §4 and (5.8) of Oikonomou, "Analytical Forms for Most Likely Matrices Derived from
Incomplete Information", with lower bounds too and on any number of axes.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.priors import UniformPrior
from maxent_cvx.core.tables import Answer, ProductTable, ScaledTable, Table
from maxent_cvx.core.tolerances import ROUNDING
from maxent_cvx.solvers.analytic.facts import Facts, over
from maxent_cvx.solvers.analytic.filling import UNBOUNDED
from maxent_cvx.solvers.analytic.slices import NOT_BINDING, FilledMargins, Slicing, slicings
from maxent_cvx.solvers.control import Declined

RANK = 3


def attempts(facts: Facts) -> Iterator[Answer | Declined]:
    """Margins of several axes may overlap only in the axes that all of them keep."""
    if (log_prior := facts.flat_log_prior(everywhere=True)) is not None:
        yield from (_solved(facts, slicing, log_prior) for slicing in slicings(facts))


def _solved(facts: Facts, slicing: Slicing, log_prior: float) -> Answer | Declined:
    layout, filled = facts.program.layout, FilledMargins(facts, slicing)
    *sums, totals = filled.sums
    if not np.isfinite(totals).all():
        return UNBOUNDED
    shares = [over(side, totals) for side in sums]
    multipliers = filled.levelled([*shares, totals], log_prior + facts.log_scale(totals.sum()))
    if multipliers is None:
        return NOT_BINDING
    factors = slicing.by_margin([sums[0], *shares[1:]])
    if isinstance(layout, FullLayout) and list(factors) == [(axis,) for axis in layout.all_axes]:
        table: Table = ProductTable(layout, list(factors.values()))
    else:
        table = ScaledTable(layout, UniformPrior(), factors)
    on_blocks, *rays = (facts.multipliers(slicing.by_margin(y)) for y in (multipliers, *_rays(filled)))
    return Answer(table, on_blocks, "product", forcing=tuple(rays))


def _rays(filled: FilledMargins) -> Iterator[list[Floats]]:
    """Where some lower bounds use up a slice's total, the proof that the other entries are 0.

    It is the upper bounds that limit the total, less those lower bounds.
    """
    for k, own in enumerate(filled.sums[:-1]):
        if own.all():
            continue
        unproved = ((own == 0) & (filled.high[k] > 0)).any(axis=1) & own.any(axis=1)
        ray = [np.zeros(sums.shape) for sums in filled.sums]
        ray[k] -= unproved[:, None] & (own > 0)
        for weights, sums, high in zip(ray, filled.sums, filled.high, strict=True):
            limiting = unproved & (sums >= high * (1 - ROUNDING)).all(axis=1)
            weights[limiting], unproved = 1, unproved & ~limiting
        if ray[k].any():
            yield ray
