"""Which cells of a table are stored, and in what order. A table in memory is a flat vector of them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar

import numpy as np

from maxent_cvx.arrays import Floats, Ints, Sparse, sparse
from maxent_cvx.limits import MAX_STORED_CELLS, require_storable

Axes = tuple[int, ...]  # positions of axes, rising
Coords = tuple[Ints, ...]  # where some cells lie on each axis


def shape_text(shape: Sequence[int]) -> str:
    return " × ".join(f"{size:,}" for size in shape) or "a single number"


def search_sorted(places: Ints, wanted: Ints) -> Ints:
    """Where each wanted position is among the rising `places`, or −1."""
    if not places.size:
        return np.full(wanted.shape, -1)
    found = np.searchsorted(places, wanted).clip(max=places.size - 1)
    return np.where(places[found] == wanted, found, -1)


def crossed(codes: Sequence[Any], counts: Sequence[int]) -> Any:
    """The place in C order of each combination of classes. The codes broadcast, and may be on Dask."""
    place = codes[0]
    for own, count in zip(codes[1:], counts[1:], strict=True):
        place = place * count + own
    return place


@dataclass(frozen=True, eq=False)
class Layout(ABC):
    shape: tuple[int, ...]
    in_memory: ClassVar[bool] = True  # otherwise see lazy.py

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of stored cells."""

    @cached_property
    def all_axes(self) -> Axes:
        return tuple(range(len(self.shape)))

    @property
    def view_shape(self) -> tuple[int, ...]:
        return self.shape

    def margin_size(self, axes: Axes) -> int:
        """The margin on all axes is the stored cells themselves."""
        return self.size if axes == self.all_axes else math.prod([self.shape[axis] for axis in axes])

    def require_storable(self) -> None:
        if self.size > MAX_STORED_CELLS:
            remedy = "Ask for its parts with solution.value(...), or use a sparse prior."
            require_storable(self.size, f"A {shape_text(self.shape)} table", remedy)

    def require_in_memory(self, what: str, remedy: str = "") -> None:  # noqa: B027
        """Refuse, by name, what a table on Dask cannot have."""

    def on(self, chunk: Any) -> Layout:
        return chunk.layout  # type: ignore[no-any-return]

    def each(self, values: Any) -> Any:
        """One number, or one for each cell, as a read-only value for each cell."""
        self.require_storable()
        return np.broadcast_to(values, self.size)

    def apply(self, sums: Any, cells: Floats) -> Floats:
        return sums.apply(cells)  # type: ignore[no-any-return]

    def adjoint(self, sums: Any, rows: Floats) -> Floats:
        return sums.adjoint(rows)  # type: ignore[no-any-return]

    @abstractmethod
    def margin(self, cells: Floats, axes: Axes) -> Floats:
        """The sums that keep these axes, flat in C order."""

    @abstractmethod
    def spread(self, margin: Any, axes: Axes) -> Any:
        """Each cell's entry of a margin, in a shape that broadcasts against `self.view(cells)`."""

    @abstractmethod
    def view(self, cells: Any) -> Any:
        """The flat cells in the shape that `spread` suits."""

    @abstractmethod
    def coords(self, positions: Ints) -> Coords:
        """Where stored cells lie on each axis."""

    @abstractmethod
    def locate(self, coords: Coords) -> Ints:
        """Where these cells are stored, or −1."""

    @abstractmethod
    def mirrored(self, cells: Any, absent: float) -> Any:
        """The transpose in the first two axes, with `absent` where the mirror cell is not stored."""

    @abstractmethod
    def export(self, cells: Any) -> Any:
        """The table as users get it: an ndarray or a SciPy sparse array."""

    def expand(self, margin: Any, axes: Axes) -> Any:
        """Each cell's entry of a margin, flat."""
        self.require_storable()
        cells = np.empty(self.size, margin.dtype)
        self.view(cells)[...] = self.spread(margin, axes)
        return cells

    def mirror_positions(self) -> Ints:
        """Each cell's mirror. One that has none is impossible, and stands for itself."""
        own = np.arange(self.size)
        mirror = self.mirrored(own, -1)
        return np.where(mirror < 0, own, mirror)

    def codes(self, axes: Axes) -> Ints:
        """The entry of a margin that each cell adds to."""
        codes: Ints = self.expand(np.arange(self.margin_size(axes)), axes)
        return codes


