"""The wording of conflicts between plain sums of cells: one side needs more than the other side allows."""

from __future__ import annotations

from decimal import ROUND_CEILING, Context

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.members import MemberGroup
from maxent_cvx.analysis.conflicts.wording import Story, gap
from maxent_cvx.errors import listing, number
from maxent_cvx.model.statement import Statement

OPEN_CELLS = (
    "A zero in the prior makes a cell impossible: if it is only unlikely, give it a small positive prior."
)


def count_story(statement: Statement, evidence: Evidence, groups: list[MemberGroup]) -> Story | None:
    """None unless each member is a plain sum and counts once."""
    if not all(
        group.is_count and np.allclose(group.members.weights, 1, rtol=1e-12, atol=0) for group in groups
    ):
        return None
    needs, limits = [g for g in groups if g.needs], [g for g in groups if not g.needs]
    if not needs:
        return None
    needed, available = sum(g.total for g in needs), sum((g.total for g in limits), 0.0)
    by = gap(needed, available)
    if not limits:
        kind, summary, advice = _empty(statement, evidence, needs)
    elif all(group.block is None for group in groups):
        kind, summary, advice = "cell", *_same_cells(needs, limits, "the same cell", by)
    elif evidence.balanced:
        kind, summary, advice = "same_sum", *_same_cells(needs, limits, "the same cells", by)
    elif all(group.block is None for group in limits):
        kind, summary, advice = _caps(evidence, needs, limits, by)
    elif all(group.block is None for group in needs):
        kind, summary, advice = _floors(needs, limits, by)
    elif evidence.zeros or evidence.symmetric or any(group.block is None for group in limits):
        kind, summary, advice = _reach(statement, evidence, needs, limits, by)
    else:
        kind, summary, advice = _part(needs, limits, by)
    if evidence.symmetric:
        summary += f" By {statement.symmetry}, each cell equals its mirror image."
    for each in evidence.implied:
        summary += (
            f" The bounds follow from the total of {number(each.value or 0)}, which {each.constraint} gives."
        )
    return Story(kind, summary, advice, needed, available)


def _says(groups: list[MemberGroup], verb: str = "is") -> str:
    """'row_sum() for Ash and Birch is 11 in all', with the sum of several such."""
    if len(groups) == 1:
        return f"{groups[0].subject} {verb} {groups[0].amount}"
    each, bound = listing((group.subject for group in groups), shown=3), max(group.verb for group in groups)
    total = number(sum(group.total for group in groups))
    return f"{each} {verb.replace('is', 'are')} {bound}{total} together"


def _names(groups: list[MemberGroup]) -> str:
    return listing(dict.fromkeys(group.members.constraint for group in groups), shown=3)


def _is_one(groups: list[MemberGroup]) -> bool:
    return sum(len(group.members) for group in groups) == 1


def _empty(statement: Statement, evidence: Evidence, needs: list[MemberGroup]) -> tuple[str, str, str]:
    demand = _says(needs, "must be")
    if not evidence.zeros:
        advice = "Merge it with a class that has some, or set the target to 0."
        return "empty", f"{demand}, but no cell counts towards it.", advice
    where = "that cell" if needs[0].block is None else "every cell that counts towards it"
    cause = "is zero or has no entry" if statement.prior.absent else "is zero"
    mirror = ", or in its mirror image" * evidence.symmetric
    summary = f"{demand}, but the prior {cause} in {where}{mirror}."
    return "empty", summary, f"{OPEN_CELLS} Otherwise set the target to 0."


def _same_cells(needs: list[MemberGroup], limits: list[MemberGroup], what: str, by: str) -> tuple[str, str]:
    first, second = sorted((needs, limits), key=lambda groups: groups[0].origin.order)
    summary = f"Two figures for {what} disagree: {_says(first)}, but {_says(second)}, a difference of {by}."
    return summary, "Correct or remove one of them."


