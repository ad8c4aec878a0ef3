"""A table as independent slices, in each of which the answer is a product of one factor for each margin."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.tolerances import AGREEING, ROUNDING
from maxent_cvx.solvers.analytic.facts import Facts, finest
from maxent_cvx.solvers.analytic.filling import water_filled
from maxent_cvx.solvers.control import Declined

NOT_BINDING = Declined("the closed form needs bounds to bind that do not")


@dataclass(frozen=True)
class Slicing:
    """There is a slice for each entry of the `common` axes. The `sides` share out the other axes."""

    shape: tuple[int, ...]
    common: Axes
    sides: tuple[Axes, ...]

    def stacked(self, flat: Any, *sides: Axes) -> Any:
        """A margin with the slices along the first dimension, and a further dimension for each side."""
        order = sum(sides, self.common)
        turned = self._turned(flat, sorted(order), order)
        return turned.reshape([math.prod([self.shape[a] for a in part]) for part in (self.common, *sides)])

    def flat(self, stacked: Any, *sides: Axes) -> Any:
        """The inverse of `stacked`."""
        order = sum(sides, self.common)
        return self._turned(stacked, order, sorted(order)).ravel()

    def margins(self) -> Iterator[tuple[Axes, Axes]]:
        """Each side with the axes of its margin. Last comes the side (), whose margin is the slices' totals."""
        return ((side, tuple(sorted(self.common + side))) for side in (*self.sides, ()))

    def by_margin(self, stacked: Sequence[Floats]) -> dict[Axes, Floats]:
        """An array for each of the first few sides, as a vector for each of their margins."""
        pairs = zip(self.margins(), stacked, strict=False)
        return {axes: self.flat(values, side) for (side, axes), values in pairs}

    def _turned(self, values: Any, axes: Sequence[int], order: Sequence[int]) -> Any:
        return values.reshape([self.shape[axis] for axis in axes]).transpose([axes.index(a) for a in order])


def slicings(facts: Facts) -> Iterator[Slicing]:
    """The ways to slice in which margins each fall on one side. The first has one slice, and a side for each axis."""
    layout, margins = facts.program.layout, [axes for axes in facts.margins if axes]
    yield Slicing(layout.shape, (), tuple((axis,) for axis in layout.all_axes))
    if max(map(len, margins), default=0) < 2:
        return
    shared = [set.intersection(*map(set, some)) for some in (finest(margins), margins)]
    for common in dict.fromkeys([*(tuple(sorted(axes)) for axes in shared), ()]):
        sides = finest(tuple(a for a in axes if a not in common) for axes in margins)
        used = sum(sides, common)
        if len(set(used)) == len(used) and all(sides):
            free = [(axis,) for axis in layout.all_axes if axis not in used]
            yield Slicing(layout.shape, common, tuple(sorted(sides + free)))


class FilledMargins:
    """The water-fill of each slice's largest total, in each side's bounds. The lists follow `Slicing.margins`.

    `taken` is what fixed cells have used of each margin.
    """

    def __init__(self, facts: Facts, slicing: Slicing, taken: Sequence[Floats] = ()) -> None:
        bounds = [[slicing.stacked(b, side) for b in facts.bounds(axes)] for side, axes in slicing.margins()]
        for k, part in enumerate(taken):
            bounds[k] = [np.where(end - part > ROUNDING / 2 * part, end - part, 0.0) for end in bounds[k]]
        self.low, self.high = zip(*bounds, strict=True)
        self.totals = reduce(np.minimum, (high.sum(axis=1) for high in self.high))
        self.sums = [*(water_filled(self.totals, *ends) for ends in bounds[:-1]), self.totals[:, None]]

    def levelled(self, factors: Sequence[Floats], log_prior: float) -> list[Floats] | None:
        """λ with Π factors = q·exp(−Σ λ) and the signs that the bounds allow, or None if there is none.

        Each factor's λ is a level less its logarithm, and a slice's levels add up to ln q. An entry that could
        fall needs λ ≥ 0 and one that could rise needs λ ≤ 0, which leaves each level an interval.
        """
        sides, levels = [], []
        for factor, sums, low, high in zip(factors, self.sums, self.low, self.high, strict=True):
            log, loose = np.log(factor), low < high
            falls, rises = loose & (sums > low * (1 + ROUNDING)), loose & (sums < high * (1 - ROUNDING))
            floor = log.max(axis=1, where=falls, initial=-np.inf)
            ceiling = log.min(axis=1, where=rises & (factor > 0), initial=np.inf)
            if (floor > ceiling + AGREEING).any():
                return None
            sides.append((log, falls, rises, floor, ceiling))
            levels.append(np.minimum(np.where(factor.any(axis=1), log.max(axis=1), 0.0), ceiling))
        missing, found = log_prior - sum(levels), []
        for start, (log, falls, rises, floor, ceiling) in zip(levels, sides, strict=True):
            level = np.minimum(np.maximum(start + missing, floor), ceiling)
            missing, multipliers = missing - (level - start), level[:, None] - log
            found.append(np.where(np.where(multipliers > 0, rises, falls), 0.0, multipliers))
        return found if np.abs(missing).max() <= AGREEING else None
