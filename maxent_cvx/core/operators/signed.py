"""Sums of a signed table, as sums of the sizes of its cells."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Bools, Floats, Sparse
from maxent_cvx.core.chunks import Chunk, Place
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators.base import Operator


@dataclass(frozen=True, eq=False)
class Signed(Operator):
    """sums @ diag(signs)."""

    sums: Operator
    signs: Floats

    @property
    def rows(self) -> int:
        return self.sums.rows

    @property
    def entries(self) -> int:
        return self.sums.entries

    def apply(self, cells: Floats) -> Floats:
        return self.sums.apply(self.signs * cells)

    def adjoint(self, rows: Floats) -> Floats:
        cells = self.sums.adjoint(rows)
        cells *= self.signs
        return cells

    def matrix(self) -> Sparse:
        return sparse.csr_array(self.sums.matrix() @ sparse.diags_array(self.signs, dtype=float))

    def dense(self) -> Floats:
        return self.sums.dense() * self.signs

    @property
    def has_small_gram(self) -> bool:
        return self.sums.has_small_gram

    def absolute(self) -> Operator:
        return self.sums.absolute()

    def squares(self, cells: Floats) -> Floats:
        return self.sums.squares(cells)

    def largest(self) -> Floats:
        return self.sums.largest()

    @cached_property
    def nonnegative_rows(self) -> Bools:
        return np.asarray(self.sums.nonnegative_rows & (self.magnitude((self.signs < 0).astype(float)) == 0))

    @cached_property
    def nonnegative(self) -> bool:
        return False

    @property
    def unsigned(self) -> Operator | None:
        return self.sums if self.sums.is_partition else None

    def on(self, chunk: Chunk) -> tuple[Place, Operator]:
        place, sums = self.sums.on(chunk)
        return place, Signed(sums, chunk.of(self.signs))

    def mirrored(self, layout: Layout) -> Operator:
        return self.sums.mirrored(layout).signed(self.signs[layout.mirror_positions()])

    def _gram(self, other: Operator, weights: Floats) -> Any:
        if isinstance(other, Signed) and other.signs is self.signs:  # each sign meets itself
            product = self.sums.gram(other.sums, weights)
            return sparse.diags_array(product) if product.ndim == 1 and other is not self else product
        return None
