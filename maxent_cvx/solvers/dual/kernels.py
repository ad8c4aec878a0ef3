"""The one thing that scaling asks of a prior: a station's sums, once every station's factor is applied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes, FullLayout, Layout, ListLayout
from maxent_cvx.core.operators import Groups, Margin
from maxent_cvx.core.parallel import CHUNK, in_slabs

Box = tuple[Floats | None, Floats | None]


class Kernel(Protocol):
    def sums(self, station: int, factors: Sequence[Floats]) -> Floats: ...


def kernel_for(layout: Layout, values: Floats, sources: Sequence[Margin | Groups]) -> Kernel:
    margins = [source for source in sources if isinstance(source, Margin)]
    if len(margins) == len(sources) == 2:
        if len(layout.shape) == 2 and {margin.axes for margin in margins} == {(0,), (1,)}:
            matrix = layout.matrix(values) if isinstance(layout, ListLayout) else layout.view(values)
            return MatrixKernel(matrix if margins[0].axes == (0,) else matrix.T)
        if isinstance(layout, FullLayout):
            return TensorKernel(layout, values, margins)
    return CellKernel(layout, values, sources)


class MatrixKernel:
    """Rows and columns of a dense or sparse matrix: one product with a vector."""

    def __init__(self, matrix: Any) -> None:
        self._matrices = (matrix, matrix.T)

    def sums(self, station: int, factors: Sequence[Floats]) -> Floats:
        return factors[station] * (self._matrices[station] @ factors[1 - station])  # type: ignore[no-any-return]


class TensorKernel:
    """Two margins of a full table: a stack of matrices, one for each entry of the axes that both keep."""

    def __init__(self, layout: FullLayout, values: Floats, margins: Sequence[Margin]) -> None:
        self._layout, self._axes = layout, [margin.axes for margin in margins]
        shared = tuple(axis for axis in self._axes[0] if axis in self._axes[1])
        own = [tuple(axis for axis in axes if axis not in shared) for axes in self._axes]
        self._orders, self._is_second = [shared + axes for axes in own], own[0] > own[1]
        parts = (shared, *sorted(own))  # in this order a table of zones needs no copy
        kept = tuple(sorted(sum(parts, ())))
        cells = self._reordered(layout.margin(values, kept), kept, sum(parts, ()))
        self._stack = cells.reshape([layout.margin_size(axes) for axes in parts])

    def sums(self, station: int, factors: Sequence[Floats]) -> Floats:
        stack, other = self._stack, 1 - station
        weights = self._reordered(factors[other], self._axes[other], self._orders[other])
        weights = weights.reshape(len(stack), -1)
        product = "sab,sb->sa" if station == self._is_second else "sab,sa->sb"
        parts = in_slabs(lambda slab: np.einsum(product, stack[slab], weights[slab]), stack.shape, 2 * CHUNK)
        sums = self._reordered(np.concatenate(parts), self._orders[station], self._axes[station])
        return factors[station] * sums

    def _reordered(self, values: Floats, axes: Axes, order: Axes) -> Floats:
        shaped = values.reshape([self._layout.shape[axis] for axis in axes])
        return shaped.transpose([axes.index(axis) for axis in order]).ravel()


class CellKernel:
    """Any stations. The cells are worked out a slab at a time, and not kept."""

    def __init__(self, layout: Layout, values: Floats, sources: Sequence[Margin | Groups]) -> None:
        self._layout, self._values = layout, layout.view(values)
        self._sources = [
            Groups(layout.codes(s.axes), s.count)
            if isinstance(s, Margin) and isinstance(layout, ListLayout)
            else s
            for s in sources
        ]
        self._chunk = max([CHUNK, *(2 * s.count for s in self._sources if isinstance(s, Groups))])

    def sums(self, station: int, factors: Sequence[Floats]) -> Floats:
        source = self._sources[station]

        def add_up(slab: slice) -> Floats:
            cells = self._slab(slab, factors)
            if isinstance(source, Margin):
                return FullLayout(cells.shape).margin(cells.ravel(), source.axes)
            return Groups(self._layout.view(source.codes)[slab].ravel(), source.count).apply(cells.ravel())

        parts = in_slabs(add_up, self._values.shape, self._chunk)
        is_end_to_end = isinstance(source, Margin) and 0 in source.axes
        return np.concatenate(parts) if is_end_to_end else sum(parts[1:], parts[0])

    def cells(self, factors: Sequence[Floats], box: Box = (None, None), out: Floats | None = None) -> Floats:
        cells = np.empty(self._values.shape) if out is None else self._layout.view(out)

        def fill(slab: slice) -> None:
            own = self._slab(slab, factors, cells[slab])
            for side, pick in zip(box, (np.maximum, np.minimum), strict=True):
                if side is not None:
                    pick(own, self._layout.view(side)[slab] if side.ndim else side, out=own)

        in_slabs(fill, cells.shape)
        return np.ravel(cells)

    def _slab(self, slab: slice, factors: Sequence[Floats], out: Floats | None = None) -> Floats:
        cells = self._values[slab]
        for source, factor in zip(self._sources, factors, strict=True):
            if isinstance(source, Groups):
                spread = factor.take(self._layout.view(source.codes)[slab], mode="clip")
            else:
                spread = self._layout.spread(factor, source.axes)[slab if 0 in source.axes else slice(None)]
            cells = out = np.multiply(cells, spread, out=out)
        return cells  # type: ignore[no-any-return]
