"""Piecewise polynomials, which stand in for functions that are slow to evaluate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from maxent_cvx.arrays import Floats, Ints

DEGREE = 8
_KNOTS = chebyshev.chebpts2(DEGREE + 1) * (1 - 1e-11)  # just inside: a function may jump at an edge
_TO_POWERS = np.linalg.inv(np.vander(_KNOTS))
_TO_LAST_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(_KNOTS, DEGREE))[-2:]


def _knots(low: Floats, high: Floats) -> Floats:
    """Where to evaluate a function on each piece: a row for each."""
    return low[:, None] + (high - low)[:, None] * (_KNOTS + 1) / 2


def _roughness(values: Floats) -> Floats:
    """An estimate of the interpolation error on each piece, from the values at its knots."""
    return np.asarray(np.abs(values @ _TO_LAST_CHEBYSHEV.T).max(axis=1))


def interval_of(starts: Floats, points: Floats) -> Ints:
    """The interval that holds each point, given where each starts. The outer two have no end."""
    return np.searchsorted(starts[1:], points, side="right")


@dataclass(frozen=True, eq=False)
class Piecewise:
    """A polynomial on each interval, held constant beyond the ends."""

    low: Floats
    slope: Floats  # maps a piece to [0, 2]
    powers: Floats

    @classmethod
    def fitted(
        cls,
        function: Callable[[Floats], Floats],
        low: Floats,
        high: Floats,
        allowed: Callable[[Floats, Floats, Floats], Floats],
        most: int,
    ) -> Piecewise:
        """Halve pieces until their error is within `allowed(low, high, values)`, or there are `most`."""
        done: list[tuple[Floats, Floats, Floats]] = []
        count = len(low)
        for level in range(40):
            values = function(_knots(low, high))
            excess = (_roughness(values) - 1e-14 * np.abs(values).max(axis=1)) / allowed(low, high, values)
            rough = (excess > 1) & (level < 39)
            rough[np.argsort(-excess)[max(most - count, 0) :]] = False
            done.append((low[~rough], high[~rough], values[~rough]))
            if not rough.any():
                break
            count, middle = count + int(rough.sum()), (low[rough] + high[rough]) / 2
            low, high = np.append(low[rough], middle), np.append(middle, high[rough])
        low, high, values = map(np.concatenate, zip(*done, strict=True))
        order = np.lexsort((high, low))
        return cls._through(low[order], high[order], values[order])

    @classmethod
    def _through(cls, low: Floats, high: Floats, values: Floats) -> Piecewise:
        width = high - low
        slope = np.divide(2, width, out=np.zeros_like(width), where=width > 1e-300)
        middle = values[:, DEGREE // 2]
        powers = _TO_POWERS @ (values.T - middle)
        powers[-1] += middle
        return cls(low, slope, powers)

    def __call__(self, points: Floats) -> Floats:
        piece = interval_of(self.low, points)
        local = np.clip((points - self.low.take(piece)) * self.slope.take(piece) - 1, -1, 1)
        result = self.powers[0].take(piece)
        for row in self.powers[1:]:
            result *= local
            result += row.take(piece)
        return np.asarray(result)
