"""The Hessian A D Aᵀ, held as a product for each pair of sources. A margin is never written out as a matrix."""

from __future__ import annotations

from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Floats, Sparse
from maxent_cvx.core.layout import FullLayout, Layout, ListLayout
from maxent_cvx.core.operators import Groups, Margin, Matrix, Signed, selection
from maxent_cvx.core.parallel import CHUNK, in_slabs
from maxent_cvx.solvers.dual.stack import Part, Stack

MOST_ENTRIES = 15_000_000
FEW_ROWS, RUN = 32, 512  # BLAS multiplies blocks this small where they lie, two or three times as fast


class Hessian:
    def __init__(self, stack: Stack, curvature: Floats) -> None:
        self.stack, self.curvature = stack, curvature
        # The pairs of a sparse matrix can hold far more numbers than the matrix.
        self.by_pairs = not any(map(is_sparse, stack.parts))

    def times(self, vector: Floats) -> Floats:
        if "dense" in vars(self):
            return np.asarray(self.dense @ vector)
        if not self.by_pairs:
            cells = self.stack.adjoint(vector)
            cells *= self.curvature
            return self.stack.apply(cells)
        parts = self.stack.parts
        given = [part.term.unmixed(vector[part.rows]) for part in parts]
        found = [np.zeros(len(own)) for own in given]
        for (a, b), pair in self._pairs.items():
            found[a] += pair * given[b] if pair.ndim == 1 else pair @ given[b]
            if a != b:
                found[b] += pair.T @ given[a]
        product = np.zeros(len(vector))
        for part, own in zip(parts, found, strict=True):
            product[part.rows] += part.term.mixed(own)
        return product

    @cached_property
    def diagonal(self) -> Floats:
        """Term by term. A dense matrix's share is read from its own pair, which saves a pass over it."""
        stack = self.stack
        if stack.is_written_out or not self.by_pairs:
            return stack.squares(self.curvature)
        diagonal = np.zeros(stack.count)
        for k, part in enumerate(stack.parts):
            pair = self._pairs[k, k]
            diagonal[part.rows] += part.mixed_squares(pair if pair.ndim == 1 else pair.diagonal())
        return diagonal

    @cached_property
    def dense(self) -> Floats:
        parts, matrix = self.stack.parts, np.zeros((self.stack.count, self.stack.count))
        for (a, b), pair in self._pairs.items():
            first, second = parts[a], parts[b]
            if pair.ndim == 1 and first.term.mix is None:
                matrix[first.rows, first.rows] += pair
                continue
            mixed = _mixed(first, pair, second)
            mixed = mixed.toarray() if sparse.issparse(mixed) else mixed
            matrix[_place(first, second)] += mixed
            if a != b:
                matrix[_place(second, first)] += mixed.T
        return matrix

    def is_thin(self) -> bool:
        """Whether it has few enough entries to be worth writing out as a sparse matrix."""
        # A cell in k rows of a sparse matrix makes up to k² entries.
        written = (np.diff(part.by_cell.indptr).astype(float) for part in self.stack.parts if is_sparse(part))
        if sum(float(counts @ counts) for counts in written) > 10 * MOST_ENTRIES:
            return False
        return sum(pair.size for pair in self._pairs.values()) <= MOST_ENTRIES

    def written_out(self) -> Sparse:
        parts, count = self.stack.parts, self.stack.count
        places = [selection(part.rows, count) for part in parts]
        matrix = sparse.csr_array((count, count))
        for (a, b), pair in self._pairs.items():
            placed = places[a].T @ sparse.csr_array(_mixed(parts[a], pair, parts[b])) @ places[b]
            matrix += placed if a == b else placed + placed.T
        return sparse.csr_array(matrix)

    @cached_property
    def _pairs(self) -> dict[tuple[int, int], Any]:
        parts = self.stack.parts
        return {
            (a, b): _pair(parts[a], parts[b], self.curvature, self.stack.layout)
            for a, b in combinations_with_replacement(range(len(parts)), 2)
        }


def is_sparse(part: Part) -> bool:
    source = part.source
    return isinstance(source, Matrix) and not (source.is_dense or isinstance(source, Signed))


