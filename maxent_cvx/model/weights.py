"""The operators of dot and linear: weights on all of a table's axes, or on some with the others kept."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, sparse
from maxent_cvx.core.layout import Layout, ListLayout, shape_text
from maxent_cvx.core.operators import Contraction, DenseMatrix, Margin, Operator, SparseMatrix
from maxent_cvx.core.operators.weighted import Weighted
from maxent_cvx.errors import ModelError
from maxent_cvx.limits import MAX_WEIGHT, require_in_range, require_storable
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.align import align, arranged, cell_name, entries, long_if_keyed, named_dimensions
from maxent_cvx.model.axes import Axis, axis_positions, require_distinct
from maxent_cvx.model.data import Data, Grid, Long, as_numbers, is_lazy

Sums = tuple[Operator, tuple[Axis, ...]]  # with the axes of its rows
SPARSE_BELOW = 0.05  # the share of a sum's weights that are not 0
SPARSE_OVERHEAD = 1_000  # the fixed cost of a sparse array, in weights


@dataclass(eq=False)
class WeightedSums:
    """Binds the weights of an expression to a table. `impossible` tells which stored cells must be zero."""

    axes: tuple[Axis, ...]
    layout: Layout
    impossible: Callable[[], Bools]
    title: str  # what messages call the expression or its constraint

    def dot(self, expression: ex.Dot) -> Sums:
        what, layout, data = f"the weights of {self.title}", self.layout, expression.weights
        over, kept = self._split(expression.over)
        summed, axes = [self.axes[k] for k in over], tuple(self.axes[k] for k in kept)
        if is_lazy(data.values) and len(data.shape) == len(self.axes) and not layout.in_memory:
            return self._on_dask(data, what, kept), axes
        data = long_if_keyed(as_numbers(data, what) if is_lazy(data.values) else data, summed)
        rank, named = len(data.shape), named_dimensions(data, self.axes)
        if not rank and np.isfinite(data.values):
            return Margin(layout, kept).scaled(data.values), axes
        if not expression.over and 0 < len(named) == rank < len(over):  # the same along the other axes
            operator, _ = self.dot(replace(expression, over=tuple(named)))
            return operator.mixed(sparse.csr_array(np.ones((1, operator.rows)))), ()
        if expression.over and not named.keys() & set(kept):
            last = max(range(rank), key=lambda d: (d not in named.values(), d), default=0)
            is_table = data.shape == layout.shape and not named and data.shape[:-1] != _shape(summed)
            if rank == len(over) + 1 and not is_table:
                out, data, both = _sums_on(data, last, summed, what)
                is_dense = isinstance(data, Grid)
                matrix = align(data, both, what, absent=0) if is_dense else _sparse(data, both, what)
                return self._contracted(matrix.reshape(len(out), -1), over, out)
            if (kept and not is_table) or over != sorted(over):
                weights = np.broadcast_to(align(data, summed, what, absent=0), math.prod(_shape(summed)))
                return self._contracted(weights[None], over)
        # A weight for each cell.
        if not layout.in_memory:
            return self._on_dask(data, what, kept), axes
        layout.require_storable()
        at = layout.stored if isinstance(layout, ListLayout) else None
        weights = layout.each(align(data, self.axes, what, absent=0, at=at))
        weights = self._checked(weights[None], layout.all_axes)
        if not kept:
            is_sparse = np.count_nonzero(weights) < SPARSE_BELOW * weights.size - SPARSE_OVERHEAD
            return SparseMatrix(sparse.csr_array(weights)) if is_sparse else DenseMatrix(weights), ()
        return SparseMatrix(sparse.csr_array(Margin(layout, kept).matrix() * weights)), axes

    def linear(self, expression: ex.Dot) -> Sums:
        what, (over, _) = f"the matrix of {self.title}", self._split(expression.over)
        summed = [self.axes[k] for k in over]
        data, size = long_if_keyed(expression.weights, summed), math.prod(_shape(summed))
        # The sums are on the dimension that is no axis of the table, by its name or else by its labels.
        named, by_label = named_dimensions(data, summed).values(), isinstance(data, Long) and all(data.labels)
        fits = [by_label and any((a.find((x or ())[:100]) >= 0).all() for a in summed) for x in data.labels]
        first = min(range(len(data.shape)), key=lambda d: (d in named, fits[d]))
        out, data, both = _sums_on(data, first, summed, what)
        is_flat = data.labels[-1] is None or (len(over) > 1 and data.labels[-1] == range(size))
        if len(data.shape) != 2 or first or not is_flat:
            return self._contracted(_sparse(data, both, what), over, out)
        if data.shape[1] != size:
            raise ModelError(
                f"The matrix of {self.title} has {data.shape[1]:,} columns, but it needs one for each of the "
                f"{size:,} cells of a {shape_text(_shape(summed))} table, in C order."
            )
        for axis in summed:
            axis.require_ordered(what)
        matrix = data.values if isinstance(data, Grid) else _by_rows(*data.codes, data.values, data.shape)
        return self._contracted(matrix, over, out)

    def _split(self, over: Sequence[str | int]) -> tuple[list[int], tuple[int, ...]]:
        """The positions of the axes that are summed over, and of the others."""
        summed = axis_positions(self.axes, over or self.layout.all_axes, self.title)
        return summed, tuple(k for k in self.layout.all_axes if k not in summed)

    def _on_dask(self, data: Data, what: str, kept: tuple[int, ...]) -> Operator:
        weights = self.layout.each(align(data, self.axes, what, absent=0))
        weights, most = self._finite(weights, lambda bad: bad)
        return Weighted(Margin(self.layout, kept), weights, weights.min(), most)

    def _contracted(self, matrix: Any, over: list[int], *out: Axis) -> Sums:
        """The operator of a matrix with a column for each cell of the axes `over`, taken in that order."""
        layout, kept, rising = self.layout, self._split(over)[1], tuple(sorted(over))
        if list(rising) != over:
            order = np.arange(matrix.shape[1]).reshape([layout.shape[k] for k in over])
            matrix = matrix[:, order.transpose(np.argsort(over)).ravel()]
        axes = (*(self.axes[k] for k in kept), *out)
        require_storable(math.prod(_shape(axes)), self.title)
        if kept:
            return Contraction(layout, rising, self._checked(matrix, rising)), axes
        if isinstance(layout, ListLayout) and sparse.issparse(matrix):
            matrix = matrix.tocoo()
            stored = layout.locate(np.unravel_index(matrix.col, layout.shape))
            parts = (part[stored >= 0] for part in (matrix.row, stored, matrix.data))
            matrix = _by_rows(*parts, (matrix.shape[0], layout.size))
        elif isinstance(layout, ListLayout):
            matrix = matrix[:, layout.places]
        return (SparseMatrix if sparse.issparse(matrix) else DenseMatrix)(self._checked(matrix, rising)), axes

    def _checked(self, matrix: Any, over: tuple[int, ...]) -> Any:
        """`_finite` for a matrix with a column for each cell of these axes. Its norm clears nearly any in one pass."""
        dense = isinstance(matrix, np.ndarray)
        with np.errstate(all="ignore"):
            if 1 / MAX_WEIGHT < np.linalg.norm(values := matrix if dense else matrix.data) < MAX_WEIGHT:
                return matrix

        def cells(bad: Bools) -> Any:
            columns = bad.any(axis=0) if dense else np.isin(np.arange(matrix.shape[1]), matrix.indices[bad])
            return self.layout.expand(columns, over)

        values, _ = self._finite(values, cells)
        return values if dense else sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)

    def _finite(self, weights: Any, cells: Callable[[Bools], Bools]) -> tuple[Any, float]:
        """The weights, and the largest size. One that is missing or infinite is 0, if its `cells` are impossible."""
        if not (is_sound := np.abs(weights) <= MAX_WEIGHT).all():
            if (wrong := cells(~is_sound) & ~self.impossible()).any():
                where = cell_name(self.axes, self.layout.coords(np.asarray(wrong.argmax())))
                raise ModelError(
                    f"In {self.title}, the weight of cell {where} is missing or infinite, or is above "
                    f"{MAX_WEIGHT:g}. Give it a number, or make the cell impossible with a 0 in the prior."
                )
            weights = np.where(is_sound, weights, 0.0)
        require_in_range(most := np.abs(weights).max(initial=0), MAX_WEIGHT, f"the weights of {self.title}")
        return weights, most


def _shape(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(map(len, axes))


def _sums_on(data: Data, d: int, summed: Sequence[Axis], what: str) -> tuple[Axis, Data, tuple[Axis, ...]]:
    """The axis of the sums, which are on dimension d; the data; and the axes to match it to, sums first."""
    labels = data.labels[d]
    out = Axis(data.names[d] or "sum", labels or range(data.shape[d]), observed=labels is not None)
    require_distinct(out.labels, what)
    named = replace(data, names=(*data.names[:d], what, *data.names[d + 1 :]))  # as no other dimension is
    return out, named, (replace(out, name=what), *summed)


def _sparse(data: Data, axes: Sequence[Axis], what: str) -> Any:
    flat, values = entries(arranged(data, axes, what), axes, what)
    size = math.prod(_shape(axes[1:]))
    return _by_rows(*np.divmod(flat, size), values, (len(axes[0]), size))


def _by_rows(*parts: Any) -> Any:
    """A CSR matrix from the rising rows, the columns and the values of its entries, and its shape."""
    rows, columns, values, shape = parts
    starts = np.searchsorted(rows, np.arange(shape[0] + 1)).astype(columns.dtype)
    matrix = sparse.csr_array((values, columns, starts), shape=shape, copy=True)
    matrix.eliminate_zeros()
    return matrix
