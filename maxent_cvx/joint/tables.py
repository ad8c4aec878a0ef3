"""Tables of nodes, solved by the table engines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from maxent_cvx import driver
from maxent_cvx.arrays import Floats
from maxent_cvx.model.constraints import Constraint
from maxent_cvx.model.multipliers import starting_multipliers
from maxent_cvx.options import Options
from maxent_cvx.problem import Problem
from maxent_cvx.solution import Solution


def solve_table(
    constraints: Sequence[Constraint],
    log_prior: Floats,
    tol: float,
    start: Mapping[Any, Floats] | None = None,
    *,
    exact: bool,
    patience: int = 4,
) -> Solution:
    """An `exact` table has a node for every value, so its conflicts and forced zeros are real and are sought.

    Those of any other belong to the grid alone. It goes straight to the dual engine, which gives up after
    `patience` stalls: a count, not a time, so that the outcome does not depend on the machine's load.
    """
    problem = Problem(constraints, log_prior=log_prior)
    if exact:
        return problem.solve(tol=tol, start=start, cross_check=False, progress=False)
    statement, options = (
        problem._statement,
        Options(method="dual", tol=tol, cross_check=False, progress=False),
    )
    first = starting_multipliers(statement, start) if start else None
    return Solution(statement, driver.solve(statement, options, first, patience))
