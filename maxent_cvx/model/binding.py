"""Expressions bound to one table: an operator on its stored cells, and a label for each row."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import singledispatchmethod
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, sparse
from maxent_cvx.core.layout import Coords, FullLayout, ListLayout, shape_text
from maxent_cvx.core.operators import Contraction, Groups, Margin, Operator, add, indicator, selection
from maxent_cvx.core.tables import CellTable
from maxent_cvx.errors import ModelError, listing, number
from maxent_cvx.limits import MAX_STORED_CELLS, MAX_WEIGHT, require_in_range, require_storable
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.align import align, arranged, cell_name, entries
from maxent_cvx.model.axes import Axis, axis_position, axis_positions, labels_at
from maxent_cvx.model.data import Data, Grid, Long, is_lazy
from maxent_cvx.model.padded import PaddedLayout
from maxent_cvx.model.weights import WeightedSums


@dataclass(eq=False)
class RowLabels:
    """The labels of an expression's entries: all of `axes` in C order, or only the `listed` ones."""

    axes: tuple[Axis, ...] = ()
    listed: Coords | None = None
    masked: bool = False  # the listed entries are the whole expression; otherwise the rest are 0
    layout: ListLayout | None = None  # set if the listed entries are its stored cells

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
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
        shape = self.shape if self.listed is None else self.count
        return np.broadcast_to(0 if total is None else total, shape).ravel()

    def block(self, chosen: Sequence[Ints], what: str) -> tuple[Ints, Any]:
        """The rows that lie at the chosen positions on each axis, and their places in that block, in C order."""
        shape = tuple(map(len, chosen))
        if self.listed is None:
            require_storable(math.prod(shape), what)
            return np.ravel(np.ravel_multi_index(np.ix_(*chosen), self.shape)), np.arange(math.prod(shape))
        if (
            self.layout and math.prod(shape) < self.count
        ):  # look for the block's cells, not through all the rows
            rows = self.layout.locate(tuple(map(np.ravel, np.meshgrid(*chosen, indexing="ij"))))
            return rows[rows >= 0], np.flatnonzero(rows >= 0)
        inside = [np.full(size, -1) for size in self.shape]
        for own, some in zip(inside, chosen, strict=True):
            own[some] = np.arange(len(some))
        coords = np.array([own[at] for own, at in zip(inside, self.listed, strict=True)])
        rows = np.flatnonzero(coords.min(axis=0) >= 0)
        return rows, np.ravel_multi_index(tuple(coords[:, rows]), shape)

    def sets(self, kept: Sequence[int]) -> Ints:
        """Each row's entry in the margin that keeps these axes."""
        return self.combined({k: (np.arange(self.shape[k]), self.shape[k]) for k in kept})

    def labels(self, row: int) -> tuple[Hashable, ...]:
        return self.each_labels(np.array([row]))[0]

    def each_labels(self, rows: Ints) -> list[tuple[Hashable, ...]]:
        return labels_at(self.axes, self.coords(rows)) if self.axes else [()] * len(rows)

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
            places, values = entries(arranged(data, self.axes, what), self.axes, what)
        else:
            places = np.arange(min(self.count + 1, math.prod(self.shape)))
            values = np.broadcast_to(data.values, places.shape)
        is_listed = np.isin(places, np.ravel_multi_index(self.listed, self.shape))
        return [(places[k], values[k]) for k in np.flatnonzero((sign * values > 0) & ~is_listed)[:1]]

    def labelled(self, values: Floats) -> Data:
        labels, names = tuple(axis.labels for axis in self.axes), tuple(axis.name for axis in self.axes)
        if isinstance(self.layout, PaddedLayout):
            return Grid(self.layout.export(values), labels, names)
        if self.listed is None:
            return Grid(values.reshape(self.shape), labels, names)
        return Long(values, self.listed, labels, names)

    def shaped(self, values: Floats) -> Any:
        """A value for each row as users get it: a float, or an array in axis order."""
        if not self.axes:
            return float(values[0])
        if self.listed is None or self.masked:
            return values.copy().reshape(-1 if self.masked else self.shape)
        if isinstance(self.layout, PaddedLayout):
            return self.layout.export(values.copy())
        matrix = sparse.coo_array((values, self.listed), shape=self.shape, copy=True)
        return matrix.tocsr() if len(self.axes) == 2 else matrix


NO_ROWS = RowLabels()  # those of a single number


