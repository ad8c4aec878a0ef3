"""Expressions bound to one table: an operator on its stored cells, and a label for each row."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatchmethod
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.layout import Coords, FullLayout, Layout, ListLayout, search_sorted, shape_text
from maxent_cvx.core.operators import (
    Contraction,
    DenseMatrix,
    Groups,
    Margin,
    Operator,
    SparseMatrix,
    add,
    indicator,
    selection,
)
from maxent_cvx.core.tables import CellTable
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.limits import MAX_STORED_CELLS, MAX_WEIGHT, require_in_range, require_storable
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.align import (
    align,
    arranged,
    cell_name,
    entries,
)
from maxent_cvx.model.axes import Axis, axis_position, axis_positions, require_distinct
from maxent_cvx.model.data import Data, Grid, Long
from maxent_cvx.model.weights import WeightedSums


@dataclass(frozen=True, eq=False)
class RowLabels:
    """The labels of an expression's entries: all of `axes` in C order, or only the `listed` ones."""

    axes: tuple[Axis, ...] = ()
    listed: Coords | None = None
    masked: bool = False  # the listed entries are the whole expression; otherwise the rest are 0

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @cached_property
    def count(self) -> int:
        return math.prod(self.shape) if self.listed is None else len(self.listed[0])

    def coords(self, rows: Any) -> Coords:
        if self.listed is not None:
            return tuple(coordinate[rows] for coordinate in self.listed)
        return np.unravel_index(rows, self.shape) if self.axes else ()

    def combined(self, codes: Mapping[int, tuple[Ints, int]]) -> Ints:
        """Each row's code in the cross-classification by some axes, from their labels' codes and counts."""
        total: Any = None
        for k, (own, count) in codes.items():
            own = FullLayout(self.shape).spread(own, (k,)) if self.listed is None else own[self.listed[k]]
            total = own if total is None else total * count + own
        return np.broadcast_to(
            0 if total is None else total, self.shape if self.listed is None else self.count
        ).ravel()

    def sets(self, kept: Sequence[int]) -> Ints:
        """Each row's entry in the margin that keeps these axes."""
        return self.combined({k: (np.arange(self.shape[k]), self.shape[k]) for k in kept})

    def labels(self, row: int) -> tuple[Hashable, ...]:
        return tuple(axis.labels[int(k)] for axis, k in zip(self.axes, self.coords(row), strict=True))

    def name(self, row: int) -> str:
        """'Oslo', '(Oslo, Bergen)', or '' for a single number."""
        return cell_name(self.axes, self.coords(row)) if self.axes else ""

    def align(self, data: Data, what: str, absent: float | None) -> Any:
        if self.masked and isinstance(data, Grid) and data.labels == (None,) and data.shape == (self.count,):
            return data.values
        return align(data, self.axes, what, absent=absent, at=self.listed)

    def labelled(self, values: Floats) -> Data:
        labels, names = tuple(axis.labels for axis in self.axes), tuple(axis.name for axis in self.axes)
        if self.listed is None:
            return Grid(values.reshape(self.shape), labels, names)
        return Long(values, self.listed, labels, names)

    def shaped(self, values: Floats) -> Any:
        """A value for each row as users get it: a float, or an array in axis order."""
        if not self.axes:
            return float(values[0])
        if self.listed is None or self.masked:
            return values.copy().reshape(-1 if self.masked else self.shape)
        matrix = sparse.coo_array((values, self.listed), shape=self.shape, copy=True)
        return matrix.tocsr() if len(self.axes) == 2 else matrix


@dataclass(frozen=True, eq=False)
class AffineMap:
    """operator(cells) + offset."""

    operator: Operator
    rows: RowLabels = RowLabels()
    offset: Floats | None = None

    def __call__(self, cells: Floats) -> Floats:
        return self.operator.apply(cells) + (0.0 if self.offset is None else self.offset)


