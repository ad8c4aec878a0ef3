"""The wording of conflicts between plain sums of cells: one side needs more than the other side allows."""

from __future__ import annotations

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.terms import Term, figure
from maxent_cvx.analysis.conflicts.wording import LOOSEN, Story, gap
from maxent_cvx.errors import listing
from maxent_cvx.model.statement import Statement

OPEN_CELLS = (
    "A zero in the prior makes a cell impossible: if it is only unlikely, give it a small positive prior."
)


def count_story(statement: Statement, evidence: Evidence, terms: list[Term]) -> Story | None:
    """None unless each member is a plain sum and counts once."""
    if not all(term.is_count and np.allclose(term.part.weights, 1, rtol=1e-12, atol=0) for term in terms):
        return None
    needs, limits = [t for t in terms if t.needs], [t for t in terms if not t.needs]
    if not needs:
        return None
    needed, available = sum(t.total for t in needs), sum((t.total for t in limits), 0.0)
    by = gap(needed, available)
    if not limits:
        kind, summary, advice = _empty(statement, evidence, needs)
    elif all(term.block is None for term in terms):
        kind, summary, advice = "cell", *_same_cells(needs, limits, "the same cell", by)
    elif evidence.balanced:
        kind, summary, advice = "same_sum", *_same_cells(needs, limits, "the same cells", by)
    elif all(term.block is None for term in limits):
        kind, summary, advice = _caps(evidence, needs, limits, by)
    elif all(term.block is None for term in needs):
        kind, summary, advice = _floors(needs, limits, by)
    elif evidence.zeros or evidence.symmetric or any(term.block is None for term in limits):
        kind, summary, advice = _reach(statement, evidence, needs, limits, by)
    else:
        kind, summary, advice = _part(needs, limits, by)
    if evidence.symmetric:
        summary += f" By {statement.symmetry}, each cell equals its mirror image."
    return Story(kind, summary, advice, needed, available)


def _says(terms: list[Term], verb: str = "is") -> str:
    """'row_sum() for Ash and Birch is 11 in all', with the sum of several such."""
    if len(terms) == 1:
        return f"{terms[0].subject} {verb} {terms[0].amount}"
    each, bound = listing((term.subject for term in terms), shown=3), max(term.verb for term in terms)
    total = figure(sum(term.total for term in terms))
    return f"{each} {verb.replace('is', 'are')} {bound}{total} together"


def _names(terms: list[Term]) -> str:
    return listing(dict.fromkeys(term.part.constraint for term in terms), shown=3)


def _is_one(terms: list[Term]) -> bool:
    return sum(len(term.part) for term in terms) == 1


def _empty(statement: Statement, evidence: Evidence, needs: list[Term]) -> tuple[str, str, str]:
    demand = _says(needs, "must be")
    if not evidence.zeros:
        advice = "Merge it with a class that has some, or set the target to 0."
        return "empty", f"{demand}, but no cell counts towards it.", advice
    where = "that cell" if needs[0].block is None else "every cell that counts towards it"
    cause = "is zero or has no entry" if statement.prior.absent else "is zero"
    mirror = ", or in its mirror image" * evidence.symmetric
    summary = f"{demand}, but the prior {cause} in {where}{mirror}."
    return "empty", summary, f"{OPEN_CELLS} Otherwise set the target to 0."


def _same_cells(needs: list[Term], limits: list[Term], what: str, by: str) -> tuple[str, str]:
    first, second = sorted((needs, limits), key=lambda terms: terms[0].origin.order)
    summary = f"Two figures for {what} disagree: {_says(first)}, but {_says(second)}, a difference of {by}."
    return summary, f"Correct or remove one of them. {LOOSEN}"


def _caps(evidence: Evidence, needs: list[Term], limits: list[Term], by: str) -> tuple[str, str, str]:
    whose, most = "its" if _is_one(needs) else "their", figure(sum(term.total for term in limits))
    summary = (
        f"{_says(needs, 'must be')}, but {whose} cells can reach only {most}, "
        f"a shortfall of {by}: {_bounds(limits)}."
    )
    summary += f" The prior is zero in {whose} other cells." * evidence.zeros
    advice = f"Raise the caps in {_names(limits)}, or lower the target in {_names(needs)}."
    count = sum(len(term.part) for term in limits)
    if count > 1 and len(limits) == 1 and limits[0].total > 0 and np.ptp(limits[0].part.values) == 0:
        advice += f" These cells need a cap of at least {sum(term.total for term in needs) / count:,.10g}."
    return "caps", summary, advice


def _floors(needs: list[Term], limits: list[Term], by: str) -> tuple[str, str, str]:
    whose, least = "its" if _is_one(limits) else "their", figure(sum(term.total for term in needs))
    summary = (
        f"{_says(limits)}, but {whose} cells already add up to at least {least}, "
        f"a shortfall of {by}: {_bounds(needs)}."
    )
    return "floors", summary, f"Lower the cells in {_names(needs)}, or raise the target in {_names(limits)}."


def _bounds(terms: list[Term]) -> str:
    """'cells() for a and b is at most 20 each'."""
    phrases = []
    for term in terms:
        alike = len(term.part) > 1 and np.ptp(term.part.values) == 0
        amount = f"{term.verb}{figure(term.part.values[0])} each" if alike else term.amount
        phrases.append(f"{term.subject} is {amount}")
    return listing(phrases, shown=3)


def _reach(
    statement: Statement, evidence: Evidence, needs: list[Term], limits: list[Term], by: str
) -> tuple[str, str, str]:
    sums, caps = [t for t in limits if t.block is not None], [t for t in limits if t.block is None]
    whose = "its" if _is_one(needs) else "their"
    ends = [term.origin.rows.axes for term in (*needs, *sums)]
    origins, destinations = statement.axes[:1], statement.axes[1:2]
    plural = "" if len(sums[0].part) > 1 else "s"
    if len(needs) == 1 and ends in ([origins, destinations], [origins, origins], [destinations, origins]):
        sends, need, limit = ends[0] == origins, needs[0], sums[0]
        verbs = ("send", "reach only", "take") if sends else ("receive", "be reached only from", "send")
        summary = (
            f"{need.labels} must {verbs[0]} {need.amount} ({need.part.constraint}), but can {verbs[1]} "
            f"{limit.labels}, which {verbs[2]}{plural} {limit.amount} ({limit.part.constraint})"
        )
    else:
        summary = f"{_says(needs, 'must be')}, but {whose} cells lie within a smaller sum: {_says(sums)}"
    if (elsewhere := sum(term.total for term in caps)) > 0:
        summary += f", apart from {figure(elsewhere)} in capped cells"
    causes = [f"the prior is zero in {whose} other cells"] * evidence.zeros + [_bounds(caps)] * bool(caps)
    summary += f", a shortfall of {by}." + f" That is because {listing(causes)}." * bool(causes)
    return "reach", summary, " ".join([_rebalance(needs, limits), *[OPEN_CELLS] * evidence.zeros, LOOSEN])


def _part(needs: list[Term], limits: list[Term], by: str) -> tuple[str, str, str]:
    summary = (
        f"{_says(needs)}, but those cells lie within a smaller sum: {_says(limits)}, a shortfall of {by}."
    )
    return "part", summary, f"{_rebalance(needs, limits)} {LOOSEN}"


def _rebalance(needs: list[Term], limits: list[Term]) -> str:
    limits = [term for term in limits if term.block is not None or term.total > 0]
    if _names(needs) == _names(limits):
        return "Lower the first figure, or raise the second."
    return f"Lower these figures in {_names(needs)}, or raise those in {_names(limits)}."
