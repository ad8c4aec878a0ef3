"""Larralde's expansion about independence, (31) to (36), with the signs of (32), (35) and (36) corrected.

For standardised scores, the density is Π Pᵢ · exp(−Σ [λ s t + ½λ² (s² + t² − 1)]), with an error of order λ³.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.special import log_ndtr

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import GRID_AIM
from maxent_cvx.errors import ModelError
from maxent_cvx.joint.attainable import endless_sides
from maxent_cvx.joint.factors import GroupFactor, LogTerm
from maxent_cvx.joint.fits import GroupFit, log_product
from maxent_cvx.joint.grids import first_axes, resolution
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.numeric import SAFETY
from maxent_cvx.joint.quadrature import Quadrature, margin_of, open_grid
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
    rho, skews = np.nan_to_num(group.correlation), [_third_moment(axis) for axis in axes]
    multipliers = (-rho + rho**2 * np.outer(skews, skews) / 2 + rho @ rho) * ~np.isnan(group.correlation)
    terms = []
    for i, j in group.pairs:
        terms.append(LogTerm((i, j), partial(_exponent, variables[i], variables[j], multipliers[i, j])))
        _hold_tails(axes, terms[-1], -np.sign(multipliers[i, j]))
    factor = GroupFactor(group.members, tuple(axes), tuple(terms))
    return GroupFit(group, factor, multipliers, np.zeros(0), float((rho**2).sum() / 4), _error(group, factor))


def _exponent(first: Variable, second: Variable, multiplier: float, s: Floats, t: Floats) -> Floats:
    s, t = first.score(s), second.score(t)
    return -multiplier * s * t - multiplier**2 * (s**2 + t**2 - 1) / 2


def _third_moment(axis: Quadrature) -> float:
    variable = axis.variable
    if variable.scale == "value" and endless_sides([variable], lambda x: (x - variable.mean) ** 3)[0]:
        raise ModelError(
            "The perturbation expansion needs third moments, and a marginal has none. Leave the method out."
        )
    return float(axis.weights @ axis.averages(lambda p: variable.score(variable.at(p)) ** 3))


def _hold_tails(axes: list[Quadrature], term: LogTerm, sign: float) -> None:
    """Along the ridge the exponent grows as a square, which outruns any tail heavier than a normal one.

    As with any asymptotic series, stop where it is least: one cell takes each tail from there on.
    """
    i, j = term.places
    for side in (-1, 1):
        sides = {i: side, j: side * sign}
        far = (axes[k].variable.at_level(own * (_LEVELS + 1 / _LEVELS)) for k, own in sides.items())
        least = np.argmin(term.function(*far) + 2 * log_ndtr(-_LEVELS))
        for k, own in sides.items() if sign and least < len(_LEVELS) - 1 else ():
            edge = float(axes[k].variable.position_at(np.array(own * _LEVELS[least])))
            axes[k] = _with_tail_cell(axes[k], edge, upper=own > 0)


def _with_tail_cell(axis: Quadrature, edge: float, upper: bool) -> Quadrature:
    first, last = axis.variable.span
    if upper:
        panels = [*((low, min(high, edge), order) for low, high, order in axis.panels), (edge, last, 1)]
    else:
        panels = [(first, edge, 1), *((max(low, edge), high, order) for low, high, order in axis.panels)]
    return Quadrature.of(axis.variable, panels)


def _error(group: Group, factor: GroupFactor) -> float:
    """How far the density is from having the marginals and the correlations that it should."""
    axes = [axis.finer for axis in factor.axes] if len(factor.axes) < 4 else list(factor.axes)
    logs = factor.log(open_grid([axis.nodes for axis in axes])) + log_product(axes)
    table, scores = np.exp(np.minimum(logs, 300)), [axis.variable.score(axis.nodes) for axis in axes]
    margins = max(np.abs(margin_of(table, k) - a.weights) @ (1 + scores[k] ** 2) for k, a in enumerate(axes))
    means = [scores[i] @ margin_of(table, i, j) @ scores[j] - group.correlation[i, j] for i, j in group.pairs]
    return float(SAFETY * (margins / 2 + np.abs(means).max()))
