"""A group's answer on one grid, from the table engines: a product prior, one-way margins and the features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from maxent_cvx import driver
from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.joint.factors import GroupFactor, LogTerm, log_product, lookup_term, total
from maxent_cvx.joint.grids import guess_multipliers
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.law import Law
from maxent_cvx.joint.moments import UserFunction
from maxent_cvx.joint.quadrature import Quadrature, open_grid
from maxent_cvx.joint.variables import Variable, monotone_coupling, normal_score, quietly
from maxent_cvx.model.constraints import Constraint
from maxent_cvx.model.expressions import linear, margin
from maxent_cvx.model.given_multipliers import starting_multipliers
from maxent_cvx.options import Options
from maxent_cvx.problem import Problem
from maxent_cvx.solution import Solution
from maxent_cvx.solvers.control import Clock


@dataclass(frozen=True, eq=False, kw_only=True)
class Feature(LogTerm):
    """A term whose mean is known to lie between two bounds."""

    low: float
    high: float

    def on_nodes(self, axes: Sequence[Quadrature]) -> Floats:
        """With a dimension for each axis."""
        return self(open_grid([axis.nodes for axis in axes]))


@dataclass(frozen=True, eq=False)
class GroupFit:
    """A group's final answer: a factor if it is from a grid, and otherwise a whole `Law`."""

    group: Group
    form: GroupFactor | Law
    multipliers: Floats  # of the standardised scores
    moment_multipliers: Floats
    information: float  # NaN if it is not known
    error: float
    route: str = ""  # in words


@dataclass(frozen=True, eq=False)
class GridSolution:
    group: Group
    factor: GroupFactor  # it has no potentials where the information empties cells, so that they are infinite
    features: Sequence[Feature]
    multipliers: Floats  # one for each feature
    table: Floats
    residual: float

    @property
    def axes(self) -> tuple[Quadrature, ...]:
        return self.factor.axes

    def fit(self, error: float) -> GroupFit:
        group, table = self.group, self.table
        matrix = np.zeros(group.correlation.shape)
        for pair, multiplier in zip(group.pairs, self.multipliers, strict=False):
            matrix[pair] = multiplier
        for pair in group.locked:
            matrix[pair] = -group.sign(*pair) * np.inf
        nats = xlogy(table, table).sum() - sum(xlogy(a.weights, a.weights).sum() for a in self.axes)
        moments = self.multipliers[len(group.pairs) :]
        return GroupFit(group, self.factor, matrix + matrix.T, moments, max(nats, 0.0), error)


def factor_of_table(group: Group, axes: Sequence[Quadrature], table: Floats) -> GroupFactor:
    """For axes with a node for each value."""
    term = lookup_term(axes, tuple(range(table.ndim)), quietly(np.log, table) - log_product(axes))
    return GroupFactor(group.members, tuple(axes), (term,))


def features_of(group: Group, more_pairs: Sequence[tuple[int, int]] = ()) -> list[Feature]:
    """The correlations in the order of `group.pairs`, after any others, and then the moments."""
    variables, features = group.variables, []
    for i, j in (*more_pairs, *group.pairs):
        product = partial(_product, variables[i], variables[j])
        wanted = group.correlation[i, j]
        features.append(Feature((i, j), product, low=wanted, high=wanted))
    for moment in group.moments:
        function = partial(_of_values, moment, group.part(places := group.places(moment.scope)).variables)
        features.append(Feature(places, function, low=moment.low, high=moment.high))
    return features


def _locks(
    group: Group, axes: Sequence[Quadrature], features: Sequence[Feature]
) -> tuple[list[LogTerm], Floats]:
    """Terms that are −∞ on what is ruled out outright, and the infinite λ of each feature that has one, or else 0.

    A function whose mean is its least or greatest value can take no other, and a discrete pair at an end of its
    range can only be its monotone coupling.
    """
    terms, infinite = [], np.zeros(len(features))
    for row, feature in list(enumerate(features))[len(group.pairs) :]:
        values = feature.on_nodes(axes)
        if side := int(values.min() == feature.high) - int(values.max() == feature.low):
            only = partial(_only_at, feature.function, feature.high if side > 0 else feature.low)
            terms.append(LogTerm(feature.places, only))
            infinite[row] = side * np.inf
    for i, j in group.locked:
        first = axes[i].variable
        second = axes[j].variable
        sign = group.sign(i, j)
        z, masses = monotone_coupling(first, second, sign)
        rows, columns = np.array([first.position_at(z), second.position_at(sign * z)], int)
        table = np.full((len(axes[i]), len(axes[j])), -np.inf)
        table[rows, columns] = np.log(masses / (axes[i].weights[rows] * axes[j].weights[columns]))
        terms.append(lookup_term(axes, (i, j), table))
    return terms, infinite


def _means(features: Sequence[Feature], axes: Sequence[Quadrature], offsets: Sequence[Floats]) -> Constraint:
    """A row for each feature, less each axis's offsets."""
    matrix = np.empty((len(features), *map(len, axes)))
    for row, feature in enumerate(features):
        taken = open_grid([own[row] for own in offsets])
        matrix[row] = feature.on_nodes(axes) - sum(taken[k] for k in feature.places)
    shift = sum(own @ axis.weights for own, axis in zip(offsets, axes, strict=True))
    low, high = np.array([[f.low, f.high] for f in features]).T - shift
    return linear(matrix.reshape(len(matrix), -1)).between(low, high)


