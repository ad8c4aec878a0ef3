"""Scaling: each block in turn is fitted by a factor on its rows, and Anderson's method extrapolates the sweeps.

A cell at a bound moves less than its factor, so with cell bounds a step falls short, but F still falls.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.engines.dual.anderson import Anderson
from maxent_cvx.engines.dual.bounds import TINY, Bounds
from maxent_cvx.engines.dual.kernels import NO_BOX, CellKernel, Kernel, kernel_for
from maxent_cvx.engines.dual.monitor import Monitor, Patience, Run, Stall
from maxent_cvx.engines.dual.stations import Member, Station
from maxent_cvx.program.layout import Axes
from maxent_cvx.program.operators import Margin
from maxent_cvx.program.program import Program
from maxent_cvx.program.tables import CellTable, ScaledTable, Table

ALWAYS_EXTRAPOLATED_FROM = 5_000  # cells; in a smaller table a quick sweep costs less than extrapolating it
DRIFT = 1e-3  # a converged solve whose last step was this long is running off towards forced zeros
FIRST_PAUSE = 12  # sweeps without a tenfold gain


@dataclass(eq=False)
class Sweep:
    multipliers: Floats
    sums: Floats  # of each row, just before it was fitted
    total: float  # afterwards


class Scaling:
    """`base` is multipliers that a logarithmic prior absorbs before it is exponentiated."""

    def __init__(self, program: Program, bounds: Bounds, stations: list[Station], base: Floats) -> None:
        layout, prior = program.layout, program.prior
        self.program, self.bounds, self.stations = program, bounds, stations
        layout.require_storable()
        self.level, self.offset = math.exp(min(prior.log_factor, 700)), bounds.emptying
        if prior.values is None or not prior.is_log:
            self.values = np.ones(layout.size) if prior.values is None else prior.values
        else:
            self.values = np.exp(prior.log(layout.size) - program.adjoint(program.split(base)))
            self.level, self.offset = 1.0, bounds.emptying - base
        self.sources = [station.source for station in stations]
        self.has_box = any(side is not None for side in program.box)
        self.is_exact = bool((bounds.low == bounds.high).all())
        self.log_low, self.log_high = np.log(np.maximum(bounds.low, 0)), np.log(np.maximum(bounds.high, 0))
        # A first block that is fitted exactly follows from the others, so it is not part of the state.
        self.free = np.ones(len(base), dtype=bool)
        if not self.has_box and len(stations[0].members) == 1:
            self.free[stations[0].members[0].rows] = False

    def solve(self, start: Floats, cold: bool, tol: float, monitor: Monitor) -> Run[tuple[Floats, bool]]:
        """The best multipliers found, and whether they meet `tol`."""
        layout, free = self.program.layout, self.free
        kernel = kernel_for(layout, self.values, self.sources, self.program.box)
        if cold and self.has_box:  # cells at their bounds would hide how far off the prior's size is
            rough = self.sweep(kernel_for(layout, self.values, self.sources, NO_BOX), start)
            start = rough.multipliers if math.isfinite(rough.total) else start
        pause, patience = Patience(FIRST_PAUSE), Patience(self._patience())
        anderson, weights, paused = None, None, False
        point = best = marked = start
        best_merit = last_error = math.inf
        while True:
            swept = self.sweep(kernel, point)
            change = (swept.multipliers - point)[free]
            error = float(np.abs(change).max(initial=0)) * self._blocks_after_first
            if error <= tol and math.isfinite(swept.total):
                monitor.step(error)
                if point is not best and np.abs(point - best)[free].max() > DRIFT:
                    yield Stall.between(self.program, best, swept.multipliers, lasting=True)
                return swept.multipliers, True
            if anderson is None and (layout.size >= ALWAYS_EXTRAPOLATED_FROM or error > last_error / 5):
                anderson, weights = Anderson(len(change)), np.sqrt(self._sizes(swept))[free]
            if weights is not None:
                change *= weights
            merit, noise = (
                self._merit(swept, change) if anderson else (math.inf if error != error else 0.0, 0.0)
            )
            if not (math.isfinite(merit + error) and math.isfinite(swept.total)) and point is best:
                yield Stall.between(self.program, marked, best, lasting=False)
                return best, False
            if anderson and point is not best and not merit <= best_merit + noise:
                anderson.forget()
                point, error = best, last_error
            else:
                point = best = swept.multipliers
                best_merit, last_error = merit, error
                better = anderson.extrapolated(best[free], change) if anderson else None
                if better is not None:
                    point = best.copy()
                    point[free] = better
                    point = point if self.is_exact else self._with_signs_of(best, point)
            monitor.step(error)
            if patience.has_run_out(error):
                return best, False
            if pause.has_run_out(error):
                if not paused or patience.steps > 4 * FIRST_PAUSE:
                    yield Stall.between(self.program, marked, best, lasting=False)
                marked, paused, pause.steps = best, True, 2 * pause.steps

    def sweep(self, kernel: Kernel, start: Floats) -> Sweep:
        multipliers, sums = start.copy(), np.empty(len(start))
        factors = self.factors(multipliers)
        for k, station in enumerate(self.stations):
            table = kernel.sums(k, factors)
            for member in station.members:
                rows, term = member.rows, member.term
                sums[rows] = own = table if term is None else term.mixed(term.source.apply(table))
                if self.is_exact:
                    step = np.log(own) - self.log_low[rows]
                    multipliers[rows] += step
                else:
                    unpressed = np.log(np.maximum(own, TINY)) + start[rows]
                    fitted = np.minimum(np.maximum(unpressed, self.log_low[rows]), self.log_high[rows])
                    multipliers[rows] = unpressed - fitted
                    step = multipliers[rows] - start[rows]
                ratio = _factor(member, step)
                table, factors[k] = table * ratio, factors[k] * ratio
        return Sweep(multipliers, sums, float(table.sum()))

    def factors(self, multipliers: Floats) -> list[Floats]:
        """A factor on each station's own table."""
        pressed, factors = multipliers + self.offset, []
        for station in self.stations:
            first, *others = (_factor(member, pressed[member.rows]) for member in station.members)
            factors.append(math.prod(others, start=first))
        factors[0] *= self.level
        return factors

    def table(self, multipliers: Floats) -> Table:
        program = self.program
        if self.has_box or not all(isinstance(source, Margin) for source in self.sources):
            kernel = CellKernel(program.layout, self.values, self.sources, program.box)
            return CellTable(program.layout, kernel.cells(self.factors(multipliers)))
        factors: dict[Axes, Floats] = {}
        for block, rows in zip(program.blocks, program.split(multipliers + self.offset), strict=True):
            term = block.operator.terms[0]
            assert isinstance(term.source, Margin)
            axes, level = term.source.axes, 1.0 if factors else self.level
            factors[axes] = np.exp(-term.unmixed(rows)) * factors.get(axes, level)
        return ScaledTable(program.layout, program.prior, factors)

    @property
    def _blocks_after_first(self) -> int:
        return max(len(self.program.blocks) - 1, 1)

    def _patience(self) -> int:
        """Sweeps to wait for a tenfold gain: about what the Newton steps that would replace them cost."""
        rows, cells = len(self.free), self.program.layout.size
        return 8 if rows <= 200 and cells < ALWAYS_EXTRAPOLATED_FROM else 20 if rows <= 1000 else 150

    def _sizes(self, swept: Sweep) -> Floats:
        sizes = np.minimum(np.maximum(swept.sums, self.bounds.low), self.bounds.high)
        return np.asarray(sizes / max(sizes.max(), TINY))

    def _merit(self, swept: Sweep, change: Floats) -> tuple[float, float]:
        """What an extrapolation must not raise, and by how much it may seem to.

        It is F where that is known. With cell bounds F would cost a pass, and the size of the change serves.
        """
        if self.has_box:
            size = float(change @ change)
            return size, 0.75 * size
        multipliers = swept.multipliers
        terms = multipliers * (
            self.bounds.low if self.is_exact else self.bounds.pressed(multipliers, swept.sums)
        )
        return swept.total + float(terms.sum()), 1e-14 * (swept.total + float(np.abs(terms).sum()))

    def _with_signs_of(self, signs: Floats, multipliers: Floats) -> Floats:
        return np.where((self.bounds.low == self.bounds.high) | (signs * multipliers > 0), multipliers, 0.0)


def _factor(member: Member, multipliers: Floats) -> Floats:
    """exp(−Aᵀλ) of one block, on its station's table."""
    term = member.term
    return np.exp(-multipliers) if term is None else term.source.adjoint(np.exp(-term.unmixed(multipliers)))
