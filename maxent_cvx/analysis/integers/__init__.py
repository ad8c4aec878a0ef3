"""The table of whole numbers that has the most realisations."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.integers.branching import Best, whole_optimum
from maxent_cvx.analysis.integers.lattice import MAX_COUNT, Lattice, lattice_of
from maxent_cvx.analysis.integers.relaxation import relax
from maxent_cvx.analysis.integers.totals import TotalSearch, total_range
from maxent_cvx.arrays import Floats
from maxent_cvx.core.certificate import Certificate, residual
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.presolve import presolve, use_known_total
from maxent_cvx.core.program import EMPTYING, Program, join
from maxent_cvx.core.proof import without_forced
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.errors import ConvergenceError, InfeasibleError, ModelError, listing, number
from maxent_cvx.model.statement import Statement
from maxent_cvx.solvers.control import Clock

MAX_CELLS = 4_000_000
SEARCH_SECONDS = 30.0  # for branching and for a free total, where no time limit is given
_ROUND_INSTEAD = "solve without integer=True and call rounded()"


def solve_integer(statement: Statement, relaxed: Outcome, clock: Clock) -> Outcome:
    """The optimum in whole numbers, found from the certified real answer."""
    _require_within_limits(relaxed)
    program, multipliers = _simplified(relaxed)
    lattice, unfold, units = lattice_of(statement, program)
    patience = Clock(SEARCH_SECONDS) if clock.limit is None else clock
    if program.own_scale:
        best = _with_free_total(statement, lattice, multipliers * units, relaxed, (clock, patience))
    else:
        start = relax(lattice, multipliers * units, clock)
        best = Best(None, True) if start is None else whole_optimum(lattice, start, patience)
    if best.counts is None:
        raise _no_table(statement) if best.proved else _not_found(patience)

    table, tol = CellTable(program.layout, unfold @ best.counts), relaxed.certificate.tol
    violation = residual(relaxed.program, table)
    if not violation <= tol:
        raise ConvergenceError(
            f"The best table of whole numbers misses a constraint by {violation:.1e} of its size, and tol is "
            f"{tol:g}. Round the targets, raise tol, or {_ROUND_INSTEAD}."
        )
    certificate = Certificate(violation, 0.0, 0.0, tol, _note(best, program), proved_optimal=best.proved)
    answer = Answer(table, tuple(np.zeros(block.rows) for block in program.blocks), real=relaxed.answer)
    return replace(relaxed, answer=answer, method="integer", certificate=certificate, cross_check=None)


def _require_within_limits(relaxed: Outcome) -> None:
    size = relaxed.program.layout.size
    if relaxed.program.custom:
        raise ModelError("integer=True takes no custom constraints. State them with linear() or dot().")
    if size > MAX_CELLS:
        raise ModelError(
            f"integer=True takes up to {MAX_CELLS:,} cells, and this table has {size:,}. Instead, {_ROUND_INSTEAD}."
        )
    if relaxed.answer.table.total > MAX_COUNT:
        raise ModelError(
            f"integer=True takes a total of up to {MAX_COUNT:g}, and this table's is "
            f"{number(relaxed.answer.table.total)}. Count in larger units."
        )


def _simplified(relaxed: Outcome) -> tuple[Program, Floats]:
    """The program without the cells that are proved empty and with any known total put in, and its multipliers."""
    program = relaxed.program
    for ray in relaxed.answer.forcing:
        program = without_forced(program, ray) or program
    emptying = [
        np.where(np.abs(rows) > math.sqrt(EMPTYING), np.sign(rows), 0.0)
        for rows in relaxed.answer.multipliers
    ]
    if join(emptying).any():
        program = without_forced(program, tuple(emptying)) or program
    finite = (
        np.where(ray, 0.0, rows) for ray, rows in zip(emptying, relaxed.answer.multipliers, strict=True)
    )
    rewrite = presolve(program, [use_known_total])
    return rewrite.program, join(rewrite.carry(tuple(finite)))


def _with_free_total(
    statement: Statement, lattice: Lattice, multipliers: Floats, relaxed: Outcome, clocks: tuple[Clock, Clock]
) -> Best:
    totals, real_total = total_range(lattice, clocks[0]), relaxed.answer.table.total
    if totals is None:
        return Best(None, True)
    if statement.objective == "relative_shape" and totals[0] == 0 < totals[1]:
        raise ModelError(
            "With objective='relative_shape' the empty table would win in whole numbers, as it is certain for "
            f"a total of 0. Add total() == a whole number: the total in real numbers is {number(real_total)}."
        )
    return TotalSearch(lattice, multipliers, real_total, *clocks).run(*totals)


def _note(best: Best, program: Program) -> str:
    if not best.proved:
        return "not proved optimal: this is the best table found when the search reached its limit"
    how = "branch and bound" if best.branched else "linear programming duality"
    return f"proved optimal by {how}{', over every possible total' * program.own_scale}"


def _no_table(statement: Statement) -> InfeasibleError:
    names = [origin.name for origin in (*statement.origins, *statement.cell_origins)]
    names += filter(None, [statement.symmetry])
    names += ["the prior's impossible cells"] * bool(statement.prior.zeros or statement.prior.absent)
    return InfeasibleError(
        f"No table of whole numbers satisfies {listing(dict.fromkeys(names))}, though one with fractions does. "
        "Widen a target with between(), or solve without integer=True."
    )


def _not_found(patience: Clock) -> ConvergenceError:
    return ConvergenceError(
        f"No table of whole numbers was found in {patience.elapsed:.3g} s, and neither was a proof that none "
        f"exists. Raise time_limit, widen the targets with between(), or {_ROUND_INSTEAD}."
    )
