"""From a proof of conflict to the error that names its members."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Conflict, Member, MemberGroup, gap, names, subject
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.minimal import minimised
from maxent_cvx.analysis.conflicts.sums import disagreement
from maxent_cvx.analysis.conflicts.wording import of_counts, of_shares, of_weighted_sums
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.program import Program
from maxent_cvx.core.proof import active_bounds
from maxent_cvx.core.tolerances import LAST_TOLERANCE
from maxent_cvx.errors import InfeasibleError, listing, number
from maxent_cvx.model import targets
from maxent_cvx.model.priors import FIXED_CELLS
from maxent_cvx.model.statement import Origin, Statement
from maxent_cvx.options import setting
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
    rescaled = active_bounds(stated, evidence.ray) - active_bounds(program, evidence.ray)
    if rescaled.sum() > evidence.shortfall / 2:
        require_agreeing_sums(statement, stated, LAST_TOLERANCE, clock)
    groups = _member_groups(statement, program, evidence)
    # A bound on a cell may really be on a sum, whose other cells a sparse prior leaves out.
    on_cells = all(_is_on_cells(statement.cell_origins[each.block]) for each in evidence.bounds)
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
        parts=tuple(groups),
        shape=(*(Member(name, (), fact, None, "shape", None) for name, fact in facts), *evidence.implied),
    )
    lines = [conflict.summary, *_listed(conflict), conflict.advice]
    return InfeasibleError("\n".join(lines), conflict)


def _member_groups(statement: Statement, program: Program, evidence: Evidence) -> list[MemberGroup]:
    """The rows that need, then those that limit, then bounds on cells."""

    def group(
        origin: Origin, block: int | None, entries: Ints, is_upper: bool, weights: Floats, bounds: Floats
    ) -> MemberGroup:
        relation = origin.constraint
        rows = origin.rows
        side = "limits" if is_upper else "needs"
        kind = "equals" if relation.kind in ("equals", "near") else "at_most" if is_upper else "at_least"
        if origin.shares is not None:
            kind, values = "proportional_to", origin.shares[entries]
        elif relation.wording and block is None:  # two expressions that come down to a bound on a cell
            values = bounds
        else:
            stated = targets.interval(relation, rows, origin.name, signed=True)[is_upper]
            values = np.broadcast_to(stated, rows.count)[entries] + 0.0
        is_count = program.signs is None and origin.shares is None and bool((values == bounds).all())
        if is_count and block is not None:
            is_count = not relation.wording and _adds_cells(program.blocks[block].operator, entries, program)
        is_weighted = not is_count and bool(relation.expression.operations & {"dot", "linear"})
        facts = block, origin.order, is_count, is_weighted, relation.kind == "near", bool(relation.wording)
        return MemberGroup(origin.name, kind, side, rows, entries, values, weights, *facts)

    groups = []
    for sign in (-1, 1):
        for k, (block, weights) in enumerate(zip(program.blocks, evidence.ray, strict=True)):
            if (rows := np.flatnonzero(sign * weights > 0)).size:
                bounds = (block.low if sign < 0 else block.high)[rows]
                sizes = np.abs(weights[rows])
                groups.append(group(statement.origins[k], k, rows, sign > 0, sizes, bounds))
    for each in evidence.bounds:
        origin, factors = statement.cell_origins[each.block], np.ones(len(each.entries))
        entries = each.entries if origin.picked is None else origin.picked[each.entries]
        if origin.coefficients is not None and not origin.constraint.wording:
            factors = origin.coefficients[each.entries]
        for flipped in (False, True):
            if (some := (factors < 0) == flipped).any():
                sizes = each.weights[some] / np.abs(factors[some])
                is_upper = each.is_cap != flipped
                groups.append(group(origin, None, entries[some], is_upper, sizes, each.values[some]))
    return groups


def _adds_cells(operator: Operator, entries: Ints, program: Program) -> bool:
    """Whether these rows have no coefficient but 0 and 1. Then, and only then, Σ a = Σ a² with each a at most 1."""
    if operator.partition is not None:
        return True
    ones = np.ones(program.layout.size)
    return bool(((operator.apply(ones) == operator.squares(ones)) & (operator.largest() <= 1))[entries].all())


def _is_on_cells(origin: Origin) -> bool:
    expression = origin.constraint.expression
    if expression.operation == "block":
        return all(labels is not None and len(labels) == 1 for labels in expression.given)
    return expression.operation in ("cells", "masked", "diagonal", "sum")


def _listed(conflict: Conflict) -> list[str]:
    """The lines that list the members, where the summary does not give each of them."""
    groups, count = conflict.parts, sum(map(len, conflict.parts))
    is_short = 2 < count <= LISTED and conflict.kind not in ("totals", "shared_axis")
    if conflict.member_count == 1 or not (is_short or conflict.kind in ("combination", "range")):
        return []
    each = max(LISTED // len(groups), 1) if count > LISTED else LISTED
    lines = [group.line(k) for group in groups[:LISTED] for k in range(min(each, len(group)))]
    hidden = [f"and {count - len(lines):,} more, which the conflict's data lists"] * (count > len(lines))
    lines += [m.constraint + (f" adds up to {number(m.value)}" if m.value else "") for m in conflict.shape]
    return ["These cannot all hold:", *(f"  {line}" for line in lines + hidden)]


def _loosening(groups: list[MemberGroup]) -> str:
    """How to let the exact targets move."""
    exact = [group for group in groups if group.relation == "equals"]
    if any(group.constraint == FIXED_CELLS for group in exact):
        return f" To let those cells move, give them a {setting('prior_sd')} above 0."
    if measured := [group for group in exact if group.is_measured]:
        return (
            f" These targets of {names(measured)} cannot move, as their sd is 0. That is the default for a "
            "target of 0, so give it an sd of its own."
        )
    advice = " State measurements as 'near', which moves them only as far as it must." * bool(exact)
    return advice + " A target of 0 then needs an sd." * any((group.values == 0).any() for group in exact)


def _wider(statement: Statement, evidence: Evidence) -> str:
    if evidence.wider is None:
        return ""
    ray, shortfall = evidence.wider
    phrases = [
        subject(origin.name, origin.rows, rows, 3)
        for origin, whole, own in zip(statement.origins, ray, evidence.ray, strict=True)
        if (rows := np.flatnonzero((whole != 0) & (own == 0))).size
    ]
    others = listing(phrases, shown=3) or "the other bounds on these cells"
    return f" The trouble is wider: counting {others} as well, the shortfall is {gap(shortfall, 0)}."
