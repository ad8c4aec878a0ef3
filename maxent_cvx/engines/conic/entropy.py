"""The most likely table from a conic solver."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.engines.conic import newton, rays
from maxent_cvx.engines.conic.compiler import first_model, model_near
from maxent_cvx.engines.conic.flat import Flat, flatten
from maxent_cvx.engines.conic.solvers import attempt, candidates
from maxent_cvx.engines.control import Clock, Declined
from maxent_cvx.engines.ties import largest_multiple, tying_shape
from maxent_cvx.program.program import Program
from maxent_cvx.program.tables import Answer, CellTable

REFIT_FROM = 30.0  # a problem is solved again if its mean cell turns out this many times from the unit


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
    program, model = flat.program, first_model(flat)
    if not model.count:
        return Answer(CellTable(program.layout, flat.fixed), program.split(flat.emptying), solver=solver)
    for last in (False, False, True):
        problem = model.problem()
        declined = attempt(problem, solver, clock)
        if declined:
            return declined
        mean = float(np.abs(model.z.value).mean())
        if last or not mean or 1 / REFIT_FROM < mean < REFIT_FROM:
            break
        model = model_near(flat, model.cells())
    cells, steps = model.cells(), problem.solver_stats.num_iters or 0
    answer = Answer(CellTable(program.layout, cells), model.multipliers(), solver=solver, steps=steps)
    return newton.refined(flat, answer, clock) if program.custom else answer


def _tie(flat: Flat, solver: str, clock: Clock) -> Answer | None:
    """The largest feasible multiple of the prior, if they tie. A solver would stop at any of them."""
    program = flat.program
    shape = tying_shape(program) if flat.own_scale else None
    total = 0.0 if shape is None else largest_multiple(program, shape)
    if shape is not None and total and program.custom:
        total = rays.largest_multiple(flat, shape, solver, clock)
    if shape is None or not 0 < total < math.inf:
        return None
    return Answer(CellTable(program.layout, total * shape), program.split(np.zeros(len(flat.low))), solver=solver)
