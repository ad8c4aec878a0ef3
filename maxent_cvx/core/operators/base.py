"""The contract of an operator, and linear combinations of operators.

A new kind of sum defines `rows`, `apply`, `adjoint` and `matrix`. All else then works through its sparse form,
and it overrides what its structure makes quicker. tests/core/test_operators.py checks the whole contract.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.chunks import EVERYTHING, Chunk, Place
from maxent_cvx.core.layout import Axes, Layout


def indicator(codes: Ints, count: int) -> Sparse:
    """The matrix that adds entry k of a vector to row codes[k]."""
    size = len(codes)
    return sparse.csc_array((np.ones(size), codes, np.arange(size + 1)), shape=(count, size)).tocsr()


def selection(positions: Ints, size: int) -> Sparse:
    """The matrix that picks these entries of a vector. A position of −1 gives an empty row."""
    present = positions >= 0
    starts = np.concatenate([[0], present.cumsum()])
    return sparse.csr_array((np.ones(starts[-1]), positions[present], starts), shape=(len(positions), size))


def _written(matrix: Sparse) -> Operator:
    from maxent_cvx.core.operators.matrix import SparseMatrix

    return SparseMatrix(sparse.csr_array(matrix))


class Operator(ABC):
    """A matrix A with a column for each stored cell."""

    @property
    @abstractmethod
    def rows(self) -> int: ...

    @abstractmethod
    def apply(self, cells: Floats) -> Floats:
        """A x."""

    @abstractmethod
    def adjoint(self, rows: Floats) -> Floats:
        """Aᵀ y, as a new array."""

    @abstractmethod
    def matrix(self) -> Sparse:
        """A in CSR, written out."""

    def spread(self, rows: Floats, shape: tuple[int, ...]) -> Floats:
        """Aᵀ y in a form that broadcasts to the table's view, which has this shape."""
        return self.adjoint(rows).reshape(shape)

    def dense(self) -> Floats:
        return np.asarray(self.matrix().toarray())

    def columns(self, positions: Ints) -> Sparse:
        """The columns of some cells, in CSR."""
        return self.matrix()[:, positions]

    @property
    def entries(self) -> int:
        """At least the number of non-zeros in the sparse form."""
        return int(self.matrix().nnz)

    # Sizes and signs

    def absolute(self) -> Operator:
        """|A|, in which each term counts in full."""
        return self if self.nonnegative else _written(abs(self.matrix()))

    def magnitude(self, cells: Floats) -> Floats:
        """|A| x."""
        return self.absolute().apply(cells)

    def squares(self, cells: Floats) -> Floats:
        """Σ a² x for each row, term by term: the diagonal of the Gram matrix."""
        return np.asarray(self.matrix().power(2) @ cells)

    def largest(self) -> Floats:
        """A bound on the size of each row's coefficients."""
        return np.ravel(abs(self.matrix()).max(axis=1).toarray())

    @cached_property
    def nonnegative_rows(self) -> Bools:
        """The rows that are known to have no negative coefficient."""
        return np.asarray((self.matrix() < 0).sum(axis=1) == 0)

    @cached_property
    def nonnegative(self) -> bool:
        return bool(self.nonnegative_rows.all())

    # Structure

    @property
    def axes(self) -> Axes | None:
        """The axes that it keeps, if its rows are exactly a margin."""
        return None

    @property
    def is_cells(self) -> bool:
        """Whether its rows are the stored cells themselves."""
        return False

    @property
    def is_dense(self) -> bool:
        """Whether it stores a weight for every cell in every row."""
        return False

    @property
    def is_written_out(self) -> bool:
        """Whether it has no structure but its sparse form."""
        return False

    @property
    def has_small_gram(self) -> bool:
        """Whether its Gram matrices cost no more than a few products with it."""
        return self.is_dense or self.is_partition

    @property
    def is_partition(self) -> bool:
        """Whether each cell counts once, in one row, so that the rows add up to the total."""
        return False

    @property
    def partition(self) -> Partition | None:
        """Its rows as plain sums of separate cells, if that is what they are. They need not take every cell."""
        return Partition(self) if self.is_partition else None

    @property
    def unsigned(self) -> Operator | None:
        """The operator that this is on a signed table, if its sums are a partition there."""
        return None

    @property
    def terms(self) -> tuple[Term, ...]:
        """A as a sum of mixed sources, none of which is a combination."""
        return (Term(self),)

    def classes(self, layout: Layout, axis: int) -> tuple[Ints, int] | None:
        """A class for each position on an axis, and their count, such that no row tells those of a class apart."""
        return None

    def by_zone(self, kept: Axes) -> tuple[Floats, Ints] | None:
        """(W, rows) if in each entry z of these axes, W times its cells adds to the rows numbered rows[z]."""
        return None

    @property
    def zone_axes(self) -> Axes | None:
        """The axes that it keeps, if it applies the same weights in each of their entries."""
        return None

    def keeps(self, axis: int) -> bool:
        """Whether each of its rows is known to lie within one position on this axis."""
        return axis in (self.axes or self.zone_axes or ())

    def gram(self, other: Operator, weights: Floats) -> Any:
        """A diag(weights) Bᵀ, dense or sparse. An operator's own is a vector if it is diagonal."""
        if (product := self._gram(other, weights)) is not None:
            return product
        if (product := other._gram(self, weights)) is not None:
            return product.T
        rows = self._by_row
        weighted = sparse.csr_array(
            (rows.data * weights[rows.indices], rows.indices, rows.indptr), rows.shape
        )
        return weighted @ other._by_cell

    # Other operators from this one

    def on(self, chunk: Chunk) -> tuple[Place, Operator]:
        """The rows that a chunk's cells add to, and the operator from those cells to those rows."""
        return EVERYTHING, _written(self._by_row[:, chunk.cells])

    def mixed(self, mix: Sparse) -> Operator:
        """mix @ A."""
        return Combination((Term(self, sparse.csr_array(mix)),))

    def scaled(self, factors: Floats) -> Operator:
        """Each row times its factor."""
        return self.mixed(sparse.diags_array(np.broadcast_to(factors, self.rows).copy(), format="csr"))

    def signed(self, signs: Floats) -> Operator:
        """A diag(signs): the same sums of a signed table, on the sizes of its cells."""
        from maxent_cvx.core.operators.weighted import Signed

        return Signed(self, signs)

    def mirrored(self, layout: Layout) -> Operator:
        """The same sums of the table's transpose. It is `self` where that is known to make no difference."""
        return _written(self.columns(layout.mirror_positions()))

    @property
    def family(self) -> Hashable:
        """Sources of one family are read together, as the operator that `stacked` gives."""
        return self

    def stacked(self, family: Sequence[Operator]) -> tuple[Operator, list[Ints]]:
        """One operator with the rows of all members of its family, and the places of each one's rows in it."""
        return self, [np.arange(self.rows)] * len(family)

    # For the implementations

    def _codes(self) -> Ints:
        """The row of each cell, in a partition."""
        return self.adjoint(np.arange(self.rows, dtype=float)).astype(np.intp)

    def _gram(self, other: Operator, weights: Floats) -> Any:
        """The Gram matrix if this operator's structure gives a quick way to it, and otherwise None."""
        return None

    @cached_property
    def _by_row(self) -> Sparse:
        return self.matrix()

    @cached_property
    def _by_cell(self) -> Sparse:
        return self.matrix().T.tocsr()


