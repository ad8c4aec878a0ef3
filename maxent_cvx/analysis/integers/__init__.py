"""The table of whole numbers that has the most realisations."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.integers.branching import Incumbent, SearchBudget, whole_optimum
from maxent_cvx.analysis.integers.lattice import (
    constraint_names,
    lattice_of,
    require_countable,
    round_instead,
)
from maxent_cvx.analysis.integers.totals import best_over_totals
from maxent_cvx.core.certificate import Certificate, residual
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.presolve import presolve, use_known_total
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.proof import reduced_to_face
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.errors import ConvergenceError, InfeasibleError, ModelError, listing, number
from maxent_cvx.model.statement import Statement
from maxent_cvx.options import setting
from maxent_cvx.solvers.control import Clock

MAX_CELLS = 4_000_000


def solve_integer(statement: Statement, relaxed: Outcome, clock: Clock) -> Outcome:
    """The optimum in whole numbers, found from the certified real answer."""
    if relaxed.program.custom:
        raise ModelError(
            f"{setting('integer', True)} takes no custom constraints. State them with linear() or dot().",
            option="integer",
        )
    if relaxed.program.dispersion is not None:
        raise ModelError(
            f"{setting('integer', True)} takes no {setting('prior_sd')}, since it counts the ways in which units "
            f"can fall into a table, and those leave no choice of spread. Instead, {round_instead()}.",
            option="prior_sd",
        )
    program, real = relaxed.program, relaxed.answer
    require_countable(real.table, setting("integer", True), MAX_CELLS, f"Instead, {round_instead()}.")
    for ray in filter(None, (*real.forcing, real.zero_rows)):
        program = reduced_to_face(program, ray) or program
    rewrite = presolve(program, [use_known_total])
    program, budget = rewrite.program, SearchBudget(clock)
    lattice, form, units = lattice_of(statement, program, clock)
    multipliers = join(rewrite.carry(real.multipliers)) * units
    if program.homogeneous:
        is_shape = statement.objective == "relative_shape"
        best = best_over_totals(lattice, multipliers, real.table.total, budget, is_shape=is_shape)
    else:
        best = whole_optimum(lattice, multipliers, budget)
    if best.counts is None and best.gap:
        raise ConvergenceError(
            "The search reached its limit with no table of whole numbers, and no proof that none exists. Give a "
            f"longer {setting('time_limit')}, widen the targets with 'between', or {round_instead()}.",
            option="time_limit",
        )
    if best.counts is None:
        names = constraint_names(statement)
        names += ["the prior's impossible cells"] * bool(statement.prior.zeros or statement.prior.absent)
        raise InfeasibleError(
            f"No table of whole numbers satisfies {listing(names)}, though one with fractions does. "
            f"Widen a target with 'between', or solve without {setting('integer', True)}."
        )

    table = CellTable(program.layout, form.cells(best.counts))
    tol = relaxed.certificate.tol
    violation = residual(relaxed.program, table)
    if not violation <= tol:
        raise ConvergenceError(
            f"The best table of whole numbers misses a constraint by {violation:.1e} of its size, and "
            f"{setting('tol')} is {tol:g}. Round the targets, raise {setting('tol')}, or {round_instead()}."
        )
    gap, note = best.gap / max(table.total, 1), _note(best, program)
    certificate = Certificate(violation, math.nan, gap, tol, note, proved_optimal=not best.gap)
    answer = Answer(table, tuple(np.zeros(block.rows) for block in program.blocks), real=real)
    return replace(relaxed, answer=answer, method="integer", certificate=certificate, cross_check=None)


def _note(best: Incumbent, program: Program) -> str:
    if best.gap:
        return (
            "not proved optimal: the search reached its limit, and another table may have a log-likelihood "
            f"that is higher by up to {number(best.gap, 3)}"
        )
    how = "branch and bound" if best.branched else "linear programming duality"
    return f"proved optimal by {how}{', over every possible total' * program.homogeneous}"
