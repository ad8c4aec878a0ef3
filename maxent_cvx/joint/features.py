"""What is known about a group, as bounds on the means of terms, and as constraints on a table of nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.factors import Term, lookup_term, product_term
from maxent_cvx.joint.moments import Function
from maxent_cvx.joint.quadrature import Axis, open_grid
from maxent_cvx.joint.ranges import monotone_coupling
from maxent_cvx.joint.structure import Group
from maxent_cvx.joint.variables import Variable
from maxent_cvx.limits import require_storable
from maxent_cvx.model.constraints import Constraint
from maxent_cvx.model.expressions import linear, margin


@dataclass(frozen=True, eq=False)
class Feature:
    term: Term
    low: float
    high: float

    def on_nodes(self, axes: Sequence[Axis]) -> Floats:
        """With a dimension for each axis."""
        return self.term(open_grid([axis.nodes for axis in axes]))

    def extreme_side(self, axes: Sequence[Axis]) -> int:
        """1 if the mean is held at the term's least value, −1 if at its greatest, and otherwise 0."""
        values = self.on_nodes(axes)
        return int(values.min() == self.high) - int(values.max() == self.low)


def features_of(group: Group) -> list[Feature]:
    """The correlations in the order of `group.pairs`, then the moments."""
    variables, correlation = group.variables, group.correlation
    features = [Feature(product_term(variables, *p), correlation[p], correlation[p]) for p in group.pairs]
    for moment, function in group.moments:
        places = group.places(function.scope)
        term = Term(places, partial(_of_values, function, [variables[k] for k in places]))
        features.append(Feature(term, moment.low, moment.high))
    return features


def locks_of(group: Group, axes: Sequence[Axis]) -> tuple[Term, ...]:
    """Terms that are −∞ on what is ruled out outright.

    A discrete pair at an end of its range can only be its monotone coupling, and a function whose mean is its
    least or greatest value can take no other.
    """
    terms = [
        Term(f.term.places, partial(_only_at, f.term.function, f.high if side > 0 else f.low))
        for f in features_of(group)[len(group.pairs) :]
        if (side := f.extreme_side(axes))
    ]
    for i, j in group.locked:
        first, second, sign = axes[i].variable, axes[j].variable, group.sign(i, j)
        z, masses = monotone_coupling(first, second, sign)
        rows, columns = (
            first.marginal.position_at(z).astype(int),
            second.marginal.position_at(sign * z).astype(int),
        )
        table = np.full((len(axes[i]), len(axes[j])), -np.inf)
        table[rows, columns] = np.log(masses / (axes[i].weights[rows] * axes[j].weights[columns]))
        terms.append(lookup_term(axes, (i, j), table))
    return tuple(terms)


def margins_of(axes: Sequence[Axis]) -> list[Constraint]:
    return [margin(k) == axis.weights for k, axis in enumerate(axes)]


def constraint_of(
    features: Sequence[Feature], axes: Sequence[Axis], offsets: Sequence[Floats] = ()
) -> list[Constraint]:
    """One constraint with a row for each feature, if there are any. Each axis's offsets are taken from them."""
    count = len(features) * prod(map(len, axes))
    require_storable(count, "The table of what is known", "Leave some pairs unknown (NaN).")
    matrix = np.empty((len(features), *map(len, axes)))
    low, high = np.array([[f.low, f.high] for f in features]).reshape(-1, 2).T
    for row, feature in enumerate(features):
        taken = open_grid([own[row] for own in offsets])
        matrix[row] = feature.on_nodes(axes) - sum(taken[k] for k in feature.term.places if offsets)
    shift = sum(own @ axis.weights for own, axis in zip(offsets, axes, strict=False))
    return [linear(matrix.reshape(len(matrix), -1)).between(low - shift, high - shift)] if features else []


def _only_at(function: Callable[..., Floats], value: float, *coordinates: Floats) -> Floats:
    return np.where(function(*coordinates) == value, 0.0, -np.inf)


def _of_values(function: Function, variables: Sequence[Variable], *coordinates: Floats) -> Floats:
    return function(*(variable.value(t) for variable, t in zip(variables, coordinates, strict=True)))
