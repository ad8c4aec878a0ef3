"""The certificate of plain `near`: that no table which meets the hard constraints has a smaller Σ (miss / sd)².

That holds if there are prices y with miss = sd²·y on each measurement, of the right sign on each hard row that
binds, and such that c = Aᵀy is 0 in every cell but those that it presses against a bound.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from maxent_cvx.core.certificate import RowValues, worst
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.tables import Prices, Table
from maxent_cvx.core.tolerances import TINY


def certify_moves(program: Program, table: Table, stages: Sequence[Prices]) -> float:
    """The worst error in those conditions, as the relative change of the data that would make them exact."""
    with np.errstate(all="ignore"):
        return worst(_errors(program, table, stages))


def _errors(program: Program, table: Table, stages: Sequence[Prices]) -> Iterator[float]:
    rows, magnitudes = RowValues(program, table), program.magnitudes()
    variances, unsettled = (program.sds / program.sds.max()) ** 2, program.sds > 0
    miss = np.where(unsettled, rows.value - rows.low, 0.0)
    sizes = np.maximum(np.maximum(rows.magnitude, np.abs(np.where(unsettled, rows.low, 0.0))), TINY)
    for stage in stages:
        prices, settled = join(stage.multipliers), np.concatenate(stage.settled)
        yield np.abs((miss - variances * prices) / sizes).max(initial=0, where=settled)
        yield rows.slackness(np.where(program.sds > 0, 0.0, prices), np.zeros(0))[0]
        # A change of a target by its size changes its price by size / sd².
        reach = np.abs(prices) + np.where(unsettled, sizes / variances, 0.0)
        forces, terms = program.adjoint(stage.multipliers), magnitudes.adjoint(program.split(reach))
        lower, upper = program.cell_limits()
        room = np.where(forces > 0, table.cells - lower, upper - table.cells)
        shares = np.abs(room) * magnitudes.adjoint(program.split(1 / sizes))
        is_concerned = (forces != 0) & (magnitudes.adjoint(program.split(1.0 * settled)) > 0)
        yield np.minimum(np.abs(forces) / terms, shares).max(initial=0, where=is_concerned)
        unsettled = unsettled & ~settled
    yield np.abs(miss / sizes).max(initial=0, where=unsettled)
