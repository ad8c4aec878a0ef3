"""The dual objective's cell term and its gradient, each in one pass over the prior."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.divergence import Divergence
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.passes import Potential, Readings, Sources, write_cells, write_logs
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.solvers.dual.stack import Stack

ABSORBED_FROM = 100.0  # in logarithms. Past this, a potential's round-off would show at the finest tolerance


@dataclass(frozen=True, eq=False)
class Point:
    multipliers: Floats
    offset: Floats  # the part of them that the prior has not absorbed
    values: Floats  # A x
    conjugate: float  # D*(−Aᵀλ), less its constant
    total: float  # Σ x / φ
    magnitudes: Floats  # |A| x, here or at a point nearby
    squares: Floats | None  # Σ a² φ x, likewise, if cells have bounds. Otherwise the Hessian has it


class DualFunction:
    """It holds one array of the table's size: the curvature −dx/dp at the point that was last evaluated."""

    def __init__(self, program: Program, zero_rows: Bools) -> None:
        self.layout, self.prior, self.divergence = program.layout, program.prior, program.divergence
        self.stack, self._weight = Stack(program), program.weight
        self._zero_rows = self.stack.potential(zero_rows.astype(float)) if zero_rows.any() else None
        self._curvature: Any = None
        self._last: Point | None = None

    def at(self, multipliers: Floats, offset: Floats, near: Point | None = None) -> Point:
        """Sizes only weigh the rows, so those of a point `near` by serve."""
        stack = self.stack
        sized = None if near else stack.size_sources
        pieces = self.divergence, self._potential(offset), stack.sources, sized, stack.has_own_sizes
        self._curvature, chunks = self.prior.fill(
            self.layout, _evaluate, *pieces, weight=self._weight, into=self._curvature
        )
        conjugates, totals, values, magnitudes, squares = zip(*chunks, strict=True)
        self._last = Point(
            multipliers,
            offset,
            stack.values(stack.sources.gathered(values)),
            sum(conjugates),
            sum(totals),
            near.magnitudes if near else stack.magnitudes(stack.size_sources.gathered(magnitudes)),
            near.squares
            if near
            else stack.squares(stack.size_sources.gathered(squares))
            if squares[0]
            else None,
        )
        return self._last

    def moved(self, point: Point, step: Floats, *, is_near: bool = False) -> Point:
        return self.at(point.multipliers + step, point.offset + step, point if is_near else None)

    def curvature(self, point: Point) -> Floats:
        """The array is written over by the next evaluation."""
        if self._last is None or self._last.offset is not point.offset:
            self.at(point.multipliers, point.offset, point)
        return self._curvature  # type: ignore[no-any-return]

    def absorbed(self, point: Point, typical: Floats) -> Point:
        """The point with its offset taken into the prior, if that is so large that it would lose digits."""
        if not np.abs(point.offset * typical).max(initial=0) > ABSORBED_FROM:
            return point
        self.prior, self._zero_rows = self.prior.derived(self.logs(point), is_log=True), None
        point = replace(point, offset=np.zeros(len(point.offset)))
        self._last = point if self._last is not None and self._last.multipliers is point.multipliers else None
        return point

    def logs(self, point: Point) -> Floats:
        pieces = self.divergence, self._potential(point.offset)
        logs: Floats = self.prior.fill(self.layout, write_logs, *pieces, weight=self._weight)[0]
        return logs

    def table(self, point: Point) -> Table:
        """It takes over the curvature's array."""
        if self.divergence.is_bounded or self.divergence.dispersion is not None:
            pieces = self.divergence, self._potential(point.offset)
            cells = self.prior.fill(
                self.layout, write_cells, *pieces, weight=self._weight, into=self._curvature
            )[0]
        else:
            cells = self.curvature(point)
        self._curvature = self._last = None
        return CellTable(self.layout, cells)

    def reach(self, potential: Potential) -> float:
        """The largest change that a potential makes to the logarithm of a cell."""
        return max(self.prior.map(self.layout, _reach, self.divergence, potential, weight=self._weight))

    def above_tangent(self, old: Point, new: Point) -> float:
        """How far D* at the new point lies above its tangent at the old one, summed without cancellation."""
        potentials = self._potential(old.offset), self.stack.potential(new.offset - old.offset)
        return sum(
            self.prior.map(self.layout, _above_tangent, self.divergence, *potentials, weight=self._weight)
        )

    def _potential(self, offset: Floats) -> Potential:
        return Potential(self.stack.potential(offset).terms, self._zero_rows)


def _evaluate(
    layout: Layout,
    prior: Prior,
    out: Floats,
    divergence: Divergence,
    potential: Potential,
    sources: Sources,
    sized: Sources | None,
    has_own_sizes: bool,
) -> tuple[float, float, Readings, Readings, Readings]:
    cells, conjugate, total = divergence.response(potential.logs(layout, prior, divergence), out)
    values = [source.apply(cells) for source in sources.operators]
    if sized is None:
        return conjugate, total, sources.placed(values), [], []
    magnitudes = (
        value if has_own_sizes and source.nonnegative else source.magnitude(cells)
        for source, value in zip(sized.operators, values, strict=True)
    )
    squares: Readings = []
    if divergence.is_bounded:
        weighted = cells if divergence.dispersion is None else cells * divergence.dispersion
        squares = sized.placed(source.squares(weighted) for source in sized.operators)
    return conjugate, total, sources.placed(values), sized.placed(magnitudes), squares


def _reach(layout: Layout, prior: Prior, divergence: Divergence, potential: Potential) -> float:
    shift = (
        potential.cells(layout)
        if divergence.dispersion is None
        else divergence.dispersion * potential.cells(layout)
    )
    return float(max(shift.max(initial=0), -shift.min(initial=0)))


def _above_tangent(
    layout: Layout, prior: Prior, divergence: Divergence, old: Potential, step: Potential
) -> float:
    logs = old.logs(layout, prior, divergence)
    shift = divergence.logs(np.zeros(layout.size), step.cells(layout))
    before, after = divergence.cells(logs), divergence.cells(logs + shift)
    moved = np.log(after / before)
    curved = np.where(np.abs(moved) < 1e-4, before * moved**2 / 2, after - before - before * moved)
    beyond = (logs + shift - np.log(after)) * (after != np.exp(logs + shift))
    terms = np.where(
        (before > 0) & (after > 0), curved + (after - before) * beyond, after - before * (1 + shift)
    )
    return float((terms if divergence.dispersion is None else terms / divergence.dispersion).sum())
