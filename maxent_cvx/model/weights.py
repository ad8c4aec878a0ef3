"""The operators of dot and linear: weights on all of a table's axes, or on some with the others kept."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Bools, Ints
from maxent_cvx.core.layout import Layout, ListLayout, shape_text
from maxent_cvx.core.operators import Contraction, DenseMatrix, Margin, Operator, SparseMatrix, indicator
from maxent_cvx.core.operators.weighted import Weighted
from maxent_cvx.errors import ModelError
from maxent_cvx.limits import MAX_WEIGHT, require_in_range, require_storable
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.align import (
    align,
    arranged,
    cell_name,
    entries,
    long_if_keyed,
    named_dimensions,
    require_ordered,
)
from maxent_cvx.model.axes import Axis, axis_positions, require_distinct
from maxent_cvx.model.data import Data, Grid, Long, as_numbers, is_lazy

Sums = tuple[Operator, tuple[Axis, ...]]  # with the axes of its rows


@dataclass(frozen=True, eq=False)
class WeightedSums:
    """Binds the weights of one expression, which messages call `title`."""

    axes: tuple[Axis, ...]
    layout: Layout
    impossible: Callable[[Any], Bools]
    title: str

    def dot(self, expression: ex.Dot) -> Sums:
        what, over = f"the weights of {self.title}", self._over(expression.over)
        summed, kept = [self.axes[k] for k in over], self._kept(over)
        data = expression.weights
        if is_lazy(data.values) and len(data.shape) == len(self.axes) and not self.layout.in_memory:
            return self._on_dask(align(data, self.axes, what, absent=0), kept)
        data = long_if_keyed(as_numbers(data, what) if is_lazy(data.values) else data, summed)
        rank, named = len(data.shape), named_dimensions(data, self.axes)
        if not rank and np.isfinite(data.values):
            return Margin(self.layout, kept).scaled(data.values), tuple(self.axes[k] for k in kept)
        if expression.over is None and 0 < len(named) == rank < len(over):  # the same along the other axes
            operator, _ = self.dot(replace(expression, over=tuple(named)))
            return operator.mixed(sparse.csr_array(np.ones((1, operator.rows)))), ()
        if expression.over is not None and not named.keys() & set(kept):
            last = max(range(rank), key=lambda d: (d not in named.values(), d), default=0)
            is_table = data.shape == self.layout.shape and not named and data.shape[:-1] != _shape(summed)
            if rank == len(over) + 1 and not is_table:
                out, data, both = _sums_on(data, last, summed, what)
                is_dense = isinstance(data, Grid)
                matrix = align(data, both, what, absent=0) if is_dense else _sparse(data, both, what)
                return self._contracted(matrix.reshape(len(out), -1), over, out)
            if (kept and not is_table) or over != sorted(over):
                weights = np.broadcast_to(align(data, summed, what, absent=0), math.prod(_shape(summed)))
                return self._contracted(weights[None], over)
        # A weight for each cell.
        if not self.layout.in_memory:
            return self._on_dask(self.layout.each(align(data, self.axes, what, absent=0)), kept)
        self.layout.require_storable()
        at = self.layout.stored if isinstance(self.layout, ListLayout) else None
        values = align(data, self.axes, what, absent=0, at=at)
        weights = self._checked(np.broadcast_to(values, (1, self.layout.size)), lambda cells: cells)
        if not kept:
            return DenseMatrix(weights), ()
        sums = indicator(self.layout.codes(kept), self.layout.margin_size(kept))
        return SparseMatrix(sparse.csr_array(sums * weights)), tuple(self.axes[k] for k in kept)

    def linear(self, expression: ex.Linear) -> Sums:
        what, over = f"the matrix of {self.title}", self._over(expression.over)
        summed = [self.axes[k] for k in over]
        data, size = long_if_keyed(expression.matrix, summed), math.prod(_shape(summed))
        # The sums are on the dimension that is no axis of the table, by its name or else by its labels.
        named, by_label = named_dimensions(data, summed).values(), isinstance(data, Long) and all(data.labels)
        fits = [by_label and any((a.find((x or ())[:100]) >= 0).all() for a in summed) for x in data.labels]
        first = min(range(len(data.shape)), key=lambda d: (d in named, fits[d]))
        out, data, both = _sums_on(data, first, summed, what)
        columns = data.labels[-1]
        if (
            len(data.shape) != 2
            or first
            or not (columns is None or (len(over) > 1 and columns == range(size)))
        ):
            return self._contracted(_sparse(data, both, what), over, out)
        if data.shape[1] != size:
            raise ModelError(
                f"The matrix of {self.title} has {data.shape[1]:,} columns, but it needs one for each of the "
                f"{size:,} cells of a {shape_text(_shape(summed))} table, in C order."
            )
        require_ordered(summed, what)
        matrix = (
            data.values if isinstance(data, Grid) else _by_rows(*data.codes, data.values, (len(out), size))
        )
        return self._contracted(matrix, over, out)

    def _on_dask(self, weights: Any, kept: tuple[int, ...]) -> Sums:
        is_sound = np.abs(weights) <= MAX_WEIGHT
        if not is_sound.all():
            if (wrong := ~is_sound & ~self.impossible(None)).any():
                raise self._missing(np.array([wrong.argmax()]))
            weights = np.where(is_sound, weights, 0.0)
        require_in_range(most := np.abs(weights).max(), MAX_WEIGHT, f"the weights of {self.title}")
        return Weighted(Margin(self.layout, kept), weights, weights.min(), most), tuple(
            self.axes[k] for k in kept
        )

    def _missing(self, positions: Ints) -> ModelError:
        where = cell_name(self.axes, [c[0] for c in self.layout.coords(positions[:1])])
        return ModelError(
            f"In {self.title}, the weight of cell {where} is missing or infinite, or is above {MAX_WEIGHT:g}. "
            "Give it a number, or make the cell impossible with a 0 in the prior."
        )

    def _over(self, over: Sequence[str | int] | None) -> list[int]:
        return list(self.layout.all_axes) if over is None else axis_positions(self.axes, over, self.title)

    def _kept(self, over: Sequence[int]) -> tuple[int, ...]:
        return tuple(k for k in self.layout.all_axes if k not in over)

    def _contracted(self, matrix: Any, over: list[int], *out: Axis) -> Sums:
        """The operator of a matrix with a column for each cell of the axes `over`, taken in that order."""
        layout, kept, rising = self.layout, self._kept(over), tuple(sorted(over))
        if list(rising) != over:
            order = np.arange(matrix.shape[1]).reshape([layout.shape[k] for k in over])
            matrix = matrix[:, order.transpose(np.argsort(over)).ravel()]
        axes = (*(self.axes[k] for k in kept), *out)
        require_storable(math.prod(_shape(axes)), self.title)
        if kept:
            matrix = self._checked(matrix, lambda bad: np.flatnonzero(np.isin(layout.codes(rising), bad)))
            return Contraction(layout, rising, matrix), axes
        if isinstance(layout, ListLayout) and sparse.issparse(matrix):
            matrix = matrix.tocoo()
            stored = layout.locate(np.unravel_index(matrix.col, layout.shape))
            parts = (part[stored >= 0] for part in (matrix.row, stored, matrix.data))
            matrix = _by_rows(*parts, (matrix.shape[0], layout.size))
        elif isinstance(layout, ListLayout):
            matrix = matrix[:, layout.places]
        matrix = self._checked(matrix, lambda cells: cells)
        return (SparseMatrix if sparse.issparse(matrix) else DenseMatrix)(matrix), axes

    def _checked(self, matrix: Any, cells_of: Callable[[Ints], Ints]) -> Any:
        """Weights may be missing or infinite only in columns whose cells are impossible. Those become 0."""
        dense = isinstance(matrix, np.ndarray)
        values = matrix if dense else matrix.data
        with np.errstate(all="ignore"):
            if 1 / MAX_WEIGHT < np.linalg.norm(values) < MAX_WEIGHT:
                return matrix
        bad = ~(np.abs(values) <= MAX_WEIGHT)
        positions = cells_of(np.nonzero(bad)[1] if dense else matrix.indices[bad])
        positions = positions[~self.impossible(positions)]
        if positions.size:
            raise self._missing(positions)
        values = np.where(bad, 0.0, values)
        require_in_range(np.abs(values).max(initial=0), MAX_WEIGHT, f"the weights of {self.title}")
        return values if dense else sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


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