@dataclass(frozen=True, eq=False)
class Term:
    """A source whose readings are mixed by a small sparse matrix."""

    source: Operator
    mix: Sparse | None = None  # rows × source.rows in CSR; None is the identity

    def mixed(self, readings: Floats) -> Floats:
        return readings if self.mix is None else np.asarray(self.mix @ readings)

    def unmixed(self, rows: Floats) -> Floats:
        return rows if self.mix is None else np.asarray(self._transposed @ rows)

    def mix_matrix(self) -> Sparse:
        return sparse.eye_array(self.source.rows, format="csr") if self.mix is None else self.mix

    @cached_property
    def absolute_mix(self) -> Term:
        return (
            self
            if self.mix is None or self.mix.data.min(initial=0) >= 0
            else Term(self.source, abs(self.mix))
        )

    @cached_property
    def squared_mix(self) -> Term:
        return self if self.mix is None else Term(self.source, self.mix.power(2))

    @cached_property
    def _transposed(self) -> Sparse:
        return self.mix_matrix().T


@dataclass(frozen=True, eq=False)
class Partition:
    """Row k adds up the entries of `source` for which `entry_rows` is k. The source's rows cover the table."""

    source: Operator
    entry_rows: Ints | None = None  # −1 for an entry in no row; None if the rows are the entries

    @property
    def covers(self) -> bool:
        return self.entry_rows is None or bool(self.entry_rows.min(initial=0) >= 0)

    def codes(self) -> Ints:
        """The row of each stored cell, or −1."""
        codes = self.source._codes()
        return codes if self.entry_rows is None else self.entry_rows[codes]


