"""A box of a table's cells: the unit of work in every pass over a table, in memory or not."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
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
        cut = [axis for axis in self.cut_axes if axis in axes]
        if not cut:
            return EVERYTHING
        if cut == [axes[0]] and isinstance(run := self.index[axes[0]], slice):
            inner = math.prod([self.shape[axis] for axis in axes[1:]])
            start, stop, _ = run.indices(self.shape[axes[0]])
            return slice(start * inner, stop * inner)
        grid = np.ix_(*(self.positions(axis) for axis in axes))
        return np.ravel_multi_index(grid, [self.shape[axis] for axis in axes]).ravel()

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


def cut(layout: Layout, cells: int, axis: int = 0) -> tuple[Chunk, ...]:
    """Slabs of about this many cells along an axis. There are none if the table is best taken whole."""
    if layout.size <= cells or not isinstance(layout, FullLayout):
        return ()
    return _slabs(layout.shape, max(1, cells * layout.shape[axis] // layout.size), axis)


@lru_cache(maxsize=8)
def _slabs(shape: tuple[int, ...], step: int, axis: int) -> tuple[Chunk, ...]:
    runs = [slice(start, start + step) for start in range(0, shape[axis], step)]
    return tuple(
        Chunk(shape, tuple(run if k == axis else EVERYTHING for k in range(len(shape)))) for run in runs
    )
