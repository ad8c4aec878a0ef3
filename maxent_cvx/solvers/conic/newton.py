"""Newton steps on the cells, for custom constraints, which have no multipliers that the certificate reads.

A step minimises the objective's quadratic model over all the constraints. It is zero only at the answer, so
it both sharpens a solver's table and measures how far any table is from optimal.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.certificate import Certificate, residual
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.solvers.conic import custom
from maxent_cvx.solvers.conic.compiler import model_near
from maxent_cvx.solvers.conic.flat import Flat, flatten
from maxent_cvx.solvers.conic.solvers import attempt, candidates
from maxent_cvx.solvers.control import Clock, Declined
from maxent_cvx.solvers.ties import tying_shape

SOLVER_ACCURACY = 1e-6
SMALLEST = 1e-9  # of the mean cell: the model is centred no lower, as the logarithm has no slope at 0
STEPS = 3


@dataclass(frozen=True, eq=False)
class Step:
    cells: Floats
    multipliers: Multipliers
    length: float  # the largest change, over the largest cell
    gain: float  # in the model's objective, over the total


def refined(flat: Flat, answer: Answer, clock: Clock) -> Answer:
    """The answer after the steps that shrink. An exponential cone alone leaves errors near 1e-5."""
    longest = 1e-2
    for _ in range(STEPS):
        step = _step(flat, answer.table.cells, answer.solver, clock)
        if isinstance(step, Declined) or step.length > longest:
            break
        answer = replace(
            answer, table=CellTable(flat.program.layout, step.cells), multipliers=step.multipliers
        )
        if step.length < SOLVER_ACCURACY / 100:
            break
        longest = step.length
    return answer


def certify_custom(program: Program, answer: Answer, tol: float) -> Certificate:
    """The certificate at the solver's own accuracy. Violations are measured without the solver."""
    bar, cells = max(tol, SOLVER_ACCURACY), answer.table.cells
    worst = max(residual(program, answer.table), custom.violation(program, cells))
    note = (
        f"With custom constraints the bar is the solver's own accuracy, {bar:g}. Stationarity is the "
        "length of a Newton step, over the largest cell."
    )
    flat, best = flatten(program), Certificate(worst, math.inf, math.inf, bar, note)
    if not math.isfinite(worst):
        return best
    shape = tying_shape(program)
    # The objective is flat along a multiple of the prior, where a step could go anywhere. Nothing is better.
    apart = (
        math.inf if shape is None else float(np.abs(cells - cells.sum() * shape).max() / (cells.max() or 1))
    )
    if apart <= bar or not flat.free.size:
        return replace(best, stationarity=apart if flat.free.size else 0.0, gap=0.0)
    for solver in dict.fromkeys([*candidates(answer.solver)[:1], *candidates(None)]):
        step = _step(flat, cells, solver, Clock())
        if isinstance(step, Step) and step.length < best.stationarity:
            best = replace(best, stationarity=step.length, gap=step.gain)
        if best.passed or worst > bar:
            break
    return best


def _step(flat: Flat, cells: Floats, solver: str | None, clock: Clock) -> Step | Declined:
    import cvxpy as cp

    model = model_near(flat, cells)
    centre = np.maximum(cells[flat.free] / model.unit, SMALLEST)
    total = float(flat.copies @ centre + flat.fixed.sum() / model.unit)
    # In y = change / √centre the curvature is 1 for small cells and large alike.
    y = cp.Variable(model.count)
    gradient = model.gradient(centre, total)
    change = cp.multiply(np.sqrt(centre / flat.copies), y)
    shift = cp.Variable()
    # With a free total the objective is flat along the table itself, so only the change of shape is curved.
    along = centre * shift if flat.own_scale else 0.0
    curvature = cp.sum_squares(y) + (flat.fixed.sum() / model.unit + SMALLEST) * cp.square(shift)
    constraints = [*model.constraints, model.z >= 0, model.z == centre + change + along]
    problem = cp.Problem(cp.Minimize(gradient @ (change + along) + curvature / 2), constraints)
    declined = attempt(problem, candidates(solver)[0], clock)
    if declined:
        return declined
    found = model.cells()
    length = float(np.abs(found - cells).max() / max(found.max(), cells.max(), 1e-300))
    return Step(found, model.multipliers(), length, abs(problem.value) / total)
