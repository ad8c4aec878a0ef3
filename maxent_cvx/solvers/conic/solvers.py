"""The conic solvers: which are installed, what size they can bear, and one attempt with one of them."""

from __future__ import annotations

import math
import warnings
from functools import cache
from typing import Any

import numpy as np

from maxent_cvx.core.program import Program
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.solvers.control import Clock, Declined
from maxent_cvx.solvers.interrupt import interruptibly

# In the order in which they are tried.
SETTINGS: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11, "accept_unknown": True},
    "ECOS": {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10, "max_iters": 200},
    "SCS": {"eps": 1e-9, "max_iters": 20_000},
}
TIME_SETTING = {"CLARABEL": "time_limit", "SCS": "time_limit_secs"}
MOST_ENTRIES = 20_000_000  # of the matrix; a solver needs some hundreds of bytes for each
FALLBACK_CELLS = 250_000
FALLBACK_FILL = 5_000_000  # entries of the matrix and of its factor


def can_bear(program: Program) -> bool:
    """Whether a solver would end in reasonable time and memory, so that it may be tried unasked.

    Once the cells and one block of separate sums are eliminated, the factor is dense in all the other rows.
    """
    rows = [int((np.isfinite(b.low) | np.isfinite(b.high)).sum()) for b in program.blocks]
    separate = [count for count, b in zip(rows, program.blocks, strict=True) if b.operator.partition]
    size, others = program.layout.size, sum(rows) - max(separate, default=0)
    is_small = program.layout.in_memory and size <= FALLBACK_CELLS
    return is_small and entries(program) + others * min(sum(rows), size) <= FALLBACK_FILL


def entries(program: Program) -> int:
    return sum(block.operator.entries for block in program.blocks)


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
            problem.unpack_results(*run(problem, solver, clock)[1:])
    except cp.SolverError:
        return Declined(f"{solver} failed")
    if problem.status not in cp.settings.SOLUTION_PRESENT:
        return Declined(f"{solver} stopped with the status {problem.status!r}")
    if not all(v.value is not None and math.isfinite(v.value.sum()) for v in problem.variables()):
        return Declined(f"{solver} returned values that are not finite")
    return None


def run(problem: Any, solver: str, clock: Clock) -> tuple[Any, Any, Any, Any]:
    """The conic data, the solver's own result, and the chain and the data that CVXPY needs to read it back."""
    settings = dict(SETTINGS.get(solver, {}))
    data, chain, inverse = interruptibly(
        lambda _: problem.get_problem_data(solver, solver_opts=settings), clock
    )
    if solver in TIME_SETTING and math.isfinite(clock.remaining):  # so that it does not run on unheeded
        settings[TIME_SETTING[solver]] = max(clock.remaining, 1e-3)
    result = interruptibly(lambda _: chain.solve_via_data(problem, data, solver_opts=settings), clock)
    info = result.get("info", {}) if isinstance(result, dict) else {}
    # SCS and ECOS catch Ctrl-C themselves.
    if info.get("status") == "interrupted" or info.get("exitFlag") == -4:
        raise KeyboardInterrupt
    clock.check()
    return data, result, chain, inverse


@cache
def _usable() -> list[str]:
    import cvxpy as cp
    from cvxpy.reductions.solvers.defines import INSTALLED_CONIC_SOLVERS, SOLVER_MAP_CONIC

    return [
        name
        for name in INSTALLED_CONIC_SOLVERS
        if cp.ExpCone in SOLVER_MAP_CONIC[name].SUPPORTED_CONSTRAINTS and name != "ECOS_BB"
    ]
