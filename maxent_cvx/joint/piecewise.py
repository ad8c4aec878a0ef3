"""Piecewise polynomials, which stand in for functions that are slow to evaluate."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from maxent_cvx.arrays import Floats, Ints

_DEGREE = 8
_KNOTS = (1 + chebyshev.chebpts2(_DEGREE + 1) * (1 - 1e-11)) / 2  # inside [0, 1]: an edge may hold a jump
_POWERS = np.vander(_KNOTS)
_TO_LAST_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * _KNOTS - 1, _DEGREE))[-2:]


def interval_of(starts: Floats, points: Floats) -> Ints:
    """The interval that holds each point, given where each starts. The outer two have no end."""
    return np.searchsorted(starts[1:], points, side="right")


def interpolant(
    function: Callable[[Floats], Floats], low: Floats, high: Floats, allowed: Callable[..., Any], most: int
) -> Any:
    """A `PPoly`. Pieces are halved until their error is within `allowed(low, high, values)`, or there are `most`."""
    from scipy.interpolate import PPoly

    done, count = [], len(low)
    for level in range(40):
        values = function(low[:, None] + (high - low)[:, None] * _KNOTS)
        error = np.abs(values @ _TO_LAST_CHEBYSHEV.T).max(axis=1) - 1e-14 * np.abs(values).max(axis=1)
        excess = error / allowed(low, high, values)
        rough = (excess > 1) & (level < 39)
        rough[np.argsort(-excess)[max(most - count, 0) :]] = False
        done.append(np.column_stack([low, high, values])[~rough])
        if not rough.any():
            break
        count, middle = count + int(rough.sum()), (low[rough] + high[rough]) / 2
        low, high = np.append(low[rough], middle), np.append(middle, high[rough])
    pieces = np.concatenate(done)
    pieces = pieces[np.lexsort((pieces[:, 1], pieces[:, 0]))].T
    low = pieces[0]
    high = pieces[1]
    first = pieces[2]
    rises = pieces[2:] - pieces[2]
    powers = np.linalg.solve(_POWERS, rises) / np.vander(np.maximum(high - low, 1e-20), _DEGREE + 1).T
    powers[-1] += first
    return PPoly(powers, np.append(low, high[-1]))
