"""G and the relative shape with a free total: the prior is scaled by the answer's own total S.

With t = ln S, the excess ln Σx(t) − t falls with a slope between −1 and 0. Its root is the answer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import CellTable
from maxent_cvx.solvers.dual.annealing import data_size
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.fitting import Fitted
from maxent_cvx.solvers.dual.monitor import Monitor, Run
from maxent_cvx.solvers.ties import largest_multiple, tying_shape

Fitter = Callable[[Program, RowBounds, Floats | None, float, Monitor], Run[Fitted | None]]

MOST_ROUNDS = 60
LONGEST_LEAP = 20.0
DOMINANT = 0.999


def fit_free_total(
    fitter: Fitter,
    program: Program,
    bounds: RowBounds,
    start: Floats | None,
    total: float | None,
    tol: float,
    monitor: Monitor,
) -> Run[Fitted | None]:
    tie = _tie(program, bounds)
    if tie is not None:
        return tie
    level = math.log(total or data_size(program))
    below, above = -math.inf, math.inf
    last: tuple[float, float] | None = None
    for _ in range(MOST_ROUNDS):
        prior = program.prior.scaled(level)
        found = yield from fitter(
            replace(program, prior=prior, homogeneous=False), bounds, start, tol / 8, monitor
        )
        if found is None or not found.table.total > 0:
            return found
        excess, allowed = math.log(found.table.total) - level, tol / 2
        if found.table.cells.max() > DOMINANT * found.table.total:
            # One cell is nearly the total, whatever its size. Only a clear deficit shows that it is at its limit.
            excess, allowed = excess + tol / 2, tol / 4
        if abs(excess) <= allowed:
            return found
        below, above = (level, above) if excess > 0 else (below, level)
        slope = -1.0 if last is None else (excess - last[1]) / (level - last[0])
        leap = excess / min(max(-slope, abs(excess) / LONGEST_LEAP), 1.0)
        slow = last is not None and abs(excess) > abs(last[1]) / 2 and math.isfinite(above - below)
        last, start = (level, excess), found.multipliers
        level = level + leap if below < level + leap < above and not slow else (below + above) / 2
        if abs(level) > 600 or level == last[0]:
            break
    return None


def _tie(program: Program, bounds: RowBounds) -> Fitted | None:
    """The largest multiple of the prior, if it and all smaller ones are equally likely."""
    shape = tying_shape(program)
    total = 0.0 if shape is None else largest_multiple(program, shape)
    if shape is None or not 0 < total < math.inf:
        return None
    return Fitted(CellTable(program.layout, total * shape), np.zeros(len(bounds.low)))
