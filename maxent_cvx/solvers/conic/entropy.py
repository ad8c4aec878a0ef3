"""The most likely table from a conic solver."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.errors import InfeasibleError
from maxent_cvx.solvers.conic import custom, newton, rays
from maxent_cvx.solvers.conic.compiler import Model, first_model, model_near, starting_models
from maxent_cvx.solvers.conic.flat import Flat, flatten
from maxent_cvx.solvers.conic.solvers import attempt, candidates
from maxent_cvx.solvers.control import Clock, Declined
from maxent_cvx.solvers.ties import largest_multiple, tying_shape

REFIT_FROM = 30.0  # a problem is solved again if its mean cell turns out this many times from the unit
REFITS = 2


def answers(program: Program, solver: str | None, clock: Clock) -> Iterator[Answer | Declined]:
    """Each solver's own table and multipliers in turn, uncertified."""
    names, flat = candidates(solver), flatten(_exact(program))
    if program.custom:
        rays.require_bounded(flat, clock)
    for name in names:
        found = _tie(flat, name, clock) or _solved(flat, name, clock)
        if program.custom and isinstance(found, Declined):
            rays.require_feasible(flat, clock)
        yield found


def to_cvxpy(program: Program) -> tuple[Any, Any]:
    """The `cvxpy.Problem`, and the table as an expression in the user's units."""
    import cvxpy as cp

    flat = flatten(_exact(program))
    model = first_model(flat)
    problem, tie = model.problem(), _tie(flat, candidates(None)[0], Clock())
    if tie is not None:
        largest = flat.copies @ model.z == (tie.table.total - flat.fixed.sum()) / model.unit
        problem = cp.Problem(problem.objective, [*problem.constraints, largest])
    return problem, model.table


def _exact(program: Program) -> Program:
    return replace(program, blocks=tuple(replace(block, sd=None) for block in program.blocks))


def _solved(flat: Flat, solver: str, clock: Clock) -> Answer | Declined:
    program = flat.program
    if not flat.free.size:
        if program.custom and custom.violation(program, flat.fixed) > newton.SOLVER_ACCURACY:
            raise InfeasibleError(
                "The other information fixes every cell, and that table breaks the custom constraints. "
                "Loosen them, or solve without them to see the table."
            )
        return Answer(CellTable(program.layout, flat.fixed), program.split(flat.emptying), solver=solver)
    for model in starting_models(flat):
        found = _solved_in_its_unit(model, solver, clock)
        if isinstance(found, Answer):
            return newton.refined(flat, found, clock) if program.custom else found
    return found


def _solved_in_its_unit(model: Model, solver: str, clock: Clock) -> Answer | Declined:
    for refits_left in range(REFITS, -1, -1):
        problem = model.problem()
        declined = attempt(problem, solver, clock)
        if declined:
            return declined
        mean = float(np.abs(model.z.value).mean())
        if not (refits_left and mean) or 1 / REFIT_FROM < mean < REFIT_FROM:
            break
        model = model_near(model.flat, model.cells())
    table = CellTable(model.flat.program.layout, model.cells())
    return Answer(table, model.multipliers(), solver=solver, steps=problem.solver_stats.num_iters or 0)


def _tie(flat: Flat, solver: str, clock: Clock) -> Answer | None:
    """The largest feasible multiple of the prior, if they tie. A solver would stop at any of them."""
    program = flat.program
    shape = tying_shape(program) if flat.own_scale else None
    total = 0.0 if shape is None else largest_multiple(program, shape)
    if shape is not None and total and program.custom:
        total = rays.largest_multiple(flat, shape, solver, clock)
    if shape is None or not 0 < total < math.inf:
        return None
    return Answer(
        CellTable(program.layout, total * shape), program.split(np.zeros(len(flat.low))), solver=solver
    )
