"""A table that is a set of weights, as a survey statistician looks at it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import amount, counted, number
from maxent_cvx.report.account import Account, Reading
from maxent_cvx.report.charts import MOST_TICKS, histogram
from maxent_cvx.report.document import Chart, Listing, Section, more


def effective_size(account: Account) -> float:
    return _kish(_weights(account)[0] if account.statement.is_survey else account.table.cells)


def _kish(weights: Floats) -> float:
    """(Σw)² / Σw², or 0 for weights that are all 0."""
    scaled = weights / (np.abs(weights).max(initial=0) or 1.0)
    return float(scaled.sum() ** 2 / (np.square(scaled).sum() or 1.0))


def sections(account: Account, limit: int) -> Iterator[Section]:
    """The effective size of any table of one axis with a prior, and the rest for a survey's weights."""
    is_survey = account.statement.is_survey
    if not is_survey and (len(account.statement.axes) > 1 or not account.has_prior):
        return
    after, before = _weights(account)
    count, size = len(after), _kish(after)
    words = f"The effective size is {amount(size)} of {counted(count, 'record' if is_survey else 'cell')}"
    words += "." if before is None else f", from {amount(_kish(before))} in the prior."
    drawn = [Chart("Weights", partial(histogram, values=after, name="weight"))]
    spread = ""
    if size and is_survey:
        words += f" The design effect is {number(count / size, 4)}, an efficiency of {size / count:.1%}."
        spread = f"The weights run from {_range(after)}, with a mean of {number(after.mean(), 4)}."
    if size and before is not None and before.any():
        ratios = after[before != 0] / before[before != 0]
        spread += f" They are {_range(ratios)} times the design weights."
        drawn.append(Chart("Each weight over its prior", partial(histogram, values=ratios, name="ratio")))
    drawn *= is_survey or count > MOST_TICKS
    yield Section("Weights", words, spread * is_survey, drawn, title="The weights")
    if is_survey:
        variables = [(each, *_levels(account, each)) for each in account.readings if not each.on_cells]
        rows = list(islice((row for each in variables for row in _level_rows(*each)), limit))
        hidden = more(sum(len(stated) for _, stated, _ in variables) - len(rows), "level")
        table = Listing(("Variable", "Level", "Before", "Target", "After"), rows, 3)
        yield Section("Levels", table, hidden, title="Each level, before and after")


def _weights(account: Account) -> tuple[Floats, Floats | None]:
    """The answer and the prior. Where a second axis holds replicates, its first label is the full sample."""
    layout = account.statement.program.layout
    step = layout.shape[1] if len(layout.shape) > 1 else 1
    return account.cells(np.arange(0, layout.size, step))


def _range(values: Floats) -> str:
    return f"{number(values.min(), 4)} to {number(values.max(), 4)}"


def _levels(account: Account, reading: Reading) -> tuple[Ints, list[int]]:
    """The rows that are stated of the full sample, and the positions of their axes besides the replicates."""
    labels = reading.origin.rows
    replicates = [axis.name for axis in account.statement.axes[1:]]
    dropped = [k for k, axis in enumerate(labels.axes) if axis.name in replicates]
    rows = np.flatnonzero(reading.known & (labels.sets(dropped) == 0))
    return rows, [k for k in range(len(labels.axes)) if k not in dropped]


def _level_rows(reading: Reading, rows: Ints, kept: list[int]) -> Iterator[tuple[str, ...]]:
    """Each figure comes with its share among the variable's levels in its own group, if there are several."""
    labels, (value, low, high) = reading.origin.rows, reading.stated
    before = np.full(len(value), np.nan) if reading.before is None else reading.before
    groups = labels.sets(kept[:-1])[rows]
    wholes = [(np.bincount(groups, x[rows]) * (np.bincount(groups) > 1))[groups] for x in (before, value)]
    for k, was, now in zip(rows.tolist(), *wholes, strict=True):
        level = ", ".join(str(labels.labels(k)[axis]) for axis in kept)
        target = _with_share(low[k], now) if low[k] == high[k] else reading.target(k)
        yield reading.origin.name, level, _with_share(before[k], was), target, _with_share(value[k], now)


def _with_share(value: float, whole: float) -> str:
    return "–" if np.isnan(value) else amount(value) + (f" ({value / whole:5.1%})" if whole > 0 else "")
