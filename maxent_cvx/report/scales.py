"""Scales: which colour a number gets, and how the number is written in a chart."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import error_size, number

# Both run evenly in lightness, and neither relies on telling red from green.
RISING = ("#f4f8d8", "#b4e0bc", "#55b7b9", "#2678a8", "#1b2f63")
TWO_WAY = ("#9c4310", "#eca25c", "#f8f6f1", "#79b1d4", "#1c4c8c")
EMPTY = "#dcdfe4"
SKEWED = 30  # the largest value over the median, from which a plain scale would show only the largest
DEPTH = 1000  # cells this far below the median look alike, so that a few dying ones do not flatten the rest
OUTLIERS = 0.005  # the share of values that may lie off an end of a scale of logarithms


def brief(value: float) -> str:
    """A number in about seven characters."""
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-3:
        return error_size(value)
    for unit, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if abs(value) >= unit:
            return number(value / unit, 3) + letter
    return number(value, 4 if abs(value) >= 100 else 3)


def change(ratio: float) -> str:
    """A ratio as a change in per cent or, where it is large, as a factor."""
    if ratio >= 3 or 0 < ratio < 0.01:
        return f"×{brief(ratio)}"
    percent = round(100 * (ratio - 1), 1 if abs(ratio - 1) < 0.1 else 0)
    return f"{percent:+g}%" if percent else "0%"


@dataclass(frozen=True)
class Scale:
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


def for_amounts(values: Floats, *, plain: bool = False) -> Scale:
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


def for_ratios(ratios: Floats) -> Scale:
    """A scale on which halving and doubling lie equally far from no change."""
    logs = np.abs(np.log(ratios[(ratios > 0) & np.isfinite(ratios)]))
    typical, reach = np.quantile(logs, [0.5, 1 - OUTLIERS], method="higher") if logs.size else (0.0, 0.0)
    factor = math.exp(np.clip(reach, 0.01, min(math.log(SKEWED) + typical, 30.0)))
    return Scale(1 / factor, factor, TWO_WAY, "log", change)
