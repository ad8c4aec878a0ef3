"""Any weighted sums, written out as a dense or a sparse matrix."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.chunks import EVERYTHING, Chunk, Place
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators.base import Operator
from maxent_cvx.core.parallel import CHUNK, in_slabs, in_threads

BANDS = 6


@dataclass(frozen=True, eq=False)
class Matrix(Operator):
    """What dense and sparse matrices share. `values` has a column for each stored cell."""

    values: Any

    @property
    def rows(self) -> int:
        return int(self.values.shape[0])

    def apply(self, cells: Floats) -> Floats:
        return np.asarray(self.values @ cells)

    def matrix(self) -> Sparse:
        return sparse.csr_array(self.values)

    def columns(self, positions: Ints) -> Sparse:
        return sparse.csr_array(self.values[:, positions])

    @property
    def entries(self) -> int:
        return int(self.values.size)

    def absolute(self) -> Operator:
        return self if self.nonnegative else type(self)(abs(self.values))

    def mirrored(self, layout: Layout) -> Operator:
        return type(self)(self.values[:, layout.mirror_positions()])

    @property
    def family(self) -> Hashable:
        return type(self)

    def stacked(self, family: Sequence[Operator]) -> tuple[Operator, list[Ints]]:
        matrices = {member: member.values for member in family if isinstance(member, Matrix)}
        starts = dict(
            zip(matrices, accumulate((member.rows for member in matrices), initial=0), strict=False)
        )
        places: list[Ints] = [
            starts[member] + np.arange(member.rows) for member in family if isinstance(member, Matrix)
        ]
        if len(matrices) == 1:
            return self, places
        values = [*matrices.values()]
        return type(self)(np.vstack(values) if self.is_dense else sparse.vstack(values, format="csr")), places


class SparseMatrix(Matrix):
    """`values` is in CSR."""

    @property
    def is_written_out(self) -> bool:
        return True

    def adjoint(self, rows: Floats) -> Floats:
        return np.asarray(self._transposed @ rows)

    def squares(self, cells: Floats) -> Floats:
        return np.asarray(self._squared @ cells)

    @cached_property
    def nonnegative_rows(self) -> Bools:
        if self.values.data.min(initial=0) >= 0:
            return np.ones(self.rows, dtype=bool)
        return np.asarray((self.values < 0).sum(axis=1) == 0)

    def on(self, chunk: Chunk) -> tuple[Place, Operator]:
        if len(chunk.cut_axes) > 1 and not isinstance(chunk.cells, slice):  # SciPy would list every column
            entries, shape = self.values.tocoo(), (self.rows, chunk.layout.size)
            which, inside = chunk.find(entries.col)
            return EVERYTHING, SparseMatrix(
                sparse.csr_array((entries.data[which], (entries.row[which], inside)), shape)
            )
        if chunk not in self._chunks:
            self._chunks[chunk] = SparseMatrix(self.values[:, chunk.cells])
        return EVERYTHING, self._chunks[chunk]

    def signed(self, signs: Floats) -> Operator:
        return SparseMatrix(sparse.csr_array(self.values @ sparse.diags_array(signs)))

    def _gram(self, other: Operator, weights: Floats) -> Any:
        """A large one's own is symmetric, so threads work out bands of its upper half."""
        if other is not self or self.entries < CHUNK or self.rows**2 > self.entries:
            return None
        gram = np.zeros((self.rows, self.rows))

        def band(start: int) -> None:
            rows = self.values[start : start + self._band]
            rows.data *= weights[rows.indices]
            gram[start : start + self._band, start:] = (rows @ self._later_rows[start]).toarray()

        in_threads(band, list(self._later_rows))
        return np.triu(gram) + np.triu(gram, 1).T

    @property
    def _band(self) -> int:
        return -(-self.rows // BANDS)

    @cached_property
    def _later_rows(self) -> dict[int, Sparse]:
        return {start: self.values[start:].T.tocsr() for start in range(0, self.rows, self._band)}

    @cached_property
    def _chunks(self) -> dict[Chunk, Operator]:
        return {}

    @cached_property
    def _transposed(self) -> Sparse:
        return self.values.T

    @cached_property
    def _squared(self) -> Sparse:
        values = self.values
        return sparse.csr_array((np.square(values.data), values.indices, values.indptr), values.shape)


class DenseMatrix(Matrix):
    @property
    def is_dense(self) -> bool:
        return True

    def adjoint(self, rows: Floats) -> Floats:
        return np.asarray(rows @ self.values if len(rows) > 1 else rows[0] * self.values[0])

    def dense(self) -> Floats:
        return np.asarray(self.values)

    def magnitude(self, cells: Floats) -> Floats:
        parts = in_slabs(
            lambda slab: np.dot(np.abs(self.values[:, slab]), cells[slab]), self.values.shape[::-1]
        )
        return np.asarray(sum(parts))

    def squares(self, cells: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij,j->i", self.values, self.values, cells))

    def largest(self) -> Floats:
        return np.asarray(np.maximum(self.values.max(axis=1, initial=0), -self.values.min(axis=1, initial=0)))

    @cached_property
    def nonnegative_rows(self) -> Bools:
        return np.asarray(self.values.min(axis=1, initial=0) >= 0)

    @cached_property
    def nonnegative(self) -> bool:
        """A matrix with both signs usually shows them early, which spares a pass."""
        return bool(self.values[:, :512].min(initial=0) >= 0 and self.nonnegative_rows.all())

    def on(self, chunk: Chunk) -> tuple[Place, Operator]:
        values = self.values.reshape(self.rows, *chunk.shape)[(EVERYTHING, *chunk.index)]
        return EVERYTHING, DenseMatrix(values.reshape(self.rows, -1))

    def signed(self, signs: Floats) -> Operator:
        return DenseMatrix(self.values * signs)

    def _gram(self, other: Operator, weights: Floats) -> Any:
        if other is self and self.rows > 2:  # a symmetric product takes half the arithmetic
            root = self.values * np.sqrt(weights)
            return np.dot(root, root.T)
        if isinstance(other, DenseMatrix):
            return np.dot(self.values * weights, other.values.T)
        if other.rows == 1:
            return self.apply(weights * other.adjoint(np.ones(1)))[:, None]
        return np.array([other.apply(row * weights) for row in self.values]).reshape(self.rows, other.rows)
