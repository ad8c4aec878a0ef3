"""Grids over the bulk of a marginal, and the figure of a joint distribution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.extras import require
from maxent_cvx.joint.marginals import Discrete, Marginal, quietly


@dataclass(frozen=True, eq=False)
class Strip:
    """A marginal as it is drawn."""

    centres: Floats
    values: Floats  # a value that the variable can take, at or just above each centre
    density: Floats
    is_mass: bool = False


def strip(marginal: Marginal, size: int) -> Strip:
    if isinstance(marginal, Discrete):
        likely = (marginal.masses > 1e-3 * marginal.masses.max()) | (len(marginal.masses) <= 10)
        if likely.sum() <= size:
            return Strip(marginal.values[likely], marginal.values[likely], marginal.masses[likely], True)
    far, low, high, further = marginal.value_at(marginal.position_at(np.array([-3.3, -1.28, 1.28, 3.3])))
    reach = 1.5 * (high - low) or np.inf  # so that a heavy tail does not squeeze the bulk
    edges = np.linspace(max(far, low - reach), min(further, high + reach), size + 1)
    centres = (edges[:-1] + edges[1:]) / 2
    if not isinstance(marginal, Discrete):
        return Strip(centres, centres, np.exp(quietly(marginal.logpdf, centres)))
    if (np.diff(marginal.values) == 1).all():
        values = np.round(centres - marginal.values[0]) + marginal.values[0]
        return Strip(centres, values, np.exp(quietly(marginal.logpdf, values)))
    masses = np.histogram(marginal.values, edges, weights=marginal.masses)[0]
    return Strip(centres, marginal.value_at(marginal.position_after(centres)), masses / np.diff(edges))


def figure(names: Sequence[str], strips: Sequence[Strip], density: Callable[[int, int], Floats]) -> Any:
    """A corner plot: the pairs below the diagonal and the marginals on it, the last turned on its side."""
    count = len(names)
    side, shares = (6.0, [4, 1]) if count == 2 else (2.2 * count, [1] * count)
    drawing = require("matplotlib.figure", "plot", "A plot").Figure((side, side), layout="constrained")
    panels = drawing.subplots(count, count, sharex="col", width_ratios=shares, height_ratios=shares[::-1])
    for a, b in combinations(range(count), 2):
        values = density(a, b).T
        top = values.max() if values.size < 1000 else np.quantile(values, 0.998)  # a pole would hide the rest
        panels[b, a].pcolormesh(strips[a].centres, strips[b].centres, values, cmap="Blues", vmin=0, vmax=top)
        panels[b, a].tick_params(labelleft=a == 0)
        panels[b, 0].set_ylabel(names[b])
        panels[-1, a].set_xlabel(names[a])
        panels[a, b].set_visible(False)
    for k, own in enumerate(strips):
        _draw_marginal(panels[k, k], own, sideways=k == count - 1)
    panels[-1, -1].set_ylim(panels[-1, 0].get_ylim())
    return drawing


def _draw_marginal(panel: Any, own: Strip, sideways: bool) -> None:
    if own.is_mass:
        width = 0.8 * np.diff(own.centres).min() if len(own.centres) > 1 else 0.8
        (panel.barh if sideways else panel.bar)(own.centres, own.density, width)
    else:
        (panel.fill_betweenx if sideways else panel.fill_between)(own.centres, own.density, alpha=0.7)
    panel.set_yticks([])
    if sideways:
        panel.set_xticks([])
    panel.spines[["top", "right"]].set_visible(False)
