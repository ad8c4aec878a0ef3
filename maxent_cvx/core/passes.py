"""What a pass over the cells takes along: the operators' sources, and the potential Aᵀλ in their terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.chunks import EVERYTHING, Chunk, Place
from maxent_cvx.core.divergence import Divergence
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.priors import Prior

SPREAD_APART = 8  # sparse matrices. More are stacked, since each would take a pass
SMALLER = 4  # times than the table

Readings = list[tuple[Place, Floats]]  # for each source: the rows that a chunk adds to, and what it adds


@dataclass(frozen=True, eq=False)
class Sources:
    """Operators to be read. On a chunk, `places` has the rows of the whole that each stands for."""

    operators: tuple[Operator, ...]
    places: tuple[Place, ...] = ()

    def on(self, chunk: Chunk) -> Sources:
        parts = [operator.on(chunk) for operator in self.operators]
        return Sources(tuple(part for _, part in parts), tuple(place for place, _ in parts))

    def placed(self, readings: Iterable[Floats]) -> Readings:
        return list(zip(self.places or [EVERYTHING] * len(self.operators), readings, strict=True))

    def gathered(self, chunks: Sequence[Readings]) -> list[Floats]:
        """Each operator's rows, from the readings of all chunks."""
        if len(chunks) == 1:
            return [rows for _, rows in chunks[0]]
        totals = [np.zeros(operator.rows) for operator in self.operators]
        for readings in chunks:
            for total, (place, rows) in zip(totals, readings, strict=True):
                total[place] += rows
        return totals


@dataclass(frozen=True, eq=False)
class Potential:
    """Σ sourceᵀ vector. It is infinite wherever the potential of the `zero_rows` is not 0."""

    terms: tuple[tuple[Operator, Floats], ...]
    zero_rows: Potential | None = None

    @staticmethod
    def of(operators: Iterable[Operator], multipliers: Iterable[Floats]) -> Potential:
        """Aᵀλ for operators end to end, with one term for each distinct source."""
        vectors: dict[Operator, Floats] = {}
        for operator, rows in zip(operators, multipliers, strict=True):
            for term in operator.terms if rows.any() else ():
                own = term.unmixed(rows)
                vectors[term.source] = vectors[term.source] + own if term.source in vectors else own
        written = [source for source in vectors if source.is_written_out]
        if len(written) > SPREAD_APART:
            vectors[written[0].stacked(written)[0]] = np.concatenate(
                [vectors.pop(source) for source in written]
            )
        return Potential(tuple(vectors.items()))

    def on(self, chunk: Chunk) -> Potential:
        parts = ((*source.on(chunk), vector) for source, vector in self.terms)
        return Potential(
            tuple((part, vector[place]) for place, part, vector in parts), chunk.of(self.zero_rows)
        )

    def cells(self, layout: Layout) -> Floats:
        """The finite part, in each cell."""
        if not layout.in_memory:
            return layout.on_chunks(Potential.cells, self, layout)  # type: ignore[attr-defined,no-any-return]
        shape = layout.view_shape
        total = reduce(np.add, self.spreads(layout, np.add)) if self.terms else np.zeros(shape)
        return np.ravel(total if total.shape == shape else np.broadcast_to(total, shape))

    def spreads(self, layout: Layout, combine: np.ufunc) -> list[Floats]:
        """Each term in a form that broadcasts to the table, with small ones combined while they stay small."""
        spreads: list[Floats] = []
        for own in sorted(
            (source.spread(rows, layout.view_shape) for source, rows in self.terms), key=np.size
        ):
            for k, other in enumerate(spreads):
                if SMALLER * np.broadcast(own, other).size <= layout.size:
                    spreads[k] = combine(other, own)
                    break
            else:
                spreads.append(own)
        return spreads

    def logs(
        self, layout: Layout, prior: Prior, divergence: Divergence, finite: Floats | None = None
    ) -> Floats:
        """ln q − φ·potential, as a new array. `finite` spares working out `cells` again."""
        logs = prior.log(layout.size)
        if self.terms:
            divergence.logs(logs, self.cells(layout) if finite is None else finite)
        if self.zero_rows is not None:
            push = self.zero_rows.cells(layout)
            logs[push > 0] = -np.inf
            logs[(push < 0) & (logs > -np.inf)] = np.inf
        return logs


def write_cells(
    layout: Layout, prior: Prior, out: Floats, divergence: Divergence, potential: Potential
) -> None:
    """The primal map, as work for `Prior.fill`."""
    divergence.cells(potential.logs(layout, prior, divergence), out)


def write_logs(
    layout: Layout, prior: Prior, out: Floats, divergence: Divergence, potential: Potential
) -> None:
    out[:] = potential.logs(layout, prior, divergence)


def multiply(layout: Layout, prior: Prior, factors: Potential, out: Floats | None = None) -> Floats:
    """The prior, without its own factor, times a factor for each row of some partitions."""
    parts = [] if prior.is_uniform else [prior.shaped(layout)]
    parts += factors.spreads(layout, np.multiply)
    first, second, *others = parts + [np.ones(1)] * (2 - len(parts))
    view = np.multiply(
        first, second, dtype=float, out=layout.view(np.empty(layout.size) if out is None else out)
    )
    for other in others:
        view *= other
    return np.ravel(view)
