"""One program with a fixed prior: scaling where it applies, then Newton, and annealing for a very steep prior."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import Prior, Program, join
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.solvers.dual.bounds import Bounds
from maxent_cvx.solvers.dual.drift import forcing_ray
from maxent_cvx.solvers.dual.monitor import End, Monitor, Run, Stall
from maxent_cvx.solvers.dual.newton import Newton
from maxent_cvx.solvers.dual.scaling import scale
from maxent_cvx.solvers.dual.signed_sweeps import SignedSweeper, signed_stations
from maxent_cvx.solvers.dual.stations import stations_of
from maxent_cvx.solvers.dual.sweeps import Sweeper

PAUSES = 15
STEEP = 100.0  # a prior whose logarithms reach this far from the data's is annealed if it gives trouble
GENTLE = 10.0
COOLING = 3.0


@dataclass(frozen=True, eq=False)
class Fit:
    table: Table
    multipliers: Floats  # 0 where a row is emptied


def fit(
    program: Program, bounds: Bounds, start: Floats | None, tol: float, monitor: Monitor
) -> Run[Fit | None]:
    found = yield from _direct(program, bounds, start, tol, monitor, None)
    if found is None and _steepness(program) > STEEP:
        found = yield from _annealed(program, bounds, tol, monitor)
    return found


def polish(
    program: Program, bounds: Bounds, start: Floats | None, tol: float, monitor: Monitor, pauses: int = 4
) -> Run[Fit | None]:
    """Newton steps alone."""
    newton = Newton(program, bounds, monitor)
    first = newton.start(np.zeros(len(bounds.low)) if start is None else start, cold=start is None)
    point, end = yield from newton.solve(first, tol, pauses)
    if end is End.STUCK:
        return None
    found = Fit(CellTable(program.layout, newton.response.exact(point.cells)), point.multipliers)
    return (yield from _ended(program, bounds, found, end, monitor))


def _ended(program: Program, bounds: Bounds, found: Fit, end: End, monitor: Monitor) -> Run[Fit]:
    if end is End.DRIFTING:
        ray = forcing_ray(program, bounds, found.multipliers, found.table.cells, monitor.clock)
        yield Stall((program.split(found.multipliers),), True, program.split(ray))
    return found


def data_size(program: Program) -> float:
    """A rough total for the table: the most that any one constraint speaks of."""
    sides = [np.where(np.isfinite(b.high), b.high, b.low) for b in program.blocks]
    sides += [np.broadcast_to(side, program.layout.size) for side in program.box if side is not None]
    sizes = [np.abs(side).sum(where=np.isfinite(side)) for side in sides]
    return program.fixed_total or float(max(sizes, default=0)) or 1.0


def _direct(
    program: Program, bounds: Bounds, start: Floats | None, tol: float, monitor: Monitor, pauses: int | None
) -> Run[Fit | None]:
    signed = program.signs is not None
    stations = signed_stations(program) if signed else stations_of(program)
    if stations:
        first = _first_multipliers(program, bounds) if start is None else start
        sweeper = (SignedSweeper if signed else Sweeper)(program, bounds, stations, first)
        found, end = yield from scale(sweeper, first, start is None, tol, monitor)
        # A logarithmic prior may have cells that underflowed and yet matter, which Newton will see.
        if end is not End.STUCK and not program.prior.is_log:
            return (yield from _ended(program, bounds, Fit(sweeper.table(found), found), end, monitor))
        start = start if found is first else found
        del sweeper
    pauses = pauses or (2 if program.prior.is_log and _steepness(program) > STEEP else PAUSES)
    return (yield from polish(program, bounds, start, tol, monitor, pauses))


def _first_multipliers(program: Program, bounds: Bounds) -> Floats:
    """Zeros, except that a block which fixes the total takes up the level of a logarithmic prior."""
    prior = program.prior
    if not prior.is_log or prior.values is None or program.total_block is None:
        return np.zeros(len(bounds.low))
    level = float(prior.values.max(initial=-1e300)) + prior.log_factor
    first = [np.full(b.rows, level * (k == program.total_block)) for k, b in enumerate(program.blocks)]
    return bounds.allowed(join(first))


def _centred(program: Program) -> tuple[Floats, float]:
    """ln q less the logarithm of a typical cell, and that logarithm."""
    centre = math.log(abs(data_size(program)) / max(program.layout.size, 1))
    return program.prior.log(program.layout.size) - centre, centre


def _steepness(program: Program) -> float:
    logs = _centred(program)[0]
    return float(np.abs(logs).max(initial=0, where=np.isfinite(logs)))


def _annealed(program: Program, bounds: Bounds, tol: float, monitor: Monitor) -> Run[Fit | None]:
    """Solve for the prior to a rising power. Once it is steep, λ is nearly linear in that power."""
    logs, centre = _centred(program)
    power, cooling = GENTLE / _steepness(program), COOLING
    path: list[tuple[float, Floats]] = []
    while True:
        start = path[-1][1] if path else None
        if len(path) > 1:
            (before, older), (last, newer) = path[-2:]
            ahead = newer + (newer - older) * (power - last) / (last - before)
            start = np.where((bounds.low == bounds.high) | (ahead * newer > 0), ahead, 0.0)
        flatter = program if power == 1 else replace(program, prior=Prior(logs * power, True, centre))
        found = yield from _direct(flatter, bounds, start, tol if power == 1 else max(tol, 1e-5), monitor, 6)
        if found is not None and power == 1:
            return found
        if found is not None:
            path = [*path[-1:], (power, found.multipliers)]
        elif not path or cooling < 1.2:
            return None
        else:
            cooling = math.sqrt(cooling)
        power = min(path[-1][0] * cooling, 1.0)
