"""Before and after: what the solve did to the prior, and how the answer lies against the measurements."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import AGREEING
from maxent_cvx.errors import amount, number
from maxent_cvx.model import expressions as ex
from maxent_cvx.report import charts
from maxent_cvx.report.account import Account
from maxent_cvx.report.document import Chart, Listing, Section
from maxent_cvx.report.readings import left_side, sample_of

MOST_CHARTS, MOST_GROUPS = 4, 60
REGRESSION = "The slope, intercept and R² are those of the least-squares line of the answer on the prior."


def section(account: Account) -> Section:
    if account.prior is None:
        return Section("Before and after", account.why_no_prior * account.has_prior)
    statement, sample = account.statement, sample_of(account.statement.program.layout.size)
    after, before = account.cells(sample)
    assert before is not None
    name, possible = "Cells" if sample is None else "A sample of the cells", before != 0
    pairs = {name: (before[possible], after[possible])}
    for k, axis in enumerate(statement.axes[:MOST_CHARTS] * (len(statement.axes) > 1)):
        pairs[f"Sums by {axis.name}"] = account.change(ex.margin(k))
    lines = {name: line for name, pair in pairs.items() if (line := regression(*pair))}
    rows = [(name, amount(len(pairs[name][0])), *(number(x, 4) for x in lines[name])) for name in lines]
    drawn = [scatter(name, *pairs[name], names=("prior", "answer")) for name in lines]
    return Section(
        "Before and after",
        [*drawn, *islice(_grouped(account), MOST_CHARTS)],
        Listing(("Against the prior", "Count", "Slope", "Intercept", "R²"), rows, 4),
        f"{REGRESSION} Impossible cells are left out." * bool(rows),
    )


def against_measurements(account: Account) -> list[Chart]:
    several = [each for each in account.readings if each.measured.sum() > 2][:MOST_CHARTS]
    pairs = ((each.origin.name, *(x[each.measured] for x in each.stated)) for each in several)
    return [scatter(name, target, value, ("measured", "answer")) for name, value, target, _ in pairs]


def scatter(title: str, x: Floats, y: Floats, names: tuple[str, str]) -> Chart:
    line, caption = regression(x, y), "On the dashed line the two are equal."
    if line:
        caption = (
            f"The solid line has the slope {number(line[0], 4)}, with R² = {number(line[2], 4)}. {caption}"
        )
    draw = partial(charts.scatter, x=x, y=y, names=names, line=line and line[:2])
    return Chart(title, draw, caption)


def regression(x: Floats, y: Floats) -> tuple[float, float, float] | None:
    """The slope, intercept and R² of y on x, or None if either does not vary."""
    if len(x) < 2 or any(np.ptp(each) <= AGREEING * np.abs(each).max() for each in (x, y)):
        return None
    units = [float(np.abs(each).max()) for each in (x, y)]  # so that no square overflows
    dx, dy = ((each - each.mean()) / unit for each, unit in zip((x, y), units, strict=True))
    slope = float(dx @ dy / (dx @ dx)) * units[1] / units[0]
    intercept = float(y.mean() - slope * x.mean())
    fit = float((dx @ dy) ** 2 / (dx @ dx) / (dy @ dy))
    return slope, intercept * (abs(intercept) > AGREEING * units[1]), fit


def _grouped(account: Account) -> Iterator[Chart]:
    """Bars for the grouped sums. A survey's are listed as its levels."""
    for origin in () if account.statement.is_survey else account.statement.origins:
        expression = left_side(origin) or origin.constraint.expression
        if isinstance(expression, ex.Grouped | ex.GroupedBy) and 1 < origin.rows.count <= MOST_GROUPS:
            rows = account.statement.bind(expression).rows
            side = " and ".join(axis.name for axis in rows.axes), [rows.name(k) for k in range(rows.count)]
            sums = dict(zip(("before", "after"), account.change(expression), strict=True))
            yield Chart(origin.name, partial(charts.paired_bars, side=side, series=sums))
