"""Charts, complete but for the drawing: the page draws them in SVG, and the plot with matplotlib."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import listing
from maxent_cvx.report import scales
from maxent_cvx.report.account import Account
from maxent_cvx.report.scales import Scale
from maxent_cvx.report.views import Side, View
from maxent_cvx.report.wording import counted, printable

MOST_TICKS, FEW_TICKS = 26, 11
TICK_LETTERS = 18
NUMBERED_COLUMNS = 9


@dataclass(frozen=True, eq=False)
class Chart:
    """Bars along one side, or a heat map over two. NaN is an empty cell."""

    title: str
    sides: tuple[Side, ...]
    values: Floats
    scale: Scale
    caption: str = ""
    empty: str = ""  # what an empty cell means

    @property
    def is_numbered(self) -> bool:
        """Whether there is room to write each value."""
        return len(self.values) <= MOST_TICKS and self.values[0].size <= NUMBERED_COLUMNS

    def number(self, value: float) -> str:
        return "" if math.isnan(value) else self.scale.write(value)

    def inks(self) -> list[list[str]]:
        """For each cell of a heat map, a colour that can be read on it."""
        lightness = self.scale.palette()[self.scale.levels(self.values)] @ [0.30, 0.59, 0.11]
        return [["#fff" if cell < 135 else "#17202e" for cell in row] for row in lightness]


def ticks(side: Side) -> list[tuple[int, str]]:
    """The blocks that are labelled, and their labels cut to fit."""
    count = len(side.labels)
    every = 1 if count <= MOST_TICKS else math.ceil(count / FEW_TICKS)
    return [(k, shortened(side.labels[k])) for k in range(0, count, every)]


def shortened(text: str, letters: int = TICK_LETTERS) -> str:
    """Text cut in the middle, since long labels often differ only at the end."""
    text = printable(text)
    return text if len(text) <= letters else f"{text[: letters - 6]}…{text[-5:]}"


def solution_charts(account: Account) -> list[list[Chart]]:
    """For each view, the answer and, if there is a prior, the change from it."""
    return [list(_of_view(view, account)) for view in account.picture.views]


def _of_view(view: View, account: Account) -> Iterator[Chart]:
    is_map = len(view.sides) == 2
    by = f" by {' and '.join(side.name for side in view.sides)}" * (len(account.axes) > 2)
    values = np.where(view.answer == 0, np.nan, view.answer) if is_map else view.answer
    scale = scales.for_amounts(values, plain=not is_map)
    caption = [
        *_reduction(view, account),
        *["The scale is logarithmic."] * bool(scale.logarithmic or scale.knee),
    ]
    yield Chart(f"Answer{by}", view.sides, values, scale, " ".join(caption), "zero")
    if view.ratio is not None:
        scale, caption = scales.for_ratios(view.ratio), list(_comparison(account))
        yield Chart(f"Change from the prior{by}", view.sides, view.ratio, scale, " ".join(caption), "zero")


def _reduction(view: View, account: Account) -> Iterator[str]:
    if summed := [name for name in account.axes if name not in [side.name for side in view.sides]]:
        yield f"Summed over {listing(summed)}."
    if any(side.step > 1 for side in view.sides):
        block = " × ".join(f"{side.step:,}" for side in view.sides)
        yield f"Each {'patch' if len(view.sides) == 2 else 'bar'} is the mean of {block} cells."
    if view.ratio is None and account.objective.startswith("relative"):
        yield "The change from the prior is not drawn: a prior this large is not kept with the answer."


def _comparison(account: Account) -> Iterator[str]:
    picture = account.picture
    if picture.rescaled:
        yield "The prior is first scaled to the answer's total."
    if picture.mirrored:
        yield "Each cell of the prior is taken as the geometric mean of itself and its mirror cell."
    if account.signed:
        yield "Sizes are compared, as each cell keeps its sign."
    if picture.lost:
        yield f"It leaves out {counted(picture.lost, 'cell')} that the answer empties."
