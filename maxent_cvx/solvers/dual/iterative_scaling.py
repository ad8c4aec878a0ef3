"""The scaling step for any rows.

A row with positive part s⁺ and negative part s⁻ meets its bound at the τ with s⁺e^(−τ) − s⁻e^τ = bound. Rows that
share no cell can each take all of it, as in RAS and GRAS. Rows that meet in a cell share it: that is generalised
iterative scaling, and it never raises F. It brings rows that are far off within reach of Newton's method, which
moves a logarithm by about 1 a step however far it has to go.
"""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.program import Program
from maxent_cvx.core.tolerances import EPSILON, TINY
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.dual_function import DualFunction, Point

FAR = 0.7  # in logarithms: off by a factor of 2
MOST_TURNS = 8


def scaling_step(
    multipliers: Floats, rising: Floats, falling: Floats | None, low: Floats, high: Floats
) -> Floats:
    """The change that brings each row within its bounds, and takes the multiplier of a slack one to exactly 0."""
    to_high = _log_ratio(rising, falling, high)
    return (
        to_high
        if low is high
        else np.minimum(np.maximum(-multipliers, to_high), _log_ratio(rising, falling, low))
    )


def generalised_sweep(function: DualFunction, bounds: RowBounds, point: Point, movable: Bools) -> Point:
    """A step for each block in turn that has a row far off. It is the same point if none has."""
    for turn in _turns(function.stack.program):
        multipliers, values, magnitudes = point.multipliers, point.values, point.magnitudes
        hidden = np.where(magnitudes > np.abs(values), EPSILON / 2 * magnitudes, 0.0) + TINY  # by cancelling
        rising, falling = (np.maximum((magnitudes + sign * values) / 2, hidden) for sign in (1, -1))
        to_high, to_low = (_log_ratio(rising, falling, side) for side in (bounds.high, bounds.low))
        wanted = np.where(
            multipliers > 0, to_high, np.where(multipliers < 0, to_low, np.clip(0, to_high, to_low))
        )
        if (turn & movable & (np.abs(wanted) > FAR)).any():
            rows = turn & movable & (wanted != 0)
            shares = rows / function.stack.largest
            shares /= function.reach(function.stack.absolute_potential(shares)) or 1.0
            change = np.minimum(np.maximum(-multipliers, to_high * shares), to_low * shares)
            point = function.moved(point, np.where(rows, change, 0.0))
    return point


def _turns(program: Program) -> list[Bools]:
    """The rows that move together: each of the first few blocks, then all the others."""
    count = len(program.blocks)
    turn = np.repeat(np.minimum(np.arange(count), MOST_TURNS), [block.rows for block in program.blocks])
    return [turn == k for k in range(min(count, MOST_TURNS + 1))]


def _log_ratio(rising: Floats, falling: Floats | None, bound: Floats) -> Floats:
    """τ, written without cancellation."""
    if falling is None:
        return np.asarray(np.log(rising / np.maximum(bound, 0)))
    reach: Floats = np.log(np.abs(bound) + np.hypot(bound, 2 * np.sqrt(rising) * np.sqrt(falling)))
    return np.where(bound >= 0, np.log(2 * rising) - reach, reach - np.log(2 * falling))
