"""A solution as an HTML page, and as the shorter display of a notebook."""

from __future__ import annotations

from collections.abc import Iterator

from maxent_cvx.report import wording
from maxent_cvx.report.account import FORCED_NAMED, Account
from maxent_cvx.report.charts import solution_charts
from maxent_cvx.report.constraints import Entry, Known
from maxent_cvx.report.markup import (
    Markup,
    badge,
    cards,
    document,
    joined,
    paragraphs,
    section,
    styled,
    table,
    tag,
)
from maxent_cvx.report.svg import charts_html

ON_PAGE, IN_NOTEBOOK = 200, 12  # rows of any one list
OPEN_UP_TO = 30  # entries; longer lists start folded
ENTRY_COLUMNS = ("Target", "Achieved", "Slack", "Multiplier")
MEANINGS = {
    "residual": "The worst violation of a constraint, over that constraint's size",
    "stationarity": "The worst cell or multiplier against the conditions for a maximum",
    "gap": "The duality gap, over the total",
}


def solution_page(account: Account, title: str | None = None) -> str:
    """One self-contained page."""
    return document(
        title or "The most likely table",
        badge("Certified", "good"),
        wording.headline(account),
        cards(_key_figures(account)),
        paragraphs(wording.caution(account), kind="caution"),
        section("The answer", *map(charts_html, solution_charts(account))),
        section("What was known", _known(account, ON_PAGE), *_entries(account)),
        section("What moved", _moved(account, ON_PAGE)),
        section("What was forced", _forced(account, FORCED_NAMED)),
        section("The prior and the files" if account.notes else "The prior", _inputs(account, ON_PAGE)),
        section("How it was solved and checked", _checks(account)),
    )


def notebook_html(account: Account) -> str:
    """The gist of the page, as a fragment that takes its colours from the notebook."""
    return str(
        styled(
            tag("p", badge("Certified", "good"), " ", wording.headline(account)),
            paragraphs(wording.caution(account), kind="caution"),
            charts_html(solution_charts(account)[0]),
            _known(account, IN_NOTEBOOK),
            _moved(account, IN_NOTEBOOK),
            _forced(account, IN_NOTEBOOK),
            _inputs(account, IN_NOTEBOOK),
            tag("details", tag("summary", f"Method: {wording.route(account)}"), _checks(account)),
        )
    )


def _key_figures(account: Account) -> Iterator[tuple[str, str]]:
    yield "Total", wording.amount(account.total)
    yield "Numbers known", f"{sum(known.stated for known in account.constraints):,}"
    if any(known.stated > known.exact for known in account.constraints):
        yield "Bounds that bind", f"{sum(known.binding for known in account.constraints):,}"
    yield "Method", account.method
    yield "Residual", wording.error_size(account.certificate.residual)
    if account.cross_check:
        yield "Cross-check", account.cross_check.status


def _known(account: Account, limit: int) -> Markup:
    rows, hidden = wording.constraint_rows(account, limit)
    listed = table(("Constraint", "Known", "Result"), rows)
    return joined([listed, paragraphs(wording.more(hidden, "constraint"), kind="aside")])


def _entries(account: Account) -> Iterator[Markup]:
    """A table for each constraint of several numbers, and one for all those of a single number."""
    singles = []
    for k in wording.foremost(account.constraints, ON_PAGE):
        known, entries = account.constraints[k], account.entries[k]
        if known.only:
            singles += [_entry_row(known.name, entry, known) for entry in entries]
        elif entries:
            rows = [_entry_row(entry.label, entry, known) for entry in entries]
            yield _folded(known.name, _extent(known, len(rows)), "Entry", rows)
    if singles:
        yield _folded("Single numbers", wording.counted(len(singles), "constraint"), "Constraint", singles)


def _extent(known: Known, shown: int) -> str:
    whole = wording.counted(known.stated, wording.NOUNS[known.kind])
    return whole if shown == known.stated else f"{shown:,} of {whole}, chosen by how hard they press"


def _folded(name: str, extent: str, heading: str, rows: list[tuple[str, ...]]) -> Markup:
    summary = tag("summary", name, tag("span", extent, kind="aside"))
    listed = table((heading, *ENTRY_COLUMNS), rows, numbers=range(1, 5))
    return tag("details", summary, listed, open="open" * (len(rows) <= OPEN_UP_TO))


def _entry_row(name: str, entry: Entry, known: Known) -> tuple[str, ...]:
    slack = joined([badge("binds", "plain"), " 0"]) if entry.binds else wording.amount(entry.slack)
    multiplier = "–" if entry.multiplier is None else wording.amount(entry.multiplier)
    target = "near " * (known.kind == "near") + wording.target(entry)
    return name, target, wording.amount(entry.achieved), slack, multiplier


def _moved(account: Account, limit: int) -> Markup:
    if not account.moved:
        return Markup()
    moves = table(wording.MOVE_COLUMNS, wording.largest_moves(account, limit), numbers=range(2, 6))
    return joined([paragraphs(wording.moved(account, limit)), moves])


def _forced(account: Account, limit: int) -> Markup:
    return paragraphs(wording.forced(account, limit)) if account.forced_count else Markup()


def _inputs(account: Account, limit: int) -> Markup:
    prior, notes = " ".join(wording.prior(account)), filter(None, wording.notes(account, limit))
    parts = [tag("p", tag("b", "Prior. "), prior)] * bool(prior)
    return joined(parts + [tag("ul", *(tag("li", note) for note in notes))] * bool(account.notes))


def _checks(account: Account) -> Markup:
    certificate = account.certificate
    rows = [
        (name.capitalize(), MEANINGS[name], wording.error_size(figure), wording.error_size(certificate.tol))
        for name, figure in wording.certificate_figures(account).items()
    ]
    how = f"Objective: {wording.OBJECTIVES[account.objective]}. Method: {wording.route(account)}."
    return joined(
        [
            paragraphs(how),
            table(("Certificate", "What it measures", "Found", "Tolerance"), rows, numbers=(2, 3)),
            paragraphs(wording.sentence(certificate.note), wording.cross_check(account)),
        ]
    )
