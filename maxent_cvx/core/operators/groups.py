"""Sums over classes of cells."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.chunks import EVERYTHING, Chunk, Place
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators.base import Operator, indicator


class PlainSums(Operator):
    """What follows from each cell counting once, in one row."""

    @property
    def is_partition(self) -> bool:
        return True

    @cached_property
    def nonnegative_rows(self) -> Bools:
        return np.broadcast_to(True, self.rows)

    @cached_property
    def nonnegative(self) -> bool:
        return True

    def matrix(self) -> Sparse:
        return indicator(self._codes(), self.rows)

    def dense(self) -> Floats:
        return np.asarray(np.arange(self.rows)[:, None] == self._codes(), float)

    def squares(self, cells: Floats) -> Floats:
        return self.apply(cells)

    def largest(self) -> Floats:
        return np.ones(self.rows)

    def _gram(self, other: Operator, weights: Floats) -> Any:
        """A cross table: the weights summed by the row of each cell in both."""
        if other == self:
            return self.apply(weights)
        if not other.is_partition:
            return None
        shape = self.rows, other.rows
        rows = self._codes()
        columns = other._codes()
        if shape[0] * shape[1] > 2 * len(weights):
            return sparse.csr_array((weights, (rows, columns)), shape=shape)
        return np.bincount(rows.astype(np.intp) * shape[1] + columns, weights, shape[0] * shape[1]).reshape(
            shape
        )


@dataclass(frozen=True, eq=False)
class Groups(PlainSums):
    """Cell k belongs to class codes[k], of `class_count` in all."""

    codes: Ints
    class_count: int

    @property
    def rows(self) -> int:
        return self.class_count

    @property
    def entries(self) -> int:
        return len(self.codes)

    def apply(self, cells: Floats) -> Floats:
        return np.bincount(self.codes, cells, self.rows).astype(float, copy=False)

    def adjoint(self, rows: Floats) -> Floats:
        return rows.take(self.codes, mode="clip")

    def columns(self, positions: Ints) -> Sparse:
        return indicator(self.codes[positions], self.rows)

    def classes(self, layout: Layout, axis: int) -> tuple[Ints, int] | None:
        return (self.codes, self.rows) if len(layout.shape) == 1 else None

    def on(self, chunk: Chunk) -> tuple[Place, Operator]:
        return EVERYTHING, Groups(chunk.of(self.codes), self.rows)

    def mirrored(self, layout: Layout) -> Operator:
        return Groups(self.codes[layout.mirror_positions()], self.rows)

    def _codes(self) -> Ints:
        return self.codes
