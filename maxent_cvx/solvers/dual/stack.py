"""All the blocks as one operator A, with each source read once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Floats, Ints, Sparse
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators import Margin, Matrix, Operator, Signed, Source, Term
from maxent_cvx.core.program import Program

WRITTEN_OUT_UP_TO = 40_000  # entries; so small an A is quickest as one dense matrix


@dataclass(frozen=True, eq=False)
class Part:
    """A term, and the rows of A that it adds to."""

    rows: Ints
    term: Term

    @property
    def source(self) -> Source:
        return self.term.source

    @cached_property
    def absolute(self) -> Term:
        return Operator((self.term,)).absolute().terms[0]

    @cached_property
    def absolute_mix(self) -> Term:
        return Term(self.source, None if self.term.mix is None else abs(self.term.mix))

    @cached_property
    def by_row(self) -> Sparse:
        return self.source.matrix()

    @cached_property
    def by_cell(self) -> Sparse:
        return self.by_row.T.tocsr()

    def squares(self, cells: Floats) -> Floats:
        """Σ a² x for each row, leaving out products between the readings that it mixes."""
        source = self.source
        if not isinstance(source, Matrix) or isinstance(source, Signed):
            readings = source.magnitude(cells)
        elif source.is_dense:
            readings = np.einsum("ij,ij,j->i", source.values, source.values, cells)
        else:
            readings = self._squared @ cells
        return self.mixed_squares(readings)

    def mixed_squares(self, readings: Floats) -> Floats:
        mix = self.term.mix
        return np.asarray(readings if mix is None else mix.power(2) @ readings)

    def largest(self) -> Floats:
        """A bound on the size of each row's coefficients."""
        source, mix = self.absolute.source, self.absolute.mix
        if not isinstance(source, Matrix):
            return np.ones(source.count) if mix is None else np.ravel(mix.max(axis=1).toarray())
        sizes = source.values.max(axis=1)
        return self.absolute.mixed(sizes if source.is_dense else np.ravel(sizes.toarray()))

    @cached_property
    def _squared(self) -> Sparse:
        return self.by_row.power(2)


class Stack:
    def __init__(self, program: Program) -> None:
        self.layout: Layout = program.layout
        self.count = sum(block.rows for block in program.blocks)
        self.parts = _parts(program)
        self._sizes = self.parts  # for the sizes of rows, in which every term counts in full
        self.is_written_out = self.count > 0 and self.count * self.layout.size <= WRITTEN_OUT_UP_TO
        if self.is_written_out:
            matrix, sizes = np.zeros((2, self.count, self.layout.size))
            for part in self.parts:
                entries = part.term.mixed(_dense(part.source, self.layout))
                matrix[part.rows] += entries
                sizes[part.rows] += np.abs(entries)
            self.parts, self._sizes = (
                [Part(np.arange(self.count), Term(Matrix(a)))] for a in (matrix, sizes)
            )

    def apply(self, cells: Floats) -> Floats:
        return self._summed(self.parts, lambda part: part.term.mixed(part.source.apply(cells)))

    def magnitude(self, cells: Floats) -> Floats:
        return self._summed(self._sizes, lambda part: part.absolute_mix.mixed(part.source.magnitude(cells)))

    def squares(self, cells: Floats) -> Floats:
        return self._summed(self._sizes, lambda part: part.squares(cells))

    def adjoint(self, rows: Floats, *, absolute: bool = False) -> Floats:
        cells = np.zeros(self.layout.size)
        view = self.layout.view(cells)
        for part in self._sizes if absolute else self.parts:
            own = rows[part.rows]
            if own.any():
                (part.absolute if absolute else part.term).add_adjoint(own, self.layout, view)
        return cells

    @cached_property
    def largest(self) -> Floats:
        sizes = self._summed(self._sizes, Part.largest)
        return np.where(sizes > 0, sizes, 1.0)

    def _summed(self, parts: list[Part], reading: Callable[[Part], Floats]) -> Floats:
        rows = np.zeros(self.count)
        for part in parts:
            rows[part.rows] += reading(part)
        return rows


def _parts(program: Program) -> list[Part]:
    """Terms on the same margin or groups are joined, and so are all dense matrices and all sparse ones."""
    alike: dict[Hashable, list[tuple[Ints, Term]]] = {}
    start = 0
    for block in program.blocks:
        seen: Counter[Hashable] = Counter()
        for term in block.operator.terms:
            source = term.source
            kind = (
                source.is_dense if isinstance(source, Matrix) and not isinstance(source, Signed) else source
            )
            seen[kind] += 1  # a part may hold a row only once
            alike.setdefault((kind, seen[kind]), []).append((np.arange(start, start + block.rows), term))
        start += block.rows
    return [
        Part(np.concatenate([rows for rows, _ in placed]), _joined([term for _, term in placed]))
        for placed in alike.values()
    ]


def _joined(terms: list[Term]) -> Term:
    source = terms[0].source
    if len(terms) == 1:
        return terms[0]
    if not isinstance(source, Matrix) or isinstance(source, Signed):
        return Term(source, sparse.vstack([term.mix_matrix() for term in terms], format="csr"))
    matrices = [term.source.values for term in terms if isinstance(term.source, Matrix)]
    values = np.vstack(matrices) if source.is_dense else sparse.vstack(matrices, format="csr")
    if all(term.mix is None for term in terms):
        return Term(Matrix(values))
    return Term(Matrix(values), sparse.block_diag([term.mix_matrix() for term in terms], format="csr"))


def _dense(source: Source, layout: Layout) -> Any:
    if isinstance(source, Matrix):
        return source.values if source.is_dense else source.values.toarray()
    codes = layout.codes(source.axes) if isinstance(source, Margin) else source.codes
    return (np.arange(source.count)[:, None] == codes).astype(float)
