"""A solution as an HTML page, as the shorter display of a notebook, and as a figure."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from maxent_cvx.errors import amount, counted, error_size, signed
from maxent_cvx.report import changes, measurements, summary, weights
from maxent_cvx.report.account import Account, Entry
from maxent_cvx.report.charts import as_figure
from maxent_cvx.report.document import Listing, Section
from maxent_cvx.report.markup import as_html
from maxent_cvx.report.views import views

ON_PAGE, IN_NOTEBOOK = 200, 12  # rows of any one list
MEANINGS = {
    "residual": "The worst violation of a constraint, over that constraint's size",
    "stationarity": "The worst cell or multiplier against the conditions for a maximum",
    "gap": "How much better any table could be, over the total",
    "moves": "How far the moves of the measurements are from being the least",
}


def solution_page(account: Account, title: str | None = None) -> str:
    sections = [
        summary.rounding(account, ON_PAGE),
        *weights.sections(account, 5 * ON_PAGE),
        Section("The answer", *(() if account.statement.is_survey else views(account))),
        changes.section(account),
        measurements.section(account, IN_NOTEBOOK, changes.against_measurements(account)),
        summary.known(account, ON_PAGE, *_entries(account)),
    ]
    title = title or ("Survey weights" if account.statement.is_survey else "The most likely table")
    return _html(account, sections, ON_PAGE, title, list(_key_figures(account)))


def notebook_html(account: Account) -> str:
    sections = [
        *weights.sections(account, 2 * IN_NOTEBOOK),
        Section("The answer", () if account.statement.is_survey else next(views(account))),
        summary.known(account, IN_NOTEBOOK),
        measurements.section(account, IN_NOTEBOOK),
    ]
    return _html(account, sections, IN_NOTEBOOK, None, [])


def solution_figure(account: Account) -> Any:
    parts = (part for section in weights.sections(account, 0) for part in section.parts)
    histograms = [part for part in parts if not isinstance(part, str | Listing)]
    return as_figure(histograms if account.statement.is_survey else [*views(account), *histograms])


def _html(account: Account, first: list[Section], limit: int, title: str | None, cards: Any) -> str:
    return as_html(
        [*first, summary.forced(account, limit), *summary.inputs(account, limit), _checks(account)],
        title=title,
        verdict=summary.verdict(account) + " before rounding" * (account.missed is not None),
        lead=summary.headline(account),
        cards=cards,
        cautions=summary.cautions(account),
    )


def _key_figures(account: Account) -> Iterator[tuple[str, str]]:
    outcome, readings = account.outcome, account.readings
    yield "Total", amount(account.total)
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
        origin, kind, stated = reading.origin, reading.origin.constraint.kind, reading.count(reading.known)
        entries = account.entries(reading)
        if not origin.rows.axes:
            singles += [_figures(account, entry, kind) | {"Entry": origin.name} for entry in entries]
            continue
        extent = counted(stated, summary.NOUNS[kind])
        by = "their miss" if kind == "near" else "how hard they press"
        extent = extent if len(entries) == stated else f"{len(entries):,} of {extent}, chosen by {by}"
        extent += f"; {measurements.chi_square(reading.misses[reading.measured])}" * reading.has_stated_sd
        yield _listing([_figures(account, entry, kind) for entry in entries], origin.name, extent)
    yield _listing(singles, "Single numbers")


def _figures(account: Account, entry: Entry, kind: str) -> dict[str, str | None]:
    measured = entry.in_sd is not None
    return {
        "Entry": entry.label,
        "Before": None if entry.before is None else amount(entry.before),
        "Target": "near " * (kind == "near") + entry.target,
        "Achieved": amount(entry.achieved),
        "Slack": None if measured else "binds" if entry.binds else amount(entry.slack),
        "Miss in sd": None if entry.in_sd is None else signed(entry.in_sd, 3),
        "GEH": measurements.geh_text(entry.achieved, entry.low) if measured and account.geh else None,
        "Multiplier": None if entry.multiplier is None else amount(entry.multiplier),
    }


def _listing(rows: list[dict[str, str | None]], title: str, aside: str = "") -> Listing:
    """A column that no row has is left out."""
    columns = [name for row in rows[:1] for name in row if any(each[name] for each in rows)]
    return Listing(
        columns, [[row[name] or "–" for name in columns] for row in rows], len(columns) - 1, title, aside
    )


def _checks(account: Account) -> Section:
    tol = error_size(account.outcome.certificate.tol)
    figures = summary.certificate_figures(account).items()
    rows = [(name.capitalize(), MEANINGS[name], error_size(figure), tol) for name, figure in figures]
    return Section(
        "How it was solved and checked",
        f"Objective: {summary.OBJECTIVES[account.statement.objective]}. Method: {summary.route(account)}.",
        Listing(("Certificate", "What it measures", "Found", "Tolerance"), rows, 2),
        *summary.remarks(account),
    )
