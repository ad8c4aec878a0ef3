"""A box of a table's cells: the unit of work in every pass over a table, in memory or not."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.core.layout import Axes, FullLayout, Layout

Place = slice | Ints  # some entries of a vector
EVERYTHING = slice(None)


@dataclass(frozen=True, eq=False)
class Chunk:
    """`index` has a slice for each axis of a full table; one of them may list positions instead."""

    shape: tuple[int, ...]  # of the whole table
    index: tuple[Place, ...]

    @cached_property
    def layout(self) -> FullLayout:
        sides = zip(self.index, self.shape, strict=True)
        return FullLayout(tuple(len(range(n)[own] if isinstance(own, slice) else own) for own, n in sides))

    def positions(self, axis: int) -> Ints:
        own = self.index[axis]
        return np.arange(*own.indices(self.shape[axis])) if isinstance(own, slice) else own

    @cached_property
    def cut_axes(self) -> Axes:
        return tuple(k for k, size in enumerate(self.shape) if self.layout.shape[k] < size)

    def entries(self, axes: Axes) -> Place:
        """The entries of the margin on these axes that its cells add to."""
        if axes not in self._entries:
            lengths, own = [self.shape[axis] for axis in axes], [self.positions(axis) for axis in axes]
            first, last = (int(np.ravel_multi_index([each[end] for each in own], lengths)) for end in (0, -1))
            is_box = all(isinstance(self.index[axis], slice) for axis in axes)
            if not (is_box and last + 1 - first == math.prod(map(len, own))):
                return np.ravel_multi_index(np.ix_(*own), lengths).ravel()
            self._entries[axes] = slice(first, last + 1)
        return self._entries[axes]

    @cached_property
    def _entries(self) -> dict[Axes, slice]:
        return {(): slice(0, 1)}

    @property
    def cells(self) -> Place:
        return self.entries(tuple(range(len(self.shape))))

    def find(self, positions: Ints) -> tuple[Ints, Ints]:
        """Which of these cells of the table are in it, and where. Its index must be slices."""
        first, last = self.in_table(np.array([0, self.layout.size - 1]))
        which = np.flatnonzero((positions >= first) & (positions <= last))
        coords = np.subtract(np.unravel_index(positions[which], self.shape), self._corner[:, None])
        inside = ((coords.T >= 0) & (self.layout.shape > coords.T)).all(axis=1)
        return which[inside], self.layout.locate(tuple(coords[:, inside]))

    def in_table(self, positions: Any) -> Any:
        """Where some of its cells are in the whole table."""
        coords = zip(self.layout.coords(positions), self._corner, strict=True)
        return np.ravel_multi_index([own + start for own, start in coords], self.shape)

    @cached_property
    def _corner(self) -> Ints:
        return np.array([self.positions(axis)[0] for axis in range(len(self.shape))])

    def of(self, piece: Any) -> Any:
        """Its part of a value for each cell, or of anything with an `on(chunk)`. A single number is all of it."""
        if hasattr(piece, "on"):
            return piece.on(self)
        if not getattr(piece, "ndim", 0):
            return piece
        return piece.reshape(self.shape)[self.index].ravel()


def cut(layout: Layout, cells: int, *, is_fortran: bool = False) -> tuple[Chunk, ...]:
    """Runs of about this many cells, in the order of memory. There are none if the table is best taken whole."""
    if layout.size <= cells or not isinstance(layout, FullLayout):
        return ()
    return _runs(layout.shape, cells, -1 if is_fortran else 1)


@lru_cache(maxsize=8)
def _runs(shape: tuple[int, ...], cells: int, order: int) -> tuple[Chunk, ...]:
    sides = []
    for length in shape[::-order]:  # from the axis that changes fastest
        count = math.ceil(length / max(cells, 1))
        step = math.ceil(length / (count + count % 2 * (count > 1)))  # an even count shares out among threads
        sides.append([slice(start, start + step) for start in range(0, length, step)])
        cells //= length
    return tuple(Chunk(shape, index) for index in product(*sides[::-order]))
