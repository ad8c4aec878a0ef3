"""What a report says of a solution, topic by topic. The text summary is these sections, cut short."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from maxent_cvx.core.layout import shape_text
from maxent_cvx.errors import amount, counted, error_size, listing, signed
from maxent_cvx.options import setting
from maxent_cvx.report import measurements, weights
from maxent_cvx.report.account import Account, Reading
from maxent_cvx.report.document import Listing, Part, Section, as_text, more

FIGURES = {
    "residual": "The worst violation of a constraint, over that constraint's size",
    "stationarity": "The worst cell or multiplier against the conditions for a maximum",
    "gap": "How much better any table could be, over the total",
    "moves": "How far the moves of the measurements are from being the least",
}
OBJECTIVES = {
    "G": "G, the table with the most realisations",
    "entropy": "entropy",
    "relative_entropy": "relative entropy, the table nearest the prior",
    "relative_shape": "relative shape, the table nearest the prior's proportions",
}
NOUNS = {
    "equals": "target",
    "at_most": "upper bound",
    "at_least": "lower bound",
    "between": "interval",
    "proportional_to": "share",
    "near": "measurement",
}


def summary_text(account: Account) -> str:
    tol = error_size(account.outcome.certificate.tol)
    figures = ", ".join(f"{name} {error_size(x)}" for name, x in certificate_figures(account).items())
    return as_text(
        [
            Section("Table", headline(account)),
            *inputs(account, 20),
            *weights.sections(account, 60),
            known(account, 15),
            measurements.section(account, 10),
            forced(account, 8),
            Section("Caution", *cautions(account)),
            Section("Objective", OBJECTIVES[account.statement.objective]),
            Section("Method", route(account)),
            Section(verdict(account), f"{figures} (tolerance {tol})", *remarks(account)),
            rounding(account, 10),
        ]
    )


def verdict(account: Account) -> str:
    return "Not proved" if account.outcome.certificate.proved_optimal is False else "Certified"


def headline(account: Account) -> str:
    axes, program = account.statement.axes, account.statement.program
    size = shape_text(program.layout.shape) if len(axes) > 1 else counted(len(axes[0]), "cell")
    traits = [f"{size} ({' × '.join(axis.name for axis in axes)})", f"total {amount(account.table.total)}"]
    traits += ["whole numbers"] * (account.outcome.method == "integer")
    return ", ".join(traits + ["signed"] * (program.signs is not None))


def inputs(account: Account, limit: int) -> Iterator[Section]:
    facts, notes = account.statement.prior, account.statement.notes
    is_signed = account.statement.program.signs is not None
    total = f"Total {amount(facts.total)}{', ignoring signs' * is_signed}."
    forms = {"mask": "A mask of the possible cells.", "log_prior": "Given as logarithms.", "prior": total}
    words = forms.get(facts.kind, "")
    zero = {"mask": "outside the mask", "log_prior": "at -inf"}
    causes = {zero.get(facts.kind, "zero"): facts.zeros, "absent": facts.absent}
    if count := sum(causes.values()):
        why = ", ".join(f"{n:,} {cause}" for cause, n in causes.items() if n)
        words += f" {counted(count, 'cell is', 'cells are')} impossible ({why})."
    yield Section("Prior", words, title="The prior")
    yield Section("Notes", *notes[:limit], more(len(notes) - limit, "note"), title="Notes on the data")


def known(account: Account, limit: int, *details: Part) -> Section:
    statement = account.statement
    rows = [(reading.origin.name, *_known(reading)) for reading in foremost(account.readings, limit)]
    if statement.symmetry:
        rows.append((statement.symmetry, "equals its transpose", "met"))
    if statement.program.custom:
        rows.append(("custom()", counted(len(statement.program.custom), "CVXPY function"), "met"))
    table = Listing(("Constraint", "Known", "Result"), rows)
    hidden = len(account.readings) - limit
    return Section("Known", table, more(hidden, "constraint"), *details, title="What was known")


def foremost(readings: Sequence[Reading], limit: int) -> list[Reading]:
    """Up to `limit` constraints, in order: the large ones first, then those that bind."""
    chosen = heapq.nlargest(limit, readings, key=lambda r: (r.count(r.known), r.count(r.binds | r.exact)))
    return sorted(chosen, key=lambda reading: reading.origin.order)


def _known(reading: Reading) -> tuple[str, str]:
    """What a constraint said, and what came of it."""
    kind, rows = reading.origin.constraint.kind, reading.origin.rows
    stated, binding = reading.count(reading.known), reading.count(reading.binds)
    moves = np.count_nonzero(reading.misses) if kind == "near" else 0
    if not stated:
        return "nothing", ""
    if not rows.axes:
        said, achieved = reading.target(0), amount(reading.stated[0][0])
        if kind == "near":
            return f"near {said}", f"moved to {achieved}" if moves and achieved != said else "met"
        result = f"binds at {achieved}" if binding else f"does not bind: {achieved}"
        result = "met" if reading.exact[0] else result
        if not reading.on_cells and reading.multipliers is not None and reading.multipliers[0]:
            result += f", multiplier {amount(reading.multipliers[0])}"
        return "exactly " * (kind == "equals") + said, result
    said = counted(stated, NOUNS[kind]) + f" on {rows.count:,} entries" * (stated < rows.count)
    if reading.sample is not None:
        return said, f"met; about {binding:,} bind, to judge by a sample" if binding else "met"
    if stated == reading.count(reading.exact):
        return said, f"{moves:,} moved" if moves else "met"
    if not binding or binding == stated > 1:
        return said, "all bind" if binding else "none binds"
    first = map(reading.label, map(int, np.flatnonzero(reading.binds)))
    return said, f"{counted(binding, 'binds', 'bind')}: {listing(first, binding, 3)}"


def forced(account: Account, limit: int) -> Section:
    count = len(account.outcome.forced)
    words = f"{counted(count, 'cell is', 'cells are')} forced to 0 by the constraints: "
    words += f"{listing(account.forced, count, limit)}."
    return Section("Forced", words * bool(count), title="What was forced")


def rounding(account: Account, limit: int) -> Section:
    missed = account.missed
    if missed is None:
        return Section("Rounded")
    words = f"The table was then rounded to whole numbers, with the seed {account.seed}. The rounded table "
    words += f"misses {counted(len(missed), 'entry', 'entries')}." if missed else "meets every constraint."
    sizes = defaultdict(list)
    for miss in missed if len(missed) > limit else ():
        sizes[miss.constraint].append(abs(miss.value - miss.target))
    totals = [(name, *map(amount, (len(each), sum(each), max(each)))) for name, each in sizes.items()]
    worst = heapq.nlargest(limit, missed, key=lambda m: (m.kind != "near", abs(m.value - m.target)))
    rows = [
        (name, ", ".join(map(str, at)), amount(b), amount(x), signed(x - b)) for name, at, b, x, _ in worst
    ]
    return Section(
        "Rounded",
        words,
        Listing(("Constraint", "Entries missed", "Sum of the misses", "Largest"), totals[: 3 * limit], 3),
        f"The {limit:,} largest misses:" * bool(totals),
        Listing(("Constraint", "Entry", "Stated", "Rounded", "Miss"), rows, 3),
        title="What the rounded table misses",
    )


def cautions(account: Account) -> Iterator[str]:
    """What is not proved of the answer, and what it depends on besides the constraints."""
    if account.outcome.certificate.proved_optimal is False:
        yield "This table meets the constraints, but it is not proved optimal: a likelier one may exist."
    yield from measurements.cautions(account)
    if account.scale_matters is False:
        return
    do, affected = ("do", "affected") if account.scale_matters else ("may", "may have affected")
    free = f"The constraints that bind {do} not fix the total"
    if account.statement.objective == "entropy":
        yield f"{free}, so the unit {affected} the answer. With {setting('objective', 'G')} it does not."
    elif account.statement.program.signs is not None:
        yield f"The prior's size {affected} the answer, as the sums of signed cells do not fix their sizes."
    else:
        remedy = f"If only its proportions mean something, use {setting('objective', 'relative_shape')}."
        yield f"{free}, so the prior's size {affected} the answer. {remedy}"


def route(account: Account) -> str:
    method, answer = account.outcome.method, account.outcome.answer
    if method == "analytic":
        return f"analytic, by the closed form {answer.rule!r}" if answer.rule else "analytic"
    if method == "conic":
        return f"conic, by CVXPY with {answer.solver}" if answer.solver else "conic, by CVXPY"
    return f"{method}, in {counted(answer.steps, 'step')}" if answer.steps else method


def certificate_figures(account: Account) -> dict[str, float]:
    """The figures that were measured."""
    figures = {name: getattr(account.outcome.certificate, name) for name in FIGURES}
    return {name: figure for name, figure in figures.items() if figure is not None and not math.isnan(figure)}


def remarks(account: Account) -> Iterator[str]:
    if note := account.outcome.certificate.note:
        yield note[0].upper() + note[1:] + "." * (note[-1] not in ".?:")
    if check := account.outcome.cross_check:
        difference = f" (difference {error_size(check.difference)})" * math.isfinite(check.difference)
        yield f"Cross-check with {check.solver}: {check.status}{difference}."
