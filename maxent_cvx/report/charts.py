"""Charts, drawn by matplotlib alone: into a figure for `plot()`, and as SVG for pages and notebooks."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import error_size, number
from maxent_cvx.report.document import INCHES, RULE, Chart, printable

MOST_TICKS, FEW_TICKS, NUMBERED_COLUMNS = 26, 11, 9
DOTS = 200  # that can be told apart along one side of a chart
LITERAL = {"parse_math": False, "usetex": False}  # a label with two $ signs is no formula
SLANTED = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
# Both run evenly in lightness, and neither relies on telling red from green.
RISING = ("#f4f8d8", "#b4e0bc", "#55b7b9", "#2678a8", "#1b2f63")
TWO_WAY = ("#9c4310", "#eca25c", "#f8f6f1", "#79b1d4", "#1c4c8c")
EMPTY, MARK = "#dcdfe4", RISING[3]

Labelled = tuple[str, Sequence[str]]  # the name of an axis, and its labels


def brief(value: float) -> str:
    """A number in about seven characters."""
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-3:
        return error_size(value)
    for unit, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if abs(value) >= unit:
            return number(value / unit, 3) + letter
    return number(value, 4 if abs(value) >= 100 else 3)


@dataclass(frozen=True)
class Scale:
    """Which colour a number gets, and how it is written."""

    low: float
    high: float
    colours: tuple[str, ...] = TWO_WAY
    spacing: str = "linear"  # or "log", or "asinh": plain within `knee` of 0, and logarithmic beyond
    write: Callable[[float], str] = brief
    knee: float = 1.0

    def mappable(self) -> Any:
        from matplotlib import cm, colors

        kinds: dict[str, Any] = {"linear": colors.Normalize, "log": colors.LogNorm, "asinh": colors.AsinhNorm}
        norm = kinds[self.spacing](*[self.knee] * (self.spacing == "asinh"), self.low, self.high)
        ramp = colors.LinearSegmentedColormap.from_list("", self.colours)
        return cm.ScalarMappable(norm, ramp.with_extremes(bad=EMPTY))


def new_figure(width: float, height: float) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def as_figure(rows: Sequence[Sequence[Chart]]) -> Any:
    columns = max(map(len, rows))
    drawing = new_figure(1.1 * INCHES[0] * columns, 1.2 * INCHES[1] * len(rows))
    for panels, charts in zip(drawing.subfigures(len(rows), columns, squeeze=False), rows, strict=True):
        for panel, chart in zip(panels, charts, strict=False):
            chart.draw(panel)
            panel.suptitle(_shortened(chart.title, 55), **LITERAL)
            panel.supxlabel(textwrap.fill(printable(chart.caption), 70), size="small", **LITERAL)
    return drawing


def heat_map(figure: Any, sides: Sequence[Labelled], values: Floats, scale: Scale) -> None:
    """NaN is an empty cell."""
    panel = figure.subplots()
    colours = scale.mappable()
    shown = np.clip(values, scale.low, scale.high)
    panel.imshow(shown, colours.cmap, colours.norm, aspect="auto", interpolation="none")
    legend = figure.colorbar(colours, ax=panel, shrink=0.8, aspect=30, pad=0.03)
    _mark_scale(legend.ax.yaxis, scale)
    legend.outline.set_visible(False)
    _label(panel.yaxis, *sides[0])
    _label(panel.xaxis, *sides[1])
    panel.spines[:].set_visible(False)
    if len(values) <= MOST_TICKS and values.shape[1] <= NUMBERED_COLUMNS:
        is_dark = colours.to_rgba(shown)[..., :3] @ [0.30, 0.59, 0.11] < 0.53
        size = min(10, 60 / values.shape[1], 220 / len(values))
        for i, j in np.argwhere(~np.isnan(values)):
            ink = "#fff" if is_dark[i, j] else "#17202e"
            panel.text(j, i, scale.write(values[i, j]), color=ink, size=size, ha="center", va="center")


def bars(figure: Any, sides: Sequence[Labelled], values: Floats, scale: Scale) -> None:
    """Amounts from 0, or ratios from 1."""
    panel = figure.subplots()
    few = len(values) <= MOST_TICKS
    origin = float(scale.spacing == "log")
    shown = np.clip(np.nan_to_num(values, nan=origin), scale.low, scale.high)
    colours = scale.mappable().to_rgba(shown) if origin else MARK
    drawn = panel.barh(range(len(values)), shown - origin, 0.8 if few else 1, origin, color=colours)
    if few:
        panel.bar_label(drawn, ["" if np.isnan(x) else scale.write(x) for x in values], padding=3)
    panel.set(xscale=scale.spacing, ylim=(len(values) - 0.5, -0.5), xmargin=0.2)
    _mark_scale(panel.xaxis, scale)
    _label(panel.yaxis, *sides[0])
    panel.spines[["top", "right"]].set_visible(False)


def paired_bars(figure: Any, side: Labelled, series: Mapping[str, Floats]) -> None:
    panel = _plain_panel(figure)
    for (name, values), shift, colour in zip(series.items(), (-0.2, 0.2), (RULE, MARK), strict=True):
        panel.bar(np.arange(len(values)) + shift, values, 0.4, color=colour, label=name)
    _label(panel.xaxis, *side)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)


def histogram(figure: Any, values: Floats, name: str) -> None:
    panel = _plain_panel(figure, name, "count")
    low, high = float(values.min()), float(values.max())
    margin = 0.02 * max(high - low, 0.01 * abs(high)) or 1.0  # equal values still need bins of some width
    bins = min(40, 2 * math.isqrt(len(values)) + 1)
    panel.hist(values, bins, range=(low - margin, high + margin), color=MARK, rwidth=0.9)


def scatter(figure: Any, x: Floats, y: Floats, names: tuple[str, str], line: Sequence[float] | None) -> None:
    """`line` starts with a slope and an intercept. Of points that would cover each other, only one is drawn."""
    panel, few = _plain_panel(figure, *names), len(x) <= DOTS
    row, column = (((each - each.min()) / (np.ptp(each) or 1) * DOTS).astype(int) for each in (x, y))
    grid = np.full((DOTS + 1, DOTS + 1), -1)
    grid[row, column] = np.arange(len(x))
    drawn, size = grid[grid >= 0], 8 if few else 5
    panel.plot(x[drawn], y[drawn], ".", color=MARK, ms=size, mew=0, alpha=0.7, rasterized=not few)
    ends = np.array([x.min(), x.max()])
    if line:
        panel.plot(ends, line[0] * ends + line[1], color=TWO_WAY[1], lw=1.5)
    panel.plot(ends, ends, "--", color=RULE, lw=1, scaley=False)


def corner(
    figure: Any,
    names: Sequence[str],
    marginals: Sequence[tuple[Floats, Floats, bool]],
    density: Callable[[int, int], tuple[Floats, Floats, Floats]],
) -> None:
    """Each pair's density below the diagonal, and on it the marginals, of which the last is on its side."""
    count = len(names)
    shares = [4, 1] if count == 2 else [1] * count
    panels = figure.subplots(count, count, sharex="col", width_ratios=shares, height_ratios=shares[::-1])
    for a, b in combinations(range(count), 2):
        x, y, values = density(a, b)
        top = values.max() if values.size < 1000 else np.quantile(values, 0.998)  # a pole would hide the rest
        ramp = Scale(0, 1, ("#fff", *RISING[1:])).mappable().cmap
        panels[b, a].pcolormesh(x, y, values.T, cmap=ramp, vmin=0, vmax=top, rasterized=True)
        panels[b, a].tick_params(labelleft=a == 0)
        panels[b, 0].set_ylabel(_shortened(names[b], 40), **LITERAL)
        panels[-1, a].set_xlabel(_shortened(names[a], 40), **LITERAL)
        panels[a, b].set_visible(False)
        for axis, points in ((panels[b, a].xaxis, x), (panels[b, a].yaxis, y)):
            if len(points) < FEW_TICKS:  # a variable with few values has nothing between them
                axis.set_ticks(points)
    for panel, (x, height, is_mass) in zip(panels.diagonal(), marginals, strict=True):
        sideways = panel is panels[-1, -1]
        if is_mass:
            width = 0.8 * min(np.diff(x), default=1.0)
            (panel.barh if sideways else panel.bar)(x, height, width, color=MARK)
        else:
            (panel.fill_betweenx if sideways else panel.fill_between)(x, height, color=MARK)
        panel.set_axis_off()
    panels[-1, -1].set_ylim(panels[-1, 0].get_ylim())


