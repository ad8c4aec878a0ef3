"""Proofs that custom constraints allow no table, or no largest one: a solver's ray, checked without it.

In conic form the constraints are b − A x ∈ K. A y in the dual cone with Aᵀy = 0 and bᵀy < 0 shows that no x
meets them, and a d with −A d ∈ K can be added to any x that does, without end.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.standard_form import StandardForm
from maxent_cvx.core.tolerances import CONIC_FEASIBLE
from maxent_cvx.errors import InfeasibleError, UnboundedError
from maxent_cvx.solvers.conic.compiler import ConicModel, has_free_total
from maxent_cvx.solvers.conic.solvers import attempt, run
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.ties import tying_shape


def require_feasible(form: StandardForm, clock: Clock) -> None:
    model = ConicModel(form)
    data, result = _conic_solve(0, [*model.constraints, model.z >= 0], clock)
    y = np.array(result.z)
    proved = -float(data["b"] @ y)
    if "PrimalInfeasible" not in str(result.status):
        return
    missed = max(np.abs(data["A"].T @ y).max(), _outside(y, data["dims"], dual=True))
    if proved > CONIC_FEASIBLE * np.abs(data["b"]) @ np.abs(y) and missed <= CONIC_FEASIBLE * proved:
        raise InfeasibleError(
            "No table meets the custom constraints together with the other information: the solver's proof of "
            "that was checked. Loosen the custom constraints, or solve without them to see what the rest allows."
        )


def require_bounded(form: StandardForm, clock: Clock) -> None:
    """G grows with every cell, so it has a maximum only if the total has one."""
    if not (has_free_total(form.program) and form.lower.size) or tying_shape(form.program) is not None:
        return
    if np.exp(form.program.effective_prior.log(len(form.fixed))).sum() > 1:
        model = ConicModel(form)
        _refuse_endless(form, form.copies @ model.z, [*model.constraints, model.z >= 0], clock)


def largest_multiple(form: StandardForm, shape: Floats, most: float, solver: str, clock: Clock) -> float:
    """The largest t for which t × shape meets the constraints, custom ones too, or 0. Without them it is `most`."""
    import cvxpy as cp

    model, mean = ConicModel(form), cp.Variable(nonneg=True)
    constraints = [*model.constraints, model.z == mean * (form.mean(shape) * model.count)]
    if form.fixed.any():  # a fixed cell allows one multiple only
        constraints.append(mean == most / (model.count * model.unit or 1))
        return 0.0 if attempt(cp.Problem(cp.Minimize(0), constraints), solver, clock) else most
    if attempt(cp.Problem(cp.Maximize(mean), constraints), solver, clock):
        _refuse_endless(form, mean, constraints, clock)
        return 0.0
    return float(mean.value) * model.count * model.unit if mean.value > CONIC_FEASIBLE else 0.0


def _refuse_endless(form: StandardForm, size: Any, constraints: list[Any], clock: Clock) -> None:
    data, result = _conic_solve(-size, constraints, clock)
    direction = np.array(result.x)
    growth = -float(data["c"] @ direction)
    if "DualInfeasible" in str(result.status) and growth > 0:
        require_feasible(form, clock)
        if _outside(-(data["A"] @ direction), data["dims"], dual=False) <= CONIC_FEASIBLE * growth:
            raise UnboundedError(
                "Nothing limits the total, not even the custom constraints, so no table is the most likely. "
                "Give the total or an upper bound on it."
            )


def _conic_solve(objective: Any, constraints: list[Any], clock: Clock) -> tuple[dict[str, Any], Any]:
    """The conic form, and Clarabel's own result on it."""
    import cvxpy as cp

    return run(cp.Problem(cp.Minimize(objective), constraints), "CLARABEL", clock)[:2]


def _outside(point: Floats, dims: Any, *, dual: bool) -> float:
    """A bound on a point's distance from the cone or its dual. Infinite for cones that are not checked."""
    sizes = [dims.zero, dims.nonneg, *dims.soc, *(n * (n + 1) // 2 for n in dims.psd), 3 * dims.exp]
    zero, nonneg, *others, exponential, unchecked = np.split(point, np.cumsum(sizes))
    return max(
        0.0 if dual else np.abs(zero).max(initial=0),
        -nonneg.min(initial=0),
        *(float(np.linalg.norm(part[1:]) - part[0]) for part in others[: len(dims.soc)]),
        *map(_below_semidefinite, others[len(dims.soc) :], dims.psd),
        _outside_exponential(exponential.reshape(-1, 3), dual),
        math.inf if unchecked.size else 0.0,
    )


def _below_semidefinite(triangle: Floats, order: int) -> float:
    matrix = np.zeros((order, order))
    matrix[np.tril_indices(order)] = triangle / math.sqrt(2)
    matrix[np.diag_indices(order)] *= math.sqrt(2)
    return -float(np.linalg.eigvalsh(matrix)[0])


def _outside_exponential(points: Floats, dual: bool) -> float:
    """The cone is y·exp(x/y) ≤ z. (u, v, w) is in its dual where (u − v, −u, w) is in it."""
    x, y, z = (points[:, 0] - points[:, 1], -points[:, 0], points[:, 2]) if dual else points.T
    with np.errstate(all="ignore"):
        curved = np.where(y > 0, np.fmin(y * np.exp(x / y) - z, x - y * np.log(z / y)), np.inf)
    flat_face = np.maximum(np.abs(y), np.maximum(x, -z))
    return float(np.minimum(curved, flat_face).max(initial=0))
