"""The prior as a table, whose sums are read chunk by chunk."""

from __future__ import annotations

import math

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.passes import Readings, Sources
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.tables import Table
from maxent_cvx.model.statement import Statement


class PriorTable(Table):
    """The prior as it was given, over exp(`shift`). That is 0 unless it is logarithms of what no float can hold."""

    def __init__(self, statement: Statement) -> None:
        self.layout, self._given, self.shift = statement.program.layout, statement.program.prior, 0.0
        if self._given.is_log and not 0 < statement.prior.total < math.inf:
            peaks = self._given.map(self.layout, lambda part, q: q.log(part.size).max() - q.log_factor)
            self.shift = max(*peaks, np.finfo(float).min)

    @property
    def cells(self) -> Floats:
        return self._values(self._given, self.layout.size)

    def at(self, positions: Ints) -> Floats:
        return self._values(self._given.at(positions), len(positions))

    def _read(self, source: Operator) -> Floats:
        def read(layout: Layout, prior: Prior, part: Sources) -> Readings:
            return part.placed([each.apply(self._values(prior, layout.size)) for each in part.operators])

        if not self.layout.in_memory:
            return super()._read(source)
        sources = Sources((source,))
        return sources.gathered(self._given.map(self.layout, read, sources))[0]

    def _values(self, prior: Prior, size: int) -> Floats:
        return np.exp(prior.log(size) - prior.log_factor - self.shift) if self.shift else prior.linear(size)
