"""Sums with a weight for each cell, where those weights are never all in memory."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Sparse
from maxent_cvx.core.chunks import Chunk, Place
from maxent_cvx.core.operators.base import Operator


@dataclass(frozen=True, eq=False)
class Weighted(Operator):
    """sums @ diag(weights), for a partition. No weight is below `least` or larger in size than `most`."""

    sums: Operator
    weights: Any
    least: float
    most: float

    @property
    def rows(self) -> int:
        return self.sums.rows

    @property
    def entries(self) -> int:
        return self.sums.entries

    def apply(self, cells: Floats) -> Floats:
        return self.sums.apply(self.weights * cells)

    def adjoint(self, rows: Floats) -> Floats:
        return self.sums.adjoint(rows) * self.weights  # type: ignore[no-any-return]

    def matrix(self) -> Sparse:
        return self.sums.matrix() * self.weights

    def absolute(self) -> Operator:
        return self if self.nonnegative else replace(self, weights=abs(self.weights), least=0.0)

    def squares(self, cells: Floats) -> Floats:
        return self.apply(self.weights * cells)

    def largest(self) -> Floats:
        return np.full(self.rows, self.most)

    @cached_property
    def nonnegative_rows(self) -> Bools:
        return np.full(self.rows, self.least >= 0)

    def on(self, chunk: Chunk) -> tuple[Place, Operator]:
        place, sums = self.sums.on(chunk)
        return place, replace(self, sums=sums, weights=chunk.of(self.weights))
