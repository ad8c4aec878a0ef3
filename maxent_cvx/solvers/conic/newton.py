"""Newton steps on the cells, for custom constraints, which have no multipliers that the certificate reads.

A step minimises the objective's quadratic model over all the constraints. It is zero only at the answer, so
it both sharpens a solver's table and measures how far any table is from optimal.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.certificate import Certificate, residual
from maxent_cvx.core.program import Program
from maxent_cvx.core.standard_form import StandardForm
from maxent_cvx.core.tables import Answer
from maxent_cvx.core.tolerances import CONIC_ACCURACY, NEGLIGIBLE, TINY
from maxent_cvx.solvers.conic import custom
from maxent_cvx.solvers.conic.compiler import ConicModel, conic_form
from maxent_cvx.solvers.conic.solvers import attempt, candidates
from maxent_cvx.solvers.control import Clock, Declined
from maxent_cvx.solvers.ties import tying_shape

STEPS = 12
LONG = 1e-2  # a step that changes a cell by more than this share of the largest is damped
DAMPING = 0.9  # it keeps each cell above 0


class _ModelStep(NamedTuple):
    answer: Answer
    length: float  # the largest change, over the largest cell
    gain: float  # in the model's objective, over the total


def refined(form: StandardForm, answer: Answer, clock: Clock) -> Answer:
    """The answer after Newton steps. An exponential cone alone leaves errors near 1e-5, and a large one may stall."""
    cells, longest = answer.table.cells, LONG
    for _ in range(STEPS):
        if isinstance(step := _step(form, cells, answer.solver, clock), Declined):
            break
        if step.length > longest == LONG:
            cells = cells + DAMPING * (step.answer.table.cells - cells)
            continue
        if step.length > longest:
            break
        answer, longest = replace(step.answer, steps=answer.steps), step.length
        cells = answer.table.cells
        if step.length < CONIC_ACCURACY / 100:
            break
    return answer


def certify_custom(program: Program, answer: Answer, tol: float, clock: Clock | None = None) -> Certificate:
    """The certificate at the solver's own accuracy. Violations are measured without the solver."""
    bar, cells = max(tol, CONIC_ACCURACY), answer.table.cells
    worst = max(residual(program.hard, answer.table), custom.violation(program, cells))
    note = (
        f"With custom constraints the bar is the solver's own accuracy, {bar:g}. Stationarity is the "
        "length of a Newton step, over the largest cell."
    )
    form = conic_form(program)
    best = Certificate(worst, math.inf, math.inf, bar, note)
    if not math.isfinite(worst):
        return best
    shape = tying_shape(program)
    # The objective is flat along a multiple of the prior, where a step could go anywhere. Nothing is better.
    apart = math.inf if shape is None else float(abs(cells - cells.sum() * shape).max() / (cells.max() or 1))
    if apart <= bar or not form.lower.size:
        return replace(best, stationarity=apart if form.lower.size else 0.0, gap=0.0)
    for solver in dict.fromkeys([*candidates(answer.solver)[:1], *candidates(None)]):
        step = _step(form, cells, solver, clock or Clock())
        if isinstance(step, _ModelStep) and step.length < best.stationarity:
            best = replace(best, stationarity=step.length, gap=step.gain)
        if best.passed or worst > bar:
            break
    return best


def _step(form: StandardForm, cells: Floats, solver: str | None, clock: Clock) -> _ModelStep | Declined:
    import cvxpy as cp

    model = ConicModel(form, float(form.mean(cells).mean()))
    # The model is centred above 0, where the logarithm has no slope.
    centre = np.maximum(form.mean(cells) / model.unit, NEGLIGIBLE)
    total = float(model.weights @ centre + form.fixed.sum() / model.unit)
    # In y = change / √centre the curvature is 1 for small cells and large alike.
    y = cp.Variable(model.count)
    gradient = model.gradient(centre)
    change = cp.multiply(np.sqrt(centre / model.weights), y)
    shift = cp.Variable()
    # With a free total the objective is flat along the table itself, so only the change of shape is curved.
    along = centre * shift if model.free_total else 0.0
    curvature = cp.sum_squares(y) + (form.fixed.sum() / model.unit + NEGLIGIBLE) * cp.square(shift)
    constraints = [*model.constraints, model.z >= 0, model.z == centre + change + along]
    objective = cp.Minimize(gradient @ (change + along) + curvature / 2 + model.penalty)
    if declined := attempt(problem := cp.Problem(objective, constraints), candidates(solver)[0], clock):
        return declined
    answer = model.answer(solver)
    found = answer.table.cells
    length = float(np.abs(found - cells).max() / max(found.max(), cells.max(), TINY))
    soft = model.sigma > 0
    misses = (model.equal.matrix @ centre - model.equal.bound)[soft] / model.sigma[soft]
    return _ModelStep(answer, length, abs(problem.value - misses @ misses / 2) / total)
