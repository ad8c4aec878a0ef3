"""The numeric route: solve on a grid, check between its nodes, and refine where the check fails."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import CYCLE_TOL, EPSILON, GRID_AIM, INTERPOLATED, MOMENT_TOL, PAIR_TOL
from maxent_cvx.errors import ConvergenceError, InfeasibleError
from maxent_cvx.joint.attainable import require_attainable
from maxent_cvx.joint.fits import GridSolution, GroupFit, solve_on
from maxent_cvx.joint.grids import MAX_NODES, Resolution, first_axes, most_cells, resolution
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.moments import typical_deviation
from maxent_cvx.joint.quadrature import Quadrature, margin_of, open_grid, refine_worst

SAFETY = 3  # the finer rule's own error is up to 2/3 of the coarse one's, where a function jumps
_MOST_ROUNDS = 25
_THINNED_FROM = 30_000  # cells
_SHORT_TAIL = 40  # standard deviations


class GridErrors(NamedTuple):
    total: float
    in_cells: float  # the part of it that comes from the cells in the tails
    by_panel: list[Floats]  # for each axis


def tolerance(group: Group, tol: float | None) -> float:
    return tol or (MOMENT_TOL if group.moments else PAIR_TOL if len(group.members) == 2 else CYCLE_TOL)


def fit_numerically(group: Group, tol: float | None) -> GroupFit:
    aim = tol or GRID_AIM
    tol = tolerance(group, tol)
    plan = resolution(group)
    solved, errors = _refined(group, plan, aim, tol)
    if tol < errors.total < 4 * tol and errors.in_cells > tol / 2:  # twice the cells lose a quarter as much
        plan = replace(plan, reach=plan.reach - 0.5, tail_cells=2 * plan.tail_cells, cheap=2 * plan.cheap)
        with suppress(ConvergenceError):
            solved, errors = min((solved, errors), _refined(group, plan, aim, tol), key=lambda x: x[1].total)
    group.clock.check()
    return solved.fit(errors.total)


def _refined(group: Group, plan: Resolution, aim: float, tol: float) -> tuple[GridSolution, GridErrors]:
    """Refine towards the aim while tables are cheap, and towards the tolerance up to the limit."""
    solved = _first_solution(group, plan, min(aim, GRID_AIM))
    errors = measure(solved, plan.bulk)
    for _ in range(_MOST_ROUNDS):
        room = min(plan.cheap if errors.total <= tol else np.inf, most_cells(group))
        allowed = max(aim, errors.in_cells) / (4 * len(solved.axes))  # no panel can mend what the cells lose
        axes = refine_worst(solved.axes, errors.by_panel, allowed, room, MAX_NODES)
        if errors.total <= aim or axes is None:
            break
        try:
            solved = solve_on(group, axes, solved)
        except (InfeasibleError, ConvergenceError):  # the last answer stands, with its error
            break
        errors = measure(solved, plan.bulk)
    return solved, errors


def _first_solution(group: Group, plan: Resolution, aim: float) -> GridSolution:
    """A large table starts from a thinner one, on which the many early steps are cheap.

    Where pairs pull heavy tails against each other, the exponents there defeat the solver, so those tails are
    then cut shorter.
    """
    axes = first_axes(group, plan, aim)
    thin = [replace(axis, orders=np.minimum(axis.orders, axis.orders // 3 + 1)) for axis in axes]
    is_large = len(axes) > 2 and prod(map(len, axes)) > max(_THINNED_FROM, 2 * prod(map(len, thin)))
    with suppress(InfeasibleError, ConvergenceError):
        return solve_on(group, axes, solve_on(group, thin) if is_large else None)
    group.clock.check()
    edge = require_attainable(group)
    farthest = max(np.abs(axis.nodes).max() for axis in axes)
    if not edge and min(farthest, plan.farthest) > 2 * _SHORT_TAIL:
        return _first_solution(group, replace(plan, farthest=_SHORT_TAIL), aim)
    raise ConvergenceError(
        edge
        or f"No distribution of {group} was found on a grid. That is a numerical failure, and one may still exist. "
        "Weaker correlations, fewer known pairs or, for heavy tails, rank_correlation make it easier."
    )


def measure(solved: GridSolution, bulk: float) -> GridErrors:
    """Marginals count relative to themselves, down to a tail probability of `bulk`, and less beyond it."""
    total = 10 * max(solved.residual, EPSILON)
    by_panel = [np.zeros(len(axis.orders)) for axis in solved.axes]
    if all(axis.exact for axis in solved.axes):
        return GridErrors(total, 0.0, by_panel)
    gain, total = _sensitivity(solved), total + SAFETY * INTERPOLATED
    pairs = len(solved.group.pairs)  # the unit of their errors is 1
    units = [typical_deviation(f.on_nodes(solved.axes), solved.table) for f in solved.features[pairs:]]
    feature_scales = gain / np.array([1.0] * pairs + units)
    for place, axis in enumerate(solved.axes):
        if axis.exact:
            continue
        t, weights = axis.finer.nodes, axis.finer.weights[:, None]
        slabs = solved.factor.slabs(place, axis.snap(t))
        fine = np.concatenate([_readings(solved, place, t[rows], table) for rows, _, table in slabs])
        coarse = _readings(solved, place, axis.nodes, solved.table)
        scales = [_importance(other, bulk) / other.weights for other in solved.axes if other is not axis]
        change = SAFETY * axis.panel_change(coarse, weights * fine) * np.hstack([*scales, feature_scales])
        by_panel[place] = np.abs(change).max(axis=1)
        total += np.abs(change.sum(axis=0)).max()
    lost = gain * sum(_lost_in_cells(solved, k) for k, axis in enumerate(solved.axes) if not axis.exact)
    return GridErrors(float(total + lost), lost, by_panel)


def _readings(solved: GridSolution, place: int, t: Floats, table: Floats) -> Floats:
    """For each coordinate on one axis: the other axes' margins, and each feature's sum."""
    grid = open_grid([t if k == place else axis.nodes for k, axis in enumerate(solved.axes)])
    columns = [margin_of(table, place, k) for k in range(table.ndim) if k != place]
    for feature in solved.features:
        others = tuple(k for k in range(table.ndim) if k != place and k not in feature.places)
        part = table.sum(axis=others, keepdims=True) if others else table
        columns.append(margin_of(part * feature(grid), place)[:, None])
    return np.hstack(columns)


def _importance(axis: Quadrature, bulk: float) -> Floats:
    """1 in the bulk. In a tail, its probability over `bulk`, or its share of the variance if that is more."""
    shares = axis.weights * (1 / bulk + axis.scores**2)
    return np.asarray(np.minimum(np.minimum(shares.cumsum(), shares[::-1].cumsum()[::-1]), 1))


def _sensitivity(solved: GridSolution) -> float:
    """How much λ moves, relative to max(1, |λ|), for a change in a correlation."""
    group = solved.group
    sizes = np.abs(solved.multipliers[: len(solved.group.pairs)])
    rooms = [abs(group.ends[pair] - group.correlation[pair]) for pair in group.pairs]
    return float(np.maximum(1 + 2 * sizes, np.minimum(sizes, 1) / rooms).max(initial=1))


def _lost_in_cells(solved: GridSolution, place: int) -> float:
    """The correlation that the variance within cells would add: it is met, but by a slightly larger λ."""
    axis = solved.axes[place]
    if axis.orders.min() > 1:
        return 0.0
    scores, fine = axis.scores, axis.finer
    misses = fine.scores - axis.variable.score(axis.snap(fine.nodes))
    variances = axis.panel_change(np.zeros(len(axis)), fine.weights * misses**2)
    lost = 0.0
    for other in (i + j - place for i, j in solved.group.pairs if place in (i, j)):
        partner = solved.axes[other]
        means = margin_of(solved.table, place, other) @ partner.scores / axis.weights
        slopes = np.abs(np.gradient(means)) / np.maximum(np.gradient(scores), 1e-9)
        lost = max(lost, float(variances @ slopes[axis.first_nodes]))
    return lost
