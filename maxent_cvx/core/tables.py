"""Answers: a table, stored cell by cell or as factors, with the multipliers that prove it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.layout import Axes, FullLayout, Layout, ListLayout, crossed
from maxent_cvx.core.operators import Groups, Margin, Operator
from maxent_cvx.core.passes import Potential, Readings, Sources, multiply
from maxent_cvx.core.priors import Prior, UniformPrior
from maxent_cvx.core.program import Multipliers


class Table(ABC):
    """The stored cells of a table, and any sums of them."""

    layout: Layout
    # Where this is set, the table is `prior`, without its own factor, times a factor on each of these margins.
    factors: Mapping[Axes, Floats] | None = None
    prior: Prior = UniformPrior()

    @property
    @abstractmethod
    def cells(self) -> Floats: ...

    @cached_property
    def _readings(self) -> dict[Operator, Floats]:
        return {}

    @cached_property
    def _magnitudes(self) -> dict[Operator, Floats]:
        return {}

    @property
    def total(self) -> float:
        known = next((sums for source, sums in self._readings.items() if source.is_partition), None)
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
        first, *others = (term.absolute_mix.mixed(self._magnitude(term.source)) for term in operator.terms)
        return sum(others, first)

    def block_sums(self, axes: Axes, steps: Sequence[int]) -> Floats:
        """The margin on these axes, summed in runs of steps[k] labels."""
        layout, lengths = self.layout, [self.layout.shape[axis] for axis in axes]
        shape = [math.ceil(length / step) for length, step in zip(lengths, steps, strict=True)]
        if not layout.in_memory:
            runs = [layout.expand(np.arange(lengths[k]) // steps[k], (axis,)) for k, axis in enumerate(axes)]
            return self._read(Groups(crossed(runs, shape), math.prod(shape))).reshape(shape)
        if isinstance(layout, ListLayout):
            blocks = [layout.stored[axis] // step for axis, step in zip(axes, steps, strict=True)]
            codes = np.ravel_multi_index(blocks, shape)
            return np.bincount(codes, self.cells, math.prod(shape)).astype(float).reshape(shape)
        sums = self._read(Margin(layout, axes)).reshape(lengths)
        for side in reversed(range(len(axes))):
            sums = np.add.reduceat(sums, np.arange(0, lengths[side], steps[side]), axis=side)
        return sums

    def signed(self, signs: Floats | None) -> Table:
        """A program's table holds sizes, and the user's has their signs. Adding 0 turns −0 into 0."""
        return self if signs is None else CellTable(self.layout, self.cells * signs + 0.0)

    def unread(self, sources: Iterable[Operator]) -> Sources:
        return Sources(tuple(source for source in dict.fromkeys(sources) if source not in self._readings))

    def remember(self, sources: Sources, chunks: Iterable[tuple[Readings, Readings]]) -> None:
        """Keep what `measure` read in a pass over the cells."""
        for kept, readings in zip((self._readings, self._magnitudes), zip(*chunks, strict=True), strict=True):
            kept.update(zip(sources.operators, sources.gathered(readings), strict=True))

    def _remembered(self, source: Operator) -> Floats:
        if source not in self._readings:
            self._readings[source] = self._read(source)
        return self._readings[source]

    def _magnitude(self, source: Operator) -> Floats:
        if source not in self._magnitudes:
            self._magnitudes[source] = self._remembered(source) if source.nonnegative else self._sizes(source)
        return self._magnitudes[source]

    def _read(self, source: Operator) -> Floats:
        return self.layout.apply(source, self.cells)

    def _sizes(self, source: Operator) -> Floats:
        return source.magnitude(self.cells) if self.layout.in_memory else self._read(source.absolute())


def measure(sources: Sources, cells: Floats) -> tuple[Readings, Readings]:
    """A x and |A| x on a chunk."""
    values = [source.apply(cells) for source in sources.operators]
    pairs = zip(sources.operators, values, strict=True)
    return sources.placed(values), sources.placed(
        v if s.nonnegative else s.magnitude(cells) for s, v in pairs
    )


class CellTable(Table):
    def __init__(self, layout: Layout, cells: Floats) -> None:
        self.layout, self._cells = layout, cells

    @property
    def cells(self) -> Floats:
        return self._cells


class ScaledTable(Table):
    """One pass writes its cells and sums them. The certificate asks for that before a borrowed prior can change."""

    factors: Mapping[Axes, Floats]

    def __init__(self, layout: Layout, prior: Prior, factors: Mapping[Axes, Floats]) -> None:
        self.layout, self.prior, self.factors = layout, prior, factors

    @cached_property
    def cells(self) -> Floats:
        terms = tuple((Margin(self.layout, axes), factor) for axes, factor in self.factors.items())
        margins = Sources(tuple(margin for margin, _ in terms if not margin.is_cells))
        with np.errstate(all="ignore"):  # the certificate sees any overflow
            cells, chunks = self.prior.fill(self.layout, _write_and_measure, Potential(terms), margins)
        self.remember(margins, chunks)
        return cells  # type: ignore[no-any-return]

    def _read(self, source: Operator) -> Floats:
        cells = self.cells
        return self._readings[source] if source in self._readings else self.layout.apply(source, cells)


def _write_and_measure(
    layout: Layout, prior: Prior, out: Floats, factors: Potential, margins: Sources
) -> tuple[Readings, Readings]:
    return measure(margins, multiply(layout, prior, factors, out))


class ProductTable(Table):
    """The outer product of a vector for each axis. Its cells are built on first use."""

    def __init__(self, layout: FullLayout, vectors: list[Floats]) -> None:
        self.layout, self.vectors = layout, vectors
        self.factors = {(axis,): vector for axis, vector in enumerate(vectors)}

    @cached_property
    def cells(self) -> Floats:
        return self._outer(self.layout.all_axes, self.vectors).ravel()

    def at(self, positions: Ints) -> Floats:
        parts = [vector[k] for vector, k in zip(self.vectors, self.layout.coords(positions), strict=True)]
        return np.asarray(math.prod(parts))

    def block_sums(self, axes: Axes, steps: Sequence[int]) -> Floats:
        vectors = list(self.vectors)
        for axis, step in zip(axes, steps, strict=True):
            vectors[axis] = np.add.reduceat(vectors[axis], np.arange(0, len(vectors[axis]), step))
        return self._outer(axes, vectors)

    @staticmethod
    def _outer(axes: Axes, vectors: list[Floats]) -> Floats:
        FullLayout(tuple(len(vectors[axis]) for axis in axes)).require_storable()
        rest = np.array(math.prod(v.sum() for axis, v in enumerate(vectors) if axis not in axes), float)
        return np.asarray(reduce(np.multiply.outer, [vectors[axis] for axis in axes], rest))

    def _read(self, source: Operator) -> Floats:
        if source.axes is not None and not source.is_cells:
            return self._outer(source.axes, self.vectors).ravel()
        if source.is_written_out:
            matrix = source.matrix()
            rows = np.repeat(np.arange(source.rows), np.diff(matrix.indptr))
            return np.bincount(rows, matrix.data * self.at(matrix.indices), source.rows).astype(float)
        return super()._read(source)

    def _sizes(self, source: Operator) -> Floats:
        return self._read(source.absolute())


@dataclass(frozen=True, eq=False)
class Answer:
    """What a solver returns: x = clip(q·exp(−φ Aᵀλ)), and λ.

    Each of `forcing` is a ray that proves some cells to be at a bound (see proof.py); the multipliers then belong
    to the program with those cells fixed.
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
