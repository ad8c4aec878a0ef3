"""The summary and the advice for a conflict: of shares, of plain sums of cells, or of any weighted sums."""

from __future__ import annotations

import math
from dataclasses import replace
from decimal import ROUND_CEILING, Context

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Conflict, MemberGroup, gap, names
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.implied import POSITIVE
from maxent_cvx.analysis.conflicts.linear import iterations, merge
from maxent_cvx.core.program import Program
from maxent_cvx.core.tolerances import CANCELLED, LAST_TOLERANCE
from maxent_cvx.errors import listing, number
from maxent_cvx.model.statement import Statement
from maxent_cvx.solvers.control import Clock, OutOfTime
from maxent_cvx.solvers.highs import extremes

OPEN_CELLS = (
    "A zero in the prior makes a cell impossible: if it is only unlikely, give it a small positive prior."
)
MOST_ENTRIES = 200_000  # in the matrix of a range that is worked out
LP_WORK = 2 * 10**9  # its entries × its iterations
NO_HELP = " The prior is zero in the cells that could help."
BY_WEIGHT = "Check first the members that have the largest weights in the conflict's data."


def of_counts(statement: Statement, evidence: Evidence, groups: list[MemberGroup]) -> Conflict | None:
    """One side needs more than the other allows. None unless each member is a plain sum and counts once."""
    needs, limits = [g for g in groups if g.needs], [g for g in groups if not g.needs]
    if not (needs and all(g.is_count and np.allclose(g.weights, 1, rtol=1e-12, atol=0) for g in groups)):
        return None
    on_cells = all(group.block is None for group in groups)
    if not limits:
        kind, (summary, advice) = "empty", _empty(statement, evidence, needs)
    elif on_cells or evidence.balanced:
        first, second = sorted((needs, limits), key=lambda side: side[0].order)
        kind = "cell" if on_cells else "same_sum"
        advice = "Correct or remove one of them."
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
        least = number(_total(needs))
        claim = f"{_says(limits)}, but {_whose(limits)} cells already add up to at least {least}"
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
    ends = [group.rows.axes for group in (*needs, *sums)]
    origins, destinations = statement.axes[:1], statement.axes[1:2]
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
    each = listing((g.subject() for g in groups), shown=3)
    bound = max(g.verb for g in groups)
    return f"{each} {verb.replace('is', 'are')} {bound}{number(_total(groups))} together"


def _total(groups: list[MemberGroup]) -> float:
    return sum((group.total for group in groups), 0.0)


def _whose(groups: list[MemberGroup]) -> str:
    return "its" if sum(map(len, groups)) == 1 else "their"


def of_shares(evidence: Evidence, groups: list[MemberGroup]) -> Conflict | None:
    """Shares that no whole above 0 can have."""
    if POSITIVE not in evidence.implied:
        return None
    shares = [group for group in groups if group.is_share]
    if sum(map(len, shares)) == 1 and (share := shares[0]).needs:
        is_held = evidence.zeros or evidence.bounds
        why = "all its cells are held at 0" if is_held else "nothing counts towards it"
        summary = f"{share.subject()} must be {100 * share.total:.6g}% of its whole, but that class is empty: {why}."
        advice = "Merge it with a class that has some, or set its share to 0."
        return Conflict("empty", summary, advice, share.total, 0.0)
    summary = f"Only a table of zeros has the shares of {names(shares)}." + NO_HELP * evidence.zeros
    return Conflict("combination", summary, "Correct or remove one of them.", evidence.shortfall, 0.0)


def of_weighted_sums(
    program: Program, evidence: Evidence, groups: list[MemberGroup], clock: Clock
) -> Conflict:
    """Any other conflict is told as how far the other members let one of them go."""
    focus = max(groups, key=_interest)
    k = int(np.abs(focus.weights * focus.values).argmax())
    is_share = focus.is_share
    target = 0.0 if is_share else float(focus.values[k])
    step = evidence.shortfall / float(focus.weights[k])
    is_range = sum(len(group) for group in groups if group.is_weighted) == 1 and focus.is_weighted
    exact = _attainable(program, focus, target, clock) if is_range else None
    low, high = exact or ((-math.inf, target - step) if focus.needs else (target + step, math.inf))
    what = focus.subject(slice(k, k + 1))
    if (mean := _as_mean(program, focus)) is not None:
        what += ": the mean"
        target, low, high = (mean[0] + value / mean[1] for value in (target, low, high))
    elif focus.has_two_sides or is_share:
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


def _interest(group: MemberGroup) -> tuple[int, ...]:
    """A conflict is told about a weighted sum if it has one, and else about the last plain figure stated."""
    is_row = group.block is not None
    return not group.is_share, group.is_weighted, not group.has_two_sides, is_row, group.order, group.needs


def _as_mean(program: Program, group: MemberGroup) -> tuple[float, float] | None:
    """(m, the total), if the constraint sets a weighted sum against m × a total that is known."""
    if group.block is None or not (group.is_weighted and program.fixed_total):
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
    if group.block is None or (merged := merge(program, MOST_ENTRIES)) is None:
        return None
    own = merged.rows == sum(block.rows for block in program.blocks[: group.block]) + group.entries[0]
    offset = target - float((merged.low if group.needs else merged.high)[own][0])
    others = replace(merged, low=np.where(own, -np.inf, merged.low), high=np.where(own, np.inf, merged.high))
    try:
        ends = extremes(others, merged.matrix.T @ (1.0 * own), clock, iterations(merged, LP_WORK))
    except OutOfTime:  # the conflict is proved all the same
        return None
    low, high = (offset + end for end in ends)
    is_outside = target > high if group.needs else target < low
    return (low, high) if is_outside and low <= high + CANCELLED * abs(high) else None
