"""Fit the independent slices of a program one after another."""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.presolve.split import joined, split
from maxent_cvx.core.program import Multipliers, Program, join
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.fitting import Fitted, fit
from maxent_cvx.solvers.dual.monitor import Monitor, Run, with_rows


def fit_slices(
    program: Program, bounds: RowBounds, start: Floats | None, tol: float, monitor: Monitor
) -> Run[Fitted | None]:
    """A slice's stalls are reported on the rows of the whole."""
    slices = split(program)
    if slices is None:
        return (yield from fit(program, bounds, start, tol, monitor))
    multipliers, tables = np.zeros(len(bounds.low)) if start is None else start.copy(), []

    def placed(own: Multipliers) -> Multipliers:
        whole = np.zeros(len(multipliers))
        whole[rows] = join(own)
        return program.split(whole)

    try:
        for part in slices:
            rows = part.rows
            own = RowBounds(bounds.low[rows], bounds.high[rows], bounds.zero_rows[rows])
            run = fit(part.program, own, None if start is None else start[rows], tol, monitor)
            if (found := (yield from with_rows(run, placed))) is None:
                return None
            multipliers[rows] = found.multipliers
            tables.append((part.chunk, found.table))
    finally:
        monitor.latest = multipliers
    return Fitted(joined(program, tables), multipliers)
