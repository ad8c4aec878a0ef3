"""Bounds on one margin and on cells: each row is a water-fill under its caps, and so is the whole.

This is §6 of Oikonomou, "Analytical Forms for Most Likely Matrices Derived from Incomplete Information".
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.core.tolerances import LARGEST_LOG, SHORT_SUM
from maxent_cvx.solvers.analytic.facts import Facts
from maxent_cvx.solvers.analytic.filling import FORCED, WaterFilling, common_level
from maxent_cvx.solvers.analytic.slices import Slicing
from maxent_cvx.solvers.control import Declined

RANK = 4


def attempts(facts: Facts) -> Iterator[Answer | Declined]:
    for k in facts.lone_partitions() if facts.program.cell_blocks else ():
        axes = () if k is None else facts.program.blocks[k].operator.axes
        log_prior = None if axes is None else facts.flat_log_prior()
        if axes is not None and log_prior is not None and abs(log_prior) < LARGEST_LOG / 2:
            yield _solved(facts, axes, math.exp(log_prior))


def _solved(facts: Facts, axes: Axes, prior: float) -> Answer | Declined:
    layout = facts.program.layout
    within = tuple(axis for axis in layout.all_axes if axis not in axes)
    slicing = Slicing(layout.shape, axes, (within,))
    rows = WaterFilling(*(slicing.stacked(side, within) for side in facts.program.cell_limits()))
    floors, ceilings = _row_levels(rows, *facts.bounds(axes)) if axes else (np.zeros(1), np.full(1, np.inf))
    least, most = (rows.filled(levels).reshape(1, -1) for levels in (floors, ceilings))
    found = common_level(facts, WaterFilling(least, most, np.full((1, 1), prior)))
    if isinstance(found, Declined):
        return found
    common, on_total = prior * found[0], found[1]
    levels = np.minimum(np.maximum(common, floors), ceilings)
    if common == 0 and levels.any():
        return FORCED
    on_rows = np.where(
        ceilings == 0, np.inf, np.where(levels == common, 0.0, np.log(common) - np.log(levels))
    )
    table = CellTable(layout, slicing.flat(rows.filled(levels), within))
    return Answer(table, facts.multipliers({axes: on_rows, (): np.array([on_total])}), "water_fill")


def _row_levels(rows: WaterFilling, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest level that each row's own bounds allow."""
    limited = high < rows.high.sum(axis=1) * (1 - SHORT_SUM)
    lifted = low > rows.low.sum(axis=1) * (1 + SHORT_SUM)
    at_high = rows.level(np.where(limited, high, low))
    same = not lifted.any() or (low == high).all()
    return np.where(lifted, at_high if same else rows.level(low), 0.0), np.where(limited, at_high, np.inf)
