"""An exact ray from multipliers that ran off while some cells died away, or came to rest at a bound.

The ray is the part of λ that leaves every living cell alone. Whoever uses it must check it (proof.py).
"""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.program import Program
from maxent_cvx.core.tolerances import DEAD, LAST_TOLERANCE, RIDGE, TINY
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.newton_system import NewtonSystem
from maxent_cvx.solvers.dual.stack import Stack

REFINEMENTS = 3


def forcing_ray(
    program: Program, bounds: RowBounds, multipliers: Floats, cells: Floats, clock: Clock
) -> Floats:
    stack = Stack(program)
    shares = cells * stack.absolute_potential(1 / np.maximum(stack.magnitude(cells), TINY)).cells(
        stack.layout
    )
    movable = ((bounds.low == bounds.high) | (multipliers != 0)) & (program.sds == 0)
    ray = null_part(stack, multipliers * movable, movable, shares > DEAD, clock)
    return np.where(bounds.zero_rows, 1e3 * np.abs(ray).max(initial=0), ray)


def null_part(stack: Stack, multipliers: Floats, movable: Bools, living: Bools, clock: Clock) -> Floats:
    """The multipliers less the change of the movable ones that takes their potential off the living cells."""
    hessian, system = Hessian(stack, living.astype(float)), NewtonSystem(stack, clock)
    free = movable & (hessian.diagonal > 0)
    ray = multipliers.copy()
    ridge = RIDGE * hessian.diagonal + TINY
    for _ in range(REFINEMENTS):
        felt = stack.apply(living * stack.potential(ray).cells(stack.layout))
        ray -= system.solve(hessian, ridge, free, felt, np.full(len(ray), DEAD * np.abs(felt).max(initial=0)))
    ray[np.abs(ray * stack.largest) < LAST_TOLERANCE * np.abs(multipliers * stack.largest).max(initial=0)] = 0
    return ray