def _caps(
    evidence: Evidence, needs: list[MemberGroup], limits: list[MemberGroup], by: str
) -> tuple[str, str, str]:
    whose, most = "its" if _is_one(needs) else "their", number(sum(group.total for group in limits))
    summary = (
        f"{_says(needs, 'must be')}, but {whose} cells can reach only {most}, "
        f"a shortfall of {by}: {_bounds(limits)}."
    )
    summary += f" The prior is zero in {whose} other cells." * evidence.zeros
    advice = f"Raise the caps in {_names(limits)}, or lower the target in {_names(needs)}."
    count = sum(len(group.members) for group in limits)
    if count > 1 and len(limits) == 1 and limits[0].total > 0 and np.ptp(limits[0].members.values) == 0:
        advice += (
            f" These cells need a cap of at least {_upwards(sum(group.total for group in needs) / count)}."
        )
    return "caps", summary, advice


def _upwards(value: float) -> str:
    """A figure that is enough when it is typed as shown."""
    return number(float(Context(prec=10, rounding=ROUND_CEILING).create_decimal(repr(value))))


def _floors(needs: list[MemberGroup], limits: list[MemberGroup], by: str) -> tuple[str, str, str]:
    whose, least = "its" if _is_one(limits) else "their", number(sum(group.total for group in needs))
    summary = (
        f"{_says(limits)}, but {whose} cells already add up to at least {least}, "
        f"a shortfall of {by}: {_bounds(needs)}."
    )
    return "floors", summary, f"Lower the cells in {_names(needs)}, or raise the target in {_names(limits)}."


def _bounds(groups: list[MemberGroup]) -> str:
    """'cells() for a and b is at most 20 each'."""
    phrases = []
    for group in groups:
        alike = len(group.members) > 1 and np.ptp(group.members.values) == 0
        amount = f"{group.verb}{number(group.members.values[0])} each" if alike else group.amount
        phrases.append(f"{group.subject} is {amount}")
    return listing(phrases, shown=3)


def _reach(
    statement: Statement, evidence: Evidence, needs: list[MemberGroup], limits: list[MemberGroup], by: str
) -> tuple[str, str, str]:
    sums, caps = [g for g in limits if g.block is not None], [g for g in limits if g.block is None]
    whose = "its" if _is_one(needs) else "their"
    ends = [group.origin.rows.axes for group in (*needs, *sums)]
    origins, destinations = statement.axes[:1], statement.axes[1:2]
    plural = "" if len(sums[0].members) > 1 else "s"
    if len(needs) == 1 and ends in ([origins, destinations], [origins, origins], [destinations, origins]):
        sends, need, limit = ends[0] == origins, needs[0], sums[0]
        verbs = ("send", "reach only", "take") if sends else ("receive", "be reached only from", "send")
        summary = (
            f"{need.labels} must {verbs[0]} {need.amount} ({need.members.constraint}), but can {verbs[1]} "
            f"{limit.labels}, which {verbs[2]}{plural} {limit.amount} ({limit.members.constraint})"
        )
    else:
        summary = f"{_says(needs, 'must be')}, but {whose} cells lie within a smaller sum: {_says(sums)}"
    if (elsewhere := sum(group.total for group in caps)) > 0:
        summary += f", apart from {number(elsewhere)} in capped cells"
    causes = [f"the prior is zero in {whose} other cells"] * evidence.zeros + [_bounds(caps)] * bool(caps)
    summary += f", a shortfall of {by}." + f" That is because {listing(causes)}." * bool(causes)
    return "reach", summary, " ".join([_rebalance(needs, limits), *[OPEN_CELLS] * evidence.zeros])


def _part(needs: list[MemberGroup], limits: list[MemberGroup], by: str) -> tuple[str, str, str]:
    summary = (
        f"{_says(needs)}, but those cells lie within a smaller sum: {_says(limits)}, a shortfall of {by}."
    )
    return "part", summary, _rebalance(needs, limits)


def _rebalance(needs: list[MemberGroup], limits: list[MemberGroup]) -> str:
    limits = [group for group in limits if group.block is not None or group.total > 0]
    if _names(needs) == _names(limits):
        return "Lower the first figure, or raise the second."
    return f"Lower these figures in {_names(needs)}, or raise those in {_names(limits)}."
