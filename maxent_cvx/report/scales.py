"""Scales: where a number lies between 0 and 1, what colour that is, and how the number is written."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.report.wording import amount

# Both run evenly in lightness, and neither relies on telling red from green.
RISING = ("#f4f8d8", "#b4e0bc", "#55b7b9", "#2678a8", "#1b2f63")
TWO_WAY = ("#9c4310", "#eca25c", "#f8f6f1", "#79b1d4", "#1c4c8c")
EMPTY = "#dcdfe4"
LEVELS = 255
SKEWED = 30  # the largest value over the median, from which a plain scale would show only the largest
OUTLIERS = 0.005  # the share of values that may lie off an end of a scale of logarithms


@dataclass(frozen=True)
class Scale:
    """From `low` to `high`, evenly in the values or in their logarithms."""

    low: float
    high: float
    colours: tuple[str, ...]
    logarithmic: bool = False
    write: Callable[[float], str] = amount
    origin: float = 0.0  # the value that a bar starts from
    knee: float = 0.0  # if set, the scale is plain this near to 0, and logarithmic beyond on both sides

    def place(self, values: Any) -> Floats:
        """NaN stays NaN, and what lies off an end is put on it."""
        at, low, high = map(self._evened, (values, self.low, self.high))
        return np.asarray(np.clip((at - low) / (high - low), 0, 1))

    def ticks(self) -> list[tuple[float, str]]:
        """The two ends and the middle."""
        middle = (
            float(np.sqrt([self.low, self.high]).prod()) if self.logarithmic else self.low / 2 + self.high / 2
        )
        return [(0.0, self.write(self.low)), (0.5, self.write(middle)), (1.0, self.write(self.high))]

    def _evened(self, values: Any) -> Any:
        with np.errstate(all="ignore"):
            return (
                np.log(values)
                if self.logarithmic
                else np.arcsinh(values / self.knee)
                if self.knee
                else values
            )

    def palette(self) -> Any:
        """Red, green and blue bytes for each of the LEVELS, and then for an empty cell."""
        anchors = np.array([_channels(colour) for colour in self.colours])
        at = np.linspace(0, len(anchors) - 1, LEVELS)
        ramp = np.column_stack([np.interp(at, np.arange(len(anchors)), channel) for channel in anchors.T])
        return np.vstack([ramp.round(), _channels(EMPTY)]).astype(np.uint8)

    def levels(self, values: Floats) -> Any:
        """Each value's row of the palette."""
        return np.nan_to_num(np.round(self.place(values) * (LEVELS - 1)), nan=LEVELS).astype(np.uint8)


def for_amounts(values: Floats, *, plain: bool = False) -> Scale:
    """NaN is an empty cell. Unless `plain`, the scale is logarithmic where a few values dwarf the rest."""
    shown = values[np.isfinite(values)]
    reach = float(np.abs(shown).max(initial=0)) or 1.0
    typical = reach if plain or not shown.size else float(np.median(np.abs(shown)))
    skewed = reach / SKEWED > typical
    if shown.min(initial=0) < 0:
        return Scale(-reach, reach, TWO_WAY, write=brief, knee=typical * skewed)
    if skewed:
        return Scale(max(float(np.quantile(shown, OUTLIERS)), reach * 1e-12), reach, RISING, True, brief)
    return Scale(0.0, reach, RISING, write=brief)


def for_ratios(ratios: Floats) -> Scale:
    """A scale on which halving and doubling lie equally far from no change."""
    logs = np.abs(np.log(ratios[(ratios > 0) & np.isfinite(ratios)]))
    reach = float(np.quantile(logs, 1 - OUTLIERS, method="higher")) if logs.size else 0.0
    factor = math.exp(min(max(reach, 0.01), 30.0))
    return Scale(1 / factor, factor, TWO_WAY, True, change, origin=1.0)


def brief(value: float) -> str:
    """A number in about seven characters."""
    for unit, letter in ((1e15, ""), (1e12, "T"), (1e9, "G"), (1e6, "M")):
        if abs(value) >= unit:
            return f"{value / unit:.3g}{letter}" if letter else f"{value:.1e}"
    return f"{value:.1e}" if 0 < abs(value) < 1e-3 else amount(value, 4 if abs(value) >= 100 else 3)


def change(ratio: float) -> str:
    """A ratio as a change in per cent or, where it is large, as a factor."""
    if ratio >= 3 or 0 < ratio < 0.01:
        return f"×{brief(ratio)}"
    percent = round(100 * (ratio - 1), 1 if abs(ratio - 1) < 0.1 else 0)
    return f"{percent:+g}%" if percent else "0%"


def _channels(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))
