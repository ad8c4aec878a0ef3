"""Binding: an expression meets a table, and becomes an operator on its stored cells with a label for each row."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Ints, sparse
from maxent_cvx.core.operators import Contraction, Margin, add, indicator, selection
from maxent_cvx.core.tables import CellTable
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.limits import MAX_STORED_CELLS, MAX_WEIGHT, require_in_range, require_storable
from maxent_cvx.model.align import align, arranged, entries
from maxent_cvx.model.axes import Axis, AxisNames, axis_position, axis_positions
from maxent_cvx.model.data import Data, Grid, Labels
from maxent_cvx.model.expressions import Expression
from maxent_cvx.model.groupings import Grouping
from maxent_cvx.model.rows import NO_ROWS, AffineMap, RowLabels
from maxent_cvx.model.weights import WeightedSums


class Binder(WeightedSums):
    """It has a method for each operation of an expression, which takes the parts and then what was given."""

    def bind(self, expression: object) -> AffineMap:
        if not isinstance(expression, Expression):
            raise ModelError(f"{expression!r:.60} is not an expression, such as row_sum() or cell(...).")
        bound: AffineMap = getattr(self, expression.operation)(*expression.parts, *expression.given)
        return bound

    def empty(self, bound: AffineMap) -> Bools:
        """Which entries of an expression are sums of impossible cells alone, and so always 0."""
        if bound.offset is not None or (self.layout.in_memory and self.layout.size > MAX_STORED_CELLS):
            return np.zeros(bound.rows.count, bool)
        possible = CellTable(self.layout, (~self.impossible()).astype(float))
        return np.asarray(possible.magnitude(bound.operator) == 0)

    def margin(self, which: AxisNames, side: int | None = None) -> AffineMap:
        kept = axis_positions(self.axes, which, self.title, side)
        bound, rising = self._sums(sorted(kept)), sorted(kept)
        if self.layout.in_memory or not bound.operator.is_cells:
            require_storable(bound.rows.count, self.title, "Ask for a margin or for single cells.")
        if kept == rising:
            return bound
        bound, listed = self._in_memory(bound).in_full(), None
        if (stored := bound.rows.listed) is not None:
            order = np.lexsort([stored[k] for k in reversed(kept)])
            listed = tuple(stored[k][order] for k in kept)
        rows = RowLabels(tuple(self.axes[k] for k in kept), listed)
        coords = listed or np.indices(rows.shape, sparse=True)
        return bound.at([coords[kept.index(k)] for k in rising], rows)

    def cells(self) -> AffineMap:
        return self.margin(self.layout.all_axes)

    def masked(self, mask: Data) -> AffineMap:
        mask = arranged(mask, self.axes, what := f"the mask of {self.title}")
        if isinstance(mask, Grid):
            places: Ints = np.flatnonzero(align(mask, self.axes, what, absent=0))
        else:
            places, chosen = entries(mask, self.axes, what)
            places = places[chosen != 0]
        coords = np.unravel_index(places, self.layout.shape)
        return self._sums(self.layout.all_axes).at(coords, RowLabels(self.axes, coords, masked=True))

    def diagonal(self) -> AffineMap:
        first, second = self.axes[0], self.axes[axis_position(self.axes, 1, self.title)]
        partner = np.arange(len(first)) if first.labels == second.labels else second.find(first.labels)
        if not (shared := np.flatnonzero(partner >= 0)).size:
            raise ModelError(
                f"{self.title} has no cells: the axes {first.name!r} and {second.name!r} share no label."
            )
        labels = first.labels if shared.size == len(first) else first.labels_at(shared)
        rows = self._storable(replace(first, labels=labels, rivals=()), *self.axes[2:])
        step, *others = np.indices(rows.shape, sparse=True)
        return self._sums(self.layout.all_axes).at((shared[step], partner[shared[step]], *others), rows)

    def block(self, *labels: Labels | None) -> AffineMap:
        """The sum over some labels of each axis; None takes a whole axis. One cell is the smallest block."""
        if len(labels) != len(self.axes):
            raise ModelError(
                f"{self.title} needs labels for each of the {len(self.axes)} axes "
                f"({listing(axis.name for axis in self.axes)}), but has them for {len(labels)}."
            )
        chosen = {k: self.axes[k].positions(x, self.title) for k, x in enumerate(labels) if x is not None}
        size = math.prod(map(len, chosen.values()))
        chosen = {k: some for k, some in chosen.items() if size == 1 or len(some) < len(self.axes[k])}
        bound = self._sums([*chosen]) if len(chosen) == len(self.axes) else self.margin([*chosen])
        if (listed := bound.rows.listed) and size > bound.rows.count:  # fewer cells are stored than it has
            rows = np.flatnonzero(np.all([np.isin(listed[k], some) for k, some in chosen.items()], axis=0))
        else:
            require_storable(math.prod(map(len, chosen.values())), self.title)
            rows = np.sort(bound.rows.layout.locate(np.ix_(*chosen.values())), axis=None)
        rows, shape = rows[rows >= 0], (1, bound.rows.count)
        return bound.mixed(sparse.csr_array((np.ones(rows.size), rows, [0, rows.size]), shape), NO_ROWS)

    def selected(self, part: Expression, picks: Mapping[str, Labels], dropped: set[str]) -> AffineMap:
        inner = self.bind(part)
        axes = list(inner.rows.axes)
        chosen: list[Ints] = [np.arange(len(axis)) for axis in axes]
        for name, labels in picks.items():
            axis = axes[k := axis_position(axes, name, self.title)]
            chosen[k] = axis.positions(labels, self.title)
            axes[k] = replace(axis, labels=axis.labels_at(chosen[k]), reordered=False, observed=False)
        gone = axis_positions(axes, [*dropped], self.title)
        return inner.at(np.ix_(*chosen), self._storable(*(x for k, x in enumerate(axes) if k not in gone)))

    def summed(self, part: Expression, which: AxisNames) -> AffineMap:
        inner = self.bind(part)
        axes, own = inner.rows.axes, inner.operator.axes
        gone = axis_positions(axes, which or range(len(axes)), self.title)
        kept = tuple(k for k in range(len(axes)) if k not in gone)
        rows = self._storable(*(axes[k] for k in kept))
        if own is not None and inner.offset is None:  # a margin of a margin is one too
            return AffineMap(Margin(self.layout, tuple(own[k] for k in kept)), rows)
        return inner.regrouped(inner.rows.sets(kept), rows)

    def grouped(self, part: Expression, *groupings: tuple[str, Sequence[Grouping]]) -> AffineMap:
        inner, layout = self.bind(part), self.layout
        given = {axis_position(inner.rows.axes, name, self.title): each for name, each in groupings}
        axes: list[Axis] = []
        codes, counts = [], []  # for each axis, the class of each label and the number of classes
        for k, axis in enumerate(inner.rows.axes):
            several, what = given.get(k, ()), f"the grouping of {axis.name!r} in {self.title}"
            groups = [replace(one.groups, role=axis.role, rivals=axis.rivals) for one in several] or [axis]
            axes += groups
            require_storable(math.prod(map(len, axes)), self.title, "Use fewer groups.")
            members = replace(axis, rivals=()) if len(given) > 1 else axis  # one mapping may serve two axes
            own = [align(one.codes, [members], what, absent=None) for one in several]
            codes.append(_crossed(own, [*map(len, groups)]) if own else np.arange(len(axis)))
            counts.append(math.prod(map(len, groups)))
        rows, listed, is_cells = RowLabels(tuple(axes)), inner.rows.listed, inner.operator.is_cells
        if is_cells and listed is None and inner.offset is None and len(given) == 1 < len(codes):
            [k] = given  # the same classes in each entry of the other axes need no code for each cell
            bound = AffineMap(Contraction(layout, (k,), indicator(codes[k], counts[k])), rows)
            order = np.moveaxis(np.arange(rows.count).reshape(*np.delete(counts, k), -1), -1, k)
            return bound.mixed(selection(order.ravel(), rows.count), rows) if k < len(codes) - 1 else bound
        if is_cells and not layout.in_memory:
            return inner.regrouped(
                _crossed([layout.expand(x, (k,)) for k, x in enumerate(codes)], counts), rows
            )
        spread = [own[at] for own, at in zip(codes, listed, strict=True)] if listed else np.ix_(*codes)
        return inner.regrouped(_crossed(spread, counts).ravel(), rows)

    def grouped_by(self, part: Expression, grouping: Grouping) -> AffineMap:
        inner = self.bind(part)
        codes = inner.rows.align(grouping.codes, f"the grouping in {self.title}", -1)
        if codes.min(initial=0) < 0:
            wrong, cause = (codes < 0) & ~self.empty(inner), f"In {self.title}, the grouping has no group"
            inner.rows.refuse(wrong, cause, "Every member needs one, unless it is impossible")
            codes = codes.clip(min=0)
        return inner.regrouped(codes, RowLabels((grouping.groups,)))

    def scaled(self, part: Expression, factor: Data, like: RowLabels = NO_ROWS) -> AffineMap:
        """A single number times an array has the rows `like`, or else the array's own."""
        inner = self._term(part, like)
        if factor.shape and not inner.rows.axes:
            sides = zip(factor.names, factor.labels, factor.shape, strict=True)
            own = RowLabels(tuple(Axis(name or "entry", labels or range(n)) for name, labels, n in sides))
            inner = inner.matched(like if like.axes else own, self.title)
        values = inner.rows.align(factor, f"the factor in {self.title}", None)
        if not (finite := np.isfinite(values)).all():
            wrong = ~finite & ~self.empty(inner)
            inner.rows.refuse(wrong, f"A factor in {self.title} is missing or infinite", "Give it a number")
            values = np.where(finite, values, 0.0)
        require_in_range(np.abs(values).max(initial=0), MAX_WEIGHT, f"the factors in {self.title}")
        offset = None if inner.offset is None else inner.offset * values
        return AffineMap(inner.operator.scaled(values), inner.rows, offset)

    def sum(self, *terms: Any) -> AffineMap:
        """Of expressions and constants. A number times an array, as in total() * shares, takes the others' labels."""
        constants = [term for term in terms if isinstance(term, Data)]
        parts: list[AffineMap] = []
        rows, what = NO_ROWS, f"the numbers added in {self.title}"
        for term in sorted(terms[: len(terms) - len(constants)], key=lambda term: term.operation == "scaled"):
            parts.append(self._term(term, rows).in_full(constants, what))
            rows = rows if rows.axes else parts[-1].rows
        if len({tuple(axis.role for axis in part.rows.axes) for part in parts if part.rows.axes}) > 1:
            # Such as row_sum() − col_sum(), whose entries are origins and destinations alike.
            rows = replace(rows, axes=tuple(replace(axis, rivals=()) for axis in rows.axes))
        parts = [part.matched(rows, self.title) for part in parts]
        offsets = [part.offset for part in parts if part.offset is not None]
        offsets += [rows.align(constant, what, None) for constant in constants]
        offset = sum(offsets, np.zeros(rows.count)) if offsets else None
        if offset is not None and not np.isfinite(offset).all():
            raise ModelError(f"A number added in {self.title} is missing or infinite.")
        return AffineMap(add([part.operator for part in parts]), rows, offset)

    def _sums(self, kept: Sequence[int]) -> AffineMap:
        """The margin on some axes in the table's order, however many rows it has."""
        source, axes = Margin(self.layout, tuple(kept)), tuple([self.axes[k] for k in kept])
        return AffineMap(
            source, RowLabels.of_cells(axes, self.layout) if source.is_cells else RowLabels(axes)
        )

    def _term(self, term: Expression, like: RowLabels) -> AffineMap:
        is_scaled = term.operation == "scaled"
        return self._in_memory(self.bind(replace(term, given=(*term.given, like)) if is_scaled else term))

    def _in_memory(self, bound: AffineMap) -> AffineMap:
        if bound.operator.is_cells:
            self.layout.require_in_memory(self.title)
        return bound


def _crossed(codes: Sequence[Any], counts: Sequence[int]) -> Any:
    """The place in C order of each combination of classes. The codes broadcast, and may be on Dask."""
    place = codes[0]
    for own, count in zip(codes[1:], counts[1:], strict=True):
        place = place * count + own
    return place
