"""From a proved conflict to the error that explains it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Conflict, Member
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.members import SHOWN, MemberGroup, shape_members, subject
from maxent_cvx.analysis.conflicts.sums import Disagreement
from maxent_cvx.core.program import Program
from maxent_cvx.errors import InfeasibleError, listing, number
from maxent_cvx.model.align import cell_name
from maxent_cvx.model.statement import Statement

LISTED = 10  # members that a message lists


@dataclass(frozen=True)
class Story:
    kind: str
    summary: str
    advice: str
    needed: float
    available: float
    attainable: tuple[float | None, float | None] | None = None


def error(
    statement: Statement, evidence: Evidence, groups: list[MemberGroup], story: Story
) -> InfeasibleError:
    shape = shape_members(statement, evidence)
    summary = " ".join(filter(None, [story.summary, _wider(statement, evidence)]))
    story = replace(story, summary=summary, advice=" ".join([story.advice, *_loosening(groups)]))
    parts = tuple(group.members for group in groups)
    conflict, lines = Conflict(**vars(story), minimal=evidence.minimal, parts=parts, shape=shape), []
    count = sum(map(len, parts))
    if story.kind in ("combination", "range") or (
        2 < count <= LISTED and story.kind not in ("totals", "shared_axis")
    ):
        each = max(LISTED // len(groups), 1) if count > LISTED else LISTED
        lines = [line for group in groups[:LISTED] for line in group.lines(each)]
        hidden = [f"and {count - len(lines):,} more, which error.conflict lists"] * (count > len(lines))
        lines += [*map(_shape_line, shape), *hidden]
    listed = ["These cannot all hold:", *(f"  {line}" for line in lines)] if len(lines) > 1 else []
    return InfeasibleError("\n".join([summary, *listed, story.advice]), conflict)


def _shape_line(member: Member) -> str:
    return member.constraint + (f" adds up to {number(member.value)}" if member.value else "")


def _loosening(groups: list[MemberGroup]) -> Iterator[str]:
    """How to let the exact targets move."""
    exact = [group for group in groups if group.members.relation == "equals"]
    if names := dict.fromkeys(g.origin.name for g in exact if g.origin.constraint.kind == "near"):
        yield (
            f"These targets of {listing(names)} cannot move, as their sd is 0. That is the default for a target "
            "of 0, so give it an sd of its own, as in near(targets, sd=1)."
        )
    elif exact:
        yield "For measurements, use near(...), which moves them only as far as it must."
        yield from ["A target of 0 then needs an sd."] * any((g.members.values == 0).any() for g in exact)


def gap(needed: float, available: float) -> str:
    """The difference, without the digits that are only the rounding of the two sides."""
    difference = needed - available
    sound = int(13 - math.log10(max(abs(needed), abs(available)) / difference))
    return number(float(f"{difference:.{max(2, min(sound, 7 if difference < 1e5 else 13))}g}"))


def disagreement_story(statement: Statement, program: Program, found: Disagreement) -> Story:
    sides = {}
    for k, rows, value, bound in zip(found.blocks, found.rows, found.figures, ("least", "most"), strict=True):
        verb = "adds up to" if len(rows) > 1 else "is"
        verb += f" at {bound}" * bool((program.blocks[k].low != program.blocks[k].high)[rows].any())
        sides[k] = f"{statement.origins[k].name} {verb} {number(value)}"
    figures = f"{sides[min(sides)]}, but {sides[max(sides)]}, a difference of {gap(*found.figures)}."
    rounded = "If the figures are rounded, allow for that with between(low, high)."
    if not found.shared:
        advice = "Both count the whole table. If one is right only in its shares, state it with proportional_to(...)."
        return Story("totals", f"The totals disagree: {figures}", f"{advice} {rounded}", *found.figures)
    axes = [statement.axes[k] for k in found.shared]
    first, *others = (
        cell_name(axes, np.unravel_index(k, [*map(len, axes)])) for k in found.entries[: SHOWN + 1]
    )
    summary = f"Two margins disagree on {listing(axis.name for axis in axes)}: for {first}, {figures}"
    summary += f" They also disagree for {listing(others, len(found.entries) - 1)}." * bool(others)
    advice = f"Correct one of them, or rescale one to agree with the other. {rounded}"
    return Story("shared_axis", summary, advice, *found.figures)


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
