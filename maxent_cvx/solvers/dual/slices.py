"""Fit the independent slices of a program one after another."""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.presolve.split import joined, split
from maxent_cvx.core.program import Multipliers, Program, join
from maxent_cvx.solvers.control import OutOfTime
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

    for part in slices:
        rows, monitor.latest = part.rows, None
        own = RowBounds(bounds.low[rows], bounds.high[rows], bounds.zero_rows[rows])
        first = multipliers[rows] if multipliers[rows].any() else None
        try:
            found = yield from with_rows(fit(part.program, own, first, tol, monitor), placed)
        except (OutOfTime, KeyboardInterrupt):  # what this slice has gained is kept too
            multipliers[rows] = multipliers[rows] if monitor.latest is None else monitor.latest
            raise
        finally:
            monitor.latest = multipliers
        if found is None:
            return None
        multipliers[rows] = found.multipliers
        tables.append((part.chunk, found.table))
    return Fitted(joined(program, tables), multipliers)