@dataclass(eq=False)
class AffineMap:
    """operator(cells) + offset."""

    operator: Operator
    rows: RowLabels = NO_ROWS
    offset: Floats | None = None

    def __call__(self, cells: Floats) -> Floats:
        return self.operator.apply(cells) + (0.0 if self.offset is None else self.offset)

    def mixed(self, mix: Any, rows: RowLabels) -> AffineMap:
        return AffineMap(self.operator.mixed(mix), rows, None if self.offset is None else mix @ self.offset)

    def regrouped(self, codes: Ints, rows: RowLabels) -> AffineMap:
        if self.operator.is_cells and self.offset is None:
            return AffineMap(Groups(codes, rows.count), rows)
        return self.mixed(indicator(codes, rows.count), rows)

    def in_full(self, added: Sequence[Data] = (), what: str = "") -> AffineMap:
        """With a row for each absent cell too, if users see those cells or some numbers are added to them."""
        rows = self.rows
        is_added_to = any(rows.first_unlisted(data, sign, what) for data in added for sign in (1, -1))
        if not (is_added_to or isinstance(rows.layout, PaddedLayout)):
            return self
        require_storable(size := math.prod(rows.shape), f"As a full table, {what}")
        source = np.full(size, -1)
        source[np.ravel_multi_index(rows.listed or (), rows.shape)] = np.arange(rows.count)
        return self.mixed(selection(source, rows.count), RowLabels(rows.axes))


