"""The Newton system on the free rows: by Cholesky for few, by preconditioned conjugate gradients for many."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.dual.factorising import Solve, dense_solver, sparse_solver
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.stack import Stack
from maxent_cvx.solvers.dual.zones import Zones

ALWAYS_DIRECT_UP_TO = 120  # rows
DIRECT_UP_TO = 7_000
MOST_ITERATIONS = 1_000


class NewtonSystem:
    """Conjugate gradients get the work that a factorisation would take. A factorisation preconditions later ones."""

    def __init__(self, stack: Stack, clock: Clock) -> None:
        self._stack, self._clock = stack, clock
        self._factored: tuple[Bools, Solve] | None = None
        self._exact = None
        self._can_factorise = stack.program.prior.in_memory

    def solve(self, hessian: Hessian, ridge: Floats, free: Bools, given: Floats, allowed: Floats) -> Floats:
        """p, with (H + ridge)·p = given on the free rows to within `allowed`, and 0 on the others."""
        count, zones = self._stack.count, self._zones
        if not free.any():
            return np.zeros(count)
        if self._exact and self._exact[0] is ridge and (self._factored[0] == free).all():
            return self._factored[1](given)

        def iterate(precondition: Solve, budget: int) -> tuple[Floats, bool]:
            return self._conjugate_gradients(
                lambda p: (hessian.times(p) + ridge * p) * free, precondition, given * free, allowed, budget
            )

        inverse = np.where(free, 1 / (hessian.diagonal + ridge), 0.0)
        if not self._can_factorise:
            return iterate(inverse.__mul__, MOST_ITERATIONS)[0]
        found, met = given, False
        if count <= ALWAYS_DIRECT_UP_TO and zones is None:
            pass
        elif self._factored is not None and (self._factored[0] == free).all():
            found, met = iterate(self._factored[1], min(self._budget // 3, 30))
        elif self._factored is None and zones is None:
            found, met = iterate(inverse.__mul__, self._budget)
        if met:
            return found
        if zones is not None:
            self._factored = free.copy(), zones.solver(hessian.curvature, ridge, free, inverse)
            found, met = iterate(self._factored[1], 200)
            if met or count > DIRECT_UP_TO:
                return found
            vars(self)["_zones"] = None
        if count <= DIRECT_UP_TO and not self._is_sparse:
            self._factored = free.copy(), dense_solver(hessian.dense, ridge, free)
            self._exact = (ridge,)
            return self._factored[1](given)
        matrix = hessian.written_out()
        solve = None if matrix is None else sparse_solver(matrix, ridge, free, self._stack.null_vector)
        self._factored, self._can_factorise = solve and (free.copy(), solve), solve is not None
        return iterate(solve or inverse.__mul__, MOST_ITERATIONS)[0]

    @cached_property
    def _zones(self) -> Zones | None:
        return Zones.of(self._stack) if self._can_factorise else None

    @cached_property
    def _is_sparse(self) -> bool:
        """Whether few pairs of rows can share a cell."""
        entries = sum(source.entries for source in self._stack.sources.operators)
        return self._stack.count > 500 and entries**2 / self._stack.layout.size < self._stack.count**2 / 50

    @cached_property
    def _budget(self) -> int:
        """From rough costs in nanoseconds; only their ratio matters."""
        stack = self._stack
        if self._zones is not None:
            return 12
        if stack.count > DIRECT_UP_TO or self._is_sparse:
            return 100
        rows, cells = stack.count, stack.layout.size
        entries = sum(source.entries for source in stack.sources.operators if not source.has_small_gram)
        direct = rows**3 / 50 + 15 * rows**2 + entries * (20 + 3 * entries / cells)
        iteration = 30_000 * len(stack.terms) + (3 * entries + 3 * cells if entries else min(cells, rows**2))
        return int(min(max(direct / iteration, 6), MOST_ITERATIONS))

    def _conjugate_gradients(
        self, times: Solve, precondition: Solve, residual: Floats, allowed: Floats, budget: int
    ) -> tuple[Floats, bool]:
        x, p = np.zeros(len(residual)), precondition(residual)
        rz = float(residual @ p)
        for _ in range(budget):
            self._clock.check()
            ap = times(p)
            curvature = float(p @ ap)
            if not curvature > 0:
                break
            x += rz / curvature * p
            residual = residual - rz / curvature * ap
            if (np.abs(residual) <= allowed).all():
                return x, True
            z = precondition(residual)
            rz, last = float(residual @ z), rz
            p = z + rz / last * p
        return x, False
