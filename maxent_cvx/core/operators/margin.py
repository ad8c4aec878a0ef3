"""The sums that keep some axes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Ints, Sparse, sparse
from maxent_cvx.core.chunks import Chunk, Place
from maxent_cvx.core.layout import Axes, FullLayout, Layout, ListLayout
from maxent_cvx.core.operators.base import Operator, indicator, selection
from maxent_cvx.core.operators.groups import PlainSums
from maxent_cvx.core.operators.matrix import SparseMatrix

WIDEST_ZONE = 1_000_000  # weights of one zone that are written out


@dataclass(frozen=True)
class Margin(PlainSums):
    """The total if it keeps no axis, and the cells themselves if it keeps all."""

    layout: Layout
    kept: Axes

    @property
    def axes(self) -> Axes:
        return self.kept

    @property
    def rows(self) -> int:
        return self.layout.margin_size(self.kept)

    @property
    def entries(self) -> int:
        return self.layout.size

    @property
    def is_cells(self) -> bool:
        return self.kept == self.layout.all_axes

    def apply(self, cells: Floats) -> Floats:
        return self.layout.margin(cells, self.kept)

    def adjoint(self, rows: Floats) -> Floats:
        return np.asarray(self.layout.expand(rows, self.kept))

    def spread(self, rows: Floats, shape: tuple[int, ...]) -> Floats:
        return self.layout.spread(rows, self.kept)  # type: ignore[no-any-return]

    def columns(self, positions: Ints) -> Sparse:
        return indicator(
            positions if self.is_cells else self._entry(self.layout.coords(positions)), self.rows
        )

    def classes(self, layout: Layout, axis: int) -> tuple[Ints, int] | None:
        return None if axis in self.kept else (np.zeros(1, np.intp), 1)

    def by_zone(self, kept: Axes) -> tuple[Floats, Ints] | None:
        shape = self.layout.shape
        over = [axis for axis in self.layout.all_axes if axis not in kept]
        inside = FullLayout(tuple(shape[axis] for axis in over))
        own = Margin(inside, tuple(k for k, axis in enumerate(over) if axis in self.kept))
        if own.rows * inside.size > WIDEST_ZONE:
            return None
        rows = FullLayout(shape).spread(np.arange(self.rows), self.kept).transpose([*kept, *over])
        rows = np.broadcast_to(rows, [shape[axis] for axis in kept] + list(rows.shape[len(kept) :]))
        return own.matrix().toarray(), rows.reshape(-1, own.rows)

    def on(self, chunk: Chunk) -> tuple[Place, Operator]:
        return chunk.entries(self.kept), Margin(chunk.layout, self.kept)

    def mixed(self, mix: Sparse) -> Operator:
        return SparseMatrix(sparse.csr_array(mix)) if self.is_cells else super().mixed(mix)

    def signed(self, signs: Floats) -> Operator:
        return self.scaled(signs) if self.is_cells else super().signed(signs)

    def mirrored(self, layout: Layout) -> Operator:
        if self.kept[:2] == (0, 1):
            own = layout if self.is_cells else FullLayout(tuple(layout.shape[axis] for axis in self.kept))
            return self.mixed(selection(own.mirror_positions(), self.rows))
        return Margin(layout, (1 - self.kept[0], *self.kept[1:])) if self.kept[:1] in ((0,), (1,)) else self

    def _entry(self, coords: tuple[Ints, ...]) -> Ints:
        entry = np.zeros(len(coords[0]), np.intp)
        for axis in self.kept:
            entry = entry * self.layout.shape[axis] + coords[axis]
        return entry

    def _codes(self) -> Ints:
        return self.layout.codes(self.kept)

    def _gram(self, other: Operator, weights: Floats) -> Any:
        """Two margins meet in the margin on all their axes, which for rows and columns is the table itself."""
        layout = self.layout
        if other.axes is None or other == self:
            return super()._gram(other, weights)
        both = tuple(sorted({*self.kept, *other.axes}))
        if both == (*other.axes, *self.kept) != (*self.kept, *other.axes):
            return other._gram(self, weights).T
        if isinstance(layout, ListLayout):
            is_table = (self.kept, other.axes, both) == ((0,), (1,), layout.all_axes)
            return layout.matrix(weights) if is_table else super()._gram(other, weights)
        weights = layout.margin(weights, both)
        if both == (*self.kept, *other.axes):
            return weights.reshape(self.rows, math.prod(layout.shape[axis] for axis in other.axes))
        small = FullLayout(tuple(layout.shape[axis] for axis in both))
        first, second = (Margin(small, tuple(map(both.index, axes))) for axes in (self.kept, other.axes))
        return PlainSums._gram(first, second, weights)
