"""A sweep of scaling: each block in turn is fitted by a factor on its rows."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.engines.dual.bounds import TINY, Bounds
from maxent_cvx.engines.dual.kernels import NO_BOX, CellKernel, kernel_for
from maxent_cvx.engines.dual.stations import Station
from maxent_cvx.program.layout import Axes
from maxent_cvx.program.operators import Margin
from maxent_cvx.program.program import Program
from maxent_cvx.program.tables import CellTable, ScaledTable, Table


@dataclass(eq=False, slots=True)
class Sweep:
    multipliers: Floats
    sums: Floats  # of each row, just before it was fitted
    total: float  # afterwards; not finite if the sweep failed


class Sweeper:
    """`base` is multipliers that a logarithmic prior absorbs before it is exponentiated."""

    def __init__(self, program: Program, bounds: Bounds, stations: list[Station], base: Floats) -> None:
        layout, prior = program.layout, program.prior
        self.program, self.bounds, self.stations = program, bounds, stations
        self.level, self.offset = math.exp(min(prior.log_factor, 700)), bounds.emptying
        if prior.values is None or not prior.is_log:
            self.values = np.ones(layout.size) if prior.values is None else prior.values
        else:
            self.values = np.exp(prior.log(layout.size) - program.adjoint(program.split(base)))
            self.level, self.offset = 1.0, bounds.emptying - base
        self.sources = [station.source for station in stations]
        self.kernel = kernel_for(layout, self.values, self.sources, program.box)
        self.has_box = program.box[0] is not None or program.box[1] is not None
        self.is_exact = bool((bounds.low == bounds.high).all())
        self.log_low = np.log(np.maximum(bounds.low, 0))
        self.log_high = self.log_low if self.is_exact else np.log(np.maximum(bounds.high, 0))

    def unboxed_sweep(self, start: Floats) -> Sweep:
        kernel, self.kernel = self.kernel, kernel_for(self.program.layout, self.values, self.sources, NO_BOX)
        swept, self.kernel = self.sweep(start), kernel
        return swept

    def sweep(self, start: Floats) -> Sweep:
        """A cell at a bound moves less than its factor, so with cell bounds a step falls short, but F falls."""
        multipliers, sums = np.empty((2, len(start)))
        factors = self._factors(start)
        for k, station in enumerate(self.stations):
            table = self.kernel.sums(k, factors)
            for member in station.members:
                rows = member.rows
                sums[rows] = own = member.read(table)
                multipliers[rows] = fitted = self._fitted(rows, start[rows], own)
                ratio = member.factor(fitted - start[rows])
                table *= ratio
                factors[k] *= ratio
        return Sweep(multipliers, sums, float(table.sum()) if math.isfinite(multipliers.sum()) else math.nan)

    def table(self, multipliers: Floats) -> Table:
        program = self.program
        if self.has_box or not all(isinstance(source, Margin) for source in self.sources):
            kernel = CellKernel(program.layout, self.values, self.sources, program.box)
            return CellTable(program.layout, kernel.cells(self._factors(multipliers)))
        factors: dict[Axes, Floats] = {}
        for block, rows in zip(program.blocks, program.split(multipliers + self.offset), strict=True):
            term = block.operator.terms[0]
            assert isinstance(term.source, Margin)
            axes, level = term.source.axes, 1.0 if factors else self.level
            factors[axes] = np.exp(-term.unmixed(rows)) * factors.get(axes, level)
        return ScaledTable(program.layout, program.prior, factors)

    def _fitted(self, rows: slice, multipliers: Floats, sums: Floats) -> Floats:
        """The multipliers that bring the sums within their bounds: exactly 0 for a row that needs none."""
        if self.is_exact:
            return multipliers + (np.log(sums) - self.log_low[rows])
        unpressed = np.log(np.maximum(sums, TINY)) + multipliers
        return unpressed - np.minimum(np.maximum(unpressed, self.log_low[rows]), self.log_high[rows])

    def _factors(self, multipliers: Floats) -> list[Floats]:
        """A factor on each station's own table."""
        pressed, factors = multipliers + self.offset, []
        for station in self.stations:
            factors.append(station.members[0].factor(pressed[station.members[0].rows]))
            for member in station.members[1:]:
                factors[-1] *= member.factor(pressed[member.rows])
        factors[0] *= self.level
        return factors
