"""A group's answer on one grid, from the table engines: a product prior, one-way margins and the features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from scipy.special import xlogy

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.joint.factors import Factor, Potentials, Term, lookup_term, total
from maxent_cvx.joint.features import Feature, constraint_of, features_of, locks_of, margins_of
from maxent_cvx.joint.grids import guess_multipliers
from maxent_cvx.joint.marginals import normal_score
from maxent_cvx.joint.quadrature import Axis, margin_of, open_grid
from maxent_cvx.joint.structure import Group
from maxent_cvx.joint.tables import solve_table


@dataclass(frozen=True, eq=False)
class Fit:
    """A group's final answer, by any route."""

    factor: Factor
    multipliers: Floats
    moment_multipliers: Floats
    information: float
    error: float


@dataclass(frozen=True, eq=False)
class Solved:
    group: Group
    axes: tuple[Axis, ...]
    features: Sequence[Feature]
    multipliers: Floats  # one for each feature
    table: Floats
    residual: float
    potentials: Potentials | None  # None where the information empties cells, so that they are infinite

    def fit(self, error: float) -> Fit:
        group = self.group
        matrix = np.zeros(group.correlation.shape)
        for pair, multiplier in zip(group.pairs, self.multipliers, strict=False):
            matrix[pair] = multiplier
        for pair in group.locked:
            matrix[pair] = -group.sign(*pair) * np.inf
        if self.potentials:
            factor = self.potentials.factor(group.members)
        else:
            factor = table_factor(group, self.axes, self.table)
        sides = np.array([feature.extreme_side(self.axes) for feature in self.features[len(group.pairs) :]])
        moments = np.where(sides, np.copysign(np.inf, sides), self.multipliers[len(group.pairs) :])
        return Fit(factor, matrix + matrix.T, moments, information(self.axes, self.table), error)


def table_factor(group: Group, axes: Sequence[Axis], table: Floats) -> Factor:
    with np.errstate(divide="ignore"):
        logs = np.log(table) - log_product(axes)
    return Factor(group.members, tuple(axes), (lookup_term(axes, tuple(range(len(axes))), logs),))


def log_product(axes: Sequence[Axis]) -> Floats:
    return np.asarray(sum(open_grid([np.log(axis.weights) for axis in axes])))


def information(axes: Sequence[Axis], table: Floats) -> float:
    return max(float(xlogy(table, table).sum() - sum(xlogy(a.weights, a.weights).sum() for a in axes)), 0.0)


def solve_on(group: Group, axes: Sequence[Axis], earlier: Solved | None = None) -> Solved:
    """Each product s·t is stated less a function of s and one of t, whose means the marginals fix.

    That leaves it 0 along the ridge and of one sign off it, so the engines meet no large numbers in the tails.
    """
    axes, features, locks = tuple(axes), features_of(group), locks_of(group, axes)
    offsets = _offsets(group, axes, features)
    margins, means = margins_of(axes), constraint_of(features, axes, offsets)
    first, logs = _start(group, axes, features, offsets, earlier)
    start = {margin: first @ own - log for margin, own, log in zip(margins, offsets, logs, strict=True)}
    start |= dict.fromkeys(means, first)
    log_prior = log_product(axes) + (total(locks, open_grid([axis.nodes for axis in axes])) if locks else 0)
    farthest = max(np.abs(axis.nodes).max() for axis in axes)
    tol = np.clip(1e-12 * farthest, 1e-10, 1e-7)  # multipliers grow with the nodes, and so does rounding
    exact = all(axis.exact for axis in axes)
    solution = solve_table([*margins, *means], log_prior, tol, start, exact=exact)

    multipliers = np.ravel([solution.multiplier(mean) for mean in means])
    for row in range(len(group.pairs), len(features)):
        if features[row].extreme_side(axes):  # its lock does all the work
            multipliers[row] = 0
    rests, potentials = [solution.multiplier(margin) for margin in margins], None
    if solution.forced:  # no finite multipliers empty a cell, and those of the other cells are not unique
        multipliers = np.full(len(multipliers), np.nan)
    if all(np.isfinite(values).all() for values in (multipliers, *rests)):
        logs = [multipliers @ own - rest for own, rest in zip(offsets, rests, strict=True)]
        potentials = Potentials(axes, (*locks, *_weighted(features, multipliers)), tuple(logs))
    elif not exact:
        raise ConvergenceError("The information is at the very edge of what the grid allows.")
    residual = solution.certificate.residual
    return Solved(group, axes, features, multipliers, solution.values, residual, potentials)


