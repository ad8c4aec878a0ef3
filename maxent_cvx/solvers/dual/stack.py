"""All the blocks as one operator A, with each source read once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats, Ints, sparse
from maxent_cvx.core.operators import Combination, DenseMatrix, Term
from maxent_cvx.core.passes import Potential, Sources
from maxent_cvx.core.program import Program

WRITTEN_OUT_UP_TO = 40_000  # entries; so small an A is quickest as one dense matrix


@dataclass(frozen=True, eq=False)
class StackedTerm(Term):
    rows: Ints = None  # type: ignore[assignment]  # those of A that it adds to


class Stack:
    def __init__(self, program: Program) -> None:
        self.program, self.layout = program, program.layout
        self.count = sum(block.rows for block in program.blocks)
        self.terms = _terms(program)
        self._sizes = self.terms  # for the sizes of rows, in which every term counts in full
        if 0 < self.count * self.layout.size <= WRITTEN_OUT_UP_TO and program.prior.in_memory:
            matrix, sizes = np.zeros((2, self.count, self.layout.size))
            for term in self.terms:
                entries = term.mixed(term.source.dense())
                matrix[term.rows] += entries
                sizes[term.rows] += np.abs(entries)
            self.terms, self._sizes = (
                [StackedTerm(DenseMatrix(a), None, np.arange(self.count))] for a in (matrix, sizes)
            )
        self.sources, self.size_sources = (
            Sources(tuple(t.source for t in ts)) for ts in (self.terms, self._sizes)
        )

    @property
    def has_own_sizes(self) -> bool:
        """Whether the sizes of rows are read from the same sources as their values."""
        return self._sizes is self.terms

    def potential(self, rows: Floats) -> Potential:
        """Aᵀ rows."""
        return Potential(tuple((t.source, t.unmixed(own)) for t in self.terms if (own := rows[t.rows]).any()))

    def absolute_potential(self, rows: Floats) -> Potential:
        """|A|ᵀ rows."""
        used = ((t, own) for t in self._sizes if (own := rows[t.rows]).any())
        return Potential(tuple((t.source.absolute(), t.absolute_mix.unmixed(own)) for t, own in used))

    def apply(self, cells: Floats) -> Floats:
        return self.values(source.apply(cells) for source in self.sources.operators)

    def magnitude(self, cells: Floats) -> Floats:
        return self.magnitudes(source.magnitude(cells) for source in self.size_sources.operators)

    def values(self, readings: Iterable[Floats]) -> Floats:
        """A x, from the readings of `sources`."""
        return self._summed(self.terms, (t.mixed(own) for t, own in zip(self.terms, readings, strict=True)))

    def magnitudes(self, readings: Iterable[Floats]) -> Floats:
        """|A| x, from the magnitudes of `size_sources`."""
        terms = self._sizes
        return self._summed(
            terms, (t.absolute_mix.mixed(own) for t, own in zip(terms, readings, strict=True))
        )

    def squares(self, readings: Iterable[Floats]) -> Floats:
        """Σ a² x, from the squares of `size_sources`."""
        terms = self._sizes
        return self._summed(terms, (t.squared_mix.mixed(own) for t, own in zip(terms, readings, strict=True)))

    @cached_property
    def largest(self) -> Floats:
        sizes = self._summed(self._sizes, (Combination.of_terms([term]).largest() for term in self._sizes))
        return np.where(sizes > 0, sizes, 1.0)

    @property
    def null_vector(self) -> Floats | None:
        """A y with Aᵀy = 0, if two partitions have nearly all the rows: 1 on one, −1 on the other, and else 0."""
        blocks = self.program.blocks
        rows = np.array([block.rows for block in blocks])
        signs = np.zeros(len(blocks))
        pair = np.argsort(-rows, kind="stable")[:2]
        if (
            len(pair) < 2
            or rows[pair].sum() < 0.99 * self.count
            or not all(blocks[k].operator.is_partition for k in pair)
        ):
            return None
        signs[pair] = 1, -1
        return signs.repeat(rows)

    def _summed(self, terms: list[StackedTerm], parts: Iterable[Floats]) -> Floats:
        rows = np.zeros(self.count)
        for term, part in zip(terms, parts, strict=True):
            rows[term.rows] += part
        return rows


def _terms(program: Program) -> list[StackedTerm]:
    """One for each family of sources."""
    families: dict[Hashable, list[tuple[Ints, Term]]] = {}
    start = 0
    for block in program.blocks:
        seen: Counter[Hashable] = Counter()
        for term in block.operator.terms:
            family = term.source.family
            seen[family] += 1  # a stacked term may hold a row only once
            families.setdefault((family, seen[family]), []).append(
                (np.arange(start, start + block.rows), term)
            )
        start += block.rows
    return [
        _joined(np.concatenate([rows for rows, _ in placed]), [term for _, term in placed])
        for placed in families.values()
    ]


def _joined(rows: Ints, terms: list[Term]) -> StackedTerm:
    if len(terms) == 1:
        return StackedTerm(terms[0].source, terms[0].mix, rows)
    source, places = terms[0].source.stacked([term.source for term in terms])
    if len(rows) == source.rows and all(term.mix is None for term in terms):
        order = np.argsort(np.concatenate(places), kind="stable")
        return StackedTerm(source, None, rows[order])
    mixes = [term.mix_matrix() for term in terms]
    columns = np.concatenate([own[mix.indices] for mix, own in zip(mixes, places, strict=True)])
    ends = np.concatenate([[0], *(np.diff(mix.indptr) for mix in mixes)]).cumsum()
    mix = sparse.csr_array(
        (np.concatenate([mix.data for mix in mixes]), columns, ends), (len(rows), source.rows)
    )
    return StackedTerm(source, mix, rows)
