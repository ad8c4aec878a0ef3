"""One program with a fixed prior: scaling where it applies, then Newton, and annealing for a very steep prior."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import ROUGH
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.drift import forcing_ray
from maxent_cvx.solvers.dual.monitor import Monitor, Run, Stall
from maxent_cvx.solvers.dual.newton import Newton
from maxent_cvx.solvers.dual.scaling import scale
from maxent_cvx.solvers.dual.scaling_blocks import scaling_blocks
from maxent_cvx.solvers.dual.sweeps import Sweeper

PAUSES = 15
STEEP = 100.0  # a prior whose logarithms reach this far from the data's is annealed if it gives trouble
GENTLE = 10.0
COOLING = 3.0


@dataclass(frozen=True, eq=False)
class Fitted:
    table: Table
    multipliers: Floats  # 0 on a zero row


def fit(
    program: Program, bounds: RowBounds, start: Floats | None, tol: float, monitor: Monitor
) -> Run[Fitted | None]:
    found = yield from _direct(program, bounds, start, tol, monitor, None)
    if found is None and _steepness(program) > STEEP:
        found = yield from _annealed(program, bounds, tol, monitor)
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


def data_size(program: Program) -> float:
    """A rough total for the table: the most that any one constraint speaks of."""
    if program.fixed_total:
        return abs(program.fixed_total)
    sizes = [_finite_sum(np.where(np.isfinite(b.high), b.high, b.low)) for b in program.blocks]
    sizes += [
        sum(program.prior.map(program.layout, _box_size, side)) for side in program.box if side is not None
    ]
    return max(sizes, default=0) or 1.0


def _steepness(program: Program) -> float:
    """How far the prior's logarithms reach from that of a typical cell."""
    least, most = _log_range(program)
    return max(most - _centre(program), _centre(program) - least, 0.0)


def _flattened(program: Program, power: float) -> Program:
    """The program with its prior, over a typical cell, raised to a power."""
    prior, centre = program.prior, _centre(program)
    logs = prior.fill(program.layout, _write_power, centre, power)[0]
    return replace(program, prior=prior.derived(logs, is_log=True).scaled(centre))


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
    pauses = pauses or (2 if program.prior.is_log and _steepness(program) > STEEP else PAUSES)
    return (yield from polish(program, bounds, start, tol, monitor, pauses))


def _first_multipliers(program: Program, bounds: RowBounds) -> Floats:
    """Zeros, except that a block which fixes the total takes up the level of a logarithmic prior."""
    if not program.prior.is_log or program.total_block is None:
        return np.zeros(len(bounds.low))
    level = float(np.nan_to_num(_log_range(program)[1], neginf=0.0))
    return bounds.allowed(
        join([np.full(b.rows, level * (k == program.total_block)) for k, b in enumerate(program.blocks)])
    )


def _annealed(program: Program, bounds: RowBounds, tol: float, monitor: Monitor) -> Run[Fitted | None]:
    """Solve for the prior to a rising power. Once it is steep, λ is nearly linear in that power."""
    power, cooling = GENTLE / _steepness(program), COOLING
    path: list[tuple[float, Floats]] = []
    while True:
        start = path[-1][1] if path else None
        if len(path) > 1:
            (before, older), (last, newer) = path[-2:]
            ahead = newer + (newer - older) * (power - last) / (last - before)
            start = np.where((bounds.low == bounds.high) | (ahead * newer > 0), ahead, 0.0)
        flatter = program if power == 1 else _flattened(program, power)
        found = yield from _direct(flatter, bounds, start, tol if power == 1 else max(tol, ROUGH), monitor, 6)
        if found is not None and power == 1:
            return found
        if found is not None:
            path = [*path[-1:], (power, found.multipliers)]
        elif not path or cooling < 1.2:
            return None
        else:
            cooling = math.sqrt(cooling)
        power = min(path[-1][0] * cooling, 1.0)


def _centre(program: Program) -> float:
    return math.log(data_size(program) / max(program.layout.size, 1))


def _log_range(program: Program) -> tuple[float, float]:
    leasts, mosts = zip(*program.prior.map(program.layout, _chunk_log_range), strict=True)
    return min(leasts), max(mosts)


def _chunk_log_range(layout: Layout, prior: Prior) -> tuple[float, float]:
    logs = prior.log(layout.size)
    return float(logs.min(initial=np.inf, where=logs > -np.inf)), float(logs.max(initial=-np.inf))


def _finite_sum(side: Floats) -> float:
    return float(np.abs(side).sum(where=np.isfinite(side)))


def _box_size(layout: Layout, prior: Prior, side: Floats) -> float:
    return _finite_sum(side) * (1 if side.ndim else layout.size)


def _write_power(layout: Layout, prior: Prior, out: Floats, centre: float, power: float) -> None:
    np.multiply(prior.log(layout.size) - centre, power, out=out)
