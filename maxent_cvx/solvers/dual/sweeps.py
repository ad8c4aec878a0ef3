"""A sweep of scaling: each block in turn is fitted by a factor on its rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.operators import Margin
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import CellTable, ScaledTable, Table
from maxent_cvx.solvers.dual.bounds import TINY, Bounds
from maxent_cvx.solvers.dual.kernels import CellKernel, Kernel, kernel_for
from maxent_cvx.solvers.dual.stations import Station


@dataclass(eq=False, slots=True)
class Sweep:
    multipliers: Floats
    sizes: Floats  # of each row, once it was fitted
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
        self.has_box = program.box[0] is not None or program.box[1] is not None
        self.is_exact = bool((bounds.low == bounds.high).all())
        self.log_low = np.log(np.maximum(bounds.low, 0))
        self.log_high = self.log_low if self.is_exact else np.log(np.maximum(bounds.high, 0))

        self._buffer: Floats | None = None
        self._last: tuple[Floats, list[Floats]] | None = None  # multipliers, and their factors

    def sweep(self, start: Floats, *, boxed: bool = True) -> Sweep:
        """With cell bounds, the cells are clipped once and then scaled as if free. That falls short, but F falls."""
        multipliers, sizes = np.empty((2, len(start)))
        factors = self._factors(start)
        if self.has_box and boxed:
            kernel = kernel_for(self.program.layout, self._cells(factors), self.sources)
            factors = [np.ones(len(factor)) for factor in factors]
        else:
            kernel = self._prior_kernel
        for k, station in enumerate(self.stations):
            table = kernel.sums(k, factors)
            for member in station.members:
                rows, sums = member.rows, member.read(table)
                if self.is_exact:
                    sizes[rows] = self.bounds.low[rows]
                    ratio = sizes[rows] / sums
                    np.subtract(start[rows], np.log(ratio), out=multipliers[rows])
                else:
                    multipliers[rows] = self._fitted(rows, start[rows], sums)
                    ratio = np.exp(start[rows] - multipliers[rows])
                    sizes[rows] = sums * ratio
                ratio = member.spread(ratio)
                table *= ratio
                factors[k] = factors[k] * ratio
        return self._swept(multipliers, sizes, factors, table)

    def table(self, multipliers: Floats) -> Table:
        program = self.program
        if self.has_box or not all(isinstance(source, Margin) for source in self.sources):
            return CellTable(program.layout, self._cells(self._factors(multipliers)))
        factors: dict[Axes, Floats] = {}
        for block, rows in zip(program.blocks, program.split(multipliers + self.offset), strict=True):
            term = block.operator.terms[0]
            assert isinstance(term.source, Margin)
            axes, level = term.source.axes, 1.0 if factors else self.level
            factors[axes] = np.exp(-term.unmixed(rows)) * factors.get(axes, level)
        return ScaledTable(program.layout, program.prior, factors)

    def _cells(self, factors: list[Floats]) -> Floats:
        """The table, in one array that each call overwrites."""
        self._buffer = self._cell_kernel.cells(factors, self.program.box, self._buffer)
        return self._buffer

    @cached_property
    def _prior_kernel(self) -> Kernel:
        """It may copy the prior, so it waits until a sweep needs it."""
        return kernel_for(self.program.layout, self.values, self.sources)

    @cached_property
    def _cell_kernel(self) -> CellKernel:
        return CellKernel(self.program.layout, self.values, self.sources)

    def _fitted(self, rows: slice, multipliers: Floats, sums: Floats) -> Floats:
        """The multipliers that bring the sums within their bounds: exactly 0 for a row that needs none."""
        unpressed: Floats = np.log(np.maximum(sums, TINY)) + multipliers
        return unpressed - np.minimum(np.maximum(unpressed, self.log_low[rows]), self.log_high[rows])

    def _swept(self, multipliers: Floats, sizes: Floats, factors: list[Floats], table: Floats) -> Sweep:
        total = float(table.sum()) if math.isfinite(multipliers.dot(multipliers)) else math.nan
        self._last = (multipliers, factors) if math.isfinite(total) and not self.has_box else None
        return Sweep(multipliers, sizes, total)

    def _factors(self, multipliers: Floats) -> list[Floats]:
        """A factor on each station's own table. Those of the last sweep serve where nothing has changed."""
        last, factors = self._last, []
        for k, station in enumerate(self.stations):
            rows = [member.rows for member in station.members]
            if last and (multipliers is last[0] or all((multipliers[r] == last[0][r]).all() for r in rows)):
                factors.append(last[1][k])
                continue
            parts = (m.spread(np.exp(-(multipliers[m.rows] + self.offset[m.rows]))) for m in station.members)
            factors.append(math.prod(parts, start=np.array(1.0 if k else self.level)))
        return factors
