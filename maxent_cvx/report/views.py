"""What is drawn of a table of any size and form: the answer, and how it lies against the prior and measurements."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial, reduce
from itertools import islice

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.tolerances import AGREEING
from maxent_cvx.errors import amount, listing, number
from maxent_cvx.model import expressions as ex
from maxent_cvx.report import charts
from maxent_cvx.report.account import Account, left_side, sample_of
from maxent_cvx.report.charts import RISING, TWO_WAY, Scale, brief
from maxent_cvx.report.document import Chart, Listing, Section

MOST_BLOCKS = 200  # along one side of a view
MOST_CHARTS, MOST_GROUPS = 4, 60
REGRESSION = "The slope, intercept and R² are those of the least-squares line of the answer on the prior."
SKEWED = 30  # the largest value over the median, from which a plain scale would show only the largest
DEPTH = 1000  # cells this far below the median look alike, so that a few dying ones do not flatten the rest
OUTLIERS = 0.005  # the share of values that may lie off an end of a scale of logarithms
COMPARABLE = 2  # past this ratio of totals, the change in size would hide every other change

Line = tuple[float, float, float]  # the slope, the intercept and R²


def grids(account: Account) -> Iterator[list[Chart]]:
    """The answer and its change, on the first axis against each of the next few. A survey has histograms."""
    count = len(account.statement.axes)
    for axis in () if account.statement.is_survey else range(1, min(count, MOST_CHARTS + 1)) or [0]:
        yield list(_view(account, (0, axis)[:count]))


def _view(account: Account, axes: Axes) -> Iterator[Chart]:
    table, program, prior = account.outcome.answer.table, account.statement.program, account.shifted_prior
    kept, is_map = [account.statement.axes[k] for k in axes], len(axes) == 2
    steps = [math.ceil(len(axis) / MOST_BLOCKS) for axis in kept]
    cuts = list(zip(kept, steps, strict=True))
    sizes = table.block_sums(axes, steps)
    sums = sizes if program.signs is None else account.table.block_sums(axes, steps)
    runs = [np.diff(range(0, len(axis), n), append=len(axis)) for axis, n in cuts]
    means = np.where(is_map & (sums == 0), np.nan, sums / reduce(np.multiply.outer, runs))

    scale = _scale_for_amounts(means, plain=not is_map)
    summed = [axis.name for k, axis in enumerate(account.statement.axes) if k not in axes]
    caption = f"Summed over {listing(summed)}. " * bool(summed)
    block = " × ".join(map(amount, steps))
    caption += f"Each {'patch' if is_map else 'bar'} is the mean of {block} cells. " * (max(steps) > 1)
    caption += "Grey is zero. " * bool(np.isnan(means).any())
    caption += "The scale is logarithmic." * (scale.spacing != "linear")
    by = f" by {' and '.join(axis.name for axis in kept)}" * bool(summed)
    sides = [(axis.name, list(map(str, axis.labels[::step]))) for axis, step in cuts]
    draw = partial(charts.heat_map if is_map else charts.bars, sides=sides)
    yield Chart(f"Answer{by}", partial(draw, values=means, scale=scale), caption)
    if prior is None:
        return
    before = prior.block_sums(axes, steps)
    with np.errstate(all="ignore"):
        growth = sizes.sum() / before.sum()
        rescaled = growth > 0 and (program.homogeneous or prior.shift or max(growth, 1 / growth) > COMPARABLE)
        ratio = sizes / before / (growth if rescaled else 1)
    caption = "The prior is first scaled to the answer's total. " * bool(rescaled)
    caption += "Sizes are compared, as each cell keeps its sign." * (program.signs is not None)
    scale = _scale_for_ratios(ratio)
    yield Chart(f"Change from the prior{by}", partial(draw, values=ratio, scale=scale), caption)


def before_and_after(account: Account) -> Section:
    if account.prior is None:
        return Section("Before and after", account.why_no_prior * account.has_prior)
    statement = account.statement
    sample = sample_of(account.statement.program.layout.size)
    after, before = account.cells(sample)
    name = "Cells" if sample is None else "A sample of the cells"
    possible = before != 0
    pairs = {name: (before[possible], after[possible])}
    for k, axis in enumerate(statement.axes[:MOST_CHARTS] * (len(statement.axes) > 1)):
        pairs[f"Sums by {axis.name}"] = account.change(ex.margin(k))
    lines = {name: line for name, pair in pairs.items() if (line := _regression(*pair))}
    rows = [(name, amount(len(pairs[name][0])), *(number(x, 4) for x in lines[name])) for name in lines]
    drawn = [_scatter(name, *pairs[name], ("prior", "answer"), line) for name, line in lines.items()]
    return Section(
        "Before and after",
        [*drawn, *islice(_grouped(account), MOST_CHARTS)],
        Listing(("Against the prior", "Count", "Slope", "Intercept", "R²"), rows, 4),
        f"{REGRESSION} Impossible cells are left out." * bool(rows),
    )


def against_measurements(account: Account) -> Iterator[Chart]:
    for reading in [each for each in account.readings if each.measured.sum() > 2][:MOST_CHARTS]:
        value, target, _ = (column[reading.measured] for column in reading.stated)
        yield _scatter(reading.origin.name, target, value, ("measured", "answer"), _regression(target, value))


def _scatter(title: str, x: Floats, y: Floats, names: tuple[str, str], line: Line | None) -> Chart:
    solid = line and f"The solid line has the slope {number(line[0], 4)}, with R² = {number(line[2], 4)}. "
    draw = partial(charts.scatter, x=x, y=y, names=names, line=line)
    return Chart(title, draw, f"{solid or ''}On the dashed line the two are equal.")


def _regression(x: Floats, y: Floats) -> Line | None:
    """That of y on x, or None if either does not vary."""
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
        if expression.operation in ("grouped", "grouped_by") and 1 < origin.rows.count <= MOST_GROUPS:
            rows = account.statement.bind(expression).rows
            side = " and ".join(axis.name for axis in rows.axes), [rows.name(k) for k in range(rows.count)]
            sums = dict(zip(("before", "after"), account.change(expression), strict=True))
            yield Chart(origin.name, partial(charts.paired_bars, side=side, series=sums))


def _scale_for_amounts(values: Floats, *, plain: bool = False) -> Scale:
    """NaN is an empty cell. Unless `plain`, the scale is logarithmic where a few values dwarf the rest."""
    shown = values[np.isfinite(values)]
    reach = float(np.abs(shown).max(initial=0)) or 1.0
    typical = reach if plain or not shown.size else float(np.median(np.abs(shown)))
    skewed = reach / SKEWED > typical
    if shown.min(initial=0) < 0:
        return Scale(-reach, reach, spacing="asinh" if skewed else "linear", knee=typical)
    if skewed:
        return Scale(max(float(np.quantile(shown, OUTLIERS)), typical / DEPTH), reach, RISING, "log")
    return Scale(0.0, reach, RISING)


def _scale_for_ratios(ratios: Floats) -> Scale:
    """A scale on which halving and doubling lie equally far from no change."""
    logs = np.abs(np.log(ratios[(ratios > 0) & np.isfinite(ratios)]))
    typical, reach = np.quantile(logs, [0.5, 1 - OUTLIERS], method="higher") if logs.size else (0.0, 0.0)
    factor = math.exp(np.clip(reach, 0.01, min(math.log(SKEWED) + typical, 30.0)))
    return Scale(1 / factor, factor, TWO_WAY, "log", _change)


def _change(ratio: float) -> str:
    """A ratio as a change in per cent or, where it is large, as a factor."""
    if ratio >= 3 or 0 < ratio < 0.01:
        return f"×{brief(ratio)}"
    percent = round(100 * (ratio - 1), 1 if abs(ratio - 1) < 0.1 else 0)
    return f"{percent:+g}%" if percent else "0%"
