"""From a proof of conflict to the error that names its members."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts import wording
from maxent_cvx.analysis.conflicts.counts import count_story
from maxent_cvx.analysis.conflicts.evidence import CandidateRay, Evidence, gather
from maxent_cvx.analysis.conflicts.members import member_groups
from maxent_cvx.analysis.conflicts.minimal import minimised
from maxent_cvx.analysis.conflicts.sums import disagreement
from maxent_cvx.analysis.conflicts.weighted import shares_story, weighted_story
from maxent_cvx.core.program import Program
from maxent_cvx.core.proof import FarkasCheck, active_bounds
from maxent_cvx.core.tolerances import LAST_TOLERANCE
from maxent_cvx.errors import InfeasibleError
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.statement import Statement
from maxent_cvx.solvers.control import Clock

REDUCED_UP_TO = 30_000_000  # cells; unequal totals in a larger table are explained without reading it


def require_agreeing_sums(statement: Statement, program: Program, tol: float, clock: Clock) -> None:
    if (found := disagreement(program, tol)) is None:
        return
    ray, minimal = found.ray(program, tol), found.between_margins and program.signs is None
    terms = active_bounds(program, ray)
    if -terms.sum() <= tol * np.abs(terms).sum():  # signed targets that cancel leave only their round-off
        return
    evidence = Evidence(ray, -float(terms.sum()), minimal=minimal)
    if not minimal and program.layout.size <= REDUCED_UP_TO:
        evidence = minimised(program, evidence, tol, clock)
    _require_as_stated(statement, program, evidence, clock)
    story = wording.disagreement_story(statement, program, found)
    raise wording.error(statement, evidence, member_groups(statement, program, evidence), story)


def smallest(program: Program, found: CandidateRay, check: FarkasCheck, tol: float, clock: Clock) -> Evidence:
    """The evidence of a ray that `check` has proved, with as few members as can be found."""
    evidence = gather(program, program, found.ray, check)
    minimal = _is_minimal(found, evidence)
    evidence = replace(evidence, minimal=True) if minimal else minimised(program, evidence, tol, clock)
    wider = found.wider or ((found.ray, check.shortfall) if found.minimal else None)
    is_wider = wider is not None and wider[1] > evidence.shortfall * (1 + 1e-6) and not program.symmetric
    return replace(evidence, wider=wider) if is_wider else evidence


def _is_minimal(found: CandidateRay, evidence: Evidence) -> bool:
    """Whether that is known without a linear program."""
    used = [weights for weights in found.ray if weights.any()]
    is_bare = not (evidence.bounds or evidence.zeros or evidence.symmetric)
    if is_bare and sum(map(np.count_nonzero, used)) == 2:
        return True  # each row was tried by itself first
    # A finder vouches only for its rows. Floors may be spared, and so may symmetry, unless it alone links the rows.
    linked = not evidence.symmetric or (len(used) == 1 and used[0].min() < 0 < used[0].max())
    return found.minimal and linked and all(each.is_cap for each in evidence.bounds)


def explain(statement: Statement, program: Program, evidence: Evidence, clock: Clock) -> InfeasibleError:
    _require_as_stated(statement, program, evidence, clock)
    groups = member_groups(statement, program, evidence)
    # A bound on a cell may really be on a sum, whose other cells a sparse prior leaves out.
    on_cells = all(_is_on_cells(g.origin.constraint.expression) for g in groups if g.block is None)
    if not on_cells and program.layout.size < math.prod(program.layout.shape):
        evidence = replace(evidence, zeros=True)
    story = shares_story(evidence, groups) or count_story(statement, evidence, groups)
    return wording.error(
        statement, evidence, groups, story or weighted_story(program, evidence, groups, clock)
    )


def _require_as_stated(statement: Statement, program: Program, evidence: Evidence, clock: Clock) -> None:
    """If rescaling the targets to one total made the conflict, the true one is between the totals as stated."""
    pairs = zip(statement.program.blocks, program.blocks, strict=True)
    stated = replace(program, blocks=tuple(old if old.sd is None else new for old, new in pairs))
    if (
        active_bounds(stated, evidence.ray) - active_bounds(program, evidence.ray)
    ).sum() > evidence.shortfall / 2:
        require_agreeing_sums(statement, stated, LAST_TOLERANCE, clock)


def _is_on_cells(expression: ex.Expression) -> bool:
    if isinstance(expression, ex.BlockSum):
        return all(labels is not None and len(labels) == 1 for labels in expression.labels)
    return isinstance(expression, ex.Cells | ex.Diagonal | ex.Sum)
