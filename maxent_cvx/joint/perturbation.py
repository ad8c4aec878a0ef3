"""Larralde's expansion about independence, (31) to (36), with the signs of (32), (35) and (36) corrected.

For standardised scores, the density is Π Pᵢ · exp(−Σ [λ s t + ½λ² (s² + t² − 1)]), with an error of order λ³.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
from scipy.special import log_ndtr

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import GRID_AIM
from maxent_cvx.errors import ModelError
from maxent_cvx.joint.attainable import endless_sides
from maxent_cvx.joint.factors import GroupFactor, LogTerm
from maxent_cvx.joint.fits import GroupFit
from maxent_cvx.joint.grids import first_axes, resolution
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.numeric import SAFETY
from maxent_cvx.joint.quadrature import Quadrature, margin_of
from maxent_cvx.joint.variables import Variable

_LEVELS = np.arange(1, 8.01, 0.125)


def expand(group: Group) -> GroupFit:
    if group.moments or group.locked:
        raise ModelError(
            "The perturbation expansion takes only weak correlations: no general moments, and none at an end "
            "of its range. Leave the method out."
        )
    variables, axes = group.variables, first_axes(group, resolution(group), GRID_AIM)
    # ρᵢⱼ = −λᵢⱼ + ½λᵢⱼ² μ₃μ₃′ + Σₖ λᵢₖ λₖⱼ + O(λ³), inverted to the same order.
    rho = np.nan_to_num(group.correlation)
    skews = [_third_moment(axis) for axis in axes]
    multipliers = (-rho + rho**2 * np.outer(skews, skews) / 2 + rho @ rho) * ~np.isnan(group.correlation)
    terms = [
        LogTerm((i, j), partial(_exponent, variables[i], variables[j], multipliers[i, j]))
        for i, j in group.pairs
    ]
    held = map(_with_tail_cells, axes, _reaches(group, terms, multipliers))
    factor = GroupFactor(group.members, tuple(held), tuple(terms))
    return GroupFit(group, factor, multipliers, np.zeros(0), float((rho**2).sum() / 4), _error(group, factor))


def _exponent(first: Variable, second: Variable, multiplier: float, s: Floats, t: Floats) -> Floats:
    s, t = first.score(s), second.score(t)
    return -multiplier * s * t - multiplier**2 * (s**2 + t**2 - 1) / 2


def _third_moment(axis: Quadrature) -> float:
    variable = axis.variable
    has_tails = variable.scale == "value" and not variable.discrete
    if has_tails and endless_sides([variable], lambda x: (x - variable.mean) ** 3)[0]:
        raise ModelError(
            "The perturbation expansion needs third moments, and a marginal has none. Leave the method out."
        )
    return float(axis.weights @ axis.averages(lambda p: variable.score(variable.at(p)) ** 3))


def _reaches(group: Group, terms: Sequence[LogTerm], multipliers: Floats) -> Floats:
    """Along the ridge the exponent grows as a square, which outruns any tail heavier than a normal one.

    As with any asymptotic series, stop where it is least. Gives how far out that is in each variable's two tails.
    """
    reaches = np.full((len(group.members), 2), np.inf)
    for term, side in product(terms, (-1, 1)):
        places = term.places
        sides = side * np.array([1, -np.sign(multipliers[term.places])])
        far = (
            group.variables[k].at_level(own * (_LEVELS + 1 / _LEVELS))
            for k, own in zip(places, sides, strict=True)
        )
        least = _LEVELS[np.argmin(term.function(*far) + 2 * log_ndtr(-_LEVELS))]
        if sides.all() and least < _LEVELS[-1]:
            np.minimum.at(reaches, (places, (sides > 0) * 1), least)
    return reaches


def _with_tail_cells(axis: Quadrature, reaches: Floats) -> Quadrature:
    (first, last), (start, stop) = axis.variable.span, axis.variable.position_at(reaches * [-1, 1])
    kept = [(max(low, start), min(high, stop), order) for low, high, order in axis.panels]
    return Quadrature.of(axis.variable, [(first, start, 1), *kept, (stop, last, 1)])


def _error(group: Group, factor: GroupFactor) -> float:
    """How far the density is from having the marginals and the correlations that it should."""
    axes = [axis.finer for axis in factor.axes] if len(factor.axes) < 4 else list(factor.axes)
    table = np.exp(np.minimum(factor.log_table(axes), 300))
    scores = [axis.scores for axis in axes]
    margins = max(np.abs(margin_of(table, k) - a.weights) @ (1 + scores[k] ** 2) for k, a in enumerate(axes))
    means = [scores[i] @ margin_of(table, i, j) @ scores[j] - group.correlation[i, j] for i, j in group.pairs]
    return float(SAFETY * (margins / 2 + np.abs(means).max()))
