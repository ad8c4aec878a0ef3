"""The page for a problem that has no answer: the message, and the conflict behind it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from maxent_cvx import errors
from maxent_cvx.report import wording
from maxent_cvx.report.markup import Markup, badge, cards, document, paragraphs, section, table, tag

MOST_MEMBERS = 100  # on each side
SIDES = {"needs": "What is required", "limits": "What limits it"}
VERDICTS = {
    errors.InfeasibleError: ("Infeasible", "It is proved that the information cannot all be true."),
    errors.UnboundedError: ("Unbounded", "Nothing limits the total, so no table is the most likely."),
    errors.ModelError: ("Invalid input", "The problem could not be read as it was stated."),
}


def error_page(error: Exception, title: str | None = None) -> str:
    """One self-contained page."""
    unsolved = "Not solved", "No certified answer was found."
    verdict, lead = next((words for kind, words in VERDICTS.items() if isinstance(error, kind)), unsolved)
    parts = [section("Why", paragraphs(str(error), kind="message"))]
    if (conflict := getattr(error, "conflict", None)) is not None:
        facts = conflict.to_dict()
        parts = [cards(_figures(facts)), *parts, section("The conflict", *_members(facts))]
    return document(title or "No answer", badge(verdict, "bad"), lead, *parts)


def _figures(conflict: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name in ("needed", "available", "shortfall"):
        yield name.capitalize(), wording.amount(conflict[name], 10)
    yield "Statements in conflict", f"{conflict['member_count']:,}"


def _members(conflict: Mapping[str, Any]) -> Iterator[Markup]:
    members, shown = conflict["members"], 0
    minimal = " Without any one of them, the others can." * conflict["minimal"]
    yield paragraphs(f"These statements cannot all hold.{minimal}")
    for side, heading in SIDES.items():
        if rows := [_row(member) for member in members if member["side"] == side][:MOST_MEMBERS]:
            yield tag("h3", heading)
            yield table(("Constraint", "Entry", "Relation", "Value", "Weight in the proof"), rows, (3, 4))
            shown += len(rows)
    shape = [member["constraint"] for member in members if member["side"] == "shape"]
    yield paragraphs(wording.more(conflict["member_count"] - shown - len(shape), "statement"), kind="aside")
    yield paragraphs(f"The conflict also rests on {errors.listing(shape)}." * bool(shape))


def _row(member: Mapping[str, Any]) -> tuple[str, ...]:
    labels, relation = ", ".join(map(str, member["labels"])), member["relation"].replace("_", " ")
    figures = wording.amount(member["value"], 10), wording.amount(member["weight"])
    return member["constraint"], labels, relation, *figures
