"""One program with a fixed prior: scaling where it applies, then Newton, and annealing if that fails."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import ROUGH
from maxent_cvx.solvers.dual.annealing import Path, firmer_priors, flatter_priors, log_range
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.drift import forcing_ray
from maxent_cvx.solvers.dual.monitor import Monitor, Run, Stall
from maxent_cvx.solvers.dual.newton import Newton
from maxent_cvx.solvers.dual.scaling import scale
from maxent_cvx.solvers.dual.scaling_blocks import scaling_blocks
from maxent_cvx.solvers.dual.sweeps import Sweeper

PAUSES = 15
COOLING = 3.0


@dataclass(frozen=True, eq=False)
class Fitted:
    table: Table
    multipliers: Floats  # 0 on a zero row


def fit(
    program: Program, bounds: RowBounds, start: Floats | None, tol: float, monitor: Monitor
) -> Run[Fitted | None]:
    found = yield from _direct(program, bounds, start, tol, monitor, None)
    if found is None and (path := flatter_priors(program)):
        found = yield from _annealed(program, path, bounds, tol, monitor)
    if found is None and (path := firmer_priors(program, bounds)):
        found = yield from _annealed(program, path, bounds, tol, monitor)
        found = found or (yield from _direct(program, bounds, start, tol, monitor, PAUSES))
    return found


def polish(
    program: Program, bounds: RowBounds, start: Floats | None, tol: float, monitor: Monitor, pauses: int = 4
) -> Run[Fitted | None]:
    """Newton steps alone."""
    newton = Newton(program, bounds, monitor)
    first = newton.start(np.zeros(len(bounds.low)) if start is None else start, cold=start is None)
    if (ended := (yield from newton.solve(first, tol, pauses))) is None:
        return None
    point, earlier = ended
    found = Fitted(newton.function.table(point), point.multipliers)
    return (yield from _ended(program, bounds, found, earlier, monitor))


def _ended(
    program: Program, bounds: RowBounds, found: Fitted, earlier: Floats | None, monitor: Monitor
) -> Run[Fitted]:
    """Multipliers that converged while still moving from `earlier` ones are running off towards forced zeros."""
    if earlier is not None and program.prior.in_memory:
        ray = forcing_ray(program, bounds, found.multipliers, found.table.cells, monitor.clock)
        yield replace(
            Stall.between(program, earlier, found.multipliers, lasting=True), ray=program.split(ray)
        )
    return found


def _direct(
    program: Program,
    bounds: RowBounds,
    start: Floats | None,
    tol: float,
    monitor: Monitor,
    pauses: int | None,
) -> Run[Fitted | None]:
    if blocks := scaling_blocks(program):
        first = _first_multipliers(program, bounds) if start is None else start
        sweeper = Sweeper(program, bounds, blocks, first)
        found, has_converged, earlier = yield from scale(sweeper, first, start is None, tol, monitor)
        # A logarithmic prior may have cells that underflowed and yet matter, which Newton will see.
        if has_converged and not program.prior.is_log:
            return (yield from _ended(program, bounds, Fitted(sweeper.table(found), found), earlier, monitor))
        start = start if found is first else found
        del sweeper  # its memory is needed
    if pauses is None:
        can_anneal = program.dispersion is not None or (program.prior.is_log and flatter_priors(program))
        pauses = 2 if can_anneal else PAUSES
    return (yield from polish(program, bounds, start, tol, monitor, pauses))


def _first_multipliers(program: Program, bounds: RowBounds) -> Floats:
    """Zeros, except that a block which fixes the total takes up the level of a logarithmic prior."""
    if not program.prior.is_log or program.total_block is None:
        return np.zeros(len(bounds.low))
    level = float(np.nan_to_num(log_range(program)[1], neginf=0.0))
    return bounds.allowed(
        join([np.full(b.rows, level * (k == program.total_block)) for k, b in enumerate(program.blocks)])
    )


def _annealed(
    program: Program, path: Path, bounds: RowBounds, tol: float, monitor: Monitor
) -> Run[Fitted | None]:
    """Each stage starts where the last two point to. An easy one lengthens the stride, and a failure shortens it."""
    share, cooling = path.first, COOLING
    stages: list[tuple[float, Floats]] = []
    while True:
        start, steps = stages[-1][1] if stages else None, monitor.steps
        if len(stages) > 1:
            (before, older), (last, newer) = ((own**path.exponent, rows) for own, rows in stages)
            ahead = newer + (newer - older) * (share**path.exponent - last) / (last - before)
            start = np.where((bounds.low == bounds.high) | (ahead * newer > 0), ahead, 0.0)
        stage, aim = (program, tol) if share == 1 else (path.eased(share), max(tol, ROUGH))
        found = yield from _direct(stage, bounds, start, aim, monitor, 6)
        if found is not None and share == 1:
            return found
        if found is not None:
            stages = [*stages[-1:], (share, found.multipliers)]
            cooling *= 1.5 if monitor.steps - steps <= 2 else 1.0
        elif not stages or cooling < 1.2:
            return None
        else:
            cooling = math.sqrt(cooling)
        share = min(stages[-1][0] * cooling, 1.0)
