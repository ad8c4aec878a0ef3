"""The error of an answer between its nodes, found with a finer rule for one variable at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.fits import Solved
from maxent_cvx.joint.quadrature import TABULATED_TO, Axis, margin_of, open_grid

SAFETY = 3  # the finer rule's own error is up to 2/3 of the coarse one's, where a function jumps


@dataclass(frozen=True, eq=False)
class Errors:
    total: float
    in_cells: float  # the part of it that comes from the cells in the tails
    by_panel: list[Floats]  # for each axis


def measure(solved: Solved, bulk: float) -> Errors:
    """Marginals count relative to themselves, down to a tail probability of `bulk`, and less beyond it."""
    total = 10 * max(solved.residual, np.finfo(float).eps)
    by_panel = [np.zeros(len(axis.orders)) for axis in solved.axes]
    if all(axis.exact for axis in solved.axes):
        return Errors(total, 0.0, by_panel)
    assert solved.potentials
    gain, total = _sensitivity(solved), total + SAFETY * TABULATED_TO
    feature_scales = gain / np.array([_spread(solved, k) for k in range(len(solved.features))])
    for place, axis in enumerate(solved.axes):
        if axis.exact:
            continue
        t, weights = axis.finer.nodes, axis.finer.weights[:, None]
        slabs = solved.potentials.slabs(place, axis.snap(t))
        fine = np.concatenate([_readings(solved, place, t[rows], table) for rows, _, table in slabs])
        coarse = _readings(solved, place, axis.nodes, solved.table)
        scales = [_importance(other, bulk) / other.weights for other in solved.axes if other is not axis]
        change = (
            SAFETY * axis.panel_change(coarse, weights * fine) * np.concatenate([*scales, feature_scales])
        )
        by_panel[place] = np.abs(change).max(axis=1)
        total += np.abs(change.sum(axis=0)).max()
    lost = gain * sum(_lost_in_cells(solved, k) for k, axis in enumerate(solved.axes) if not axis.exact)
    return Errors(float(total + lost), lost, by_panel)


def _readings(solved: Solved, place: int, t: Floats, table: Floats) -> Floats:
    """For each coordinate on one axis: the other axes' margins, and each feature's sum."""
    grid = open_grid([t if k == place else axis.nodes for k, axis in enumerate(solved.axes)])
    columns = [margin_of(table, place, k) for k in range(table.ndim) if k != place]
    for feature in solved.features:
        others = tuple(k for k in range(table.ndim) if k != place and k not in feature.term.places)
        part = table.sum(axis=others, keepdims=True) if others else table
        columns.append(margin_of(part * feature.term(grid), place)[:, None])
    return np.hstack(columns)


def _importance(axis: Axis, bulk: float) -> Floats:
    """1 in the bulk. In a tail, its probability over `bulk`, or its share of the variance if that is more."""
    shares = axis.weights * (1 / bulk + axis.variable.score(axis.nodes) ** 2)
    return np.asarray(np.minimum(np.minimum(shares.cumsum(), shares[::-1].cumsum()[::-1]), 1))


def _spread(solved: Solved, index: int) -> float:
    """The unit of a feature's error: 1 for a correlation, and the function's standard deviation otherwise."""
    if index < len(solved.group.pairs):
        return 1.0
    values = solved.features[index].on_nodes(solved.axes)
    deviations = values - (solved.table * values).sum()
    return float(np.sqrt((solved.table * deviations**2).sum()) + 1e-6 * np.abs(values).mean()) or 1.0


def _sensitivity(solved: Solved) -> float:
    """How much λ moves, relative to max(1, |λ|), for a change in a correlation."""
    group, sizes = solved.group, np.abs(solved.multipliers[: len(solved.group.pairs)])
    rooms = [abs(group.ends[pair] - group.correlation[pair]) for pair in group.pairs]
    return float(np.maximum(1 + 2 * sizes, np.minimum(sizes, 1) / rooms).max(initial=1))


def _lost_in_cells(solved: Solved, place: int) -> float:
    """The correlation that the variance within cells would add: it is met, but by a slightly larger λ."""
    axis = solved.axes[place]
    if axis.orders.min() > 1:
        return 0.0
    scores, fine = axis.variable.score(axis.nodes), axis.finer
    own = axis.variable.score(axis.snap(fine.nodes))
    variances = axis.panel_change(
        np.zeros(len(axis)), fine.weights * (axis.variable.score(fine.nodes) - own) ** 2
    )
    lost = 0.0
    for other in (i + j - place for i, j in solved.group.pairs if place in (i, j)):
        partner = solved.axes[other]
        means = margin_of(solved.table, place, other) @ partner.variable.score(partner.nodes) / axis.weights
        slopes = np.abs(np.gradient(means)) / np.maximum(np.gradient(scores), 1e-9)
        lost = max(lost, float(variances @ slopes[axis.first_nodes]))
    return lost
