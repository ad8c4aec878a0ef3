"""Sums with a weight for each cell: the signs of a signed table, or weights that are never all in memory."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Sparse, sparse
from maxent_cvx.core.chunks import Chunk, Place
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators.base import Operator


@dataclass(frozen=True, eq=False)
class Weighted(Operator):
    """sums @ diag(weights). No weight is below `least` or larger in size than `most`."""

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
        cells = self.sums.adjoint(rows)
        cells *= self.weights
        return cells

    def matrix(self) -> Sparse:
        return sparse.csr_array(self.sums.matrix() @ sparse.diags_array(self.weights, dtype=float))

    def absolute(self) -> Operator:
        return self if self.nonnegative else Weighted(self.sums.absolute(), abs(self.weights), 0.0, self.most)

    def squares(self, cells: Floats) -> Floats:
        return self.sums.squares(self.weights**2 * cells)

    def largest(self) -> Floats:
        return self.sums.largest() * self.most

    @cached_property
    def nonnegative_rows(self) -> Bools:
        return self.sums.nonnegative_rows & (self.least >= 0)

    def on(self, chunk: Chunk) -> tuple[Place, Operator]:
        place, sums = self.sums.on(chunk)
        return place, replace(self, sums=sums, weights=chunk.of(self.weights))


@dataclass(frozen=True, eq=False)
class Signed(Weighted):
    """Sums of a signed table, as sums of the sizes of its cells. The weights are 1 and −1."""

    least: float = -1.0
    most: float = 1.0

    def dense(self) -> Floats:
        return np.asarray(self.sums.dense() * self.weights)

    @property
    def has_small_gram(self) -> bool:
        return self.sums.has_small_gram

    def absolute(self) -> Operator:
        return self.sums.absolute()

    @cached_property
    def nonnegative_rows(self) -> Bools:
        return np.asarray(
            self.sums.nonnegative_rows & (self.magnitude((self.weights < 0).astype(float)) == 0)
        )

    @cached_property
    def nonnegative(self) -> bool:
        return False

    @property
    def unsigned(self) -> Operator | None:
        return self.sums if self.sums.is_partition else None

    def mirrored(self, layout: Layout) -> Operator:
        return self.sums.mirrored(layout).signed(self.weights[layout.mirror_positions()])

    def _gram(self, other: Operator, weights: Floats) -> Any:
        if isinstance(other, Signed) and other.weights is self.weights:  # each sign meets itself
            product = self.sums.gram(other.sums, weights)
            return sparse.diags_array(product) if product.ndim == 1 and other is not self else product
        return None
