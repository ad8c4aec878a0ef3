"""From a proof of conflict to the error that names its members."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Conflict, Member, gap
from maxent_cvx.analysis.conflicts.counts import of_counts
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.members import MemberGroup, member_groups, names, subject
from maxent_cvx.analysis.conflicts.minimal import minimised
from maxent_cvx.analysis.conflicts.sums import disagreement
from maxent_cvx.analysis.conflicts.weighted import of_shares, of_weighted_sums
from maxent_cvx.core.program import Program
from maxent_cvx.core.proof import active_bounds
from maxent_cvx.core.tolerances import LAST_TOLERANCE
from maxent_cvx.errors import InfeasibleError, listing, number
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.statement import Statement
from maxent_cvx.solvers.control import Clock

LISTED = 10  # members that a message lists
REDUCED_UP_TO = 30_000_000  # cells; unequal totals in a larger table are explained without reading it


def require_agreeing_sums(statement: Statement, program: Program, tol: float, clock: Clock) -> None:
    if (found := disagreement(statement, program, tol)) is not None:
        evidence, conflict = found
        if not evidence.minimal and program.layout.size <= REDUCED_UP_TO:
            evidence = minimised(program, evidence, tol, clock)
        raise explain(statement, program, evidence, clock, conflict)


def explain(
    statement: Statement, program: Program, evidence: Evidence, clock: Clock, told: Conflict | None = None
) -> InfeasibleError:
    """The error for a proof. `told` has its summary and advice, if its finder has words of its own."""
    # If rescaling the targets to one total made the conflict, the true one is between the totals as stated.
    pairs = zip(statement.program.blocks, program.blocks, strict=True)
    stated = replace(program, blocks=tuple(old if old.sd is None else new for old, new in pairs))
    if (
        active_bounds(stated, evidence.ray) - active_bounds(program, evidence.ray)
    ).sum() > evidence.shortfall / 2:
        require_agreeing_sums(statement, stated, LAST_TOLERANCE, clock)
    groups = member_groups(statement, program, evidence)
    # A bound on a cell may really be on a sum, whose other cells a sparse prior leaves out.
    on_cells = all(_is_on_cells(g.origin.constraint.expression) for g in groups if g.block is None)
    if not on_cells and program.layout.size < math.prod(program.layout.shape):
        evidence = replace(evidence, zeros=True)
    told = told or of_shares(evidence, groups) or of_counts(statement, evidence, groups)
    told = told or of_weighted_sums(program, evidence, groups, clock)
    facts = [("the prior's zeros", "zeros")] * evidence.zeros
    facts += [(statement.symmetry or "", "symmetric")] * evidence.symmetric
    conflict = replace(
        told,
        summary=told.summary + _wider(statement, evidence),
        advice=told.advice + _loosening(groups),
        minimal=evidence.minimal,
        parts=tuple(group.bare() for group in groups),
        shape=(*(Member(name, (), fact, None, "shape", None) for name, fact in facts), *evidence.implied),
    )
    return InfeasibleError(
        "\n".join([conflict.summary, *_listed(conflict, groups), conflict.advice]), conflict
    )


def _is_on_cells(expression: ex.Expression) -> bool:
    if isinstance(expression, ex.BlockSum):
        return all(labels is not None and len(labels) == 1 for labels in expression.labels)
    return isinstance(expression, ex.Cells | ex.Diagonal | ex.Sum)


def _listed(conflict: Conflict, groups: list[MemberGroup]) -> list[str]:
    """The lines that list the members, where the summary does not give each of them."""
    count = sum(map(len, groups))
    is_short = 2 < count <= LISTED and conflict.kind not in ("totals", "shared_axis")
    if conflict.member_count == 1 or not (is_short or conflict.kind in ("combination", "range")):
        return []
    each = max(LISTED // len(groups), 1) if count > LISTED else LISTED
    lines = [line for group in groups[:LISTED] for line in group.lines(each)]
    hidden = [f"and {count - len(lines):,} more, which error.conflict lists"] * (count > len(lines))
    lines += [m.constraint + (f" adds up to {number(m.value)}" if m.value else "") for m in conflict.shape]
    return ["These cannot all hold:", *(f"  {line}" for line in lines + hidden)]


def _loosening(groups: list[MemberGroup]) -> str:
    """How to let the exact targets move."""
    exact = [group for group in groups if group.relation == "equals"]
    if measured := [group for group in exact if group.origin.constraint.kind == "near"]:
        return (
            f" These targets of {names(measured)} cannot move, as their sd is 0. That is the default for a "
            "target of 0, so give it an sd of its own, as in near(targets, sd=1)."
        )
    advice = " For measurements, use near(...), which moves them only as far as it must." * bool(exact)
    return advice + " A target of 0 then needs an sd." * any((group.values == 0).any() for group in exact)


def _wider(statement: Statement, evidence: Evidence) -> str:
    if evidence.wider is None:
        return ""
    ray, shortfall = evidence.wider
    phrases = [
        subject(origin, rows, 3)
        for origin, whole, own in zip(statement.origins, ray, evidence.ray, strict=True)
        if (rows := np.flatnonzero((whole != 0) & (own == 0))).size
    ]
    others = listing(phrases, shown=3) or "the other bounds on these cells"
    return f" The trouble is wider: counting {others} as well, the shortfall is {gap(shortfall, 0)}."
