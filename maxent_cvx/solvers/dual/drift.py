"""An exact ray from multipliers that ran off while some cells died away.

The ray is the part of λ that leaves every living cell alone. Whoever uses it must check it (proof.py).
"""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import Program
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.dual.bounds import TINY, Bounds
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.linear import Equations
from maxent_cvx.solvers.dual.stack import Stack

DEAD = 1e-6  # a cell's share of the sums that it is in
REFINEMENTS = 3


def forcing_ray(program: Program, bounds: Bounds, multipliers: Floats, cells: Floats, clock: Clock) -> Floats:
    stack = Stack(program)
    shares = cells * stack.adjoint(1 / np.maximum(stack.magnitude(cells), TINY), absolute=True)
    hessian, equations = Hessian(stack, (shares > DEAD).astype(float)), Equations(stack, clock)
    free = ((bounds.low == bounds.high) | (multipliers != 0)) & (hessian.diagonal > 0)
    ray, ridge = multipliers.copy(), 1e-10 * hessian.diagonal + TINY
    for _ in range(REFINEMENTS):
        felt = stack.apply(hessian.curvature * stack.adjoint(ray))
        allowed = np.full(len(ray), 1e-6 * np.abs(felt).max(initial=0))
        ray -= equations.solve(hessian, ridge, free, felt, allowed)
    largest = np.abs(ray).max(initial=0)
    ray[np.abs(ray) < 1e-13 * largest] = 0
    return np.where(bounds.emptying > 0, 1e3 * largest, ray)
