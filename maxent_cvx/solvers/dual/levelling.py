"""Scaling steps for any rows, to bring those that are far off within reach of Newton's method.

Newton moves a logarithm by about 1 a step, however far it has to go. Here a row with positive part s⁺ and
negative part s⁻ goes straight to the τ with s⁺e^(−τ) − s⁻e^τ = bound, shared among the rows that meet in a cell.
That is generalised iterative scaling, and it never raises F.
"""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.program import Program
from maxent_cvx.solvers.dual.bounds import TINY, Bounds
from maxent_cvx.solvers.dual.stack import Stack

FAR = 0.7  # in logarithms: off by a factor of 2
MOST_TURNS = 8


def turns(program: Program) -> list[Bools]:
    """The rows that move together: each of the first few blocks, then all the others."""
    count = len(program.blocks)
    turn = np.repeat(np.minimum(np.arange(count), MOST_TURNS), [block.rows for block in program.blocks])
    return [turn == k for k in range(min(count, MOST_TURNS + 1))]


def levelling_step(
    stack: Stack, bounds: Bounds, rows: Bools, multipliers: Floats, values: Floats, magnitudes: Floats
) -> Floats | None:
    """A change of these rows' multipliers, or None if none of them is far off."""
    floor = np.where(magnitudes > np.abs(values), 1e-16 * magnitudes, 0.0) + TINY  # what cancelling may hide
    rising, falling = (np.maximum((magnitudes + sign * values) / 2, floor) for sign in (1, -1))
    to_high, to_low = (log_ratio(rising, falling, side) for side in (bounds.high, bounds.low))
    pressed = np.where(
        multipliers > 0, to_high, np.where(multipliers < 0, to_low, np.clip(0, to_high, to_low))
    )
    if not (rows & (np.abs(pressed) > FAR)).any():
        return None
    rows = rows & (pressed != 0)
    shares = rows / stack.largest
    shares /= max(stack.adjoint(shares, absolute=True).max(initial=0), 1.0)
    change = np.minimum(np.maximum(-multipliers, to_high * shares), to_low * shares)
    return np.where(rows, change, 0.0)


def log_ratio(rising: Floats, falling: Floats, bound: Floats) -> Floats:
    """τ, written without cancellation."""
    reach: Floats = np.log(np.abs(bound) + np.hypot(bound, 2 * np.sqrt(rising) * np.sqrt(falling)))
    return np.where(bound >= 0, np.log(2 * rising) - reach, reach - np.log(2 * falling))
