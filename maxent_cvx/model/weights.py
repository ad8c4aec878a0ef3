"""The operators of dot and linear: weights on all of a table's axes, or on some with the others kept."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.layout import Layout, ListLayout, shape_text
from maxent_cvx.core.operators import Contraction, DenseMatrix, Margin, SparseMatrix
from maxent_cvx.core.operators.weighted import Weighted
from maxent_cvx.errors import ModelError
from maxent_cvx.limits import MAX_WEIGHT, require_in_range, require_storable
from maxent_cvx.model.align import align, arranged, entries, long_if_keyed, named_dimensions
from maxent_cvx.model.axes import Axis, AxisNames, axis_positions, require_distinct
from maxent_cvx.model.data import Data, Grid, Long, as_numbers, is_lazy
from maxent_cvx.model.rows import NO_ROWS, AffineMap, RowLabels

SPARSE_BELOW = 0.05  # the share of a sum's weights that are not 0
SPARSE_OVERHEAD = 1_000  # the fixed cost of a sparse array, in weights


@dataclass(eq=False)
class WeightedSums:
    """Binds the weights of an expression to a table. `impossible` tells which stored cells must be zero."""

    axes: tuple[Axis, ...]
    layout: Layout
    impossible: Callable[[], Bools]
    title: str  # what messages call the expression or its constraint

    def dot(self, data: Data, which: AxisNames) -> AffineMap:
        what, (over, summed, kept) = f"the weights of {self.title}", self._split(which)
        if is_lazy(data.values) and len(data.shape) == len(self.axes) and not self.layout.in_memory:
            return self._for_each_cell(data, what, kept)
        data = long_if_keyed(as_numbers(data, what) if is_lazy(data.values) else data, summed.axes)
        rank, named = len(data.shape), named_dimensions(data, self.axes)
        if not rank and np.isfinite(data.values):
            return AffineMap(Margin(self.layout, kept).scaled(data.values), self._rows(kept))
        if not which and 0 < len(named) == rank < len(over):  # the same along the other axes
            bound = self.dot(data, [*named])
            return bound.mixed(sparse.csr_array(np.ones((1, bound.rows.count))), NO_ROWS)
        if which and not named.keys() & set(kept):
            is_table = data.shape == self.layout.shape and not named and data.shape[:-1] != summed.shape
            if rank == len(over) + 1 and not is_table:
                last = max(range(rank), key=lambda d: (d not in named.values(), d))
                return self._sums_on(last, data, over, what, dense=isinstance(data, Grid))
            if (kept and not is_table) or over != sorted(over):
                return self._contracted(summed.layout.each(summed.align(data, what, 0))[None], over)
        return self._for_each_cell(data, what, kept)

    def linear(self, data: Data, which: AxisNames) -> AffineMap:
        what, (over, summed, _) = f"the matrix of {self.title}", self._split(which)
        data = long_if_keyed(data, summed.axes)
        # The sums are on the dimension that is no axis of the table, by its name or else by its labels.
        named = named_dimensions(data, summed.axes).values()
        against = summed.axes if isinstance(data, Long) and all(data.labels) else ()
        fits = [any((axis.find((own or ())[:100]) >= 0).all() for axis in against) for own in data.labels]
        first = min(range(len(data.shape)), key=lambda d: (d in named, fits[d]))
        is_flat = data.labels[-1] is None or (len(over) > 1 and data.labels[-1] == range(summed.count))
        if len(data.shape) != 2 or first or not is_flat:
            return self._sums_on(first, data, over, what)
        if data.shape[1] != summed.count:
            raise ModelError(
                f"The matrix of {self.title} has {data.shape[1]:,} columns, but it needs one for each of the "
                f"{summed.count:,} cells of a {shape_text(summed.shape)} table, in C order."
            )
        for axis in summed.axes:
            axis.require_ordered(what)
        matrix = data.values if isinstance(data, Grid) else _by_rows(data.shape, data.values, *data.codes)
        return self._contracted(matrix, over, _axis_of_sums(data, 0, what))

    def _rows(self, kept: Sequence[int], *more: Axis) -> RowLabels:
        """Those of sums that keep some of the table's axes, and then have more."""
        return self._storable(*(self.axes[k] for k in kept), *more)

    def _storable(self, *axes: Axis) -> RowLabels:
        require_storable(math.prod(map(len, axes)), self.title)
        return RowLabels(axes)

    def _split(self, which: AxisNames) -> tuple[list[int], RowLabels, tuple[int, ...]]:
        """The positions of the axes that are summed over, their entries, and the positions of the others."""
        over = axis_positions(self.axes, which or self.layout.all_axes, self.title)
        kept = tuple(k for k in self.layout.all_axes if k not in over)
        return over, RowLabels(tuple(self.axes[k] for k in over)), kept

    def _for_each_cell(self, data: Data, what: str, kept: tuple[int, ...]) -> AffineMap:
        layout, sums, rows = self.layout, Margin(self.layout, kept), self._rows(kept)
        if layout.in_memory:
            layout.require_storable()
        weights = layout.each(RowLabels.of_cells(self.axes, layout).align(data, what, 0))
        weights = self._finite(weights, lambda bad: bad)
        if not layout.in_memory:
            return AffineMap(Weighted(sums, weights, weights.min(), np.abs(weights).max()), rows)
        if not kept and np.count_nonzero(weights) >= SPARSE_BELOW * weights.size - SPARSE_OVERHEAD:
            return AffineMap(DenseMatrix(weights[None]))
        return AffineMap(
            SparseMatrix(sparse.csr_array(sums.matrix() * weights if kept else weights[None])), rows
        )

    def _sums_on(self, d: int, data: Data, over: list[int], what: str, dense: bool = False) -> AffineMap:
        """A sum for each label of dimension d. Its other dimensions are matched to the axes `over`."""
        out, summed = _axis_of_sums(data, d, what), self._split(over)[1]
        data = replace(data, names=(*data.names[:d], what, *data.names[d + 1 :]))  # as no other is named
        axes, shape = (replace(out, name=what), *summed.axes), (len(out), summed.count)
        if dense:
            return self._contracted(align(data, axes, what, absent=0).reshape(shape), over, out)
        places, values = entries(arranged(data, axes, what), axes, what)
        return self._contracted(_by_rows(shape, values, *np.divmod(places, summed.count)), over, out)

    def _contracted(self, matrix: Any, over: list[int], *out: Axis) -> AffineMap:
        """The sums of a dense or sparse matrix with a column for each cell of the axes `over`, in that order."""
        layout, (_, summed, kept), rising = self.layout, self._split(over), tuple(sorted(over))
        rows, is_dense = self._rows(kept, *out), isinstance(matrix, np.ndarray)
        if list(rising) != over:
            matrix = matrix[
                :, np.arange(summed.count).reshape(summed.shape).transpose(np.argsort(over)).ravel()
            ]
        if isinstance(layout, ListLayout) and not kept and is_dense:
            matrix = matrix[:, layout.places]
        elif isinstance(layout, ListLayout) and not kept:
            matrix = matrix.tocoo()
            stored = layout.locate(np.unravel_index(matrix.col, layout.shape))
            parts: Any = (part[stored >= 0] for part in (matrix.data, matrix.row, stored))
            matrix = _by_rows((matrix.shape[0], layout.size), *parts)

        def cells(bad: Bools) -> Any:
            columns = (
                bad.any(axis=0) if is_dense else np.isin(np.arange(matrix.shape[1]), matrix.indices[bad])
            )
            return layout.expand(columns, rising)

        if is_dense:
            matrix = self._finite(matrix, cells)
        else:
            matrix.data = self._finite(matrix.data, cells)
        if kept:
            return AffineMap(Contraction(layout, rising, matrix), rows)
        return AffineMap(DenseMatrix(matrix) if is_dense else SparseMatrix(matrix), rows)

    def _finite(self, weights: Any, cells: Callable[[Bools], Bools]) -> Any:
        """A weight that is missing or infinite is 0, if its `cells` are impossible. The norm clears most at once."""
        with np.errstate(all="ignore"):
            if isinstance(weights, np.ndarray) and 1 / MAX_WEIGHT < np.linalg.norm(weights) < MAX_WEIGHT:
                return weights
        if not (most := np.abs(weights).max(initial=0)) <= MAX_WEIGHT:
            is_sound = np.abs(weights) <= MAX_WEIGHT
            if (wrong := cells(~is_sound) & ~self.impossible()).any():
                where = RowLabels.of_cells(self.axes, self.layout).name(int(wrong.argmax()))
                raise ModelError(
                    f"In {self.title}, the weight of cell {where} is missing or infinite, or is above "
                    f"{MAX_WEIGHT:g}. Give it a number, or make the cell impossible with a 0 in the prior."
                )
            return self._finite(np.where(is_sound, weights, 0.0), cells)
        require_in_range(most, MAX_WEIGHT, f"the weights of {self.title}")
        return weights


def _axis_of_sums(data: Data, d: int, what: str) -> Axis:
    labels = data.labels[d]
    require_distinct(labels or (), what)
    return Axis(data.names[d] or "sum", labels or range(data.shape[d]), observed=labels is not None)


def _by_rows(shape: tuple[int, ...], values: Floats, *coords: Ints) -> Sparse:
    """A CSR matrix from entries whose rows rise."""
    rows, columns = coords
    starts = np.searchsorted(rows, np.arange(shape[0] + 1)).astype(columns.dtype)
    matrix = sparse.csr_array((values, columns, starts), shape=shape, copy=True)
    matrix.eliminate_zeros()
    return matrix