@dataclass(frozen=True, eq=False)
class Binder:
    """Binds expressions to a table. `impossible` tells which of some stored cells must be zero."""

    axes: tuple[Axis, ...]
    layout: Layout
    impossible: Callable[[Any], Bools]
    _margins: dict[Hashable, AffineMap] = field(default_factory=dict)

    def bind(self, expression: object, title: str) -> AffineMap:
        """`title` is what messages call the expression or its constraint."""
        if not isinstance(expression, ex.MarginSum):
            return self._bind(expression, title)
        key = expression.axes, expression.side  # a margin that is stated entry by entry is bound once
        if key not in self._margins:
            self._margins[key] = self._margin(expression, title)
        return self._margins[key]

    @singledispatchmethod
    def _bind(self, expression: object, title: str) -> AffineMap:
        raise ModelError(f"{expression!r:.60} is not an expression, such as row_sum() or cell(...).")

    def _margin(self, expression: ex.MarginSum, title: str) -> AffineMap:
        kept = expression.kept(self.axes, title)
        source, axes = Margin(self.layout, tuple(sorted(kept))), tuple(self.axes[k] for k in kept)
        if source.is_cells and kept != sorted(kept):
            self.layout.require_in_memory(title)
        if self.layout.in_memory or not source.is_cells:
            require_storable(source.rows, title, "Ask for a margin or for single cells.")
        if source.is_cells and isinstance(self.layout, ListLayout):
            return AffineMap(source, RowLabels(axes, tuple(self.layout.stored[k] for k in kept)))
        if kept == sorted(kept):
            return AffineMap(source, RowLabels(axes))
        order = np.arange(source.rows).reshape([self.layout.shape[k] for k in sorted(kept)])
        order = order.transpose(np.argsort(np.argsort(kept))).ravel()
        return AffineMap(source.mixed(selection(order, source.rows)), RowLabels(axes))

    @_bind.register
    def _cells(self, expression: ex.Cells, title: str) -> AffineMap:
        if expression.where is None:
            return self._margin(ex.MarginSum(title, self.layout.all_axes), title)
        what = f"the mask of {title}"
        mask = arranged(expression.where, self.axes, what)
        if isinstance(mask, Grid):
            places: Ints = np.flatnonzero(align(mask, self.axes, what, absent=0))
        else:
            places, chosen = entries(mask, self.axes, what)
            places = places[chosen != 0]
        coords = np.unravel_index(places, self.layout.shape)
        return AffineMap(self._pick(coords), RowLabels(self.axes, coords, masked=True))

    @_bind.register
    def _diagonal(self, expression: ex.Diagonal, title: str) -> AffineMap:
        first, second = self.axes[0], self.axes[axis_position(self.axes, 1, title)]
        partner = np.arange(len(first)) if first.labels == second.labels else second.find(first.labels)
        shared = np.flatnonzero(partner >= 0)
        if not shared.size:
            raise ModelError(
                f"{title} has no cells: the axes {first.name!r} and {second.name!r} share no label."
            )
        labels = (
            first.labels if shared.size == len(first) else tuple(first.labels[k] for k in shared.tolist())
        )
        along = replace(first, labels=labels, rivals=())
        rows = RowLabels((along, *self.axes[2:]))
        require_storable(rows.count, title)
        step, *others = rows.coords(np.arange(rows.count))
        return AffineMap(self._pick((shared[step], partner[shared[step]], *others)), rows)

    @_bind.register
    def _block_sum(self, expression: ex.BlockSum, title: str) -> AffineMap:
        if len(expression.labels) != len(self.axes):
            raise ModelError(
                f"{title} needs labels for each of the {len(self.axes)} axes "
                f"({listing(axis.name for axis in self.axes)}), but has them for {len(expression.labels)}."
            )
        chosen: dict[int, Ints] = {}
        for k, (axis, labels) in enumerate(zip(self.axes, expression.labels, strict=True)):
            if labels is not None:
                require_distinct(labels, title)
                chosen[k] = axis.positions(labels, title)
        if any(len(some) != 1 for some in chosen.values()):
            chosen = {k: some for k, some in chosen.items() if len(some) < len(self.axes[k])}
        source = Margin(self.layout, tuple(chosen))
        if source.is_cells and isinstance(self.layout, ListLayout):
            inside = [np.isin(self.layout.stored[k], some) for k, some in chosen.items()]
            places = np.flatnonzero(np.logical_and.reduce(inside))
        else:
            require_storable(math.prod(map(len, chosen.values())) if source.is_cells else source.rows, title)
            shape = [self.layout.shape[k] for k in chosen]
            places = np.sort(np.ravel_multi_index(np.ix_(*chosen.values()), shape), axis=None)
        row = sparse.csr_array((np.ones(places.size), places, [0, places.size]), shape=(1, source.rows))
        return AffineMap(source.mixed(row))

    @_bind.register(ex.Dot)
    @_bind.register(ex.Linear)
    def _weighted(self, expression: ex.Dot | ex.Linear, title: str) -> AffineMap:
        sums = WeightedSums(self.axes, self.layout, self.impossible, title)
        operator, axes = sums.dot(expression) if isinstance(expression, ex.Dot) else sums.linear(expression)
        return AffineMap(operator, RowLabels(axes))

    @_bind.register
    def _grouped(self, expression: ex.Grouped, title: str) -> AffineMap:
        inner = self.bind(expression.inner, title)
        given = {axis_position(inner.rows.axes, name, title): each for name, each in expression.groupings}
        axes: list[Axis] = []
        codes: dict[int, tuple[Ints, int]] = {}  # of each label of each axis, and their number
        for k, axis in enumerate(inner.rows.axes):
            if k not in given:
                axes.append(axis)
                codes[k] = np.arange(len(axis)), len(axis)
            for grouping in given.get(k, ()):
                members = (
                    replace(axis, rivals=()) if len(given) > 1 else axis
                )  # one mapping may serve two axes
                own = align(
                    grouping.codes, [members], f"the grouping of {axis.name!r} in {title}", absent=None
                )
                axes.append(replace(grouping.groups, role=axis.role, rivals=axis.rivals))
                require_storable(math.prod(map(len, axes)), title, "Use fewer groups.")
                size = len(grouping.groups)
                codes[k] = (codes[k][0] * size + own, codes[k][1] * size) if k in codes else (own, size)
        rows = RowLabels(tuple(axes))
        if (
            inner.operator.is_cells
            and inner.rows.listed is None
            and inner.offset is None
            and len(given) == 1 < len(codes)
        ):
            [k] = given  # the same classes in each entry of the other axes need no code for each cell
            operator: Operator = Contraction(self.layout, (k,), indicator(*codes[k]))
            if k < len(codes) - 1:
                order = np.arange(rows.count).reshape(*np.delete(self.layout.shape, k), -1)
                operator = operator.mixed(selection(np.moveaxis(order, -1, k).ravel(), rows.count))
            return AffineMap(operator, rows)
        is_lazy = inner.operator.is_cells and not self.layout.in_memory
        return _regrouped(inner, (self.layout.crossed if is_lazy else inner.rows.combined)(codes), rows)  # type: ignore[attr-defined]

    @_bind.register
    def _grouped_by(self, expression: ex.GroupedBy, title: str) -> AffineMap:
        inner, grouping = self.bind(expression.inner, title), expression.grouping
        codes = inner.rows.align(grouping.codes, f"the grouping in {title}", -1)
        if codes.min(initial=0) < 0:
            for k in np.flatnonzero((codes < 0) & ~self.empty(inner))[:1].tolist():
                raise ModelError(
                    f"In {title}, the grouping has no group at {inner.rows.name(k)}. Every member needs one, "
                    "unless it is impossible."
                )
            codes = codes.clip(min=0)
        return _regrouped(inner, codes, RowLabels((grouping.groups,)))

    @_bind.register
    def _summed(self, expression: ex.Summed, title: str) -> AffineMap:
        inner = self.bind(expression.inner, title)
        axes = inner.rows.axes
        gone = axis_positions(axes, expression.axes, title) if expression.axes else range(len(axes))
        kept = [k for k in range(len(axes)) if k not in gone]
        if inner.operator.axes is not None and inner.offset is None and set(axes) <= set(self.axes):
            return self._margin(ex.MarginSum(title, tuple(self.axes.index(axes[k]) for k in kept)), title)
        rows = RowLabels(tuple(axes[k] for k in kept))
        require_storable(rows.count, title)
        return _regrouped(inner, inner.rows.sets(kept), rows)

    @_bind.register
    def _selected(self, expression: ex.Selected, title: str) -> AffineMap:
        inner = self.bind(expression.inner, title)
        axes: list[Axis | None] = list(inner.rows.axes)
        chosen: list[Ints] = [np.arange(len(axis)) for axis in inner.rows.axes]
        for name, labels, drops in expression.picks:
            axis = inner.rows.axes[k := axis_position(inner.rows.axes, name, title)]
            require_distinct(labels, title)
            chosen[k] = axis.positions(labels, title)
            own = tuple(axis.labels[j] for j in chosen[k].tolist())
            axes[k] = None if drops else replace(axis, labels=own, reordered=False, observed=False)
        rows = RowLabels(tuple(axis for axis in axes if axis is not None))
        require_storable(rows.count, title)
        places = np.ravel_multi_index(np.ix_(*chosen), inner.rows.shape).ravel()
        if inner.rows.listed is not None:
            listed = np.ravel_multi_index(inner.rows.listed, inner.rows.shape)
            order = listed.argsort()
            places = np.append(order, -1)[search_sorted(listed[order], places)]
        return _mixed(inner, selection(places, inner.rows.count), rows)

    @_bind.register
    def _scaled(self, expression: ex.Scaled, title: str, like: RowLabels | None = None) -> AffineMap:
        if isinstance(expression.inner, ex.Scaled):
            inner = self._scaled(expression.inner, title, like)
        else:
            inner = self.bind(expression.inner, title)
        factor = expression.factor
        if inner.operator.is_cells:
            self.layout.require_in_memory(title)
        if factor.shape and not inner.rows.axes:
            inner = _matched(inner, like or _own_rows(factor), title)
        values = inner.rows.align(factor, f"the factor in {title}", None)
        if not (finite := np.isfinite(values)).all():
            for k in np.flatnonzero(~finite & ~self.empty(inner))[:1].tolist():
                at = f" at {inner.rows.name(k)}" * bool(values.ndim)
                raise ModelError(f"A factor in {title} is missing or infinite{at}. Give it a number.")
            values = np.where(finite, values, 0.0)
        require_in_range(np.abs(values).max(initial=0), MAX_WEIGHT, f"the factors in {title}")
        offset = None if inner.offset is None else inner.offset * values
        return AffineMap(inner.operator.scaled(values), inner.rows, offset)

    @_bind.register
    def _sum(self, expression: ex.Sum, title: str) -> AffineMap:
        # A number-valued expression times an array, as in total() * shares, takes the other terms' labels.
        parts: list[AffineMap] = []
        rows: RowLabels | None = None
        for term in sorted(expression.terms, key=lambda term: isinstance(term, ex.Scaled)):
            parts.append(
                self._scaled(term, title, rows) if isinstance(term, ex.Scaled) else self.bind(term, title)
            )
            rows = rows or (parts[-1].rows if parts[-1].rows.axes else None)
        if any(part.operator.is_cells for part in parts):
            self.layout.require_in_memory(title)
        rows = rows or RowLabels()
        if len({tuple(axis.role for axis in part.rows.axes) for part in parts if part.rows.axes}) > 1:
            # Such as row_sum() − col_sum(), whose entries are origins and destinations alike.
            rows = replace(rows, axes=tuple(replace(axis, rivals=()) for axis in rows.axes))
        parts = [_matched(part, rows, title) for part in parts]
        offsets = [part.offset for part in parts if part.offset is not None]
        offsets += [rows.align(data, f"the numbers added in {title}", None) for data in expression.constants]
        offset = sum(offsets, np.zeros(rows.count)) if offsets else None
        if offset is not None and not np.isfinite(offset).all():
            raise ModelError(f"A number added in {title} is missing or infinite.")
        return AffineMap(add([part.operator for part in parts]), rows, offset)

    def empty(self, bound: AffineMap) -> Bools:
        """Which entries of an expression are sums of impossible cells alone, and so always 0."""
        layout = self.layout
        if bound.offset is not None or (layout.in_memory and layout.size > MAX_STORED_CELLS):
            return np.zeros(bound.rows.count, bool)
        possible = ~self.impossible(np.arange(layout.size) if layout.in_memory else None)
        return np.asarray(CellTable(layout, possible.astype(float)).magnitude(bound.operator) == 0)

    def _pick(self, coords: Coords) -> Operator:
        return SparseMatrix(selection(self.layout.locate(coords), self.layout.size))


