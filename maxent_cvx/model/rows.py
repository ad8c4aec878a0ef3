"""The rows of an expression that has met a table: their labels, and their sums of its stored cells."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.layout import Coords, FullLayout, Layout, ListLayout, shape_text
from maxent_cvx.core.operators import Groups, Operator, indicator, selection
from maxent_cvx.errors import ModelError, listing, number
from maxent_cvx.limits import require_storable
from maxent_cvx.model.align import align, arranged, cell_name, entries
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.data import Data, Grid, Long, as_data, as_numbers, is_lazy


class PaddedLayout(ListLayout):
    """A table that is stored as a list of cells for speed. Its users see it in full, with zeros."""

    def export(self, cells: Any) -> Any:
        table = np.zeros(self.shape, cells.dtype)
        table[self.stored] = cells
        table.flags.writeable = cells.flags.writeable
        return table


@dataclass(eq=False)
class RowLabels:
    """The labels of an expression's entries, in C order: all of `axes`, or only the `listed` ones."""

    axes: tuple[Axis, ...] = ()
    listed: Coords | None = None
    masked: bool = False  # the listed entries are the whole expression; otherwise the rest are 0

    def __post_init__(self) -> None:
        self.shape = tuple(map(len, self.axes))
        self.count = math.prod(self.shape) if self.listed is None else len(self.listed[0])

    @staticmethod
    def of_cells(axes: tuple[Axis, ...], layout: Layout) -> RowLabels:
        """A row for each stored cell of a table."""
        if not isinstance(layout, ListLayout):
            return RowLabels(axes)
        rows = RowLabels(axes, layout.stored)
        rows.layout = layout  # which may be padded, and keeps the index of its cells
        return rows

    @cached_property
    def layout(self) -> Layout:
        """The entries are laid out as the cells of a table are."""
        return FullLayout(self.shape) if self.listed is None else ListLayout(self.shape, self.listed)

    def coords(self, rows: Any) -> Coords:
        return self.layout.coords(rows) if self.axes else ()

    def sets(self, kept: Sequence[int]) -> Ints:
        """Each row's entry in the margin that keeps these axes."""
        return self.layout.codes(tuple(sorted(kept)))

    def labels(self, row: int) -> tuple[Hashable, ...]:
        return self.each_labels(np.array([row]))[0]

    def each_labels(self, rows: Ints) -> list[tuple[Hashable, ...]]:
        columns = map(Axis.labels_at, self.axes, self.coords(rows))
        return list(zip(*columns, strict=True)) if self.axes else [()] * len(rows)

    def name(self, row: int) -> str:
        """'Oslo', '(Oslo, Bergen)', or '' for a single number."""
        return cell_name(self.axes, self.coords(row)) if self.axes else ""

    def refuse(self, wrong: Any, cause: str, remedy: str, *figures: Floats) -> None:
        """Name the first row that is wrong. Its `figures` fill the braces in `cause`. Any array may be 0-d."""
        if wrong.any():
            row = int(wrong.argmax())
            for each in figures:
                cause = cause.replace("{}", number(float(each[row] if each.ndim else each)), 1)
            where = f" at {self.name(row)}" if wrong.ndim and self.axes else ""
            raise ModelError(f"{cause}{where}. {remedy}.")

    def align(self, data: Data, what: str, absent: float | None) -> Any:
        """A bare vector goes by position: on the cells of a mask, or on a single axis."""
        if isinstance(data, Grid) and data.labels == (None,) and data.shape == (self.count,):
            is_plain = len(self.axes) == 1 and not (self.listed or self.axes[0].reordered or data.names[0])
            if self.masked or (is_plain and not is_lazy(data.values)):
                return data.values
        return align(data, self.axes, what, absent=absent, at=self.listed)

    def first_unlisted(self, data: Data, sign: int, what: str) -> list[tuple[int, float]]:
        """The place and the value of the data's first entry of this sign that no row is listed for, if any."""
        if self.listed is None or self.masked or not (sign * data.values > 0).any():
            return []
        if data.shape:
            places, values = self._entries(data, what)
        else:
            places = np.arange(min(self.count + 1, math.prod(self.shape)))
            values = np.broadcast_to(data.values, places.shape)
        is_listed = np.isin(places, np.ravel_multi_index(self.listed, self.shape))
        return [(places[k], values[k]) for k in np.flatnonzero((sign * values > 0) & ~is_listed)[:1]]

    def in_full(self, what: str, data: Sequence[Data] | None = None) -> RowLabels:
        """With a row for each absent entry too. Given some data, that is only if it is not 0 on them all.

        Data that is long or on Dask gets rows for its own entries alone.
        """
        if data is not None and not any(self.first_unlisted(x, sign, what) for x in data for sign in (1, -1)):
            return self
        if data and all(isinstance(x, Long) or is_lazy(x.values) for x in data):
            return self._with_places(np.concatenate([self._entries(x, what)[0] for x in data]))
        require_storable(math.prod(self.shape), f"As a full table, {what}")
        return RowLabels(self.axes)

    def with_those_of(self, other: RowLabels, what: str, one_for_all: bool) -> RowLabels:
        """With a row wherever another term has one. A number has all, but one absent entry may stand for the rest."""
        if self.listed is None or self.masked or other.masked or other.listed is self.listed:
            return self
        if other.listed is not None:
            places = entries(arranged(other.numbered(self), self.axes, what), self.axes, what)[0]
        elif one_for_all and not other.axes:
            places = np.array([place for place, _ in self.first_unlisted(as_data(1.0), 1, what)], np.intp)
        else:
            return self.in_full(what)
        return self._with_places(places)

    def has_labels_of(self, other: RowLabels) -> bool:
        return [axis.labels for axis in self.axes] == [axis.labels for axis in other.axes]

    def numbered(self, like: RowLabels) -> Long:
        """Each row's number, as data for the rows `like`. Where the labels are the same, axes go by position."""
        names = tuple(None if self.has_labels_of(like) else axis.name for axis in self.axes)
        numbers = np.arange(self.count)
        return Long(numbers, self.coords(numbers), tuple(axis.labels for axis in self.axes), names)

    def labelled(self, values: Floats) -> Data:
        labels, names = tuple(axis.labels for axis in self.axes), tuple(axis.name for axis in self.axes)
        if self.listed is None or isinstance(self.layout, PaddedLayout):
            return Grid(self.layout.export(values), labels, names)
        return Long(values, self.listed, labels, names)

    def shaped(self, values: Floats) -> Any:
        """A value for each row as users get it: a float, or an array in axis order."""
        if not self.axes:
            return float(values[0])
        return values.copy() if self.masked else self.layout.export(values.copy())

    def _entries(self, data: Data, what: str) -> tuple[Ints, Floats]:
        """The places and the values of the data's entries that are neither 0 nor NaN."""
        data = arranged(as_numbers(data, what) if is_lazy(data.values) else data, self.axes, what, np.nan)
        if isinstance(data, Long):
            places, values = entries(data, self.axes, what)
        else:
            values = align(data, self.axes, what, absent=np.nan)
            places = np.arange(values.size)
        return places[used := np.abs(values) > 0], values[used]

    def _with_places(self, places: Ints) -> RowLabels:
        places = np.union1d(np.ravel_multi_index(self.listed or (), self.shape), places)
        return RowLabels(self.axes, np.unravel_index(places, self.shape))


