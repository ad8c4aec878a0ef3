"""Linear maps from the stored cells to constraint rows, kept in the structure that they were stated in.

An operator is a sum of terms. A term reads the cells through a source (a margin, groups or a matrix),
and may then mix the readings with a small sparse matrix.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse
from maxent_cvx.core.layout import Axes, Layout
from maxent_cvx.core.parallel import CHUNK, in_slabs


def indicator(codes: Ints, count: int) -> Sparse:
    """The matrix that adds entry k of a vector to row codes[k]."""
    size = len(codes)
    return sparse.csc_array((np.ones(size), codes, np.arange(size + 1)), shape=(count, size)).tocsr()


def selection(positions: Ints, size: int) -> Sparse:
    """The matrix that picks these entries of a vector. A position of −1 gives an empty row."""
    present = positions >= 0
    starts = np.concatenate([[0], present.cumsum()])
    return sparse.csr_array((np.ones(starts[-1]), positions[present], starts), shape=(len(positions), size))


@dataclass(frozen=True)
class Margin:
    """The sums that keep some axes: the total if none, the cells themselves if all."""

    layout: Layout
    axes: Axes
    nonnegative = True

    @property
    def count(self) -> int:
        return self.layout.margin_size(self.axes)

    @property
    def is_cells(self) -> bool:
        return self.axes == self.layout.all_axes

    def apply(self, cells: Floats) -> Floats:
        return self.layout.margin(cells, self.axes)

    magnitude = apply

    def adjoint(self, rows: Floats) -> Floats:
        return np.asarray(self.layout.expand(rows, self.axes))

    def matrix(self) -> Sparse:
        return indicator(self.layout.codes(self.axes), self.count)


@dataclass(frozen=True, eq=False)
class Groups:
    """Sums over classes of cells: cell k belongs to class codes[k]."""

    codes: Ints
    count: int
    nonnegative = True

    def apply(self, cells: Floats) -> Floats:
        return np.bincount(self.codes, cells, self.count).astype(float, copy=False)

    magnitude = apply

    def adjoint(self, rows: Floats) -> Floats:
        return rows.take(self.codes, mode="clip")

    def matrix(self) -> Sparse:
        return indicator(self.codes, self.count)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Any weighted sums: a dense or CSR matrix with a column for each stored cell."""

    values: Any

    @property
    def count(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_dense(self) -> bool:
        return isinstance(self.values, np.ndarray)

    @cached_property
    def nonnegative(self) -> bool:
        numbers = self.values if self.is_dense else self.values.data
        return bool(numbers.ravel()[:CHUNK].min(initial=0) >= 0 and numbers.min(initial=0) >= 0)

    def apply(self, cells: Floats) -> Floats:
        return np.asarray(self.values @ cells)

    def magnitude(self, cells: Floats) -> Floats:
        if self.nonnegative:
            return self.apply(cells)
        if not self.is_dense:
            return np.asarray(abs(self.values) @ cells)
        parts = in_slabs(lambda slab: np.abs(self.values[:, slab]) @ cells[slab], self.values.shape[::-1])
        return sum(parts, np.zeros(self.count))

    def adjoint(self, rows: Floats) -> Floats:
        return np.asarray(rows @ self.values if self.is_dense else self.values.T @ rows)

    def matrix(self) -> Sparse:
        return sparse.csr_array(self.values)

    def negative_entries(self) -> Floats:
        """How many each row has."""
        return np.asarray((self.values < 0).sum(axis=1), dtype=float)


class Signed(Matrix):
    """A margin or groups of a signed table, on the sizes of its cells. It is written out only on request."""

    sums: Margin | Groups
    signs: Floats
    is_dense = nonnegative = False

    def __init__(self, sums: Margin | Groups, signs: Floats) -> None:
        vars(self).update(sums=sums, signs=signs)

    @cached_property
    def values(self) -> Sparse:
        return sparse.csr_array(self.sums.matrix() @ sparse.diags_array(self.signs))

    @property
    def count(self) -> int:
        return self.sums.count

    def apply(self, cells: Floats) -> Floats:
        return self.sums.apply(self.signs * cells)

    def magnitude(self, cells: Floats) -> Floats:
        return self.sums.apply(cells)

    def adjoint(self, rows: Floats) -> Floats:
        cells = self.sums.adjoint(rows)
        cells *= self.signs
        return cells

    def negative_entries(self) -> Floats:
        return self.sums.apply((self.signs < 0).astype(float))


Source = Margin | Groups | Matrix


@dataclass(frozen=True, eq=False)
class Term:
    source: Source
    mix: Sparse | None = None  # rows × source.count in CSR; None is the identity

    def mixed(self, readings: Floats) -> Floats:
        return readings if self.mix is None else np.asarray(self.mix @ readings)

    def unmixed(self, rows: Floats) -> Floats:
        return rows if self.mix is None else np.asarray(self.mix.T @ rows)

    def add_adjoint(self, rows: Floats, layout: Layout, view: Floats) -> None:
        """Add this term's Aᵀ rows to `layout.view(cells)`."""
        if isinstance(self.source, Margin):
            view += layout.spread(self.unmixed(rows), self.source.axes)
        else:
            view += layout.view(self.source.adjoint(self.unmixed(rows)))

    def mix_matrix(self) -> Sparse:
        return sparse.eye_array(self.source.count, format="csr") if self.mix is None else self.mix


@dataclass(frozen=True, eq=False)
class Operator:
    terms: tuple[Term, ...]

    @staticmethod
    def of(source: Source) -> Operator:
        return Operator((Term(source),))

    @cached_property
    def rows(self) -> int:
        first = self.terms[0]
        return first.source.count if first.mix is None else int(first.mix.shape[0])

    @property
    def plain(self) -> Source | None:
        """The source whose readings are exactly the rows, if there is one."""
        return self.terms[0].source if len(self.terms) == 1 and self.terms[0].mix is None else None

    @cached_property
    def is_partition(self) -> bool:
        """Whether each cell counts once, in one row, so that the rows add up to the total."""
        source, mix = self.terms[0].source, self.terms[0].mix
        if len(self.terms) > 1 or isinstance(source, Matrix):
            return False
        once = mix is None or (mix.nnz == source.count and np.bincount(mix.indices).max() == 1)
        return bool(once and (mix is None or (mix.data == 1).all()))

    @cached_property
    def nonnegative_rows(self) -> Bools:
        """The rows that are known to have no negative coefficient."""
        negative = np.zeros(self.rows, dtype=bool)
        for term in self.terms:
            if isinstance(term.source, Matrix) and not term.source.nonnegative:
                signed = term.source.negative_entries()
                negative |= (signed if term.mix is None else abs(term.mix) @ signed) > 0
            if term.mix is not None and term.mix.data.min(initial=0) < 0:
                negative |= (term.mix < 0).sum(axis=1) > 0
        return ~negative

    def apply(self, cells: Floats) -> Floats:
        return sum((term.mixed(term.source.apply(cells)) for term in self.terms), np.zeros(self.rows))

    def adjoint(self, rows: Floats) -> Floats:
        """Aᵀ rows, over the stored cells."""
        first, *others = (term.source.adjoint(term.unmixed(rows)) for term in self.terms)
        return sum(others, first)

    def matrix(self) -> Sparse:
        """A in CSR, written out."""
        first, *others = (
            term.source.matrix() if term.mix is None else term.mix @ term.source.matrix()
            for term in self.terms
        )
        return sparse.csr_array(sum(others, first))

    def absolute(self) -> Operator:
        """|A|, with each term counted in full."""
        terms = []
        for term in self.terms:
            source = term.source
            if isinstance(source, Signed):
                source = source.sums
            elif isinstance(source, Matrix) and not source.nonnegative:
                source = Matrix(abs(source.values))
            terms.append(Term(source, None if term.mix is None else abs(term.mix)))
        return Operator(tuple(terms))

    def mixed(self, mix: Sparse) -> Operator:
        """mix @ A."""
        terms = []
        for term in self.terms:
            product = sparse.csr_array(mix if term.mix is None else mix @ term.mix)
            on_cells = isinstance(term.source, Margin) and term.source.is_cells
            terms.append(Term(Matrix(product)) if on_cells else Term(term.source, product))
        return Operator(tuple(terms))

    def scaled(self, factors: Floats) -> Operator:
        """Each row times its factor."""
        return self.mixed(sparse.diags_array(np.broadcast_to(factors, self.rows).copy(), format="csr"))


def add(operators: list[Operator]) -> Operator:
    """The sum, with one term for each margin and one for all sparse matrices that are no larger than it."""
    mixes: dict[Source, list[Term]] = {}
    written: list[Sparse] = []
    for operator in operators:
        for term in operator.terms:
            source = term.source
            if isinstance(source, Matrix) and not source.is_dense and source.count >= operator.rows:
                written.append(Operator((term,)).matrix())
            else:
                mixes.setdefault(source, []).append(term)
    terms = [
        alike[0] if len(alike) == 1 else Term(source, _sparse_sum([term.mix_matrix() for term in alike]))
        for source, alike in mixes.items()
    ]
    return Operator((*terms, Term(Matrix(_sparse_sum(written)))) if written else tuple(terms))


def _sparse_sum(matrices: list[Sparse]) -> Sparse:
    rows = matrices[0].shape[0]
    stacked = sparse.vstack(matrices, format="coo")
    summed = sparse.csr_array((stacked.data, (stacked.row % rows, stacked.col)), shape=matrices[0].shape)
    summed.eliminate_zeros()
    return summed