def _mixed(first: Part, pair: Any, second: Part) -> Any:
    mixed = sparse.diags_array(pair) if pair.ndim == 1 else pair
    mixed = mixed if first.term.mix is None else first.term.mix @ mixed
    return mixed if second.term.mix is None else (second.term.mix @ mixed.T).T


def _place(first: Part, second: Part) -> Any:
    spans = [slice(part.rows[0], part.rows[0] + len(part.rows)) for part in (first, second) if len(part.rows)]
    if len(spans) == 2 and (spans[0].stop - 1, spans[1].stop - 1) == (first.rows[-1], second.rows[-1]):
        return tuple(spans)
    return np.ix_(first.rows, second.rows)


def _pair(first: Part, second: Part, weights: Floats, layout: Layout) -> Any:
    """S₁ D S₂ᵀ: dense, sparse, or a vector if it is diagonal."""
    one, other = first.source, second.source
    if isinstance(one, Signed) and isinstance(other, Signed):  # each sign meets itself
        one, other = one.sums, other.sums
    if isinstance(one, Matrix) and one.is_dense:
        if isinstance(other, Matrix) and other.is_dense:
            return _dense_pair(one.values, other.values, weights)
        if other.count == 1:
            return one.apply(weights * other.adjoint(np.ones(1)))[:, None]
        return np.array([other.apply(row * weights) for row in one.values]).reshape(one.count, other.count)
    if isinstance(other, Matrix) and other.is_dense:
        return _pair(second, first, weights, layout).T
    if isinstance(one, Matrix) or isinstance(other, Matrix):
        rows = first.by_row
        weighted = sparse.csr_array(
            (rows.data * weights[rows.indices], rows.indices, rows.indptr), rows.shape
        )
        return weighted @ second.by_cell
    return one.apply(weights) if first is second else _cross_table(one, other, weights, layout)


def _dense_pair(one: Floats, other: Floats, weights: Floats) -> Floats:
    def product(slab: slice) -> Floats:
        if max(len(one), len(other)) <= FEW_ROWS:
            return _in_runs(one[:, slab] * weights[slab], other[:, slab])
        if one is other:  # a symmetric product takes half the arithmetic
            root = one[:, slab] * np.sqrt(weights[slab])
            return np.asarray(root @ root.T)
        return np.asarray((one[:, slab] * weights[slab]) @ other[:, slab].T)

    first, *others = in_slabs(product, (len(weights), len(one)), max(CHUNK, 256 * len(one)))
    return sum(others, first)


def _in_runs(one: Floats, other: Floats) -> Floats:
    """one @ other.T, as a sum over runs of columns."""
    runs = one.shape[1] // RUN
    end = runs * RUN
    left, right = (m[:, :end].reshape(len(m), runs, RUN) for m in (one, other))
    products = left.transpose(1, 0, 2) @ right.transpose(1, 2, 0)
    return np.asarray(products.sum(axis=0) + one[:, end:] @ other[:, end:].T)


def _cross_table(one: Margin | Groups, other: Margin | Groups, weights: Floats, layout: Layout) -> Any:
    """The weights summed by the class of each cell in both sources."""
    shape = (one.count, other.count)
    if isinstance(one, Margin) and isinstance(other, Margin):
        both = tuple(sorted({*one.axes, *other.axes}))
        if both == (*other.axes, *one.axes) != (*one.axes, *other.axes):
            return _cross_table(other, one, weights, layout).T
        if isinstance(layout, ListLayout):
            if (one.axes, other.axes) == ((0,), (1,)) and len(layout.shape) == 2:
                return layout.matrix(weights)
        else:
            weights = layout.margin(weights, both)
            if both == (*one.axes, *other.axes):
                return weights.reshape(shape)
            layout = FullLayout(tuple(layout.shape[axis] for axis in both))
            one, other = (Margin(layout, tuple(map(both.index, source.axes))) for source in (one, other))
    rows, columns = (layout.codes(s.axes) if isinstance(s, Margin) else s.codes for s in (one, other))
    if shape[0] * shape[1] > 2 * len(weights):
        return sparse.csr_array((weights, (rows, columns)), shape=shape)
    return np.bincount(rows.astype(np.intp) * shape[1] + columns, weights, shape[0] * shape[1]).reshape(shape)
