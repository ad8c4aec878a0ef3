"""From a proof of conflict to the error that names its members."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts import wording
from maxent_cvx.analysis.conflicts.counts import count_story
from maxent_cvx.analysis.conflicts.evidence import Evidence, Lead, gather, stated_bounds
from maxent_cvx.analysis.conflicts.sums import disagreement
from maxent_cvx.analysis.conflicts.terms import Term, terms_of
from maxent_cvx.analysis.conflicts.weighted import weighted_story
from maxent_cvx.core.program import Program
from maxent_cvx.core.proof import Weighing, crossed_cell, weigh, weigh_margins
from maxent_cvx.errors import InfeasibleError
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.statement import Statement
from maxent_cvx.solvers.control import Clock, OutOfTime

REDUCED_UP_TO = 30_000_000  # cells; unequal totals in a larger table are explained without reading it


def require_agreeing_sums(statement: Statement, program: Program, tol: float, clock: Clock) -> None:
    found = disagreement(statement, program, tol)
    if found is None:
        return
    ray, signed = found.ray(program, tol), program.signs is not None
    weighing = weigh(program, ray) if signed else weigh_margins(program, ray)
    if weighing.proves_conflict(tol):
        evidence = Evidence(ray, weighing.shortfall, minimal=found.is_between_margins and not signed)
        if not evidence.minimal and program.layout.size <= REDUCED_UP_TO:
            evidence = _reduced(program, evidence, tol, clock)
        raise wording.of_disagreement(statement, program, found, evidence)


def require_uncrossed_cells(statement: Statement, program: Program, tol: float, clock: Clock) -> None:
    cell = crossed_cell(program, tol) if program.cell_blocks else None
    if cell is None:
        return
    size = program.layout.size
    floor, cap = (
        none if side is None else float(np.broadcast_to(side, size)[cell])
        for side, none in zip(program.box, (0.0, math.inf), strict=True)
    )
    wanted, is_zero = np.arange(size) == cell, cap >= 0 and not program.effective_prior.possible(size)[cell]
    if program.symmetric:
        wanted |= program.layout.mirrored(wanted, False)
    # A cap below zero conflicts with no other statement, but with the sign of its cell.
    sides = [True] if cap < 0 else [False] if is_zero else [False, True]
    found = [each for side in sides for each in stated_bounds(program, program, wanted, side, np.ones(size))]
    cells = {int(each.cells[0]) for each in found}
    mirrored = len(cells) > 1 or (is_zero and bool(program.prior.possible(size)[min(cells)]))
    evidence = Evidence(
        tuple(np.zeros(block.rows) for block in program.blocks),
        -cap if cap < 0 else floor if is_zero else floor - cap,
        tuple(replace(each, weights=np.ones(1)) for each in found),
        zeros=is_zero,
        symmetric=mirrored,
        minimal=True,
    )
    raise _worded(statement, program, evidence, clock)


def explain(
    statement: Statement, program: Program, lead: Lead, weighing: Weighing, tol: float, clock: Clock
) -> InfeasibleError:
    """The error for a ray that `weighing` has proved."""
    evidence = gather(program, program, lead.ray, weighing)
    if _is_minimal(lead, evidence):
        evidence = replace(evidence, minimal=True)
    else:
        evidence = _reduced(program, evidence, tol, clock)
    wider = lead.wider or ((lead.ray, weighing.shortfall) if lead.minimal else None)
    if wider is not None and wider[1] > evidence.shortfall * (1 + 1e-6) and not program.symmetric:
        evidence = replace(evidence, wider=wider)
    return _worded(statement, program, evidence, clock)


def _is_minimal(lead: Lead, evidence: Evidence) -> bool:
    """Whether that is known without a linear program."""
    used = [weights for weights in lead.ray if weights.any()]
    if (
        not (evidence.bounds or evidence.zeros or evidence.symmetric)
        and sum(map(np.count_nonzero, used)) == 2
    ):
        return True  # each row was tried by itself first
    # A finder vouches only for its rows. Floors may be spared, and so may symmetry, unless it alone links the rows.
    linked = not evidence.symmetric or (len(used) == 1 and used[0].min() < 0 < used[0].max())
    return lead.minimal and linked and all(each.is_cap for each in evidence.bounds)


def _reduced(program: Program, evidence: Evidence, tol: float, clock: Clock) -> Evidence:
    from maxent_cvx.analysis.conflicts.minimal import minimised

    try:
        return minimised(program, evidence, tol, clock)
    except OutOfTime:  # the conflict is proved all the same
        return evidence


def _worded(statement: Statement, program: Program, evidence: Evidence, clock: Clock) -> InfeasibleError:
    terms = terms_of(statement, program, evidence)
    if _sums_absent_cells(program, terms):
        evidence = replace(evidence, zeros=True)
    story = count_story(statement, evidence, terms) or weighted_story(program, evidence, terms, clock)
    return wording.error(statement, evidence, terms, story)


def _sums_absent_cells(program: Program, terms: list[Term]) -> bool:
    """Whether a bound on a cell is really on a sum, whose other cells a sparse prior leaves out."""
    expressions = [term.origin.constraint.expression for term in terms if term.block is None]
    return program.layout.size < math.prod(program.layout.shape) and not all(map(_is_on_cells, expressions))


def _is_on_cells(expression: ex.Expression) -> bool:
    if isinstance(expression, ex.BlockSum):
        return all(labels is not None and len(labels) == 1 for labels in expression.labels)
    return isinstance(expression, ex.Cells | ex.Diagonal)
