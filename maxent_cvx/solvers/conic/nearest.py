"""The first stage of `near`: a table whose measurements are as close to their targets as the rest allows."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from maxent_cvx.arrays import Bools, Floats, Sparse
from maxent_cvx.core.program import Program
from maxent_cvx.core.standard_form import StandardForm
from maxent_cvx.core.tolerances import CANCELLED, TINY
from maxent_cvx.solvers.conic import rays
from maxent_cvx.solvers.conic.compiler import ConicModel, conic_form
from maxent_cvx.solvers.conic.solvers import attempt, candidates
from maxent_cvx.solvers.control import Clock, Declined

ROUNDS = 12
STEPS = 20
DAMPING = 1e-2  # less would need fewer steps, but would magnify rounding by as much


def nearest_table(program: Program, solver: str | None, clock: Clock) -> Floats | Declined:
    """Cells that minimise Σ ((A x − target) / sd)² over the rows with sd > 0, and meet everything else."""
    form, reasons = conic_form(program), []
    if not form.lower.size:
        return form.fixed
    for name in candidates(solver):
        fit = _LeastSquares(ConicModel(form))
        declined = attempt(fit.problem, name, clock)
        if declined is None:
            sharp = None if program.custom else fit.sharpened()
            return fit.model.answer(name).table.cells if sharp is None else form.cells(sharp * fit.model.unit)
        reasons.append(declined.reason)
    if program.custom:
        rays.require_feasible(form, clock)
    return Declined("; ".join(reasons))


class _LeastSquares:
    """Minimise |measured @ z − targets|² under a model's constraints."""

    def __init__(self, model: ConicModel) -> None:
        import cvxpy as cp

        self.model, form = model, model.form
        self.measured, self.targets = _weighted(form, model.unit)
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
            crossed = ~binding & (_excess(at_most.matrix, at_most.bound, z) > CANCELLED)
            if not (negative.any() or crossed.any()):
                met = np.abs(_excess(exact, bounds, z)).max(initial=0) <= CANCELLED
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


def _weighted(form: StandardForm, unit: float) -> tuple[Sparse, Floats]:
    """The measurements over their sds, with a typical coefficient of 1."""
    sds, largest = form.program.sds, np.ravel(abs(form.matrix).max(axis=1).toarray())
    rows = np.flatnonzero((sds > 0) & (largest > 0))
    weights = 1 / (sds[rows] * (np.median(largest[rows] / sds[rows]) if rows.size else 1))
    return sparse.csr_array(sparse.diags_array(weights) @ form.matrix[rows]), weights * form.low[rows] / unit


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
        (rows @ z - bounds) / np.maximum(np.maximum(abs(rows) @ np.abs(z), np.abs(bounds)), TINY)
    )
