"""Priors that fit in memory. An array is read as it is: in any type of number, order or repetition of axes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.chunks import Chunk, cut
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.parallel import CHUNK
from maxent_cvx.core.priors.base import Prior


@dataclass(frozen=True, eq=False)
class UniformPrior(Prior):
    is_uniform: ClassVar[bool] = True

    def linear(self, size: int) -> Floats:
        return np.ones(size)

    def log(self, size: int) -> Floats:
        return np.full(size, self.log_factor)

    def possible(self, size: int) -> Bools:
        return np.ones(size, dtype=bool)

    def at(self, positions: Ints) -> Prior:
        return self

    def on(self, chunk: Chunk) -> Prior:
        return self

    def without(self, cells: Bools | Ints, size: int) -> Prior:
        return LinearPrior(np.broadcast_to(1.0, size), log_factor=self.log_factor).without(cells, size)


@dataclass(frozen=True, eq=False)
class _ArrayPrior(Prior):
    values: Any  # flat, or in the shape of a full table
    _impossible: ClassVar[float]

    def possible(self, size: int) -> Bools:
        return np.ravel(self.values > self._impossible)

    def at(self, positions: Ints) -> Prior:
        return replace(self, values=self.values[np.unravel_index(positions, self.values.shape)])

    def on(self, chunk: Chunk) -> Prior:
        return type(self)(self.values.reshape(chunk.shape)[chunk.index], log_factor=self.log_factor)

    def without(self, cells: Bools | Ints, size: int) -> Prior:
        values = self.values.flatten()
        values[cells] = self._impossible
        return replace(self, values=values)

    def chunks(self, layout: Layout, weight: float = 1) -> tuple[Chunk, ...]:
        return cut(layout, int(CHUNK / weight), is_fortran=np.isfortran(self.values))


class LinearPrior(_ArrayPrior):
    _impossible = 0.0

    def linear(self, size: int) -> Floats:
        return np.ravel(np.asarray(self.values, float, order="C"))

    def shaped(self, layout: Layout) -> Floats:
        return np.asarray(layout.view(self.values))

    def log(self, size: int) -> Floats:
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(self.values, dtype=float, order="C").ravel()
        return np.add(logs, self.log_factor, out=logs) if self.log_factor else logs


class LogPrior(_ArrayPrior):
    """It stores ln q, as floats."""

    _impossible = -np.inf
    is_log = True

    def linear(self, size: int) -> Floats:
        return np.ravel(np.exp(self.values, dtype=float, order="C"))

    def log(self, size: int) -> Floats:
        return np.ravel(np.add(self.values, self.log_factor, dtype=float, order="C"))
