"""The conic engine: the most likely table from CVXPY, which is imported on first use."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import Program
from maxent_cvx.core.proof import zero_ray
from maxent_cvx.core.standard_form import StandardForm
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.core.tolerances import CONIC_ACCURACY
from maxent_cvx.errors import InfeasibleError
from maxent_cvx.solvers.conic import custom, newton, rays
from maxent_cvx.solvers.conic.compiler import ConicModel, conic_form, has_free_total
from maxent_cvx.solvers.conic.newton import certify_custom
from maxent_cvx.solvers.conic.solvers import (
    MOST_ENTRIES,
    attempt,
    can_bear,
    candidates,
    entries,
    require_solver,
)
from maxent_cvx.solvers.control import Clock, Declined
from maxent_cvx.solvers.ties import largest_multiple, tying_shape

__all__ = ["answers", "can_bear", "certify_custom", "nearest_table", "require_solver", "to_cvxpy"]


def answers(program: Program, solver: str | None, clock: Clock) -> Iterator[Answer | Declined]:
    """Each solver's own table and multipliers in turn, uncertified."""
    if (count := entries(program)) > MOST_ENTRIES:
        yield Declined(f"a conic solver takes {MOST_ENTRIES:,} coefficients, and this problem has {count:,}")
        return
    names, form = candidates(solver), conic_form(_exact(program))
    if program.custom:
        rays.require_bounded(form, clock)
    for name in names:
        found = _tie(form, name, clock) or _solved(form, name, clock)
        if program.custom and isinstance(found, Declined):
            rays.require_feasible(form, clock)
        yield found


def to_cvxpy(program: Program) -> tuple[Any, Any]:
    """The `cvxpy.Problem`, and the table as an expression in the user's units."""
    import cvxpy as cp

    model = ConicModel(form := conic_form(_exact(program)))
    problem, tie = model.problem(), _tie(form, candidates(None)[0], Clock())
    if tie is not None:
        largest = form.copies @ model.z == (tie.table.total - form.fixed.sum()) / model.unit
        problem = cp.Problem(problem.objective, [*problem.constraints, largest])
    return problem, model.table


def nearest_table(program: Program, solver: str | None, clock: Clock) -> Floats | Declined:
    """Cells that minimise Σ ((A x − target) / sd)² over the measurements, and meet everything else."""
    import cvxpy as cp

    model, reasons = ConicModel(conic_form(program)), []
    if not model.count:
        return model.form.fixed
    problem = cp.Problem(cp.Minimize(model.penalty), [*model.constraints, model.z >= 0])
    for name in candidates(solver):
        if (declined := attempt(problem, name, clock)) is None:
            return model.answer(name).table.cells
        reasons.append(declined.reason)
    rays.require_feasible(model.form, clock)
    return Declined("; ".join(reasons))


def _exact(program: Program) -> Program:
    """A measurement is weighed against a prior that may be off. With any other, its target has already moved."""
    if program.dispersion is not None:
        return program
    return replace(program, blocks=tuple(replace(block, sd=None) for block in program.blocks))


def _solved(form: StandardForm, solver: str, clock: Clock) -> Answer | Declined:
    program, model = form.program, ConicModel(form)
    if not model.count:
        if program.custom and custom.violation(program, form.fixed) > CONIC_ACCURACY:
            raise InfeasibleError(
                "The other information fixes every cell, and that table breaks the custom constraints. "
                "Loosen them, or solve without them to see the table."
            )
        return model.answer(solver)
    found = _solved_in_unit(model, solver, clock)
    if isinstance(found, Declined) and (size := custom.largest_constant(program)):
        found = _solved_in_unit(ConicModel(form, size), solver, clock)
    return newton.refined(form, found, clock) if program.custom and isinstance(found, Answer) else found


def _solved_in_unit(model: ConicModel, solver: str, clock: Clock) -> Answer | Declined:
    problem = model.problem()
    return attempt(problem, solver, clock) or model.answer(solver, problem.solver_stats.num_iters or 0)


def _tie(form: StandardForm, solver: str, clock: Clock) -> Answer | None:
    """The largest feasible multiple of the prior, if they tie. A solver would stop at any of them."""
    program = form.program
    shape = tying_shape(program) if has_free_total(program) else None
    total = 0.0 if shape is None else largest_multiple(program, shape)
    if shape is not None and total and program.custom:
        total = rays.largest_multiple(form, shape, total, solver, clock)
    if shape is None or not 0 < total < math.inf:
        return None
    return Answer(CellTable(program.layout, total * shape), zero_ray(program), solver=solver)
