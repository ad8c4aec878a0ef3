"""Exact samples from a factor, by rejection under an envelope that is constant on boxes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.joint.piecewise import interval_of
from maxent_cvx.joint.quadrature import Quadrature, open_grid
from maxent_cvx.joint.variables import Variable

_MOST_ROUNDS = 100_000


def draw_alone(variable: Variable, count: int, rng: np.random.Generator) -> Floats:
    """*Draws* have a row of positions and a row of values."""
    positions = variable.position_at(rng.standard_normal(count))
    return np.array([positions, variable.value_at(positions)])


class Sampler:
    """Draws positions on the axes in proportion to the marginals times exp(log_ratio(coordinates)).

    With `has_parent`, the position on the first axis is given, and the rest are drawn conditionally on it.
    """

    def __init__(
        self, axes: Sequence[Quadrature], log_ratio: Callable[[Sequence[Floats]], Floats], has_parent: bool
    ) -> None:
        self._axes, self._log_ratio, self._first = axes, log_ratio, int(has_parent)
        self._edges = [axis.cut_between_nodes() for axis in axes]
        bound = self._envelope()
        masses = [a.variable.mass(e[:-1], e[1:]) for a, e in zip(axes, self._edges, strict=True)]
        with np.errstate(divide="ignore"):
            logs = bound + sum(open_grid([np.log(mass) for mass in masses])[self._first :])
        logs = logs.reshape(len(logs) if has_parent else 1, -1)
        peak = logs.max(axis=1, keepdims=True)
        levels = np.exp(logs - np.where(np.isfinite(peak), peak, 0)).cumsum(axis=1)
        self._shape, self._bound = bound.shape, bound.ravel()
        # Row r runs from r to r + 1, so that one search serves every row.
        tops = levels / np.maximum(levels[:, -1:], 1) + np.arange(len(levels))[:, None]
        self._levels = np.append(0, tops.ravel()[:-1])

    def draw(self, count: int, parent: Floats | None, rng: np.random.Generator) -> Floats:
        """The draws on each axis but the parent's."""
        drawn = np.empty((len(self._axes) - self._first, 2, count))
        waiting = np.arange(count)
        rows = np.zeros(count, np.intp) if parent is None else interval_of(self._edges[0][:-1], parent[0])
        given = [] if parent is None else [self._axes[0].variable.at(*parent)]
        for _ in range(_MOST_ROUNDS):
            tried = waiting.repeat(max(256 // len(waiting), 1))  # the last few get several tries a round
            draws, accepted = self._propose(rows[tried], [t[tried] for t in given], rng)
            kept = np.flatnonzero(accepted)
            for row, own in zip(drawn.reshape(-1, count), draws, strict=True):
                row[tried[kept]] = own[kept]
            waiting = waiting[~accepted.reshape(len(waiting), -1).any(axis=1)]
            if not len(waiting):
                return drawn
        raise ConvergenceError("The density is too narrow to sample from. Condition on less extreme values.")

    def _propose(self, rows: Ints, given: list[Floats], rng: np.random.Generator) -> tuple[Any, Bools]:
        boxes = interval_of(self._levels, rows + rng.random(len(rows)) * (1 - 1e-12))
        indices = np.unravel_index(boxes, self._shape)
        draws, coordinates = [], list(given)
        for axis, edges, which in list(zip(self._axes, self._edges, indices, strict=True))[self._first :]:
            positions = axis.variable.draw(edges, which, 1 - rng.random(len(rows)))
            draws += [positions, axis.variable.value_at(positions)]
            coordinates.append(axis.variable.at(*draws[-2:]))
        shortfall = self._bound.take(boxes) - self._log_ratio(coordinates)
        return draws, rng.standard_exponential(len(rows)) > shortfall

    def _envelope(self) -> Floats:
        """The highest corner of each box, plus the most by which a concave potential rises above its chord.

        The product terms are linear along each axis, so that rise is the centre less the corners' mean.
        """
        corners, centres, lows, highs = [], [], [], []
        for axis, edges in zip(self._axes, self._edges, strict=True):
            low, high = _box_ends(axis, edges)
            points, back = np.unique(axis.snap(np.append(low, high)), return_inverse=True)
            corners.append(points)
            centres.append((low + high) / 2)
            lows.append(back[: len(low)])
            highs.append(back[len(low) :])
        top = mean = self._log_ratio(open_grid(corners))
        for k, (below, above) in enumerate(zip(lows, highs, strict=True)):
            top = np.maximum(top.take(below, k), top.take(above, k))
            mean = (mean.take(below, k) + mean.take(above, k)) / 2
        centre = self._log_ratio(open_grid(centres))
        rise = np.subtract(centre, mean, out=np.zeros_like(top), where=np.isfinite(mean))
        return np.asarray(top + 1.25 * np.maximum(rise, 0))


def _box_ends(axis: Quadrature, edges: Floats) -> tuple[Floats, Floats]:
    """The least and greatest coordinate in each box. Just inside a panel, where a term may jump."""
    variable = axis.variable
    if variable.discrete:
        return variable.at(edges[:-1]), variable.at(edges[1:] - 1)
    inset, at_panel = 1e-7 * np.diff(edges), np.isin(edges, axis.edges)
    return variable.at(edges[:-1] + inset * at_panel[:-1]), variable.at(edges[1:] - inset * at_panel[1:])
