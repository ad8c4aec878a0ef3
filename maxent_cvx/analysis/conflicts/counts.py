"""The wording of conflicts between plain sums of cells: one side needs more than the other side allows."""

from __future__ import annotations

from decimal import ROUND_CEILING, Context

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Conflict, gap
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.members import MemberGroup, names
from maxent_cvx.errors import listing, number
from maxent_cvx.model.statement import Statement

OPEN_CELLS = (
    "A zero in the prior makes a cell impossible: if it is only unlikely, give it a small positive prior."
)


def of_counts(statement: Statement, evidence: Evidence, groups: list[MemberGroup]) -> Conflict | None:
    """None unless each member is a plain sum and counts once."""
    needs, limits = [g for g in groups if g.needs], [g for g in groups if not g.needs]
    if not (needs and all(g.is_count and np.allclose(g.weights, 1, rtol=1e-12, atol=0) for g in groups)):
        return None
    on_cells = all(group.block is None for group in groups)
    if not limits:
        kind, (summary, advice) = "empty", _empty(statement, evidence, needs)
    elif on_cells or evidence.balanced:
        first, second = sorted((needs, limits), key=lambda side: side[0].origin.order)
        kind, advice = "cell" if on_cells else "same_sum", "Correct or remove one of them."
        summary = (
            f"Two figures for the same cell{'s' * (not on_cells)} disagree: {_says(first)}, "
            f"but {_says(second)}, a difference of {gap(_total(needs), _total(limits))}."
        )
    else:
        kind, summary = _shortfall(statement, evidence, needs, limits)
        advice = _rebalance(evidence, needs, limits, kind)
    summary += f" By {statement.symmetry}, each cell equals its mirror image." * evidence.symmetric
    for total in evidence.implied:
        summary += f" The bounds follow from the total of {number(total.value or 0)}, which {total.constraint} gives."
    return Conflict(kind, summary, advice, _total(needs), _total(limits))


def _empty(statement: Statement, evidence: Evidence, needs: list[MemberGroup]) -> tuple[str, str]:
    demand = _says(needs, "must be")
    if not evidence.zeros:
        advice = "Merge it with a class that has some, or set the target to 0."
        return f"{demand}, but no cell counts towards it.", advice
    where = "that cell" if needs[0].block is None else "every cell that counts towards it"
    cause = "is zero or has no entry" if statement.prior.absent else "is zero"
    summary = f"{demand}, but the prior {cause} in {where}{', or in its mirror image' * evidence.symmetric}."
    return summary, f"{OPEN_CELLS} Otherwise set the target to 0."


def _shortfall(
    statement: Statement, evidence: Evidence, needs: list[MemberGroup], limits: list[MemberGroup]
) -> tuple[str, str]:
    """The kind and the summary, where the cells that need lie among those that are limited."""
    sums, cells = [g for g in limits if g.block is not None], [g for g in limits if g.block is None]
    claim = f"{_says(needs, 'must be')}, but {_whose(needs)} cells"
    if not sums:
        kind, claim = "caps", f"{claim} can reach only {number(_total(cells))}"
    elif all(group.block is None for group in needs):
        kind, cells = "floors", [*needs, *cells]
        claim = (
            f"{_says(limits)}, but {_whose(limits)} cells already add up to at least {number(_total(needs))}"
        )
    else:
        kind = "reach" if evidence.zeros or evidence.symmetric or cells else "part"
        claim = _of_places(statement, needs, sums) or f"{claim} lie within a smaller sum: {_says(sums)}"
        claim += f", apart from {number(_total(cells))} in capped cells" * (_total(cells) > 0)
    causes = [f"the prior is zero in {_whose(needs)} other cells"] * evidence.zeros
    causes += [f"{group.subject()} is {group.amount(each=True)}" for group in cells]
    because = f" That is because {listing(causes, shown=4)}." * bool(causes)
    return kind, f"{claim}, a shortfall of {gap(_total(needs), _total(limits))}.{because}"


def _of_places(statement: Statement, needs: list[MemberGroup], sums: list[MemberGroup]) -> str | None:
    """The claim in terms of origins and destinations, if the sums are rows and columns."""
    ends, origins, destinations = (
        [g.origin.rows.axes for g in (*needs, *sums)],
        statement.axes[:1],
        statement.axes[1:2],
    )
    if ends not in ([origins, destinations], [origins, origins], [destinations, origins]):
        return None
    (need,), (limit,), sends = needs, sums, ends[0] == origins
    must, can, does = ("send", "reach only", "take") if sends else ("receive", "be reached only from", "send")
    return (
        f"{need.labels()} must {must} {need.amount()} ({need.constraint}), but can {can} {limit.labels()}, "
        f"which {does}{'s' * (len(limit) == 1)} {limit.amount()} ({limit.constraint})"
    )


def _rebalance(evidence: Evidence, needs: list[MemberGroup], limits: list[MemberGroup], kind: str) -> str:
    raised = [group for group in limits if group.block is not None or group.total > 0] or limits
    advice = f"Lower these figures in {names(needs)}, or raise those in {names(raised)}."
    if names(needs) == names(raised):
        advice = "Lower the first figure, or raise the second."
    caps = limits[0].values
    if kind == "caps" and len(limits) == 1 and len(caps) > 1 and 0 < caps.min() == caps.max():
        # It is rounded up, so that it is enough when it is typed as shown.
        least = Context(prec=10, rounding=ROUND_CEILING).create_decimal(repr(_total(needs) / len(caps)))
        advice += f" These cells need a cap of at least {number(float(least))}."
    return advice + f" {OPEN_CELLS}" * evidence.zeros


def _says(groups: list[MemberGroup], verb: str = "is") -> str:
    """'row_sum() for Ash and Birch is 11 in all', with the sum of several such."""
    if len(groups) == 1:
        return f"{groups[0].subject()} {verb} {groups[0].amount()}"
    each, bound = listing((g.subject() for g in groups), shown=3), max(g.verb for g in groups)
    return f"{each} {verb.replace('is', 'are')} {bound}{number(_total(groups))} together"


def _total(groups: list[MemberGroup]) -> float:
    return sum((group.total for group in groups), 0.0)


def _whose(groups: list[MemberGroup]) -> str:
    return "its" if sum(map(len, groups)) == 1 else "their"