def solve_on(group: Group, axes: Sequence[Quadrature], earlier: GridSolution | None = None) -> GridSolution:
    """Each product s·t is stated less a function of s and one of t, whose means the marginals fix.

    That leaves it 0 along the ridge and of one sign off it, so the engines meet no large numbers in the tails.
    """
    features = features_of(group)
    (terms, infinite), offsets = _locks(group, axes, features), _offsets(group, axes, features)
    margins = [margin(k) == axis.weights for k, axis in enumerate(axes)]
    means = [_means(features, axes, offsets)] if features else []
    if earlier and earlier.factor.potentials:
        first = np.nan_to_num(earlier.multipliers, posinf=0, neginf=0)
        old = earlier.factor
        logs = [old.potential(k, old.axes[k].snap(new.nodes)) for k, new in enumerate(axes)]
    else:
        guess = guess_multipliers(group)
        first = np.array([guess[pair] for pair in group.pairs] + [0.0] * len(group.moments))
        logs = [first @ own for own in offsets]
    start = {margin: first @ own - log for margin, own, log in zip(margins, offsets, logs, strict=True)}
    start |= dict.fromkeys(means, first)
    log_prior = log_product(axes) + (total(terms, open_grid([axis.nodes for axis in axes])) if terms else 0)
    farthest = max(np.abs(axis.nodes).max() for axis in axes)
    tol = np.clip(1e-12 * farthest, 1e-10, 1e-7)  # multipliers grow with the nodes, and so does rounding
    exact = all(axis.exact for axis in axes)
    problem = Problem([*margins, *means], log_prior=log_prior)
    solution = solve_table(problem, group.clock, tol, 0 if exact else 4, start)

    multipliers = np.where(infinite, 0, np.ravel([solution.multiplier(mean) for mean in means]))
    rests = [solution.multiplier(margin) for margin in margins]
    if solution.forced:  # no finite multipliers empty a cell, and those of the other cells are not unique
        multipliers[:] = np.nan
    if all(np.isfinite(values).all() for values in (multipliers, *rests)):
        logs = [multipliers @ own - rest for own, rest in zip(offsets, rests, strict=True)]
        terms += [replace(f, weight=-m) for f, m in zip(features, multipliers, strict=True) if m]
        factor = GroupFactor(group.members, tuple(axes), tuple(terms), tuple(logs))
    elif exact:
        factor = factor_of_table(group, axes, solution.values)
    else:
        raise ConvergenceError("The information is at the very edge of what the grid allows.")
    multipliers = np.where(infinite, infinite, multipliers)
    return GridSolution(group, factor, features, multipliers, solution.values, solution.certificate.residual)


def solve_table(problem: Problem, clock: Clock, tol: float, patience: int, start: Any = None) -> Solution:
    """Conflicts and forced zeros are real, and are sought, only where each value has a node. There `patience` is 0.
    Any other table is given up after that many stalls.
    """
    statement = problem._statement
    clock.check()
    method, left = "dual" if patience else "auto", max(clock.remaining, 0)
    options = Options(method=method, tol=tol, cross_check=False, time_limit=left, progress=False)
    start = start and starting_multipliers(statement, start)
    return Solution(statement, driver.solve(statement, options, start, patience or None))


def _offsets(group: Group, axes: Sequence[Quadrature], features: Sequence[Feature]) -> list[Floats]:
    """For each axis, a row for each feature.

    A pair's rows are Kantorovich's potentials: φ = ∫ t ds along the monotone coupling of the nodes, and
    ψ = max (s·t − φ).
    """
    offsets = [np.zeros((len(features), len(axis))) for axis in axes]
    for row, (i, j) in enumerate(group.pairs):
        sign, (s, t) = int(group.sign(i, j)), (axes[k].scores for k in (i, j))
        own, other = _steps(axes[i].weights), _steps(axes[j].weights[::sign])
        partners = sum(t[::sign][np.searchsorted(other, own, side)] for side in ("left", "right")) / 2
        phi = np.append(0, (np.diff(s) * sign * partners).cumsum())
        phi -= phi[np.abs(s).argmin()]
        offsets[i][row], offsets[j][row] = sign * phi, sign * (np.outer(sign * t, s) - phi).max(axis=1)
    return offsets


def _steps(weights: Floats) -> Floats:
    """The normal scores at which the coupling moves to the next node, rounded so that equal ones tie."""
    return np.round(normal_score(weights.cumsum()[:-1], weights[::-1].cumsum()[::-1][1:]), 8)


def _product(first: Variable, second: Variable, s: Floats, t: Floats) -> Floats:
    return first.score(s) * second.score(t)


def _only_at(function: Callable[..., Floats], value: float, *coordinates: Floats) -> Floats:
    return np.where(function(*coordinates) == value, 0.0, -np.inf)


def _of_values(function: UserFunction, variables: Sequence[Variable], *coordinates: Floats) -> Floats:
    return function(*(variable.value(t) for variable, t in zip(variables, coordinates, strict=True)))
