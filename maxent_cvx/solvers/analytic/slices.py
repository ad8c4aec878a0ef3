"""A table as independent slices, in each of which the answer is a product of one factor for each margin."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.tolerances import AGREEING, ROUNDING
from maxent_cvx.solvers.analytic.facts import Facts, finest
from maxent_cvx.solvers.analytic.filling import CONFLICT, UNBOUNDED
from maxent_cvx.solvers.control import Declined

NOT_BINDING = Declined("the closed form needs bounds to bind that do not")


@dataclass(frozen=True)
class Slicing:
    """There is a slice for each entry of the `common` axes. The `sides` share out the other axes."""

    shape: tuple[int, ...]
    common: Axes
    sides: tuple[Axes, ...]

    def margin(self, *sides: Axes) -> Axes:
        return tuple(sorted(self._order(sides)))

    def stacked(self, flat: Any, *sides: Axes) -> Any:
        """A margin with the slices along the first dimension, and a further dimension for each side."""
        axes = self.margin(*sides)
        turned = flat.reshape([self.shape[axis] for axis in axes]).transpose(
            [axes.index(axis) for axis in self._order(sides)]
        )
        return turned.reshape([math.prod([self.shape[a] for a in part]) for part in (self.common, *sides)])

    def flat(self, stacked: Any, *sides: Axes) -> Any:
        """The inverse of `stacked`."""
        order = self._order(sides)
        return stacked.reshape([self.shape[axis] for axis in order]).transpose(np.argsort(order)).ravel()

    def _order(self, sides: tuple[Axes, ...]) -> Axes:
        return sum(sides, self.common)


@dataclass(frozen=True, eq=False)
class MarginBounds:
    """The bounds on one side's margin, with a row for each slice. The side () is the slice's total."""

    side: Axes
    low: Floats
    high: Floats

    def at_low(self, sums: Floats) -> Bools:
        return np.asarray((self.low == self.high) | (sums <= self.low * (1 + ROUNDING)))

    def at_high(self, sums: Floats) -> Bools:
        return np.asarray((self.low == self.high) | (sums >= self.high * (1 - ROUNDING)))


@dataclass(frozen=True, eq=False)
class MarginFactor:
    """One factor of the answer, and the sums that the answer has on that margin."""

    limits: MarginBounds
    sums: Floats
    values: Floats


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


def read_limits(facts: Facts, slicing: Slicing) -> list[MarginBounds]:
    """For each side, and last for the total."""
    return [
        MarginBounds(side, *(slicing.stacked(bound, side) for bound in facts.bounds(slicing.margin(side))))
        for side in (*slicing.sides, ())
    ]


def largest_totals(limits: list[MarginBounds]) -> Floats | Declined:
    """The most that each slice can hold."""
    with np.errstate(over="ignore"):  # bounds that add up to more than a float holds limit nothing
        most: Floats = np.min([each.high.sum(axis=1) for each in limits], axis=0)
    least = np.max([each.low.sum(axis=1) for each in limits], axis=0)
    if (least > most * (1 + AGREEING)).any() or any((each.high < 0).any() for each in limits):
        return CONFLICT
    return most if np.isfinite(most).all() else UNBOUNDED


def margin_multipliers(
    slicing: Slicing, factors: list[MarginFactor], log_prior: float
) -> dict[Axes, Floats] | None:
    """λ with Π factors = q·exp(−Σ λ) and the signs that the bounds allow, or None if there is none.

    Each factor's λ is a level less its logarithm, and a slice's levels add up to ln q. An entry that could
    fall needs λ ≥ 0 and one that could rise needs λ ≤ 0, which leaves each level an interval.
    """
    logs, intervals, levels = [], [], []
    for factor in factors:
        live, limits = factor.values > 0, factor.limits
        log = np.log(factor.values, out=np.zeros(live.shape), where=live)
        floor = np.where(live & ~limits.at_low(factor.sums), log, -np.inf).max(axis=1)
        ceiling = np.where(live & ~limits.at_high(factor.sums), log, np.inf).min(axis=1)
        if (floor > ceiling + AGREEING).any():
            return None
        logs.append(log)
        intervals.append((floor, ceiling))
        levels.append(np.clip(log.max(axis=1), floor, ceiling))
    for k, interval in enumerate(intervals):
        levels[k] = np.clip(levels[k] + log_prior - sum(levels), *interval)
    if np.abs(log_prior - sum(levels)).max() > AGREEING:
        return None
    found = {}
    for factor, log, level in zip(factors, logs, levels, strict=True):
        limits, sums = factor.limits, factor.sums
        multipliers = np.where(factor.values > 0, level[:, None] - log, np.inf)
        allowed = np.where(multipliers > 0, limits.at_high(sums), limits.at_low(sums))
        found[slicing.margin(limits.side)] = slicing.flat(np.where(allowed, multipliers, 0.0), limits.side)
    return found
