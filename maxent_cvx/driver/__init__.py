"""From a statement to a certified outcome: presolve, solve, diagnose, certify. Tables and joints share this loop."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from maxent_cvx.analysis.diagnosis import require_shares
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.presolve.totals import agree_totals
from maxent_cvx.core.program import Multipliers
from maxent_cvx.driver.near import reconciled
from maxent_cvx.driver.search import Task, search
from maxent_cvx.errors import ModelError, UnboundedError
from maxent_cvx.model.statement import Statement
from maxent_cvx.model.violations import moves
from maxent_cvx.options import Options, setting
from maxent_cvx.progress import Progress
from maxent_cvx.solvers import conic
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.dual import Monitor

CROSS_CHECKED_UP_TO = 1_000  # cells of a closed form


def solve(
    statement: Statement, options: Options, start: Multipliers | None = None, patience: int | None = None
) -> Outcome:
    """With `patience`, it gives up after that many stalls, and does not look for their cause."""
    clock = Clock(options.time_limit)
    for name, value in (("method", "conic"), ("cross_check", True), ("integer", True)):
        if getattr(options, name) == value:
            statement.program.layout.require_in_memory(setting(name, value))
    if options.solver is not None:
        conic.require_solver(options.solver)
    require_shares(statement, clock)
    agreement = agree_totals(statement.program, options.tol)
    with Progress("Solving", options.progress) as progress:
        task = Task(
            statement, options, Monitor(clock, progress, options.tol), agreement.rescaled, start, patience
        )
        is_plain_near = (
            statement.program.dispersion is None and statement.program.hard is not statement.program
        )
        outcome = reconciled(task, agreement) if is_plain_near else search(task, agreement.program)
    require_shares(statement, clock, outcome.answer.table)
    program, cross_checks = outcome.program, options.cross_check
    outcome = replace(outcome, list_moves=partial(moves, statement, program, outcome.answer.table))
    if cross_checks == "auto":
        is_small = outcome.method == "analytic" and program.layout.size <= CROSS_CHECKED_UP_TO
        cross_checks = is_small and conic.can_bear(program)
    if cross_checks:
        from maxent_cvx.cross_check import cross_check

        outcome = replace(outcome, cross_check=cross_check(program, outcome.answer, options.solver, clock))
    if options.integer:
        from maxent_cvx.analysis.integers import solve_integer

        outcome = solve_integer(statement, outcome, clock)
    return outcome


def value_range(statement: Statement, expression: Any, progress: bool | None) -> tuple[Any, Any]:
    from maxent_cvx.analysis import ranges

    statement.program.layout.require_in_memory("range")
    bound, program = statement.bind(expression), _feasible(statement).program.hard
    operator = bound.operator if program.signs is None else bound.operator.signed(program.signs)
    ends = ranges.value_range(program, operator, progress)
    low, high = (bound.rows.shaped(end if bound.offset is None else end + bound.offset) for end in ends)
    return low, high


def to_cvxpy(statement: Statement) -> tuple[Any, Any]:
    statement.program.layout.require_in_memory("to_cvxpy")
    program = agree_totals(statement.program, Options().tol).program
    if program.dispersion is None and program.hard is not program:
        program = replace(program, blocks=_feasible(statement).program.blocks)
    return conic.to_cvxpy(program)


def _feasible(statement: Statement) -> Outcome:
    """Any solve that shows the information to be consistent, and moves its measurements."""
    options = Options(cross_check=False, progress=False)
    try:
        return solve(statement, options)
    except (UnboundedError, ModelError):  # a free total may have no most likely value
        return solve(replace(statement, program=replace(statement.program, homogeneous=False)), options)
