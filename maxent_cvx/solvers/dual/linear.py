"""The Newton equations on some of the rows: by Cholesky for few, by conjugate gradients for many."""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.operators import Matrix
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.dual.factorising import Solve, band_solver, dense_solver
from maxent_cvx.solvers.dual.hessian import Hessian, is_sparse
from maxent_cvx.solvers.dual.stack import Stack

ALWAYS_DIRECT_UP_TO = 120  # rows
DIRECT_UP_TO = 7_000
MOST_ITERATIONS = 1_000


class Equations:
    """Conjugate gradients get the time that a factorisation would take. A factorisation preconditions later ones."""

    def __init__(self, stack: Stack, clock: Clock) -> None:
        self._stack, self._clock = stack, clock
        self._budget = _affordable_iterations(stack)
        self._factored: tuple[Bools, Solve] | None = None
        self._can_factorise = True

    def solve(self, hessian: Hessian, ridge: Floats, free: Bools, given: Floats, allowed: Floats) -> Floats:
        """p, with (H + ridge)·p = given on the free rows to within `allowed`, and 0 on the others."""
        count = self._stack.count
        if not free.any():
            return np.zeros(count)
        if count > ALWAYS_DIRECT_UP_TO and (self._factored is None or (self._factored[0] == free).all()):
            inverse = np.where(free, 1 / (hessian.diagonal + ridge), 0.0)
            precondition = self._factored[1] if self._factored else inverse.__mul__
            budget = min(self._budget // 3, 30) if self._factored else self._budget
            found, met = self._iterate(
                lambda p: (hessian.times(p) + ridge * p) * free, precondition, given * free, allowed, budget
            )
            if met or not self._can_factorise:
                return found
        if count <= DIRECT_UP_TO:
            solve: Solve | None = dense_solver(hessian.dense, ridge, free)
        else:
            solve = band_solver(hessian.written_out(), ridge, free) if hessian.is_thin() else None
        if solve is None:
            self._factored, self._can_factorise, self._budget = None, False, MOST_ITERATIONS
            return self.solve(hessian, ridge, free, given, allowed)
        self._factored = (free.copy(), solve)
        return solve(given)

    def _iterate(
        self, times: Solve, precondition: Solve, left: Floats, allowed: Floats, budget: int
    ) -> tuple[Floats, bool]:
        found, direction = np.zeros(len(left)), precondition(left)
        energy = float(left @ direction)
        for _ in range(budget):
            self._clock.check()
            pushed = times(direction)
            curvature = float(direction @ pushed)
            if not curvature > 0:
                break
            found += energy / curvature * direction
            left = left - energy / curvature * pushed
            if (np.abs(left) <= allowed).all():
                return found, True
            eased = precondition(left)
            energy, last = float(left @ eased), energy
            direction = eased + energy / last * direction
        return found, False


def _affordable_iterations(stack: Stack) -> int:
    """From rough costs in nanoseconds; only their ratio matters."""
    if not ALWAYS_DIRECT_UP_TO < stack.count <= DIRECT_UP_TO:
        return 200
    rows, cells = stack.count, stack.layout.size
    entries = sum(p.source.values.nnz for p in stack.parts if isinstance(p.source, Matrix) and is_sparse(p))
    direct = rows**3 / 50 + 15 * rows**2 + 40 * entries
    iteration = 30_000 * len(stack.parts) + (3 * entries + 3 * cells if entries else min(cells, rows**2))
    return int(min(max(direct / iteration, 6), MOST_ITERATIONS))
