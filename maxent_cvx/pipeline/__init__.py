"""From a statement to a certified outcome: reconcile, choose an engine, certify, cross-check."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.program import Multipliers
from maxent_cvx.errors import UnboundedError
from maxent_cvx.model.lowering import with_signs
from maxent_cvx.model.statement import Statement
from maxent_cvx.options import Options
from maxent_cvx.pipeline.inquiry import Job
from maxent_cvx.pipeline.reconcile import has_measurements, reconciled
from maxent_cvx.pipeline.search import search
from maxent_cvx.progress import Progress
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.dual import Monitor

CROSS_CHECKED_UP_TO = 1_000  # cells of a closed form


def solve(statement: Statement, options: Options, start: Multipliers | None = None) -> Outcome:
    clock = Clock(options.time_limit)
    if options.solver is not None:
        from maxent_cvx.solvers.conic import require_solver

        require_solver(options.solver)
    with Progress("Solving", options.progress) as progress:
        job = Job(statement, options, Monitor(clock, progress, options.tol), start)
        outcome = reconciled(job) if has_measurements(statement.program) else search(job, statement.program)
    checked = outcome.method == "analytic" and statement.program.layout.size <= CROSS_CHECKED_UP_TO
    if checked if options.cross_check == "auto" else options.cross_check:
        from maxent_cvx.cross_check import cross_check

        outcome = replace(
            outcome, cross_check=cross_check(outcome.program, outcome.answer, options.solver, clock)
        )
    if options.integer:
        from maxent_cvx.analysis.integers import solve_integer

        outcome = solve_integer(statement, outcome, clock)
    return replace(outcome, seconds=clock.elapsed)


def value_range(statement: Statement, expression: Any, progress: bool | None) -> tuple[Any, Any]:
    from maxent_cvx.analysis import ranges

    bound, program = statement.bind(expression), _feasible(statement).program
    ends = ranges.value_range(program, with_signs(bound.operator, program.signs), progress)
    low, high = (bound.rows.shaped(end if bound.offset is None else end + bound.offset) for end in ends)
    return low, high


def to_cvxpy(statement: Statement) -> tuple[Any, Any]:
    from maxent_cvx.solvers import conic

    program = statement.program
    if has_measurements(program):
        program = replace(program, blocks=_feasible(statement).program.blocks)
    return conic.to_cvxpy(program)


def _feasible(statement: Statement) -> Outcome:
    """Any solve that shows the information to be consistent, and moves its measurements."""
    options = Options(cross_check=False, progress=False)
    try:
        return solve(statement, options)
    except UnboundedError:
        return solve(replace(statement, program=replace(statement.program, own_scale=False)), options)