class Binder(WeightedSums):
    """Binds an expression of any kind to a table."""

    def bind(self, expression: object) -> AffineMap:
        if isinstance(expression, ex.MarginSum):  # the commonest kind is spared the dispatch
            return self._margin(expression.kept(self.axes, self.title))
        return self._bind(expression)

    def empty(self, bound: AffineMap) -> Bools:
        """Which entries of an expression are sums of impossible cells alone, and so always 0."""
        if bound.offset is not None or (self.layout.in_memory and self.layout.size > MAX_STORED_CELLS):
            return np.zeros(bound.rows.count, bool)
        possible = CellTable(self.layout, (~self.impossible()).astype(float))
        return np.asarray(possible.magnitude(bound.operator) == 0)

    @singledispatchmethod
    def _bind(self, expression: object) -> AffineMap:
        raise ModelError(f"{expression!r:.60} is not an expression, such as row_sum() or cell(...).")

    def _margin(self, kept: Sequence[int]) -> AffineMap:
        source, axes = Margin(self.layout, tuple(sorted(kept))), tuple([self.axes[k] for k in kept])
        if self.layout.in_memory or not source.is_cells:
            require_storable(source.rows, self.title, "Ask for a margin or for single cells.")
        bound = AffineMap(source, self._cell_rows() if source.is_cells else RowLabels(axes))
        if tuple(kept) == source.kept:
            return bound
        bound = bound.in_full()
        if bound.rows.listed is not None:
            return AffineMap(source, RowLabels(axes, tuple(bound.rows.listed[k] for k in kept)))
        self._require_in_memory(source)
        order = np.arange(bound.rows.count).reshape([self.layout.shape[k] for k in source.kept])
        order = order.transpose(np.argsort(np.argsort(kept))).ravel()
        return bound.mixed(selection(order, order.size), RowLabels(axes))

    def _cell_rows(self) -> RowLabels:
        if isinstance(self.layout, ListLayout):
            return RowLabels(self.axes, self.layout.stored, layout=self.layout)
        return RowLabels(self.axes)

    @_bind.register
    def _cells(self, expression: ex.Cells) -> AffineMap:
        if expression.where is None:
            return self._margin(self.layout.all_axes)
        what = f"the mask of {self.title}"
        mask = arranged(expression.where, self.axes, what)
        if isinstance(mask, Grid):
            places: Ints = np.flatnonzero(align(mask, self.axes, what, absent=0))
        else:
            places, chosen = entries(mask, self.axes, what)
            places = places[chosen != 0]
        coords = np.unravel_index(places, self.layout.shape)
        return self._picked(coords, RowLabels(self.axes, coords, masked=True))

    @_bind.register
    def _diagonal(self, expression: ex.Diagonal) -> AffineMap:
        first, second = self.axes[0], self.axes[axis_position(self.axes, 1, self.title)]
        partner = np.arange(len(first)) if first.labels == second.labels else second.find(first.labels)
        if not (shared := np.flatnonzero(partner >= 0)).size:
            raise ModelError(
                f"{self.title} has no cells: the axes {first.name!r} and {second.name!r} share no label."
            )
        labels = first.labels if shared.size == len(first) else (*(first.labels[int(k)] for k in shared),)
        rows = RowLabels((replace(first, labels=labels, rivals=()), *self.axes[2:]))
        require_storable(rows.count, self.title)
        step, *others = rows.coords(np.arange(rows.count))
        return self._picked((shared[step], partner[shared[step]], *others), rows)

    @_bind.register
    def _block_sum(self, expression: ex.BlockSum) -> AffineMap:
        if len(expression.labels) != len(self.axes):
            raise ModelError(
                f"{self.title} needs labels for each of the {len(self.axes)} axes "
                f"({listing(axis.name for axis in self.axes)}), but has them for {len(expression.labels)}."
            )
        given = enumerate(expression.labels)
        chosen = {k: self.axes[k].positions(some, self.title) for k, some in given if some is not None}
        if any(len(some) != 1 for some in chosen.values()):
            chosen = {k: some for k, some in chosen.items() if len(some) < len(self.axes[k])}
        source = Margin(self.layout, tuple(chosen))
        if not source.is_cells:
            require_storable(source.rows, self.title)
        labels = self._cell_rows() if source.is_cells else RowLabels(tuple(self.axes[k] for k in chosen))
        rows, _ = labels.block([*chosen.values()], self.title)
        mix = sparse.csr_array((np.ones(rows.size), np.sort(rows), [0, rows.size]), shape=(1, source.rows))
        return AffineMap(source.mixed(mix))

    @_bind.register
    def _weighted(self, expression: ex.Dot) -> AffineMap:
        operator, axes = (self.linear if isinstance(expression, ex.Linear) else self.dot)(expression)
        return AffineMap(operator, RowLabels(axes))

    @_bind.register
    def _grouped(self, expression: ex.Grouped) -> AffineMap:
        inner, title = self.bind(expression.inner), self.title
        given = {axis_position(inner.rows.axes, name, title): each for name, each in expression.groupings}
        axes: list[Axis] = []
        codes: dict[int, tuple[Ints, int]] = {}  # of each label of each axis, and their number
        for k, axis in enumerate(inner.rows.axes):
            if k not in given:
                axes.append(axis)
                codes[k] = np.arange(len(axis)), len(axis)
            members = replace(axis, rivals=()) if len(given) > 1 else axis  # one mapping may serve two axes
            for grouping in given.get(k, ()):
                what, size = f"the grouping of {axis.name!r} in {title}", len(grouping.groups)
                own = align(grouping.codes, [members], what, absent=None)
                axes.append(replace(grouping.groups, role=axis.role, rivals=axis.rivals))
                require_storable(math.prod(map(len, axes)), title, "Use fewer groups.")
                codes[k] = (codes[k][0] * size + own, codes[k][1] * size) if k in codes else (own, size)
        rows, is_cells = RowLabels(tuple(axes)), inner.operator.is_cells
        if is_cells and inner.rows.listed is None and inner.offset is None and len(given) == 1 < len(codes):
            [k] = given  # the same classes in each entry of the other axes need no code for each cell
            operator: Operator = Contraction(self.layout, (k,), indicator(*codes[k]))
            if k < len(codes) - 1:
                order = np.arange(rows.count).reshape(*np.delete(self.layout.shape, k), -1)
                operator = operator.mixed(selection(np.moveaxis(order, -1, k).ravel(), rows.count))
            return AffineMap(operator, rows)
        is_lazy = is_cells and not self.layout.in_memory
        return inner.regrouped((self.layout.crossed if is_lazy else inner.rows.combined)(codes), rows)  # type: ignore[attr-defined]

    @_bind.register
    def _grouped_by(self, expression: ex.GroupedBy) -> AffineMap:
        inner, grouping = self.bind(expression.inner), expression.grouping
        codes = inner.rows.align(grouping.codes, f"the grouping in {self.title}", -1)
        if codes.min(initial=0) < 0:
            wrong, cause = (codes < 0) & ~self.empty(inner), f"In {self.title}, the grouping has no group"
            inner.rows.refuse(wrong, cause, "Every member needs one, unless it is impossible")
            codes = codes.clip(min=0)
        return inner.regrouped(codes, RowLabels((grouping.groups,)))

    @_bind.register
    def _summed(self, expression: ex.Summed) -> AffineMap:
        inner = self.bind(expression.inner)
        axes = inner.rows.axes
        gone = axis_positions(axes, expression.axes or range(len(axes)), self.title)
        kept = [k for k in range(len(axes)) if k not in gone]
        if inner.operator.axes is not None and inner.offset is None and set(axes) <= set(self.axes):
            return self._margin([self.axes.index(axes[k]) for k in kept])
        rows = RowLabels(tuple(axes[k] for k in kept))
        require_storable(rows.count, self.title)
        return inner.regrouped(inner.rows.sets(kept), rows)

    @_bind.register
    def _selected(self, expression: ex.Selected) -> AffineMap:
        inner = self.bind(expression.inner)
        axes: list[Axis | None] = list(inner.rows.axes)
        chosen: list[Ints] = [np.arange(len(axis)) for axis in inner.rows.axes]
        for name, labels, drops in expression.picks:
            axis = inner.rows.axes[k := axis_position(inner.rows.axes, name, self.title)]
            chosen[k] = axis.positions(labels, self.title)
            own = tuple(axis.labels[j] for j in chosen[k].tolist())
            axes[k] = None if drops else replace(axis, labels=own, reordered=False, observed=False)
        rows = RowLabels(tuple(axis for axis in axes if axis is not None))
        require_storable(rows.count, self.title)
        (found, places), source = inner.rows.block(chosen, self.title), np.full(rows.count, -1)
        source[places] = found
        return inner.mixed(selection(source, inner.rows.count), rows)

    @_bind.register
    def _scaled(self, expression: ex.Scaled, like: RowLabels | None = None) -> AffineMap:
        """A single number times an array has the rows `like`, or else the array's own."""
        factor, inner = expression.factor, self._term(expression.inner, like)
        if factor.shape and not inner.rows.axes:
            sides = zip(factor.names, factor.labels, factor.shape, strict=True)
            own = RowLabels(tuple(Axis(name or "entry", labels or range(n)) for name, labels, n in sides))
            inner = _matched(inner, like or own, self.title)
        values = inner.rows.align(factor, f"the factor in {self.title}", None)
        if not (finite := np.isfinite(values)).all():
            wrong = ~finite & ~self.empty(inner)
            inner.rows.refuse(wrong, f"A factor in {self.title} is missing or infinite", "Give it a number")
            values = np.where(finite, values, 0.0)
        require_in_range(np.abs(values).max(initial=0), MAX_WEIGHT, f"the factors in {self.title}")
        offset = None if inner.offset is None else inner.offset * values
        return AffineMap(inner.operator.scaled(values), inner.rows, offset)

    @_bind.register
    def _sum(self, expression: ex.Sum) -> AffineMap:
        # A number-valued expression times an array, as in total() * shares, takes the other terms' labels.
        parts: list[AffineMap] = []
        rows, what = NO_ROWS, f"the numbers added in {self.title}"
        for term in sorted(expression.terms, key=lambda term: isinstance(term, ex.Scaled)):
            parts.append(self._term(term, rows if rows.axes else None).in_full(expression.constants, what))
            rows = rows if rows.axes else parts[-1].rows
        if len({tuple(axis.role for axis in part.rows.axes) for part in parts if part.rows.axes}) > 1:
            # Such as row_sum() − col_sum(), whose entries are origins and destinations alike.
            rows = replace(rows, axes=tuple(replace(axis, rivals=()) for axis in rows.axes))
        parts = [_matched(part, rows, self.title) for part in parts]
        offsets = [part.offset for part in parts if part.offset is not None]
        offsets += [rows.align(x, what, None) for x in expression.constants]
        offset = sum(offsets, np.zeros(rows.count)) if offsets else None
        if offset is not None and not np.isfinite(offset).all():
            raise ModelError(f"A number added in {self.title} is missing or infinite.")
        return AffineMap(add([part.operator for part in parts]), rows, offset)

    def _term(self, expression: ex.Expression, like: RowLabels | None) -> AffineMap:
        bound = self._scaled(expression, like) if isinstance(expression, ex.Scaled) else self.bind(expression)
        self._require_in_memory(bound.operator)
        return bound

    def _require_in_memory(self, operator: Operator) -> None:
        if operator.is_cells:
            self.layout.require_in_memory(self.title)

    def _picked(self, coords: Coords, rows: RowLabels) -> AffineMap:
        cells = Margin(self.layout, self.layout.all_axes)
        return AffineMap(cells.mixed(selection(self.layout.locate(coords), cells.rows)), rows)


def _matched(bound: AffineMap, rows: RowLabels, title: str) -> AffineMap:
    """The bound expression with its entries in the order of `rows`, matched by label."""
    own = bound.rows
    if own is rows or not rows.axes:
        return bound
    if not own.axes:
        return bound.mixed(selection(np.zeros(rows.count, np.intp), 1), rows)
    if len({(side.listed is None, side.count, len(side.axes)) for side in (rows, own)}) > 1:
        sizes = (shape_text([side.count] if side.masked else side.shape) for side in (rows, own))
        raise ModelError(f"{title} combines expressions of unlike shapes: {listing(sizes)}.")
    same_axes = all(a.labels == b.labels for a, b in zip(own.axes, rows.axes, strict=True))
    if (own.masked and rows.masked) or (same_axes and own.listed is None):
        return replace(bound, rows=rows)
    labels = tuple(axis.labels for axis in own.axes)
    names = (None,) * len(labels) if same_axes else tuple(axis.name for axis in own.axes)
    numbered = Long(np.arange(own.count), own.coords(np.arange(own.count)), labels, names)
    return bound.mixed(selection(rows.align(numbered, title, -1), own.count), rows)
