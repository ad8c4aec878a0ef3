"""Weighted sums over some axes that keep the others: the same weights in every zone, never written out."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.chunks import Chunk, Place
from maxent_cvx.core.layout import Axes, FullLayout, Layout, ListLayout
from maxent_cvx.core.operators.base import Operator
from maxent_cvx.core.operators.margin import WIDEST_ZONE, Margin
from maxent_cvx.core.parallel import in_slabs

DENSE_FROM = 0.03  # the share of non-zero weights from which BLAS beats a sparse product


@dataclass(frozen=True, eq=False)
class Contraction(Operator):
    """A zone is an entry of the axes that are kept, and a record an entry of those in `over`, both in C order.

    `weights` is dense or CSR, with a column for each record. Row z·len(weights) + k is weights[k] @ zone z.
    """

    layout: Layout
    over: Axes
    weights: Any

    @cached_property
    def zone_axes(self) -> Axes:
        return tuple(axis for axis in self.layout.all_axes if axis not in self.over)

    @property
    def width(self) -> int:
        return int(self.weights.shape[0])

    @property
    def zones(self) -> int:
        return math.prod([self.layout.shape[axis] for axis in self.zone_axes])

    @property
    def rows(self) -> int:
        return self.zones * self.width

    @property
    def entries(self) -> int:
        return self.layout.size * int(np.diff(self._by_record.indptr).max(initial=0))

    def apply(self, cells: Floats) -> Floats:
        sums = zone_table(self.layout, self.zone_axes, cells) @ self._factor.T
        return np.ravel(sums.toarray() if sparse.issparse(sums) else sums)

    def adjoint(self, rows: Floats) -> Floats:
        layout, by_zone = self.layout, rows.reshape(self.zones, self.width)
        if isinstance(layout, ListLayout):
            zones, records = layout.codes(self.zone_axes), layout.codes(self.over)

            def gathered(slab: slice) -> Floats:
                return np.ravel(self._by_record[records[slab]].multiply(by_zone[zones[slab]]).sum(axis=1))

            return np.concatenate(in_slabs(gathered, (layout.size, self.width)))
        order = (*self.zone_axes, *self.over)
        if (*self.over, *self.zone_axes) == layout.all_axes:  # this product is in the table's order already
            return np.ravel(self._factor.T @ by_zone.T)
        cells = (by_zone @ self._factor).reshape([layout.shape[axis] for axis in order])
        return np.ravel(cells.transpose(np.argsort(order)))

    def matrix(self) -> Sparse:
        return self.columns(np.arange(self.layout.size))

    def columns(self, positions: Ints) -> Sparse:
        zones, records = (
            Margin(self.layout, axes).columns(positions).tocsc().indices
            for axes in (self.zone_axes, self.over)
        )
        own = self._by_record[records]
        rows = own.indices + self.width * zones.astype(np.intp).repeat(np.diff(own.indptr))
        return sparse.csc_array((own.data, rows, own.indptr), (self.rows, len(positions))).tocsr()

    def absolute(self) -> Operator:
        return self if self.nonnegative else self._with(abs(self.weights))

    def squares(self, cells: Floats) -> Floats:
        return self._squared.apply(cells)

    def largest(self) -> Floats:
        return np.tile(np.ravel(abs(self._by_record).max(axis=0).toarray()), self.zones)

    @cached_property
    def nonnegative_rows(self) -> Bools:
        return np.tile(np.ravel((self.weights < 0).sum(axis=1)) == 0, self.zones)

    @cached_property
    def is_partition(self) -> bool:
        return bool((np.diff(self._by_record.indptr) == 1).all() and (self._by_record.data == 1).all())

    @property
    def has_small_gram(self) -> bool:
        return False

    def classes(self, layout: Layout, axis: int) -> tuple[Ints, int] | None:
        if self.over != (axis,):
            return None
        # Unlike columns could share a random signature only by a chance of 1e-16, which the certificate would see.
        signatures = self._by_record @ np.random.default_rng(0).uniform(1, 2, self.width)
        distinct, codes = np.unique(signatures, return_inverse=True)
        return codes, len(distinct)

    def by_zone(self, kept: Axes) -> tuple[Floats, Ints] | None:
        if kept != self.zone_axes or math.prod(self.weights.shape) > 20 * WIDEST_ZONE:
            return None
        return self._by_record.T.toarray(), np.arange(self.rows).reshape(self.zones, self.width)

    def on(self, chunk: Chunk) -> tuple[Place, Operator]:
        zones, records = chunk.entries(self.zone_axes), chunk.entries(self.over)
        if set(chunk.cut_axes) & set(self.over):
            part = Contraction(chunk.layout, self.over, self.weights[:, records])
        else:
            part = Contraction(chunk.layout, self.over, self._factor)
            vars(part).update(_by_record=self._by_record, _factor=self._factor)
        if isinstance(zones, slice):
            start, stop, _ = zones.indices(self.zones)
            return slice(start * self.width, stop * self.width), part
        return np.add.outer(zones * self.width, np.arange(self.width)).ravel(), part

    @property
    def family(self) -> Hashable:
        return self.layout, self.over

    def stacked(self, family: Sequence[Operator]) -> tuple[Operator, list[Ints]]:
        """The same weights, as zones and tracts often have, are taken once."""
        distinct: list[Sparse] = []
        own_rows = []
        for weights in (member._by_record for member in family if isinstance(member, Contraction)):
            alike = (
                k
                for k, seen in enumerate(distinct)
                if seen.shape == weights.shape and not (seen != weights).nnz
            )
            if (k := next(alike, len(distinct))) == len(distinct):
                distinct.append(weights)
            own_rows.append(sum(seen.shape[1] for seen in distinct[:k]) + np.arange(weights.shape[1]))
        whole = self._with(sparse.hstack(distinct).T.tocsr())
        return whole, [np.add.outer(whole.width * np.arange(self.zones), own).ravel() for own in own_rows]

    def _with(self, weights: Any) -> Contraction:
        return Contraction(self.layout, self.over, weights)

    @cached_property
    def _by_record(self) -> Sparse:
        matrix = sparse.csr_array(self.weights.T, dtype=float, copy=True)
        matrix.eliminate_zeros()
        return matrix

    @cached_property
    def _factor(self) -> Any:
        """The weights in the form that multiplies fastest."""
        if not sparse.issparse(self.weights):
            return self.weights
        return (
            self.weights.toarray()
            if self.weights.nnz >= DENSE_FROM * math.prod(self.weights.shape)
            else self.weights
        )

    @cached_property
    def _squared(self) -> Contraction:
        return self._with(self.weights * self.weights)


def zone_table(layout: Layout, kept: Axes, cells: Floats) -> Any:
    """The cells as a matrix of zones × records: a view where the order allows, and sparse for a sparse table."""
    over = tuple(axis for axis in layout.all_axes if axis not in kept)
    shape = [FullLayout(layout.shape).margin_size(axes) for axes in (kept, over)]
    if isinstance(layout, ListLayout):
        if (kept, over) == ((0,), (1,)):
            return layout.matrix(cells)
        return sparse.csr_array((cells, (layout.codes(kept), layout.codes(over))), shape=shape)
    return layout.view(cells).transpose([*kept, *over]).reshape(shape)
