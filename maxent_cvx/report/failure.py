"""The page for a problem that has no answer: the message, and the conflict behind it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from maxent_cvx import errors
from maxent_cvx.report import wording
from maxent_cvx.report.markup import Markup, badge, document, paragraphs, section, table, tag

MOST_ROWS = 200
VERDICTS = {
    errors.InfeasibleError: ("Infeasible", "It is proved that the information cannot all be true."),
    errors.UnboundedError: ("Unbounded", "Nothing limits the total, so no table is the most likely."),
    errors.ModelError: ("Invalid input", "The problem could not be read as it was stated."),
}


def error_page(error: Exception, title: str | None = None) -> str:
    """One self-contained page."""
    unsolved = "Not solved", "No certified answer was found."
    verdict, lead = next((words for kind, words in VERDICTS.items() if isinstance(error, kind)), unsolved)
    conflict = getattr(error, "conflict", None)
    return document(
        title or "No answer",
        badge(verdict, "bad"),
        lead,
        section("Why", paragraphs(str(error), kind="message")),
        section("The conflict", *(() if conflict is None else _parts(conflict.to_dict()))),
    )


def _parts(conflict: Mapping[str, Any]) -> Iterator[Markup]:
    """Each list of records as a table, and then the other facts."""
    facts = []
    for name, value in conflict.items():
        if value and isinstance(value, list | tuple) and isinstance(value[0], Mapping):
            yield tag("h3", _heading(name))
            yield from _records(value)
        elif name != "message" and _text(value):
            facts.append(tag("li", tag("b", f"{_heading(name)}: "), _text(value)))
    yield tag("ul", *facts)


def _records(records: Any) -> Iterator[Markup]:
    shown = records[:MOST_ROWS]
    names = list(dict.fromkeys(name for record in shown for name, value in record.items() if _text(value)))
    numbers = [k for k, name in enumerate(names) if any(isinstance(r.get(name), float) for r in shown)]
    rows = [[_text(record.get(name)) for name in names] for record in shown]
    yield table(list(map(_heading, names)), rows, numbers)
    yield paragraphs(wording.more(len(records) - MOST_ROWS, "row"), kind="aside")


def _heading(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}: {_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return errors.listing(map(_text, value), len(value), shown=30)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else wording.amount(value, 10) if isinstance(value, float) else str(value)