def _start(
    group: Group,
    axes: tuple[Axis, ...],
    features: Sequence[Feature],
    offsets: Sequence[Floats],
    earlier: Solved | None,
) -> tuple[Floats, list[Floats]]:
    """The multipliers and the potentials to begin from."""
    if earlier and earlier.potentials:
        snapped = [old.snap(new.nodes) for old, new in zip(earlier.axes, axes, strict=True)]
        return earlier.multipliers, [earlier.potentials.at(k, t) for k, t in enumerate(snapped)]
    guess = guess_multipliers(group)
    first = np.array([guess[pair] for pair in group.pairs] + [0.0] * len(group.moments))
    logs, interaction = (
        [first @ own for own in offsets],
        (*locks_of(group, axes), *_weighted(features, first)),
    )
    for k, axis in enumerate(axes):
        logs[k] = Potentials(axes, interaction, tuple(logs)).at(k, axis.nodes)
    return first, logs


def _weighted(features: Sequence[Feature], multipliers: Floats) -> list[Term]:
    return [replace(f.term, weight=-m) for f, m in zip(features, multipliers, strict=True) if m]


def _offsets(group: Group, axes: Sequence[Axis], features: Sequence[Feature]) -> list[Floats]:
    """For each axis, a row for each feature.

    A pair's rows are Kantorovich's potentials: φ(s) + ψ(t) = s·t on the monotone coupling of the nodes.
    """
    offsets = [np.zeros((len(features), len(axis))) for axis in axes]
    scores = [axis.variable.score(axis.nodes) for axis in axes]
    for row, (i, j) in enumerate(group.pairs):
        sign = group.sign(i, j)
        order = slice(None, None, int(sign))
        s, t = scores[i], sign * scores[j][order]
        s_steps, t_steps = _steps(axes[i].weights), _steps(axes[j].weights[order])
        phi, psi = _integral(s, s_steps, t, t_steps), _integral(t, t_steps, s, s_steps)
        a, b = np.searchsorted(s_steps, 0), np.searchsorted(t_steps, 0)
        offsets[i][row], offsets[j][row] = sign * (phi - phi[a] + s[a] * t[b]), sign * (psi - psi[b])[order]
    for row, feature in enumerate(features[len(group.pairs) :], len(group.pairs)):
        for k, effect in _main_effects(feature, axes).items():
            offsets[k][row] = effect
    return offsets


def _main_effects(feature: Feature, axes: Sequence[Axis]) -> dict[int, Floats]:
    """The parts of a moment that depend on one variable each, if they dwarf the rest, as in x·y far from 0."""
    places, values = feature.term.places, feature.on_nodes(axes)
    weights = prod(open_grid([a.weights if k in places else np.ones(1) for k, a in enumerate(axes)]))
    effects: dict[int, Floats] = {}
    rest = values
    for k in places * 2:  # the second round takes up the rounding of the first
        effect = margin_of(weights * rest, k) / axes[k].weights
        effects[k] = effects.get(k, 0) + effect
        rest = rest - effect.reshape(-1, *[1] * (len(axes) - 1 - k))
    size, left = (weights * np.abs(values)).sum(), (weights * np.abs(rest)).sum()
    return effects if 1e-14 * size < left < 0.01 * size and not feature.extreme_side(axes) else {}


def _steps(weights: Floats) -> Floats:
    """The normal scores at which the coupling moves to the next node, rounded so that equal ones tie."""
    return np.round(normal_score(weights.cumsum()[:-1], weights[::-1].cumsum()[::-1][1:]), 8)


def _integral(own: Floats, own_steps: Floats, other: Floats, other_steps: Floats) -> Floats:
    """∫ other d(own) along the coupling."""
    before, after = (other[np.searchsorted(other_steps, own_steps, side)] for side in ("left", "right"))
    return np.append(0, (np.diff(own) * (before + after) / 2).cumsum())