def _plain_panel(figure: Any, x: str = "", y: str = "") -> Any:
    panel = figure.subplots()
    panel.set(xlabel=x, ylabel=y)
    panel.spines[["top", "right"]].set_visible(False)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(lambda value, _: brief(value))
    return panel


def _mark_scale(axis: Any, scale: Scale) -> None:
    if scale.spacing != "linear":
        axis.set_ticks(scale.mappable().norm.inverse(np.array([0, 0.5, 1])))
        axis.set_ticks([], minor=True)
    axis.set_major_formatter(lambda value, _: scale.write(value))


def _label(axis: Any, name: str, labels: Sequence[str]) -> None:
    places = range(0, len(labels), 1 if len(labels) <= MOST_TICKS else math.ceil(len(labels) / FEW_TICKS))
    texts = [_shortened(labels[k], 18) for k in places]
    crowded = axis.axis_name == "x" and (max(map(len, texts)) + 1) * len(texts) > 45  # letters
    axis.set_ticks(places, texts, **(SLANTED if crowded else {}), **LITERAL)
    axis.set_label_text(_shortened(name, 40), weight="bold", **LITERAL)
    axis.set_tick_params(length=0)


def _shortened(text: str, letters: int) -> str:
    """Text cut in the middle, since long labels often differ only at the end."""
    text = printable(text)
    return text if len(text) <= letters else f"{text[: letters - 6]}…{text[-5:]}"
