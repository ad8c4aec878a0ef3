"""A solution or an error as an HTML page. A solution also has a shorter display for notebooks, and a figure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from maxent_cvx.errors import MaxEntError, amount, counted, error_size, listing, number, signed
from maxent_cvx.report import measurements, summary, views, weights
from maxent_cvx.report.account import Account, Reading
from maxent_cvx.report.charts import as_figure
from maxent_cvx.report.document import Listing, Part, Section, as_html, more

ON_PAGE, IN_NOTEBOOK = 200, 12  # rows of any one list
VERDICTS = {
    "infeasible": "It is proved that the information cannot all be true.",
    "unbounded": "Nothing limits the total, so no table is the most likely.",
    "not solved": "No certified answer was found.",
}


def solution_page(account: Account, title: str | None = None) -> str:
    sections = [
        summary.rounding(account, ON_PAGE),
        *weights.sections(account, 5 * ON_PAGE),
        Section("The answer", *views.grids(account)),
        views.before_and_after(account),
        measurements.section(account, IN_NOTEBOOK, list(views.against_measurements(account))),
        summary.known(account, ON_PAGE, *_entries(account)),
    ]
    title = title or ("Survey weights" if account.statement.is_survey else "The most likely table")
    return _html(account, sections, ON_PAGE, title=title, cards=_key_figures(account))


def notebook_html(account: Account) -> str:
    sections = [
        *weights.sections(account, 2 * IN_NOTEBOOK),
        Section("The answer", next(views.grids(account), ())),
        summary.known(account, IN_NOTEBOOK),
        measurements.section(account, IN_NOTEBOOK),
    ]
    return _html(account, sections, IN_NOTEBOOK, title=None)


def solution_figure(account: Account) -> Any:
    parts = (part for section in weights.sections(account, 0) for part in section.parts)
    return as_figure([*views.grids(account), *(part for part in parts if isinstance(part, list))])


def _html(account: Account, sections: list[Section], limit: int, **more: Any) -> str:
    sections += [summary.forced(account, limit), *summary.inputs(account, limit), _checks(account)]
    verdict = summary.verdict(account) + " before rounding" * (account.missed is not None)
    lead, cautions = summary.headline(account), summary.cautions(account)
    return as_html(sections, verdict=verdict, lead=lead, cautions=cautions, **more)


def _key_figures(account: Account) -> Iterator[tuple[str, str]]:
    outcome, readings = account.outcome, account.readings
    yield "Total", amount(account.table.total)
    yield "Numbers known", amount(sum(each.count(each.known) for each in readings))
    if any((each.known & ~each.exact).any() for each in readings):
        about = "about " * any(each.sample is not None for each in readings)
        yield "Bounds that bind", about + amount(sum(each.count(each.binds) for each in readings))
    yield "Method", outcome.method
    yield "Residual", error_size(outcome.certificate.residual)
    if outcome.cross_check:
        yield "Cross-check", outcome.cross_check.status


def _entries(account: Account) -> Iterator[Listing]:
    """A table for each constraint of several numbers, and one for all those of a single number."""
    singles = []
    for reading in summary.foremost(account.readings, ON_PAGE):
        origin = reading.origin
        kind = reading.origin.constraint.kind
        stated = reading.count(reading.known)
        entries = [_figures(reading, k, account.geh) for k in reading.listed()]
        if not origin.rows.axes:
            singles += [entry | {"Entry": origin.name} for entry in entries]
            continue
        extent = counted(stated, summary.NOUNS[kind])
        by = "their miss" if kind == "near" else "how hard they press"
        extent = extent if len(entries) == stated else f"{len(entries):,} of {extent}, chosen by {by}"
        extent += f"; {measurements.chi_square(reading.misses[reading.measured])}" * reading.has_stated_sd
        yield Listing.of(entries, 1, origin.name, extent)
    yield Listing.of(singles, 1, "Single numbers")


def _figures(reading: Reading, k: int, with_geh: bool) -> dict[str, str]:
    entry, measured = reading.entry(k), reading.measured[k]
    return {
        "Entry": entry["label"],
        "Before": "" if entry["before"] is None else amount(entry["before"]),
        "Target": "near " * (reading.origin.constraint.kind == "near") + reading.target(k),
        "Achieved": amount(entry["achieved"]),
        "Slack": "" if measured else "binds" if entry["binds"] else amount(entry["slack"]),
        "Miss in sd": signed(entry["in_sd"], 3) if measured else "",
        "GEH": number(measurements.geh(reading, k), 3) if measured and with_geh else "",
        "Multiplier": "" if entry["multiplier"] is None else amount(entry["multiplier"]),
    }


def _checks(account: Account) -> Section:
    tol = error_size(account.outcome.certificate.tol)
    figures = summary.certificate_figures(account).items()
    rows = [(name.capitalize(), summary.FIGURES[name], error_size(figure), tol) for name, figure in figures]
    return Section(
        "How it was solved and checked",
        f"Objective: {summary.OBJECTIVES[account.statement.objective]}. Method: {summary.route(account)}.",
        Listing(("Certificate", "What it measures", "Found", "Tolerance"), rows, 2),
        *summary.remarks(account),
    )


def error_page(error: MaxEntError, title: str = "No answer") -> str:
    """For valid input that has no answer: the message, and the conflict behind it."""
    sections, cards = [Section("Why", str(error))], []
    if (conflict := getattr(error, "conflict", None)) is not None:
        facts = conflict.to_dict()
        sections.append(Section("The conflict", *_members(facts)))
        cards = [(name.capitalize(), number(facts[name])) for name in ("needed", "available", "shortfall")]
        cards.append(("Statements in conflict", number(facts["member_count"])))
    verdict, lead = error.status.capitalize(), VERDICTS[error.status]
    return as_html(sections, title=title, verdict=verdict, lead=lead, cards=cards)


def _members(conflict: Mapping[str, Any]) -> Iterator[Part]:
    shape = [member["constraint"] for member in conflict["members"] if member["side"] == "shape"]
    hidden = conflict["member_count"] - len(shape)
    minimal = " Without any one of them, the others can."
    yield "These statements cannot all hold." + minimal * conflict["minimal"]
    for side, heading in {"needs": "What is required", "limits": "What limits it"}.items():
        rows = [_member(member) for member in conflict["members"] if member["side"] == side][: ON_PAGE // 2]
        hidden -= len(rows)
        yield Listing(("Constraint", "Entry", "Relation", "Value", "Weight in the proof"), rows, 2, heading)
    yield more(hidden, "statement")
    yield f"The conflict also rests on {listing(shape)}." * bool(shape)


def _member(member: Mapping[str, Any]) -> tuple[str, ...]:
    labels = ", ".join(map(str, member["labels"]))
    relation = member["relation"].replace("_", " ")
    return member["constraint"], labels, relation, number(member["value"]), amount(member["weight"])
