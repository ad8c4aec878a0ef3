"""From a proved conflict to the error that explains it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Conflict
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.sums import Disagreement
from maxent_cvx.analysis.conflicts.terms import SHOWN, Term, figure, shape_members, subject, terms_of
from maxent_cvx.core.program import Program
from maxent_cvx.errors import InfeasibleError, listing
from maxent_cvx.model.align import cell_name
from maxent_cvx.model.statement import Statement

LISTED = 10  # members that a message lists
LOOSEN = "For measurements, use near(...), which moves them only as far as it must."


@dataclass(frozen=True)
class Story:
    kind: str
    summary: str
    advice: str
    needed: float
    available: float
    attainable: tuple[float | None, float | None] | None = None


def error(statement: Statement, evidence: Evidence, terms: list[Term], story: Story) -> InfeasibleError:
    shape = shape_members(statement, evidence)
    summary = " ".join(filter(None, [story.summary, _wider(statement, evidence)]))
    conflict = Conflict(
        **vars(replace(story, summary=summary)),
        minimal=evidence.minimal,
        parts=tuple(term.part for term in terms),
        shape=shape,
    )
    lines = []
    if story.kind in ("combination", "range") or 2 < sum(len(t.part) for t in terms) <= LISTED:
        each = max(LISTED // len(terms), 1) if conflict.member_count > LISTED + len(shape) else LISTED
        lines = [line for term in terms[:LISTED] for line in term.lines(each)]
        hidden = conflict.member_count - len(shape) - len(lines)
        lines += [member.constraint for member in shape]
        lines += [f"and {hidden:,} more, which error.conflict lists"] * (hidden > 0)
        if story.kind in ("totals", "shared_axis") or len(lines) == 1:
            lines = []
    listed = ["These cannot all hold:", *(f"  {line}" for line in lines)] if lines else []
    return InfeasibleError("\n".join([summary, *listed, story.advice]), conflict)


def gap(needed: float, available: float) -> str:
    """The difference, without the digits that are only the rounding of the two sides."""
    difference = needed - available
    sound = int(13 - math.log10(max(abs(needed), abs(available)) / difference))
    return figure(float(f"{difference:.{max(2, min(sound, 7 if difference < 1e5 else 13))}g}"))


def of_disagreement(
    statement: Statement, program: Program, found: Disagreement, evidence: Evidence
) -> InfeasibleError:
    sides = []
    for partition, value, bound in (
        (found.larger, found.needed, "at least "),
        (found.smaller, found.available, "at most "),
    ):
        rows = partition.rows(found.shared, found.entry)
        verb = "adds up to" if len(rows) > 1 else "is"
        exact = (partition.low[rows] == partition.high[rows]).all()
        sides.append(f"{statement.origins[partition.block].name} {verb} {bound * (not exact)}{figure(value)}")
    in_order = sides if found.larger.block < found.smaller.block else sides[::-1]
    figures = f"{in_order[0]}, but {in_order[1]}, a difference of {gap(found.needed, found.available)}."
    if found.shared:
        axes = [statement.axes[k] for k in found.shared]
        entries = (found.entry, *found.others[:SHOWN])
        first, *others = (cell_name(axes, np.unravel_index(k, [len(a) for a in axes])) for k in entries)
        summary = f"Two margins disagree on {listing(axis.name for axis in axes)}: for {first}, {figures}"
        summary += f" They also disagree for {listing(others, len(found.others))}." * bool(others)
        advice = (
            "Correct one of them, or rescale one to agree with the other. If the figures are rounded, allow for that "
            f"with between(low, high). {LOOSEN}"
        )
    else:
        summary = f"The totals disagree: {figures}"
        advice = (
            "Both count the whole table. If one is right only in its shares, state it with proportional_to(...). If "
            f"the figures are rounded, allow for that with between(low, high). {LOOSEN}"
        )
    story = Story("shared_axis" if found.shared else "totals", summary, advice, found.needed, found.available)
    return error(statement, evidence, terms_of(statement, program, evidence), story)


def _wider(statement: Statement, evidence: Evidence) -> str:
    if evidence.wider is None:
        return ""
    ray, shortfall = evidence.wider
    phrases = []
    for origin, whole, own in zip(statement.origins, ray, evidence.ray, strict=True):
        if (rows := np.flatnonzero((whole != 0) & (own == 0))).size:
            phrases.append(subject(origin, rows, 3))
    phrases = phrases or ["the other bounds on these cells"]
    total = gap(shortfall, 0)
    return f"The trouble is wider: counting {listing(phrases, shown=3)} as well, the shortfall is {total}."