def _own_rows(data: Data) -> RowLabels:
    sides = zip(data.names, data.labels, data.shape, strict=True)
    return RowLabels(tuple(Axis(name or "entry", range(n) if own is None else own) for name, own, n in sides))


def _mixed(bound: AffineMap, mix: Any, rows: RowLabels) -> AffineMap:
    return AffineMap(bound.operator.mixed(mix), rows, None if bound.offset is None else mix @ bound.offset)


def _regrouped(inner: AffineMap, codes: Ints, rows: RowLabels) -> AffineMap:
    if inner.operator.is_cells and inner.offset is None:
        return AffineMap(Groups(codes, rows.count), rows)
    return _mixed(inner, indicator(codes, rows.count), rows)


def summed(bound: AffineMap, layout: Layout) -> AffineMap:
    """The sum of all entries, read from the cells in one row."""
    offset = None if bound.offset is None else bound.offset.sum()[None]
    if bound.operator.is_partition:
        return AffineMap(Margin(layout, ()), offset=offset)
    layout.require_storable()
    return AffineMap(DenseMatrix(bound.operator.adjoint(np.ones(bound.rows.count))[None]), offset=offset)


def _matched(bound: AffineMap, rows: RowLabels, title: str) -> AffineMap:
    """The bound expression with its entries in the order of `rows`, matched by label."""
    own = bound.rows
    if own is rows or not rows.axes:
        return bound
    if not own.axes:
        return _mixed(bound, selection(np.zeros(rows.count, np.intp), 1), rows)
    if (
        (own.listed is None) != (rows.listed is None)
        or own.count != rows.count
        or len(own.axes) != len(rows.axes)
    ):
        sizes = (shape_text([side.count] if side.masked else side.shape) for side in (rows, own))
        raise ModelError(f"{title} combines expressions of unlike shapes: {listing(sizes)}.")
    same_axes = all(a.labels == b.labels for a, b in zip(own.axes, rows.axes, strict=True))
    if (own.masked and rows.masked) or (same_axes and own.listed is None):
        return replace(bound, rows=rows)
    labels = tuple(axis.labels for axis in own.axes)
    names = (None,) * len(labels) if same_axes else tuple(axis.name for axis in own.axes)
    numbered = Long(np.arange(own.count), own.coords(np.arange(own.count)), labels, names)
    return _mixed(bound, selection(rows.align(numbered, title, -1), own.count), rows)
