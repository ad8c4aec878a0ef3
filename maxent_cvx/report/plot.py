"""The charts of a solution, drawn with matplotlib."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np

from maxent_cvx.extras import require
from maxent_cvx.report.account import Account
from maxent_cvx.report.charts import Chart, shortened, solution_charts, ticks
from maxent_cvx.report.scales import EMPTY

PANEL_INCHES = 5.6, 5.2
LITERAL = {"parse_math": False, "usetex": False}  # a label with two $ signs is no formula


def figure(account: Account) -> Any:
    """A matplotlib figure of the answer and of its change from the prior."""
    pyplot = require("matplotlib.pyplot", "plot", "A plot")
    rows = solution_charts(account)
    size = PANEL_INCHES[0] * len(rows[0]), PANEL_INCHES[1] * len(rows)
    drawing, grid = pyplot.subplots(
        len(rows), len(rows[0]), figsize=size, layout="constrained", squeeze=False
    )
    for panels, charts in zip(grid, rows, strict=True):
        for panel, chart in zip(panels, charts, strict=True):
            (_heat_map if len(chart.sides) == 2 else _bars)(panel, chart)
            _label(panel, chart)
    return drawing


def _heat_map(panel: Any, chart: Chart) -> None:
    colours = require("matplotlib.colors", "plot")
    scale = chart.scale
    norm = (colours.LogNorm if scale.logarithmic else colours.Normalize)(scale.low, scale.high)
    norm = colours.AsinhNorm(scale.knee, scale.low, scale.high) if scale.knee else norm
    shades = colours.ListedColormap(scale.palette()[:-1] / 255).with_extremes(bad=EMPTY)
    shown = np.clip(chart.values, scale.low, scale.high)
    image = panel.imshow(shown, shades, norm, aspect="auto", interpolation="nearest")
    legend = panel.figure.colorbar(image, shrink=0.8)
    places, texts = zip(*scale.ticks(), strict=True)
    legend.set_ticks([float(norm.inverse(place)) for place in places], labels=texts)
    legend.minorticks_off()
    panel.set_xticks(*zip(*ticks(chart.sides[1]), strict=True), rotation=45, ha="right", **LITERAL)
    inks = chart.inks()
    for (i, j), value in np.ndenumerate(chart.values) if chart.is_numbered else ():
        panel.text(j, i, chart.number(value), color=inks[i][j], ha="center", va="center", size="small")


def _bars(panel: Any, chart: Chart) -> None:
    scale, count = chart.scale, len(chart.values)
    origin, colours = scale.place(scale.origin), scale.palette()[scale.levels(chart.values)] / 255
    lengths = np.nan_to_num(scale.place(chart.values) - origin)
    bars = panel.barh(range(count), lengths, 0.8 if chart.is_numbered else 1, origin, color=colours)
    if chart.is_numbered:
        panel.bar_label(bars, list(map(chart.number, chart.values)), padding=3, size="small")
    panel.set_xticks(*zip(*scale.ticks(), strict=True))
    panel.set(xlim=(-0.15 * bool(origin), 1.15), ylim=(count - 0.5, -0.5))


def _label(panel: Any, chart: Chart) -> None:
    rows, *columns = chart.sides
    panel.set_title(shortened(chart.title, 55), loc="left", **LITERAL)
    panel.set_yticks(*zip(*ticks(rows), strict=True), **LITERAL)
    panel.set_ylabel(shortened(rows.name, 50), **LITERAL)
    below = [*(shortened(side.name, 50) for side in columns), *textwrap.wrap(chart.caption, 55)]
    panel.set_xlabel("\n".join(below), **LITERAL)
    panel.spines[:].set_visible(False)
