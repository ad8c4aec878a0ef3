"""Sweeps for a signed table (GRAS): a factor multiplies the positive cells and divides the negative ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.operators import Operator, Signed, Term
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.solvers.dual.bounds import TINY, Bounds
from maxent_cvx.solvers.dual.kernels import CellKernel, kernel_for
from maxent_cvx.solvers.dual.levelling import log_ratio
from maxent_cvx.solvers.dual.stations import Station, stations_of
from maxent_cvx.solvers.dual.sweeps import Sweep, Sweeper


def signed_stations(program: Program) -> list[Station] | None:
    """The stations of the same sums without their signs. None if cells have bounds."""
    blocks = []
    for block in program.blocks:
        term, *more = block.operator.terms
        if more or not isinstance(term.source, Signed):
            return None
        blocks.append(replace(block, operator=Operator((Term(term.source.sums, term.mix),))))
    has_box = program.box[0] is not None or program.box[1] is not None
    return None if has_box else stations_of(replace(program, blocks=tuple(blocks)))


class SignedSweeper(Sweeper):
    def __init__(self, program: Program, bounds: Bounds, stations: list[Station], base: Floats) -> None:
        super().__init__(program, bounds, stations, base)
        assert program.signs is not None
        self.is_negative = program.signs < 0
        if self.level != 1:  # it multiplies cells of both signs, so it cannot ride on a factor
            self.values, self.level = self.values * self.level, 1.0
        values, falling = self.values, self.values * self.is_negative
        self.kernels = [
            kernel_for(program.layout, part, self.sources) for part in (values - falling, falling)
        ]

    def sweep(self, start: Floats, *, boxed: bool = True) -> Sweep:
        multipliers, sizes = np.empty((2, len(start)))
        factors = self._factors(start)
        for k, station in enumerate(self.stations):
            rising = self.kernels[0].sums(k, factors)
            falling = self.kernels[1].sums(k, [_inverse(factor) for factor in factors])
            for member in station.members:
                rows = member.rows
                up, down = (np.maximum(member.read(table), TINY) for table in (rising, falling))
                to_high, to_low = (
                    log_ratio(up, down, side[rows]) for side in (self.bounds.high, self.bounds.low)
                )
                multipliers[rows] = np.clip(0, start[rows] + to_high, start[rows] + to_low)
                ratio = member.spread(np.exp(start[rows] - multipliers[rows]))
                rising, falling, factors[k] = rising * ratio, falling / ratio, factors[k] * ratio
                sizes[rows] = member.read(rising + falling)
        return self._swept(multipliers, sizes, factors, rising + falling)

    def table(self, multipliers: Floats) -> Table:
        layout = self.program.layout
        cells = CellKernel(layout, np.broadcast_to(1.0, layout.size), self.sources).cells(
            self._factors(multipliers)
        )
        np.reciprocal(cells, out=cells, where=self.is_negative & (cells > 0))
        cells *= self.values
        return CellTable(self.program.layout, cells)


def _inverse(factor: Floats) -> Floats:
    """An emptied row has no negative cell, so any number serves for it."""
    return np.reciprocal(factor, out=np.zeros(len(factor)), where=factor > 0)