NO_ROWS = RowLabels()  # those of a single number


@dataclass(eq=False)
class AffineMap:
    """operator(cells) + offset. Every operation on an expression picks its rows, adds them up or scales them."""

    operator: Operator
    rows: RowLabels = NO_ROWS
    offset: Floats | None = None

    def __call__(self, cells: Floats) -> Floats:
        return self.operator.apply(cells) + (0.0 if self.offset is None else self.offset)

    def mixed(self, mix: Any, rows: RowLabels) -> AffineMap:
        return AffineMap(self.operator.mixed(mix), rows, None if self.offset is None else mix @ self.offset)

    def picked(self, positions: Ints, rows: RowLabels) -> AffineMap:
        """New row k is the old row positions[k], or is 0 if that is −1."""
        return self.mixed(selection(positions.ravel(), self.rows.count), rows)

    def at(self, coords: Sequence[Ints], rows: RowLabels) -> AffineMap:
        """The entries at these coordinates, which are broadcast together. One that has no row is 0."""
        return self.picked(self.rows.layout.locate(tuple(coords)), rows)

    def regrouped(self, codes: Ints, rows: RowLabels) -> AffineMap:
        """Entry k is added to the new row codes[k]."""
        if self.operator.is_cells and self.offset is None:
            return AffineMap(Groups(codes, rows.count), rows)
        return self.mixed(indicator(codes, rows.count), rows)

    def in_full(self, added: Sequence[Data] = (), what: str = "") -> AffineMap:
        """With a row for each absent cell too, if users see those cells or some numbers are added to them."""
        rows = self.rows.in_full(what, None if isinstance(self.rows.layout, PaddedLayout) else added)
        return (
            self if rows is self.rows else self.at(rows.listed or np.indices(rows.shape, sparse=True), rows)
        )

    def matched(self, rows: RowLabels, title: str) -> AffineMap:
        """With its entries in the order of `rows`, matched by label. A single number is repeated."""
        own = self.rows
        if own is rows or not rows.axes:
            return self
        if not own.axes:
            return self.picked(np.zeros(rows.count, np.intp), rows)
        shapes = [[side.count] if side.masked else side.shape for side in (rows, own)]
        if own.masked != rows.masked or len({(len(shape), math.prod(shape)) for shape in shapes}) > 1:
            sizes = listing(map(shape_text, shapes))
            raise ModelError(f"{title} combines expressions of unlike shapes: {sizes}.")
        if own.masked or (own.listed is rows.listed and own.has_labels_of(rows)):
            return replace(self, rows=rows)
        return self.picked(rows.align(own.numbered(rows), title, -1), rows)
