"""Binding: an expression meets a table, and becomes an operator on its stored cells with a label for each row."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.layout import Layout, ListLayout, crossed, shape_text
from maxent_cvx.core.operators import Contraction, DenseMatrix, Margin, SparseMatrix, add, indicator
from maxent_cvx.core.operators.weighted import Weighted
from maxent_cvx.core.tables import CellTable
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.limits import MAX_STORED_CELLS, MAX_WEIGHT, require_in_range, require_storable
from maxent_cvx.model.align import align, arranged, entries, long_if_keyed, named_dimensions
from maxent_cvx.model.axes import Axis, AxisNames, axis_position, axis_positions, require_distinct
from maxent_cvx.model.data import Data, Grid, Labels, Long, as_numbers, is_lazy
from maxent_cvx.model.expressions import Expression
from maxent_cvx.model.groupings import Grouping
from maxent_cvx.model.rows import NO_ROWS, AffineMap, RowLabels

SPARSE_BELOW = 0.05  # the share of a sum's weights that are not 0
SPARSE_OVERHEAD = 1_000  # the fixed cost of a sparse array, in weights


@dataclass(eq=False)
class Binder:
    """A table, with a method for each operation of an expression. That takes the parts, then what was given."""

    axes: tuple[Axis, ...]
    layout: Layout
    impossible: Callable[[], Bools]  # which stored cells must be zero
    title: str  # what messages call the expression or its constraint

    def bind(self, expression: object) -> AffineMap:
        if not isinstance(expression, Expression):
            raise ModelError(f"{expression!r:.60} is not an expression, such as row_sum() or cell(...).")
        if expression.is_compared:
            return self.sum(*expression.parts, *expression.given, is_compared=True)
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
        rows = self._rows([replace(first, labels=labels, rivals=()), *self.axes[2:]])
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

    def dot(self, data: Data, which: AxisNames) -> AffineMap:
        what, (over, summed, kept) = f"the weights of {self.title}", self._split(which)
        if is_lazy(data.values) and len(data.shape) == len(self.axes) and not self.layout.in_memory:
            return self._for_each_cell(data, what, kept)
        data = long_if_keyed(as_numbers(data, what) if is_lazy(data.values) else data, summed.axes)
        rank, named = len(data.shape), named_dimensions(data, self.axes)
        if not rank and np.isfinite(data.values):
            return AffineMap(Margin(self.layout, kept).scaled(data.values), self._rows(self.axes, over))
        if not which and 0 < len(named) == rank < len(over):  # the same along the other axes
            bound = self.dot(data, [*named])
            return bound.mixed(sparse.csr_array(np.ones((1, bound.rows.count))), NO_ROWS)
        if which and not named.keys() & set(kept):
            is_table = data.shape == self.layout.shape and (
                (not named and data.shape[:-1] != summed.shape)
                or all(map(_may_be, self.axes, data.labels, data.names))
            )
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

    def selected(self, part: Expression, picks: Mapping[str, Labels], dropped: set[str]) -> AffineMap:
        inner = self.bind(part)
        axes = list(inner.rows.axes)
        chosen: list[Ints] = [np.arange(len(axis)) for axis in axes]
        for name, labels in picks.items():
            axis = axes[k := axis_position(axes, name, self.title)]
            chosen[k] = axis.positions(labels, self.title)
            axes[k] = replace(axis, labels=axis.labels_at(chosen[k]), reordered=False, observed=False)
        return inner.at(np.ix_(*chosen), self._rows(axes, axis_positions(axes, [*dropped], self.title)))

    def summed(self, part: Expression, which: AxisNames) -> AffineMap:
        inner = self.bind(part)
        axes, own = inner.rows.axes, inner.operator.axes
        gone = axis_positions(axes, which or range(len(axes)), self.title)
        rows = self._rows(axes, gone)
        kept = [k for k in range(len(axes)) if k not in gone]
        if own is not None and inner.offset is None:  # a margin of a margin is one too
            return AffineMap(Margin(self.layout, tuple(own[k] for k in kept)), rows)
        return inner.regrouped(inner.rows.sets(kept), rows)

    def grouped(self, part: Expression, names: Sequence[str], *groupings: Grouping) -> AffineMap:
        """Each grouping is of the labels of the named axis. Several of one axis cross-classify it."""
        inner, layout = self.bind(part), self.layout
        places = [axis_position(inner.rows.axes, name, self.title) for name in names]
        axes: list[Axis] = []
        codes, counts = [], []  # for each axis, the class of each label and the number of classes
        for k, axis in enumerate(inner.rows.axes):
            several = [one for one, place in zip(groupings, places, strict=True) if place == k]
            groups = [replace(one.groups, role=axis.role, rivals=axis.rivals) for one in several] or [axis]
            axes += groups
            require_storable(math.prod(map(len, axes)), self.title, "Use fewer groups.")
            members = replace(axis, rivals=()) if len({*places}) > 1 else axis  # one mapping may serve two
            what = f"the grouping of {axis.name!r} in {self.title}"
            own = [align(one.codes, [members], what, absent=None) for one in several]
            codes.append(crossed(own, [*map(len, groups)]) if own else np.arange(len(axis)))
            counts.append(math.prod(map(len, groups)))
        rows = RowLabels(tuple(axes))
        listed = inner.rows.listed
        is_cells = inner.operator.is_cells
        if is_cells and listed is None and inner.offset is None and len({*places}) == 1 < len(codes):
            k = places[0]  # the same classes in each entry of the other axes need no code for each cell
            bound = AffineMap(Contraction(layout, (k,), indicator(codes[k], counts[k])), rows)
            order = np.moveaxis(np.arange(rows.count).reshape(*np.delete(counts, k), -1), -1, k)
            return bound.picked(order, rows) if k < len(codes) - 1 else bound
        if is_cells and not layout.in_memory:
            spread = [layout.expand(own, (k,)) for k, own in enumerate(codes)]
            return inner.regrouped(crossed(spread, counts), rows)
        spread = [*map(np.take, codes, listed)] if listed else [*np.ix_(*codes)]
        return inner.regrouped(crossed(spread, counts).ravel(), rows)

    def grouped_by(self, part: Expression, grouping: Grouping) -> AffineMap:
        inner = self.bind(part)
        codes = inner.rows.align(grouping.codes, f"the grouping in {self.title}", -1)
        if codes.min(initial=0) < 0:
            wrong = (codes < 0) & ~self.empty(inner)
            cause = f"In {self.title}, the grouping has no group"
            inner.rows.refuse(wrong, cause, "Every member needs one, unless it is impossible")
            codes = codes.clip(min=0)
        return inner.regrouped(codes, RowLabels((grouping.groups,)))

    def scaled(self, part: Expression, factor: Data, like: RowLabels = NO_ROWS) -> AffineMap:
        """A single number times an array has the rows `like`, or else the array's own."""
        inner = self._term(part, like)
        if factor.shape and not inner.rows.axes:
            sides = zip(factor.names, factor.labels, factor.shape, strict=True)
            own = RowLabels(tuple(Axis(name or "entry", labels or range(n)) for name, labels, n in sides))
            inner = inner.matched(like.in_full(self.title, [factor]) if like.axes else own, self.title)
        values = inner.rows.align(factor, f"the factor in {self.title}", None)
        if not (finite := np.isfinite(values)).all():
            wrong = ~finite & ~self.empty(inner)
            inner.rows.refuse(wrong, f"A factor in {self.title} is missing or infinite", "Give it a number")
            values = np.where(finite, values, 0.0)
        require_in_range(np.abs(values).max(initial=0), MAX_WEIGHT, f"the factors in {self.title}")
        offset = None if inner.offset is None else inner.offset * values
        return AffineMap(inner.operator.scaled(values), inner.rows, offset)

    def sum(self, *terms: Any, is_compared: bool = False) -> AffineMap:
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
        if constants:
            added = sum((rows.align(constant, what, None) for constant in constants), np.zeros(rows.count))
            k = next((k for k, part in enumerate(parts) if part.rows.axes), 0)
            offset = parts[k].offset
            parts[k] = AffineMap(parts[k].operator, rows, added if offset is None else added + offset)
        for part in sorted(parts, key=lambda part: not part.rows.axes):
            rows = rows.with_those_of(part.rows, self.title, is_compared)
        parts = [part.matched(rows, self.title) for part in parts]
        offsets = [part.offset for part in parts if part.offset is not None]
        offset = sum(offsets, np.zeros(rows.count)) if offsets else None
        if offset is not None and not np.isfinite(offset).all():
            raise ModelError(f"A number added in {self.title} is missing or infinite.")
        return AffineMap(add([part.operator for part in parts]), rows, offset)

    def _sums(self, kept: Sequence[int]) -> AffineMap:
        """The margin on some axes in the table's order, however many rows it has."""
        sums = Margin(self.layout, tuple(kept))
        axes = tuple([self.axes[k] for k in kept])
        return AffineMap(sums, RowLabels.of_cells(axes, self.layout) if sums.is_cells else RowLabels(axes))

    def _rows(self, axes: Sequence[Axis], gone: Container[int] = ()) -> RowLabels:
        """A row for each entry of these axes, apart from those that are gone."""
        rows = RowLabels(tuple(axis for k, axis in enumerate(axes) if k not in gone))
        require_storable(rows.count, self.title)
        return rows

    def _split(self, which: AxisNames) -> tuple[list[int], RowLabels, tuple[int, ...]]:
        """The positions of the axes that are summed over, their entries, and the positions of the others."""
        over = axis_positions(self.axes, which or self.layout.all_axes, self.title)
        kept = tuple(k for k in self.layout.all_axes if k not in over)
        return over, RowLabels(tuple(self.axes[k] for k in over)), kept

    def _for_each_cell(self, data: Data, what: str, kept: tuple[int, ...]) -> AffineMap:
        layout = self.layout
        sums = Margin(self.layout, kept)
        rows = self._rows([self.axes[k] for k in kept])
        if layout.in_memory:
            layout.require_storable()
        weights = layout.each(RowLabels.of_cells(self.axes, layout).align(data, what, 0))
        weights = self._finite(weights, lambda bad: bad)
        if not layout.in_memory:
            return AffineMap(Weighted(sums, weights, weights.min(), np.abs(weights).max()), rows)
        if not kept and np.count_nonzero(weights) >= SPARSE_BELOW * weights.size - SPARSE_OVERHEAD:
            return AffineMap(DenseMatrix(weights[None]))
        matrix = sums.matrix() * weights if kept else weights[None]
        return AffineMap(SparseMatrix(sparse.csr_array(matrix)), rows)

    def _sums_on(self, d: int, data: Data, over: list[int], what: str, dense: bool = False) -> AffineMap:
        """A sum for each label of dimension d. Its other dimensions are matched to the axes `over`."""
        out, summed = _axis_of_sums(data, d, what), self._split(over)[1]
        data = replace(data, names=(*data.names[:d], what, *data.names[d + 1 :]))  # as no other is named
        axes = (replace(out, name=what), *summed.axes)
        shape = len(out), summed.count
        if dense:
            return self._contracted(align(data, axes, what, absent=0).reshape(shape), over, out)
        places, values = entries(arranged(data, axes, what), axes, what)
        return self._contracted(_by_rows(shape, values, *np.divmod(places, summed.count)), over, out)

    def _contracted(self, matrix: Any, over: list[int], *out: Axis) -> AffineMap:
        """The sums of a dense or sparse matrix with a column for each cell of the axes `over`, in that order."""
        layout = self.layout
        _, summed, kept = self._split(over)
        rising = tuple(sorted(over))
        rows = self._rows([*self.axes, *out], over)
        is_dense = isinstance(matrix, np.ndarray)
        if list(rising) != over:
            order = np.arange(summed.count).reshape(summed.shape).transpose(np.argsort(over))
            matrix = matrix[:, order.ravel()]
        if isinstance(layout, ListLayout) and not kept and is_dense:
            matrix = matrix[:, layout.places]
        elif isinstance(layout, ListLayout) and not kept:
            matrix = matrix.tocoo()
            stored = layout.locate(np.unravel_index(matrix.col, layout.shape))
            parts: Any = (part[stored >= 0] for part in (matrix.data, matrix.row, stored))
            matrix = _by_rows((matrix.shape[0], layout.size), *parts)

        def cells(columns: Ints) -> Any:
            return layout.expand(np.isin(np.arange(matrix.shape[1]), columns), rising)

        if is_dense:
            matrix = self._finite(matrix, lambda bad: cells(bad.nonzero()[1]))
        else:
            matrix.data = self._finite(matrix.data, lambda bad: cells(matrix.indices[bad]))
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

    def _term(self, term: Expression, like: RowLabels) -> AffineMap:
        is_scaled = term.operation == "scaled"
        return self._in_memory(self.bind(replace(term, given=(*term.given, like)) if is_scaled else term))

    def _in_memory(self, bound: AffineMap) -> AffineMap:
        if bound.operator.is_cells:
            self.layout.require_in_memory(self.title)
        return bound


def _may_be(axis: Axis, labels: Labels | None, name: str | None) -> bool:
    """Whether a dimension of some data could be this axis. Mere positions count for less than its name."""
    if (labels is None or isinstance(labels, range)) and name and not axis.answers_to(name):
        return False
    return not labels or bool((axis.find(labels) >= 0).all())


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
