"""The Hessian A D Aᵀ, held as a Gram matrix for each pair of sources, or else only applied."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Sparse, sparse
from maxent_cvx.core.chunks import EVERYTHING, Place
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.passes import Potential, Readings, Sources
from maxent_cvx.core.priors import Prior
from maxent_cvx.solvers.dual.stack import Stack, StackedTerm

MOST_ENTRIES = 20_000_000


class Hessian:
    def __init__(self, stack: Stack, curvature: Floats) -> None:
        self.stack, self.curvature, self._prior = stack, curvature, stack.program.prior
        self._by_pairs = self._prior.in_memory and all(
            source.has_small_gram for source in stack.sources.operators
        )

    @property
    def is_formed(self) -> bool:
        """Whether it no longer reads the curvature."""
        return "dense" in vars(self)

    def times(self, vector: Floats) -> Floats:
        stack = self.stack
        if self.is_formed:
            return np.asarray(self.dense @ vector)
        if not self._by_pairs:
            chunks = self._prior.map(
                stack.layout, _times, self.curvature, stack.potential(vector), stack.sources
            )
            return stack.values(stack.sources.gathered(chunks))
        given = [term.unmixed(vector[term.rows]) for term in stack.terms]
        found = [np.zeros(len(own)) for own in given]
        for (a, b), pair in self._pairs.items():
            found[a] += pair * given[b] if pair.ndim == 1 else pair @ given[b]
            if a != b:
                found[b] += pair * given[a] if pair.ndim == 1 else pair.T @ given[a]
        return stack.values(found)

    @cached_property
    def diagonal(self) -> Floats:
        """Term by term. A dense matrix's share is read from its own pair, which saves a pass over it."""
        stack = self.stack
        if self._by_pairs and stack.has_own_sizes:
            own = (self._pairs[k, k] for k in range(len(stack.terms)))
            return stack.squares(pair if pair.ndim == 1 else pair.diagonal() for pair in own)
        return stack.squares(
            stack.size_sources.gathered(
                self._prior.map(stack.layout, _squares, self.curvature, stack.size_sources)
            )
        )

    @cached_property
    def dense(self) -> Floats:
        terms, matrix = self.stack.terms, np.zeros((self.stack.count, self.stack.count))
        for (a, b), pair in self._pairs.items():
            first, second = terms[a], terms[b]
            if pair.ndim == 1 and a == b and first.mix is None:
                matrix[first.rows, first.rows] += pair
                continue
            mixed = _mixed(first, pair, second)
            mixed = mixed.toarray() if sparse.issparse(mixed) else mixed
            matrix[_place(first, second)] += mixed
            if a != b:
                matrix[_place(second, first)] += mixed.T
        return matrix

    def written_out(self) -> Sparse | None:
        """As a sparse matrix, or None if it would have too many entries."""
        terms, count, size = self.stack.terms, self.stack.count, self.stack.layout.size
        # A cell in k rows makes up to k² entries.
        if (
            sum(term.source.entries for term in terms if not term.source.is_dense) ** 2
            > 10 * MOST_ENTRIES * size
        ):
            return None
        if sum(pair.size for pair in self._pairs.values()) > MOST_ENTRIES:
            return None
        index = np.arange(count, dtype=np.int32)
        parts = [(np.zeros(count), index, index)]  # the whole diagonal is stored
        for (a, b), pair in self._pairs.items():
            own = sparse.coo_array(_mixed(terms[a], pair, terms[b]), copy=True)
            own.eliminate_zeros()
            rows, columns = index[terms[a].rows][own.row], index[terms[b].rows][own.col]
            parts += [(own.data, rows, columns), (own.data, columns, rows)][: 1 + (a != b)]
        values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array((values, (rows, columns)), (count, count))

    @cached_property
    def _pairs(self) -> dict[tuple[int, int], Any]:
        """Those with a dense matrix are summed over chunks, so that its weighted rows are never held whole."""
        stack, sources = self.stack, self.stack.sources.operators
        every = list(combinations_with_replacement(range(len(sources)), 2))
        dense = [(a, b) for a, b in every if sources[a].is_dense or sources[b].is_dense]
        pairs = {(a, b): sources[a].gram(sources[b], self.curvature) for a, b in every if (a, b) not in dense}
        if dense:
            pairs |= {(a, b): np.zeros((sources[a].rows, sources[b].rows)) for a, b in dense}
            for places, grams in self._prior.map(
                stack.layout, _grams, self.curvature, stack.sources, dense, weight=stack.program.weight
            ):
                for (a, b), gram in zip(dense, grams, strict=True):
                    pairs[a, b][places[a], places[b]] += gram
        return pairs


def _grams(
    layout: Layout, prior: Prior, curvature: Floats, sources: Sources, pairs: list[tuple[int, int]]
) -> tuple[Sequence[Place], list[Floats]]:
    own = sources.operators
    return sources.places or [EVERYTHING] * len(own), [own[a].gram(own[b], curvature) for a, b in pairs]


def _times(
    layout: Layout, prior: Prior, curvature: Floats, potential: Potential, sources: Sources
) -> Readings:
    cells = curvature * potential.cells(layout)
    return sources.placed(source.apply(cells) for source in sources.operators)


def _squares(layout: Layout, prior: Prior, curvature: Floats, sources: Sources) -> Readings:
    return sources.placed(source.squares(curvature) for source in sources.operators)


def _mixed(first: StackedTerm, pair: Any, second: StackedTerm) -> Any:
    mixed = sparse.diags_array(pair) if pair.ndim == 1 else pair
    mixed = mixed if first.mix is None else first.mix @ mixed
    return mixed if second.mix is None else (second.mix @ mixed.T).T


def _place(first: StackedTerm, second: StackedTerm) -> Any:
    spans = [slice(term.rows[0], term.rows[0] + len(term.rows)) for term in (first, second) if len(term.rows)]
    if len(spans) == 2 and all((np.diff(term.rows) == 1).all() for term in (first, second)):
        return tuple(spans)
    return np.ix_(first.rows, second.rows)
