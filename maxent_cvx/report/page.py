"""A solution as an HTML page, as the shorter display of a notebook, and as a figure."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from maxent_cvx.errors import amount, counted, error_size
from maxent_cvx.report import summary
from maxent_cvx.report.account import Account
from maxent_cvx.report.charts import as_figure
from maxent_cvx.report.document import Listing, Section
from maxent_cvx.report.markup import as_html
from maxent_cvx.report.views import views

ON_PAGE, IN_NOTEBOOK = 200, 12  # rows of any one list
ENTRY_COLUMNS = ("Target", "Achieved", "Slack", "Multiplier")
MEANINGS = {
    "residual": "The worst violation of a constraint, over that constraint's size",
    "stationarity": "The worst cell or multiplier against the conditions for a maximum",
    "gap": "How much better any table could be, over the total",
}


def solution_page(account: Account, title: str | None = None) -> str:
    sections = [
        summary.rounding(account, ON_PAGE),
        Section("The answer", *views(account)),
        summary.known(account, ON_PAGE, *_entries(account)),
    ]
    return _html(account, sections, ON_PAGE, title or "The most likely table", list(_key_figures(account)))


def notebook_html(account: Account) -> str:
    sections = [Section("The answer", next(views(account))), summary.known(account, IN_NOTEBOOK)]
    return _html(account, sections, IN_NOTEBOOK, None, [])


def solution_figure(account: Account) -> Any:
    return as_figure(list(views(account)))


def _html(account: Account, first: list[Section], limit: int, title: str | None, cards: Any) -> str:
    return as_html(
        [*first, *summary.consequences(account, limit), *summary.inputs(account, limit), _checks(account)],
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
        rows = [
            (
                entry.label if origin.rows.axes else origin.name,
                "near " * (kind == "near") + summary.target(entry),
                amount(entry.achieved),
                "binds" if entry.binds else amount(entry.slack),
                "–" if entry.multiplier is None else amount(entry.multiplier),
            )
            for entry in account.entries(reading)
        ]
        extent = counted(stated, summary.NOUNS[kind])
        extent = (
            extent if len(rows) == stated else f"{len(rows):,} of {extent}, chosen by how hard they press"
        )
        if origin.rows.axes:
            yield Listing(("Entry", *ENTRY_COLUMNS), rows, 4, origin.name, extent)
        else:
            singles += rows
    yield Listing(("Constraint", *ENTRY_COLUMNS), singles, 4, "Single numbers")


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