@dataclass(frozen=True, eq=False)
class Combination(Operator):
    """A sum of terms."""

    _terms: tuple[Term, ...]

    @staticmethod
    def of_terms(terms: Sequence[Term]) -> Operator:
        return terms[0].source if len(terms) == 1 and terms[0].mix is None else Combination(tuple(terms))

    @property
    def terms(self) -> tuple[Term, ...]:
        return self._terms

    @cached_property
    def rows(self) -> int:
        first = self.terms[0]
        return first.source.rows if first.mix is None else int(first.mix.shape[0])

    def _summed(self, reading: Callable[[Term], Any]) -> Any:
        first, *others = map(reading, self.terms)
        return sum(others, first)

    def apply(self, cells: Floats) -> Floats:
        return np.asarray(self._summed(lambda term: term.mixed(term.source.apply(cells))))

    def adjoint(self, rows: Floats) -> Floats:
        return np.asarray(self._summed(lambda term: term.source.adjoint(term.unmixed(rows))))

    def matrix(self) -> Sparse:
        return sparse.csr_array(self._summed(lambda term: term.mix_matrix() @ term.source.matrix()))

    def columns(self, positions: Ints) -> Sparse:
        return sparse.csr_array(self._summed(lambda term: term.mix_matrix() @ term.source.columns(positions)))

    @property
    def entries(self) -> int:
        def repeats(term: Term) -> int:
            return 1 if term.mix is None else int(np.bincount(term.mix.indices).max(initial=0))

        return sum(term.source.entries * repeats(term) for term in self.terms)

    def absolute(self) -> Operator:
        return Combination(tuple(Term(term.source.absolute(), term.absolute_mix.mix) for term in self.terms))

    def magnitude(self, cells: Floats) -> Floats:
        return np.asarray(self._summed(lambda term: term.absolute_mix.mixed(term.source.magnitude(cells))))

    def squares(self, cells: Floats) -> Floats:
        return np.asarray(self._summed(lambda term: term.squared_mix.mixed(term.source.squares(cells))))

    def largest(self) -> Floats:
        def bound(term: Term) -> Floats:
            if term.mix is not None and term.source.is_partition:
                return np.ravel(abs(term.mix).max(axis=1).toarray())
            return term.absolute_mix.mixed(term.source.largest())

        return np.asarray(self._summed(bound))

    @cached_property
    def nonnegative_rows(self) -> Bools:
        negative = np.zeros(self.rows, dtype=bool)
        for term in self.terms:
            if not term.source.nonnegative:
                negative |= term.absolute_mix.mixed(np.where(term.source.nonnegative_rows, 0.0, 1.0)) > 0
            if term.absolute_mix is not term:
                negative |= (term.mix_matrix() < 0).sum(axis=1) > 0
        return ~negative

    @property
    def is_partition(self) -> bool:
        return self.partition is not None and self.partition.covers

    @cached_property
    def partition(self) -> Partition | None:
        source, mix = self.terms[0].source, self.terms[0].mix_matrix()
        if len(self.terms) > 1 or not source.is_partition or (mix.data != 1).any():
            return None
        entry_rows = np.full(source.rows, -1)
        entry_rows[mix.indices] = np.repeat(np.arange(self.rows), np.diff(mix.indptr))
        return Partition(source, entry_rows) if np.count_nonzero(entry_rows >= 0) == mix.nnz else None

    @property
    def unsigned(self) -> Operator | None:
        source = self.terms[0].source.unsigned
        return None if source is None or len(self.terms) > 1 else source.mixed(self.terms[0].mix_matrix())

    def _each(self, change: Callable[[Operator], Operator], mix: Sparse | None = None) -> Operator:
        """The combination with each source changed, and then mixed."""
        terms: list[Term] = []
        for term in self.terms:
            product = term.mix if mix is None else mix if term.mix is None else mix @ term.mix
            source = change(term.source)
            terms += (source if product is None else source.mixed(product)).terms
        return Combination.of_terms(terms)

    def mixed(self, mix: Sparse) -> Operator:
        return self._each(lambda source: source, mix)

    def signed(self, signs: Floats) -> Operator:
        return self._each(lambda source: source.signed(signs))

    def mirrored(self, layout: Layout) -> Operator:
        images = {term.source: term.source.mirrored(layout) for term in self.terms}
        return (
            self
            if all(image is source for source, image in images.items())
            else self._each(images.__getitem__)
        )


def add(operators: Sequence[Operator]) -> Operator:
    """The sum, with one term for each source and one for all sparse matrices that are no larger than it."""
    mixes: dict[Operator, list[Term]] = {}
    written: list[Sparse] = []
    for operator in operators:
        for term in operator.terms:
            if term.source.is_written_out and term.source.rows >= operator.rows:
                written.append(Combination.of_terms([term]).matrix())
            else:
                mixes.setdefault(term.source, []).append(term)
    terms = [
        alike[0] if len(alike) == 1 else Term(source, _sparse_sum([term.mix_matrix() for term in alike]))
        for source, alike in mixes.items()
    ]
    return Combination.of_terms([*terms, Term(_written(_sparse_sum(written)))] if written else terms)


def _sparse_sum(matrices: list[Sparse]) -> Sparse:
    rows = matrices[0].shape[0]
    stacked = sparse.vstack(matrices, format="coo")
    summed = sparse.csr_array((stacked.data, (stacked.row % rows, stacked.col)), shape=matrices[0].shape)
    summed.eliminate_zeros()
    return summed
