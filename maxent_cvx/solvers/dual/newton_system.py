"""The Newton system on the free rows: by Cholesky for few, by preconditioned conjugate gradients for many."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.dual.factorising import Solve, SparseSolver, dense_solver
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.stack import Stack
from maxent_cvx.solvers.dual.zones import Zones

ALWAYS_DIRECT_UP_TO = 120  # rows
DIRECT_UP_TO = 7_000
MOST_ITERATIONS = 1_000


class _Factorisation(NamedTuple):
    solve: Solve
    is_exact: bool  # otherwise it is only a preconditioner


class NewtonSystem:
    """Conjugate gradients get the work that a factorisation would take. A factorisation preconditions later ones."""

    def __init__(self, stack: Stack, clock: Clock) -> None:
        self._stack, self._clock, self._can_factorise = stack, clock, stack.program.prior.in_memory
        self._zones = Zones.of(stack) if self._can_factorise else None
        self._is_small = stack.count <= ALWAYS_DIRECT_UP_TO
        self._is_dense, self._cost = (True, 0) if self._is_small else _costs(stack)
        self._sparse: SparseSolver | None = None
        self._factors: _Factorisation | None = None
        self._ridge: Floats | None = None  # with `_free`, it tells the system that was factorised
        self._free = np.zeros(0, bool)

    def solve(self, hessian: Hessian, ridge: Floats, free: Bools, given: Floats, allowed: Floats) -> Floats:
        """p, with (H + ridge)·p = given on the free rows to within `allowed`, and 0 on the others."""
        if not free.any():
            return np.zeros(len(free))
        iterate = partial(self._conjugate_gradients, hessian, ridge, free, given, allowed)
        if self._can_factorise and not (self._ridge is ridge and (self._free == free).all()):
            if budget := self._trial_budget(free):
                found, met = iterate(budget, is_trial=True)
                if met:
                    return found
            self._factors = None  # its memory is needed
            self._factors = self._factorised(hessian, ridge, free)
            self._ridge = ridge
            self._free = free.copy()
            self._can_factorise = self._factors is not None
        if self._factors and self._factors.is_exact:
            return self._factors.solve(given)
        found, met = iterate(50 if self._zones else MOST_ITERATIONS)
        if met or not (self._zones and self._is_dense):
            return found
        self._zones = self._factors = self._ridge = None  # the rows that they leave out matter too much
        return self.solve(hessian, ridge, free, given, allowed)

    def _trial_budget(self, free: Bools) -> int:
        """How many iterations to try with the preconditioner at hand, before a new one is paid for."""
        if self._factors is None:  # the diagonal is at hand, which is of no use on zones
            return 0 if self._zones else self._cost
        if (self._free != free).any():
            return 0
        return self._zones.width // 40 if self._zones else min(self._cost // 3, 30)

    def _factorised(self, hessian: Hessian, ridge: Floats, free: Bools) -> _Factorisation | None:
        if self._zones and (self._zones.is_whole or not self._is_small):
            return _Factorisation(self._zones.solver(hessian, ridge, free), self._zones.is_whole)
        if self._is_dense:
            return _Factorisation(dense_solver(hessian.dense, ridge, free), True)
        matrix = hessian.written_out()
        if self._sparse is None or (self._sparse.free != free).any():
            self._sparse = SparseSolver(free, self._stack.null_vector)
        solve = None if matrix is None else self._sparse.factorised(matrix, ridge)
        return solve and _Factorisation(solve, False)

    def _conjugate_gradients(
        self,
        hessian: Hessian,
        ridge: Floats,
        free: Bools,
        given: Floats,
        allowed: Floats,
        budget: int,
        is_trial: bool = False,
    ) -> tuple[Floats, bool]:
        """A trial ends early if, a third of the way through, it has not gained a fifth of the digits."""
        if self._factors:
            precondition = self._factors.solve
        else:
            precondition = partial(np.multiply, np.where(free, 1 / (hessian.diagonal + ridge), 0.0))
        residual = given * free
        x, p = np.zeros(len(free)), precondition(residual)
        rz = float(residual @ p)
        wanted = np.fmax.reduce(np.abs(residual) / allowed) ** 0.8 * allowed
        for count in range(budget):
            self._clock.check()
            ap = (hessian.times(p) + ridge * p) * free
            curvature = float(p @ ap)
            if not curvature > 0:
                break
            x += rz / curvature * p
            residual = residual - rz / curvature * ap
            if (np.abs(residual) <= allowed).all():
                return x, True
            if is_trial and count == max(budget // 3, 6) and (np.abs(residual) > wanted).any():
                break
            z = precondition(residual)
            rz, last = float(residual @ z), rz
            p = z + rz / last * p
        return x, False


def _costs(stack: Stack) -> tuple[bool, int]:
    """Whether to factorise H as a dense matrix, and how many iterations cost as much as a factorisation."""
    rows = stack.count
    cells = max(stack.layout.size, 1)
    sources = stack.sources.operators
    # A cell in k rows links up to k² pairs of them.
    if rows > DIRECT_UP_TO or (rows > 500 and sum(s.entries for s in sources) ** 2 / cells < rows**2 / 50):
        return False, 90
    entries = sum(source.entries for source in sources if not source.has_small_gram)
    direct = rows**3 / 50 + 15 * rows**2 + entries * (20 + 3 * entries / cells)  # roughly, in nanoseconds
    iteration = 30_000 * len(sources) + (3 * entries + 3 * cells if entries else min(cells, rows**2))
    return True, int(min(max(direct / iteration, 6), MOST_ITERATIONS))
