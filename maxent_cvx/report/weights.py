"""A table that is a set of weights, as a survey statistician looks at it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import amount, counted, number
from maxent_cvx.report import charts
from maxent_cvx.report.account import Account
from maxent_cvx.report.document import Chart, Listing, Section
from maxent_cvx.report.readings import Reading
from maxent_cvx.report.text import more


def effective_size(account: Account) -> float:
    if account.statement.is_survey:
        return _kish(_weights(account)[0])
    table, signs = account.outcome.answer.table, account.statement.program.signs
    return _kish(table.cells if signs is None else table.cells * signs)


def _kish(weights: Floats) -> float:
    """(Σw)² / Σw², or 0 for weights that are all 0."""
    scaled = weights / (np.abs(weights).max(initial=0) or 1.0)
    return float(scaled.sum() ** 2 / (scaled @ scaled or 1.0))


def sections(account: Account, limit: int) -> Iterator[Section]:
    """The effective size of any table of one axis with a prior, and the rest for a survey's weights."""
    statement = account.statement
    if not statement.is_survey and (len(statement.axes) > 1 or not account.has_prior):
        return
    after, before = _weights(account)
    count, size = len(after), _kish(after)
    earlier = "" if before is None else f", from {amount(_kish(before))} in the prior"
    words = f"The effective size is {amount(size)} of {counted(count, 'record' if statement.is_survey else 'cell')}"
    lines, drawn = (
        [f"{words}{earlier}."],
        [Chart("Weights", partial(charts.histogram, values=after, name="weight"))],
    )
    if statement.is_survey and size:
        lines[0] += f" The design effect is {number(count / size, 4)}, an efficiency of {size / count:.1%}."
        lines.append(f"The weights run from {_range(after)}, with a mean of {number(after.mean(), 4)}.")
    if before is not None and size and before.any():
        ratios = after[before != 0] / before[before != 0]
        lines[-1] += f" They are {_range(ratios)} times the design weights." * statement.is_survey
        drawn.append(
            Chart("Each weight over its prior weight", partial(charts.histogram, values=ratios, name="ratio"))
        )
    yield Section(
        "Weights", *lines, drawn * (statement.is_survey or count > charts.MOST_TICKS), title="The weights"
    )
    if statement.is_survey:
        variables = [reading for reading in account.readings if not reading.on_cells]
        rows = list(islice((row for each in variables for row in _levels(account, each, limit)), limit))
        hidden = sum(len(_main_rows(account, each)) for each in variables) - len(rows)
        table = Listing(("Variable", "Level", "Before", "Target", "After"), rows, 3)
        yield Section("Levels", table, more(hidden, "level"), title="Each level, before and after")


def _weights(account: Account) -> tuple[Floats, Floats | None]:
    """The answer and the prior. Where a second axis holds replicates, its first label is the full sample."""
    layout = account.statement.program.layout
    step = layout.shape[1] if len(layout.shape) > 1 else 1
    return account.cells(np.arange(0, layout.size, step))


def _range(values: Floats) -> str:
    return f"{number(values.min(), 4)} to {number(values.max(), 4)}"


def _main_rows(account: Account, reading: Reading) -> Ints:
    """The rows that are stated of the full sample."""
    labels, rows = reading.origin.rows, np.flatnonzero(reading.known)
    replicates = [axis.name for axis in account.statement.axes[1:]]
    for axis, positions in zip(labels.axes, labels.coords(np.arange(labels.count)), strict=True):
        rows = rows[positions[rows] == 0] if axis.name in replicates else rows
    return rows


def _levels(account: Account, reading: Reading, limit: int) -> Iterator[tuple[str, ...]]:
    """Each figure comes with its share among the variable's levels, in its own group."""
    labels, rows = reading.origin.rows, _main_rows(account, reading)
    entries = account.entries(reading, rows)
    replicates = [axis.name for axis in account.statement.axes[1:]]
    kept = [k for k, axis in enumerate(labels.axes) if axis.name not in replicates]
    names = [labels.labels(row) for row in rows.tolist()]
    groups = [tuple(name[k] for k in kept[:-1]) for name in names]
    wholes: dict[object, Floats] = {}
    for group, entry in zip(groups, entries, strict=True):
        wholes[group] = wholes.get(group, 0) + np.array([entry.before, entry.achieved], float)
    for name, group, entry in islice(zip(names, groups, entries, strict=True), limit):
        before, after = wholes[group] if groups.count(group) > 1 else (np.nan, np.nan)
        stated = _with_share(entry.low, after) if entry.low == entry.high else entry.target
        figures = _with_share(entry.before, before), stated, _with_share(entry.achieved, after)
        yield reading.origin.name, ", ".join(str(name[k]) for k in kept), *figures


def _with_share(value: float | None, whole: float) -> str:
    return "–" if value is None else amount(value) + (f" ({value / whole:5.1%})" if whole > 0 else "")
