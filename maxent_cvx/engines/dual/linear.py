"""The Newton equations on some of the rows: by Cholesky for few, by conjugate gradients for many."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.engines.control import Clock
from maxent_cvx.engines.dual.hessian import Hessian, is_sparse
from maxent_cvx.engines.dual.stack import Stack
from maxent_cvx.program.operators import Matrix

ALWAYS_DIRECT_UP_TO = 120  # rows
DIRECT_UP_TO = 7_000
MOST_ITERATIONS = 1_000

Solve = Callable[[Floats], Floats]


class Equations:
    """Conjugate gradients get the time that a factorisation would take. A factorisation preconditions later ones."""

    def __init__(self, stack: Stack, clock: Clock) -> None:
        self._stack, self._clock = stack, clock
        self._budget = _affordable_iterations(stack)
        self._factored: tuple[Bools, Solve] | None = None

    def solve(self, hessian: Hessian, ridge: Floats, free: Bools, given: Floats, allowed: Floats) -> Floats:
        """p, with (H + ridge)·p = given on the free rows to within `allowed`, and 0 on the others."""
        count = self._stack.count
        if not free.any():
            return np.zeros(count)
        if count > ALWAYS_DIRECT_UP_TO and (self._factored is None or (self._factored[0] == free).all()):
            inverse = np.where(free, 1 / (hessian.diagonal + ridge), 0.0)
            precondition = self._factored[1] if self._factored else inverse.__mul__
            budget = self._budget // 3 if self._factored else self._budget
            found, met = self._iterate(
                lambda p: (hessian.times(p) + ridge * p) * free, precondition, given * free, allowed, budget
            )
            if met or count > DIRECT_UP_TO:
                return found
        self._factored = (free.copy(), _factorised(hessian.dense, ridge, free))
        return self._factored[1](given)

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


def _factorised(matrix: Floats, ridge: Floats, free: Bools) -> Solve:
    from scipy.linalg import lapack

    rows = np.flatnonzero(free)
    scale = 1 / np.sqrt(np.maximum(matrix[rows, rows], 0) + ridge[rows])
    extra = 0.0
    while True:
        scaled = matrix * scale if len(rows) == len(free) else matrix[rows][:, rows] * scale
        scaled *= scale[:, None]
        np.fill_diagonal(scaled, 1 + extra)
        factor, failed = lapack.dpotrf(scaled.T, lower=True, clean=False, overwrite_a=True)
        if not failed or extra > 1:
            break
        extra = max(100 * extra, 1e-14)  # rounding has made repeated rows indefinite

    def solve(given: Floats) -> Floats:
        found = np.zeros(len(free))
        found[rows] = scale * lapack.dpotrs(factor, scale * given[rows], lower=True)[0]
        return found

    return solve


def _affordable_iterations(stack: Stack) -> int:
    """From rough costs in nanoseconds; only their ratio matters."""
    if not ALWAYS_DIRECT_UP_TO < stack.count <= DIRECT_UP_TO:
        return MOST_ITERATIONS
    rows, cells = stack.count, stack.layout.size
    entries = sum(p.source.values.nnz for p in stack.parts if isinstance(p.source, Matrix) and is_sparse(p))
    direct = rows**3 / 50 + 15 * rows**2 + 40 * entries
    iteration = 30_000 * len(stack.parts) + (3 * entries + 3 * cells if entries else min(cells, rows**2))
    return int(min(max(direct / iteration, 6), MOST_ITERATIONS))
