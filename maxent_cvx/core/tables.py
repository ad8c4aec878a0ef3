"""Answers: a table, stored cell by cell or as factors, with the multipliers that prove it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.layout import Axes, FullLayout, Layout
from maxent_cvx.core.operators import Margin, Matrix, Operator, Source
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.core.priors import Prior, UniformPrior
from maxent_cvx.core.program import Multipliers


class Table(ABC):
    """The stored cells of a table, and any sums of them."""

    layout: Layout
    # Where this is set, the table is its prior's values times a factor on each of these margins.
    factors: Mapping[Axes, Floats] | None = None
    prior: Prior = UniformPrior()

    @property
    @abstractmethod
    def cells(self) -> Floats: ...

    @cached_property
    def _readings(self) -> dict[Source, Floats]:
        return {}

    @property
    def total(self) -> float:
        known = next((sums for source, sums in self._readings.items() if isinstance(source, Margin)), None)
        return float((self.margin(()) if known is None else known).sum())

    def at(self, positions: Ints) -> Floats:
        return self.cells[positions]

    def margin(self, axes: Axes) -> Floats:
        return self._remembered(Margin(self.layout, axes))

    def read(self, operator: Operator, *, remember: bool = True) -> Floats:
        """A x. What is remembered costs nothing to read again, but keeps its source in memory."""
        reading = self._remembered if remember else self._read
        first, *others = (term.mixed(reading(term.source)) for term in operator.terms)
        return sum(others, first)

    def magnitude(self, operator: Operator) -> Floats:
        """|A| x, with each term of A counted in full."""
        sizes = np.zeros(operator.rows)
        for term in operator.terms:
            size = self._remembered(term.source) if term.source.nonnegative else self._magnitude(term.source)
            sizes += size if term.mix is None else abs(term.mix) @ size
        return sizes

    def _remembered(self, source: Source) -> Floats:
        if source not in self._readings:
            self._readings[source] = self._read(source)
        return self._readings[source]

    def _read(self, source: Source) -> Floats:
        return source.apply(self.cells)

    def _magnitude(self, source: Source) -> Floats:
        return source.magnitude(self.cells)


class CellTable(Table):
    def __init__(self, layout: Layout, cells: Floats) -> None:
        self.layout, self._cells = layout, cells

    @property
    def cells(self) -> Floats:
        return self._cells


class ScaledTable(CellTable):
    """A prior's values times factors on margins. It is multiplied out at once, as the prior may be borrowed."""

    def __init__(self, layout: Layout, prior: Prior, factors: Mapping[Axes, Floats]) -> None:
        super().__init__(
            layout, multiply_out(layout, None if prior.is_uniform else prior.linear(layout.size), factors)
        )
        self.factors, self.prior = factors, prior


class ProductTable(Table):
    """The outer product of a vector for each axis. Its cells are built on first use."""

    def __init__(self, layout: FullLayout, vectors: list[Floats]) -> None:
        self.layout, self.vectors = layout, vectors
        self.factors = {(axis,): vector for axis, vector in enumerate(vectors)}

    @cached_property
    def cells(self) -> Floats:
        return self._outer(self.layout.all_axes)

    def at(self, positions: Ints) -> Floats:
        parts = [vector[k] for vector, k in zip(self.vectors, self.layout.coords(positions), strict=True)]
        return np.asarray(math.prod(parts))

    def _outer(self, axes: Axes) -> Floats:
        kept = FullLayout(tuple(self.layout.shape[axis] for axis in axes))
        kept.require_storable()
        product = np.array(
            [math.prod(v.sum() for axis, v in enumerate(self.vectors) if axis not in axes)], float
        )
        for axis in axes:
            product = np.multiply.outer(product, self.vectors[axis]).ravel()
        return product

    def _read(self, source: Source) -> Floats:
        if isinstance(source, Margin) and not source.is_cells:
            return self._outer(source.axes)
        if isinstance(source, Matrix) and not source.is_dense:
            matrix = source.values
            rows = np.repeat(np.arange(source.count), np.diff(matrix.indptr))
            return np.bincount(rows, matrix.data * self.at(matrix.indices), source.count).astype(float)
        return super()._read(source)

    def _magnitude(self, source: Source) -> Floats:
        if isinstance(source, Matrix) and not source.is_dense:
            return self._read(Matrix(abs(source.values)))
        return super()._magnitude(source)


def multiply_out(layout: Layout, values: Floats | None, factors: Mapping[Axes, Floats]) -> Floats:
    """values × each factor spread over its margin, as a new array."""
    layout.require_storable()
    cells = np.empty(layout.size)
    view = layout.view(cells)
    parts = [] if values is None else [layout.view(values)]
    parts += [layout.spread(factor, axes) for axes, factor in factors.items()]
    parts += [np.ones(1)] * (2 - len(parts))

    def multiply(slab: slice) -> None:
        first, second, *others = (part[slab] if len(part) > 1 else part for part in parts)
        product = np.multiply(first, second, out=view[slab])
        for other in others:
            product *= other

    in_slabs(multiply, view.shape)
    return cells


@dataclass(frozen=True, eq=False)
class Answer:
    """What an engine returns: x = clip(q·exp(−Aᵀλ)), and λ.

    Each of `forcing` is a ray that proves some cells zero (see proof.py); the multipliers then belong to the
    program without those cells.
    """

    table: Table
    multipliers: Multipliers
    rule: str | None = None  # the closed form
    solver: str | None = None  # the conic solver
    steps: int = 0
    forcing: tuple[Multipliers, ...] = ()
    real: Answer | None = None  # for a table of whole numbers, the answer in real numbers
    zero_rows: Multipliers = ()  # 1 or −1 for each row whose multiplier is +∞ or −∞, and so 0 in `multipliers`

    def with_zero_rows(self) -> Answer:
        """The answer with its infinite multipliers moved into the mask."""
        if not any(np.isinf(rows).any() for rows in self.multipliers):
            return self
        mask = tuple(np.where(np.isinf(rows), np.sign(rows), 0.0) for rows in self.multipliers)
        finite = tuple(np.where(np.isinf(rows), 0.0, rows) for rows in self.multipliers)
        return replace(self, multipliers=finite, zero_rows=mask)
