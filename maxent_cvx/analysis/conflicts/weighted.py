"""The wording of any other conflict: how far the other members let one of them go."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.implied import POSITIVE
from maxent_cvx.analysis.conflicts.linear import iterations
from maxent_cvx.analysis.conflicts.members import MemberGroup, subject
from maxent_cvx.analysis.conflicts.merged import merge
from maxent_cvx.analysis.conflicts.wording import LISTED, Story, gap
from maxent_cvx.core.program import Program
from maxent_cvx.core.tolerances import CANCELLED, LAST_TOLERANCE
from maxent_cvx.errors import listing, number
from maxent_cvx.model import expressions as ex
from maxent_cvx.solvers.control import Clock, OutOfTime
from maxent_cvx.solvers.highs import LinearSolver

MOST_ENTRIES = 200_000  # in the matrix of a range that is worked out
LP_WORK = 2 * 10**9  # its entries × its iterations


def shares_story(evidence: Evidence, groups: list[MemberGroup]) -> Story | None:
    """Shares that no whole above 0 can have."""
    if POSITIVE not in evidence.implied:
        return None
    shares = [group for group in groups if group.origin.shares is not None]
    first, share = shares[0], float(shares[0].members.values[0])
    if len(shares) == len(first.members) == 1 and first.needs:
        why = (
            "all its cells are held at 0"
            if evidence.zeros or evidence.bounds
            else "nothing counts towards it"
        )
        summary = f"{first.subject} must be {100 * share:.6g}% of its whole, but that class is empty: {why}."
        return Story(
            "empty", summary, "Merge it with a class that has some, or set its share to 0.", share, 0.0
        )
    names = listing(dict.fromkeys(group.origin.name for group in shares))
    summary = f"Only a table of zeros has the shares of {names}."
    summary += " The prior is zero in the cells that could help." * evidence.zeros
    return Story("combination", summary, "Correct or remove one of them.", evidence.shortfall, 0.0)


def weighted_story(program: Program, evidence: Evidence, groups: list[MemberGroup], clock: Clock) -> Story:
    focus = max(groups, key=_interest)
    k = int(np.abs(focus.members.weights * focus.members.values).argmax())
    target = float(focus.members.values[k])
    if focus.members.relation == "proportional_to":
        target = 0.0
    step = evidence.shortfall / float(focus.members.weights[k])
    low, high = (-math.inf, target - step) if focus.needs else (target + step, math.inf)
    is_range = _is_weighted(focus) and len(focus.members) == 1 and sum(map(_is_weighted, groups)) == 1
    if not (is_range or evidence.minimal) and sum(len(group.members) for group in groups) > LISTED:
        return _tangle(evidence, groups)
    exact = None
    if is_range and focus.block is not None:
        with suppress(OutOfTime):  # the conflict is proved all the same
            exact = _attainable(program, focus, target, clock)
    low, high = exact or (low, high)
    what = subject(focus.origin, focus.entries[k : k + 1])
    if (mean := _as_mean(program, focus)) is not None:
        what = f"{what}: the mean"
        target, low, high = (mean[0] + value / mean[1] for value in (target, low, high))
    elif focus.origin.constraint.wording:
        what = f"{what}: the left side less the right"
    elif focus.members.relation == "proportional_to":
        what = f"{what}: the excess over its share"
    needed, available = (target, high) if focus.needs else (low, target)
    reach = f"at most {_tidy(high, target)}" if focus.needs else f"no less than {_tidy(low, target)}"
    given = "the other information" if is_range else "the other figures below"
    given = f"given {given} " * (sum(len(group.members) for group in groups) > 1)
    summary = (
        f"{what} must be {focus.verb}{number(target)}, but {given}it can be {reach}, "
        f"a difference of {gap(needed, available)}."
    )
    if math.isfinite(high - low) and _tidy(low, target) != _tidy(high, target):
        summary += f" The attainable range is {_tidy(low, target)} to {_tidy(high, target)}."
    summary += " That limit is proved, but the true one may be tighter." * (is_range and not exact)
    summary += " The prior is zero in the cells that could help." * evidence.zeros
    summary += " Each cell keeps the sign that it has in the prior." * (program.signs is not None)
    if not is_range:
        return Story("combination", summary, "Correct, loosen or remove any one of them.", needed, available)
    advice = "Check the target and the unit of its weights, or loosen the other constraints."
    attainable = (low if math.isfinite(low) else None, high if math.isfinite(high) else None)
    return Story("range", summary, advice, needed, available, attainable)


def _tangle(evidence: Evidence, groups: list[MemberGroup]) -> Story:
    """A conflict that is too large to reduce, so that no one member of it stands for the whole."""
    names = listing(dict.fromkeys(group.members.constraint for group in groups))
    sized = [group for group in groups if group.needs and group.members.relation != "proportional_to"]
    needed = sum((float(group.members.weights @ group.members.values) for group in sized), 0.0)
    available = needed - evidence.shortfall
    summary = (
        f"No table meets {names} together. Weighted and added up, {sum(len(g.members) for g in groups):,} of their "
        f"figures need {number(needed)} but allow only {number(available)}, a shortfall of {gap(needed, available)}."
    )
    advice = "Check first the members of error.conflict that have the largest weights."
    return Story("combination", summary, advice, needed, available)


def _tidy(value: float, target: float) -> str:
    """A computed bound, without the digits that are only rounding."""
    return number(value if abs(value) > LAST_TOLERANCE * abs(target) else 0.0)


def _is_weighted(group: MemberGroup) -> bool:
    expression = group.origin.constraint.expression
    parts = expression.terms if isinstance(expression, ex.Sum) else (expression,)
    inner = [part.inner if isinstance(part, ex.Scaled) else part for part in parts]
    return not group.is_count and any(isinstance(part, ex.Dot | ex.Linear) for part in inner)


def _interest(group: MemberGroup) -> tuple[int, ...]:
    """A conflict is told about a weighted sum if it has one, and else about the last plain figure stated."""
    origin, is_row = group.origin, group.block is not None
    return (
        origin.shares is None,
        _is_weighted(group),
        not origin.constraint.wording,
        is_row,
        origin.order,
        group.needs,
    )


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
