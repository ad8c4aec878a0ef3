"""The page for a problem that has no answer: the message, and the conflict behind it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from maxent_cvx import errors
from maxent_cvx.errors import amount, listing, number
from maxent_cvx.report.document import Listing, Part, Section
from maxent_cvx.report.markup import as_html
from maxent_cvx.report.text import more

MOST_MEMBERS = 100  # on each side
SIDES = {"needs": "What is required", "limits": "What limits it"}
VERDICTS = {
    errors.InfeasibleError: ("Infeasible", "It is proved that the information cannot all be true."),
    errors.UnboundedError: ("Unbounded", "Nothing limits the total, so no table is the most likely."),
    errors.ModelError: ("Invalid input", "The problem could not be read as it was stated."),
    Exception: ("Not solved", "No certified answer was found."),
}


def error_page(error: Exception, title: str | None = None) -> str:
    verdict, lead = next(words for kind, words in VERDICTS.items() if isinstance(error, kind))
    sections, cards = [Section("Why", str(error))], []
    if (conflict := getattr(error, "conflict", None)) is not None:
        facts = conflict.to_dict()
        sections.append(Section("The conflict", *_members(facts)))
        cards = [(name.capitalize(), number(facts[name])) for name in ("needed", "available", "shortfall")]
        cards.append(("Statements in conflict", number(facts["member_count"])))
    return as_html(sections, title=title or "No answer", verdict=verdict, lead=lead, cards=cards)


def _members(conflict: Mapping[str, Any]) -> Iterator[Part]:
    members = conflict["members"]
    shape = [member["constraint"] for member in members if member["side"] == "shape"]
    hidden = conflict["member_count"] - len(shape)
    yield (
        "These statements cannot all hold."
        + " Without any one of them, the others can." * conflict["minimal"]
    )
    for side, heading in SIDES.items():
        rows = [_row(member) for member in members if member["side"] == side][:MOST_MEMBERS]
        hidden -= len(rows)
        yield Listing(("Constraint", "Entry", "Relation", "Value", "Weight in the proof"), rows, 2, heading)
    yield more(hidden, "statement")
    yield f"The conflict also rests on {listing(shape)}." * bool(shape)


def _row(member: Mapping[str, Any]) -> tuple[str, ...]:
    labels, relation = ", ".join(map(str, member["labels"])), member["relation"].replace("_", " ")
    return member["constraint"], labels, relation, number(member["value"]), amount(member["weight"])
