"""The certificate of plain `near`: that no table which meets the hard constraints has a smaller Σ (miss / sd)².

That holds if there are prices y with miss = sd²·y on each measurement, of the right sign on each hard row that
binds, and such that c = Aᵀy is 0 in every cell but those that it presses against a bound.
"""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.certificate import RowValues, worst
from maxent_cvx.core.divergence import Divergence
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.passes import Potential
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.program import Multipliers, Program, join
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import LEAST_MOVES, LEAST_ROW


def certify_moves(program: Program, table: Table, prices: Multipliers, settled: Multipliers = ()) -> float:
    """The worst error in those conditions, as the relative change of the data that would make them exact.

    The prices are for sds in units of the largest. If they are for only the `settled` measurements, looser ones
    and hard rows are held to no more than the loosest of those.
    """
    rows = RowValues(program, table)
    y = join(prices)
    is_soft = program.sds > 0
    with np.errstate(all="ignore"):
        variances = (program.sds / program.sds.max()) ** 2
        largest = join([block.operator.largest() for block in program.blocks])
        sizes = row_sizes(rows.magnitude, np.where(rows.low == rows.high, rows.low, 0.0), largest)
        # A hard row with room to spare can have no price, so the others must balance without it.
        slack = np.abs(np.where(y > 0, rows.high, rows.low) - rows.value) / sizes
        y = np.where(is_soft | (slack <= LEAST_MOVES), y, 0.0)
        unexplained = np.where(is_soft, (rows.value - rows.low) / variances - y, 0.0)
        # A change of a target by its size changes its price by size / sd².
        reach, shares = np.where(is_soft, sizes / variances, 0.0), sizes / sizes.max()
        loosest = (reach * shares).min(initial=np.inf, where=join(settled) > 0 if settled else is_soft)
        reach = np.abs(y) + np.maximum(reach, loosest / shares)
        operators = [block.operator.absolute() for block in program.blocks]
        terms, weights = (program.potential(program.split(each), operators) for each in (reach, 1 / sizes))
        pieces = table.cells, program.divergence, program.potential(program.split(y)), terms, weights
        cells = program.effective_prior.map(program.layout, _unbalanced, *pieces, weight=program.weight)
        return worst(
            [np.abs(unexplained / reach).max(), slack.max(initial=0, where=(y != 0) & ~is_soft), *cells]
        )


def row_sizes(magnitudes: Floats, targets: Floats, largest: Floats) -> Floats:
    """What each row's error is judged against. `largest` is its largest coefficient."""
    sizes = np.maximum(magnitudes, np.abs(targets))
    largest = np.where(largest > 0, largest, 1.0)
    return np.asarray(np.maximum(sizes, LEAST_ROW * ((sizes / largest).mean() or 1.0) * largest))


def _unbalanced(
    layout: Layout,
    prior: Prior,
    cells: Floats,
    box: Divergence,
    forces: Potential,
    terms: Potential,
    shares: Potential,
) -> float:
    """For each cell, the lesser of its force over that force's terms, and of its room to yield over its sums."""
    if not (force := forces.cells(layout)).any():
        return 0.0
    lower, upper = 0.0 if box.lower is None else box.lower, np.inf if box.upper is None else box.upper
    room = np.abs(np.where(force > 0, cells - lower, upper - cells))
    errors = np.fmin(np.abs(force) / terms.cells(layout), room * shares.cells(layout))
    return float(errors.max(initial=0, where=(force != 0) & prior.possible(layout.size)))
