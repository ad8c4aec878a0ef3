"""The first stage of `near`: a table whose measurements are as close to their targets as the rest allows."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from maxent_cvx.arrays import Bools, Floats, Sparse
from maxent_cvx.core.program import Program
from maxent_cvx.solvers.conic import rays
from maxent_cvx.solvers.conic.compiler import Model, first_model
from maxent_cvx.solvers.conic.flat import Flat, flatten, row_maxima, row_sds
from maxent_cvx.solvers.conic.solvers import attempt, candidates
from maxent_cvx.solvers.control import Clock, Declined

FEASIBLE = 1e-12  # the relative violation that a sharpened table may keep
ROUNDS = 12
STEPS = 20
DAMPING = 1e-2  # less would need fewer steps, but would magnify rounding by as much


def nearest_table(program: Program, solver: str | None, clock: Clock) -> Floats | Declined:
    """Cells that minimise Σ ((A x − target) / sd)² over the rows with sd > 0, and meet everything else."""
    flat, reasons = flatten(program), []
    if not flat.free.size:
        return flat.fixed
    for name in candidates(solver):
        fit = _Fit(first_model(flat))
        declined = attempt(fit.problem, name, clock)
        if declined is None:
            sharp = None if program.custom else fit.sharpened()
            return fit.model.cells() if sharp is None else flat.cells(sharp * fit.model.unit)
        reasons.append(declined.reason)
    if program.custom:
        rays.require_feasible(flat, clock)
    return Declined("; ".join(reasons))


class _Fit:
    """Minimise |measured @ z − targets|² under a model's constraints."""

    def __init__(self, model: Model) -> None:
        import cvxpy as cp

        self.model, flat = model, model.flat
        self.measured, self.targets = _weighted(flat, model.unit)
        self.floor = model.z >= 0
        misses = cp.sum_squares(self.measured @ model.z - self.targets) if self.targets.size else 0
        self.problem = cp.Problem(cp.Minimize(misses), [*model.constraints, self.floor])

    def sharpened(self) -> Floats | None:
        """z to full precision, by linear algebra on the bounds that bind. None if it would be no better.

        An interior-point solver stops short of every bound, and the next stage needs a forced cell to be 0.
        """
        model, start = self.model, np.maximum(self.model.z.value, 0)
        equal, at_most = model.equal, model.at_most
        empty = self.floor.dual_value > start
        duals = at_most.constraint.dual_value if at_most.constraint is not None else np.zeros(0)
        binding = duals > at_most.bound - at_most.matrix @ start
        for _ in range(ROUNDS):
            exact = sparse.vstack([equal.matrix, at_most.matrix[binding]], format="csr")
            bounds = np.concatenate([equal.bound, at_most.bound[binding]])
            z = self._least_squares(start, empty, exact, bounds)
            negative = z < 0
            crossed = ~binding & (_excess(at_most.matrix, at_most.bound, z) > FEASIBLE)
            if not (negative.any() or crossed.any()):
                met = np.abs(_excess(exact, bounds, z)).max(initial=0) <= FEASIBLE
                return z if met and self._miss(z) <= self._miss(start) + 1e-7 * self._size else None
            empty, binding = empty | negative, binding | crossed
        return None

    @property
    def _size(self) -> float:
        return float(np.linalg.norm(self.targets))

    def _miss(self, z: Floats) -> float:
        return float(np.linalg.norm(self.measured @ z - self.targets))

    def _least_squares(self, start: Floats, empty: Bools, exact: Sparse, bounds: Floats) -> Floats:
        """The best z near the start with these cells 0 and these rows exact."""
        z = np.where(empty, 0.0, start)
        both = sparse.vstack([exact, self.measured], format="csr")
        gives = np.concatenate([np.zeros(len(bounds)), np.ones(len(self.targets))])
        z = _projected(z, both, np.concatenate([bounds, self.targets]), gives)
        return _projected(z, exact, bounds, np.zeros(len(bounds)))


def _weighted(flat: Flat, unit: float) -> tuple[Sparse, Floats]:
    """The measurements over their sds, with a typical coefficient of 1."""
    sds, largest = row_sds(flat.program), row_maxima(flat.matrix)
    rows = np.flatnonzero((sds > 0) & (largest > 0))
    weights = 1 / (sds[rows] * (np.median(largest[rows] / sds[rows]) if rows.size else 1))
    return sparse.csr_array(sparse.diags_array(weights) @ flat.matrix[rows]), weights * flat.low[rows] / unit


def _projected(z: Floats, rows: Sparse, targets: Floats, gives: Floats) -> Floats:
    """z moved in proportion to itself, to meet the rows that do not give and to fit those that do."""
    if not targets.size:
        return z
    pull = sparse.csr_array(sparse.diags_array(z) @ rows.T)
    gram = rows @ pull
    stiffness = gram.diagonal()
    softness = gives * DAMPING * stiffness.min(initial=1e6, where=(gives > 0) & (stiffness > 0))
    # Exact rows may repeat each other. A ridge on the others would change their weights.
    ridge = np.where(stiffness > 0, 1e-13 * stiffness * (1 - gives), 1.0)
    solve = splu(sparse.csc_array(gram + sparse.diags_array(softness + ridge))).solve
    for _ in range(STEPS):
        z = z + pull @ solve(targets - rows @ z)
    return z


def _excess(rows: Sparse, bounds: Floats, z: Floats) -> Floats:
    return np.asarray(
        (rows @ z - bounds) / np.maximum(np.maximum(abs(rows) @ np.abs(z), np.abs(bounds)), 1e-300)
    )
