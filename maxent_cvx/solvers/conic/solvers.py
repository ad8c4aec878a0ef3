"""The conic solvers: which are installed, their settings, and one attempt with one of them."""

from __future__ import annotations

import math
import warnings
from functools import cache
from typing import Any

from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.solvers.control import Clock, Declined

# In the order in which they are tried.
SETTINGS: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11, "accept_unknown": True},
    "ECOS": {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10, "max_iters": 200},
    "SCS": {"eps": 1e-9, "max_iters": 20_000},
}
TIME_SETTING = {"CLARABEL": "time_limit", "SCS": "time_limit_secs"}


def require_solver(name: str) -> str:
    """CVXPY's name for an installed solver of exponential cones."""
    usable = _usable()
    if name.upper() not in usable:
        raise ModelError(
            f"No installed solver named {name!r} handles exponential cones. {suggestion(name, usable)}"
        )
    return name.upper()


def candidates(solver: str | None) -> list[str]:
    """The named solver, or else all the default ones that are installed."""
    return [name for name in SETTINGS if name in _usable()] if solver is None else [require_solver(solver)]


def attempt(problem: Any, solver: str, clock: Clock) -> Declined | None:
    """Solve in place. None means only that the variables hold numbers, which the caller must check."""
    import cvxpy as cp

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of inaccuracy, which the certificate measures
            problem.solve(solver=solver, **settings(solver, clock))
    except cp.SolverError:
        clock.check()
        return Declined(f"{solver} failed")
    clock.check()
    if problem.status not in cp.settings.SOLUTION_PRESENT:
        return Declined(f"{solver} stopped with the status {problem.status!r}")
    if not all(v.value is not None and math.isfinite(v.value.sum()) for v in problem.variables()):
        return Declined(f"{solver} returned values that are not finite")
    return None


def settings(solver: str, clock: Clock) -> dict[str, Any]:
    clock.check()
    chosen = dict(SETTINGS.get(solver, {}))
    if solver in TIME_SETTING and math.isfinite(clock.remaining):
        chosen[TIME_SETTING[solver]] = max(clock.remaining, 1e-3)
    return chosen


@cache
def _usable() -> list[str]:
    import cvxpy as cp
    from cvxpy.reductions.solvers.defines import INSTALLED_CONIC_SOLVERS, SOLVER_MAP_CONIC

    return [
        name
        for name in INSTALLED_CONIC_SOLVERS
        if cp.ExpCone in SOLVER_MAP_CONIC[name].SUPPORTED_CONSTRAINTS and name != "ECOS_BB"
    ]