@dataclass(frozen=True, eq=False)
class FullLayout(Layout):
    """Every cell, in C order."""

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    def margin(self, cells: Floats, axes: Axes) -> Floats:
        # Each run of summed axes is one product with ones: BLAS is several times faster than `sum`.
        runs = [
            (kept, math.prod([self.shape[axis] for axis in run]))
            for kept, run in groupby(self.all_axes, axes.__contains__)
        ]
        before = 1
        for kept, length in runs:
            if kept:
                before *= length
            elif before * length == cells.size:
                cells = (
                    np.dot(cells.reshape(before, length), np.ones(length))
                    if before > 1
                    else cells.sum()[None]
                )
            elif before == 1:
                cells = np.dot(np.ones(length), cells.reshape(length, -1))
            else:
                cells = np.ones(length) @ cells.reshape(before, length, -1)
        return cells.ravel()

    def spread(self, margin: Any, axes: Axes) -> Any:
        return margin.reshape([size if axis in axes else 1 for axis, size in enumerate(self.shape)])

    def view(self, cells: Any) -> Any:
        return cells.reshape(self.shape)

    def coords(self, positions: Ints) -> Coords:
        return np.unravel_index(positions, self.shape)

    def locate(self, coords: Coords) -> Ints:
        return np.asarray(np.ravel_multi_index(coords, self.shape))

    def mirrored(self, cells: Any, absent: float) -> Any:
        return self.view(cells).swapaxes(0, 1).ravel()

    def export(self, cells: Any) -> Any:
        return self.view(cells)


@dataclass(frozen=True, eq=False)
class ListLayout(Layout):
    """Only the listed cells, in C order. The others are impossible."""

    stored: Coords

    @property
    def size(self) -> int:
        return len(self.stored[0])

    @property
    def view_shape(self) -> tuple[int, ...]:
        return (self.size,)

    @cached_property
    def places(self) -> Ints:
        """The stored cells' flat positions in the full table."""
        return np.asarray(np.ravel_multi_index(self.stored, self.shape))

    @cached_property
    def _row_starts(self) -> Ints:
        rows = self.stored[0]
        return np.searchsorted(rows, np.arange(self.shape[0] + 1, dtype=rows.dtype)).astype(rows.dtype)

    @cached_property
    def _mirror(self) -> Ints:
        return self.locate((self.stored[1], self.stored[0], *self.stored[2:]))

    def matrix(self, cells: Any) -> Sparse:
        """A two-axis table as a CSR array that shares its memory."""
        return sparse.csr_array((cells, self.stored[1], self._row_starts), shape=self.shape)

    def codes(self, axes: Axes) -> Ints:
        if axes == self.all_axes:
            return np.arange(self.size)
        if len(axes) < 2:
            return self.stored[axes[0]] if axes else np.zeros(self.size, np.intp)
        return np.asarray(np.ravel_multi_index([self.stored[a] for a in axes], [self.shape[a] for a in axes]))

    def margin(self, cells: Floats, axes: Axes) -> Floats:
        if axes == self.all_axes or not axes:
            return cells if axes else cells.sum()[None]
        if len(self.shape) == 2:
            matrix = self.matrix(cells) if axes == (0,) else self.matrix(cells).T
            return np.asarray(matrix @ np.ones(matrix.shape[1]))
        return np.bincount(self.codes(axes), cells, self.margin_size(axes)).astype(float, copy=False)

    def spread(self, margin: Any, axes: Axes) -> Any:
        if axes == self.all_axes or not axes:
            return margin
        if axes == (0,):
            return margin.repeat(np.diff(self._row_starts))
        return margin[self.codes(axes)]

    def view(self, cells: Any) -> Any:
        return cells

    def coords(self, positions: Ints) -> Coords:
        return tuple(coordinate[positions] for coordinate in self.stored)

    def locate(self, coords: Coords) -> Ints:
        return search_sorted(self.places, np.asarray(np.ravel_multi_index(coords, self.shape)))

    def mirrored(self, cells: Any, absent: float) -> Any:
        return np.append(cells, np.asarray(absent, cells.dtype))[self._mirror]

    def export(self, cells: Any) -> Any:
        if len(self.shape) == 2:
            return self.matrix(cells).copy()
        return sparse.coo_array((cells, self.stored), shape=self.shape, copy=True)
