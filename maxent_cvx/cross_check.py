"""The cross-check: a second opinion on an answer, from a conic solver that has not seen it."""

from __future__ import annotations

import math

import numpy as np

from maxent_cvx.core.certificate import residual
from maxent_cvx.core.outcome import CrossCheck
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.tables import Answer, Table
from maxent_cvx.core.tolerances import CONIC_AGREED, CONIC_FEASIBLE, CONIC_OBJECTIVE, LAST_TOLERANCE
from maxent_cvx.errors import CrossCheckError, number
from maxent_cvx.options import setting
from maxent_cvx.solvers import conic
from maxent_cvx.solvers.conic.solvers import candidates
from maxent_cvx.solvers.control import Clock, Declined


def cross_check(program: Program, answer: Answer, solver: str | None, clock: Clock) -> CrossCheck:
    """Compare with each solver's own table until one agrees. One that is feasible and better is an error."""
    names, cells = candidates(solver), answer.table.cells
    closest = CrossCheck(names[0], math.inf, "inconclusive")
    for name, other in zip(names, conic.answers(program, solver, clock), strict=False):
        if isinstance(other, Declined):
            continue
        difference = float(np.abs(other.table.cells - cells).max(initial=0) / (cells.max(initial=0) or 1))
        if difference <= CONIC_AGREED:
            return CrossCheck(name, difference, "agreed")
        gain = _proved_gain(program, answer.table, other)
        if gain > 0:
            raise CrossCheckError(
                f"{name} found a feasible table whose objective is better than the answer's by "
                f"{number(gain)}, and whose cells differ by up to {difference:.2g} of the largest. This is a "
                f"fault in maxent_cvx: please report it, and meanwhile use {setting('method', 'conic')}."
            )
        if difference < closest.difference:
            closest = CrossCheck(name, difference, "inconclusive")
    return closest


def _proved_gain(program: Program, table: Table, other: Answer) -> float:
    """How much better the solver's table is, or 0 if its violations and its accuracy could explain that."""
    violation = residual(program.hard, other.table)
    if not violation <= CONIC_FEASIBLE or program.custom:
        return 0.0
    (ours, our_size), (theirs, their_size) = _divergence(program, table), _divergence(program, other.table)
    sizes = join([other.table.magnitude(block.operator) for block in program.blocks])
    bought = float(np.abs(join(other.multipliers)) @ sizes)
    round_off = 10 * max(violation, residual(program.hard, table)) * (bought + their_size)
    weights = 1.0 if program.dispersion is None else 1 / program.dispersion
    round_off += CONIC_OBJECTIVE * np.sum(weights * np.maximum(table.cells, other.table.cells))
    round_off += LAST_TOLERANCE * (our_size + their_size)
    return ours - theirs if ours - theirs > round_off else 0.0


def _divergence(program: Program, table: Table) -> tuple[float, float]:
    """The objective as a quantity to minimise, less a constant, and the size of its terms."""
    filled, dispersion = table.cells > 0, program.dispersion
    cells = table.cells[filled]
    level = math.log(table.total) if program.homogeneous and cells.size else 1.0
    terms = cells * (np.log(cells) - program.prior.log(program.layout.size)[filled] - level)
    if dispersion is not None:
        misses = join([table.read(block.operator) - block.low for block in program.blocks])[program.sds > 0]
        terms /= np.broadcast_to(dispersion, filled.shape)[filled]
        terms = np.append(terms, (misses / program.sds[program.sds > 0]) ** 2 / 2)
    return float(terms.sum()), float(np.abs(terms).sum())
