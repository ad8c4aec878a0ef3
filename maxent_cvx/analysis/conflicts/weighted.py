"""The wording of any other conflict: how far the other members let one of them go."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Conflict, gap
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.implied import POSITIVE
from maxent_cvx.analysis.conflicts.linear import iterations
from maxent_cvx.analysis.conflicts.members import MemberGroup, names
from maxent_cvx.analysis.conflicts.merged import merge
from maxent_cvx.core.program import Program
from maxent_cvx.core.tolerances import CANCELLED, LAST_TOLERANCE
from maxent_cvx.errors import number
from maxent_cvx.model import expressions as ex
from maxent_cvx.solvers.control import Clock, OutOfTime
from maxent_cvx.solvers.highs import LinearSolver

MOST_ENTRIES = 200_000  # in the matrix of a range that is worked out
LP_WORK = 2 * 10**9  # its entries × its iterations
NO_HELP = " The prior is zero in the cells that could help."
BY_WEIGHT = "Check first the members of error.conflict that have the largest weights."


def of_shares(evidence: Evidence, groups: list[MemberGroup]) -> Conflict | None:
    """Shares that no whole above 0 can have."""
    if POSITIVE not in evidence.implied:
        return None
    shares = [group for group in groups if group.relation == "proportional_to"]
    if sum(map(len, shares)) == 1 and (share := shares[0]).needs:
        why = (
            "all its cells are held at 0"
            if evidence.zeros or evidence.bounds
            else "nothing counts towards it"
        )
        summary = f"{share.subject()} must be {100 * share.total:.6g}% of its whole, but that class is empty: {why}."
        advice = "Merge it with a class that has some, or set its share to 0."
        return Conflict("empty", summary, advice, share.total, 0.0)
    summary = f"Only a table of zeros has the shares of {names(shares)}." + NO_HELP * evidence.zeros
    return Conflict("combination", summary, "Correct or remove one of them.", evidence.shortfall, 0.0)


def of_weighted_sums(
    program: Program, evidence: Evidence, groups: list[MemberGroup], clock: Clock
) -> Conflict:
    focus = max(groups, key=_interest)
    k, is_share = int(np.abs(focus.weights * focus.values).argmax()), focus.relation == "proportional_to"
    target, step = 0.0 if is_share else float(focus.values[k]), evidence.shortfall / float(focus.weights[k])
    is_range = _is_weighted(focus) and len(focus) == 1 and sum(map(_is_weighted, groups)) == 1
    exact = None
    if is_range and focus.block is not None:
        with suppress(OutOfTime):  # the conflict is proved all the same
            exact = _attainable(program, focus, target, clock)
    low, high = exact or ((-math.inf, target - step) if focus.needs else (target + step, math.inf))
    what = focus.subject(slice(k, k + 1))
    if (mean := _as_mean(program, focus)) is not None:
        what += ": the mean"
        target, low, high = (mean[0] + value / mean[1] for value in (target, low, high))
    elif focus.origin.constraint.wording or is_share:
        what += ": the excess over its share" if is_share else ": the left side less the right"
    needed, available = (target, high) if focus.needs else (low, target)
    least, most = (number(end if abs(end) > LAST_TOLERANCE * abs(target) else 0.0) for end in (low, high))
    given = f"given the other {'information' if is_range else 'figures below'} " * (sum(map(len, groups)) > 1)
    summary = (
        f"{what} must be {focus.verb}{number(target)}, but {given}it can be "
        f"{f'at most {most}' if focus.needs else f'no less than {least}'}, a difference of {gap(needed, available)}."
    )
    summary += f" The attainable range is {least} to {most}." * (math.isfinite(high - low) and least != most)
    summary += " That limit is proved, but the true one may be tighter." * (is_range and not exact)
    summary += NO_HELP * evidence.zeros
    summary += " Each cell keeps the sign that it has in the prior." * (program.signs is not None)
    if not is_range:
        advice = "Correct, loosen or remove any one of them." if evidence.minimal else BY_WEIGHT
        return Conflict("combination", summary, advice, needed, available)
    advice = "Check the target and the unit of its weights, or loosen the other constraints."
    attainable = (low if math.isfinite(low) else None, high if math.isfinite(high) else None)
    return Conflict("range", summary, advice, needed, available, attainable=attainable)


def _is_weighted(group: MemberGroup) -> bool:
    expression = group.origin.constraint.expression
    parts = expression.terms if isinstance(expression, ex.Sum) else (expression,)
    inner = [part.inner if isinstance(part, ex.Scaled) else part for part in parts]
    return not group.is_count and any(isinstance(part, ex.Dot | ex.Linear) for part in inner)


def _interest(group: MemberGroup) -> tuple[int, ...]:
    """A conflict is told about a weighted sum if it has one, and else about the last plain figure stated."""
    origin, is_row, is_plain = group.origin, group.block is not None, not group.origin.constraint.wording
    return origin.shares is None, _is_weighted(group), is_plain, is_row, origin.order, group.needs


def _as_mean(program: Program, group: MemberGroup) -> tuple[float, float] | None:
    """(m, the total), if the constraint sets a weighted sum against m × a total that is known."""
    if group.block is None or not (_is_weighted(group) and program.fixed_total):
        return None
    operator = program.blocks[group.block].operator
    on_total = [t.mix for t in operator.terms if t.source.axes == ()]
    if operator.rows > 1 or len(operator.terms) != 2 or len(on_total) != 1 or on_total[0] is None:
        return None
    return -float(on_total[0].sum()), program.fixed_total


def _attainable(
    program: Program, group: MemberGroup, target: float, clock: Clock
) -> tuple[float, float] | None:
    """The range of one row under all the other constraints, unless they are too large or conflict themselves."""
    merged = merge(program, MOST_ENTRIES)
    if merged is None:
        return None
    own = merged.rows == sum(block.rows for block in program.blocks[: group.block]) + group.entries[0]
    offset = target - float((merged.low if group.needs else merged.high)[own][0])
    others = replace(merged, low=np.where(own, -np.inf, merged.low), high=np.where(own, np.inf, merged.high))
    solver, weights = LinearSolver(others, clock), merged.matrix.T @ (1.0 * own)
    low, high = (
        offset + k * solver.minimise(k * weights, iterations(merged, LP_WORK)).value for k in (1, -1)
    )
    is_outside = target > high if group.needs else target < low
    return (low, high) if is_outside and low <= high + CANCELLED * abs(high) else None
