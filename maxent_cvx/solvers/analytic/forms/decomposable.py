"""Decomposable margins: the product of the cliques' margins over the product of the separators' margins.

From Good, "Maximum Entropy for Hypothesis Formulation, Especially for Multidimensional Contingency Tables".
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.priors import UniformPrior
from maxent_cvx.core.tables import Answer, ScaledTable
from maxent_cvx.solvers.analytic.facts import Facts, finest
from maxent_cvx.solvers.control import Declined

RANK = 2


def attempts(facts: Facts) -> Iterator[Answer | Declined]:
    layout, blocks = facts.program.layout, facts.program.blocks
    cliques = finest(axes for axes, k in facts.margins.items() if blocks[k].is_exact)
    if max(map(len, cliques), default=0) < 2 or (log_prior := facts.flat_log_prior(everywhere=True)) is None:
        return
    separators = _separators(cliques)
    if separators is None:
        yield Declined("the margins form a loop, so they are not decomposable")
        return
    factors = {axes: _conditional(facts, axes, separator) for axes, separator in separators.items()}
    root = next(reversed(factors))
    total = float(facts.bounds(root)[0].sum())
    unmentioned = math.prod(n for axis, n in enumerate(layout.shape) if not any(axis in c for c in cliques))
    factors[root] = facts.bounds(root)[0] / unmentioned
    with np.errstate(divide="ignore"):
        multipliers = {axes: -np.log(factor) for axes, factor in factors.items()}
    multipliers[root] += log_prior + facts.log_scale(total)
    yield Answer(ScaledTable(layout, UniformPrior(), factors), facts.multipliers(multipliers), "decomposable")


def _separators(cliques: list[Axes]) -> dict[Axes, set[int]] | None:
    """The cliques in an order where what each shares with the later ones lies within one of them."""
    left, separators = [set(clique) for clique in cliques], {}
    while left:
        for clique in left:
            later = [other for other in left if other is not clique]
            shared = clique & set().union(*later)
            if not later or any(shared <= other for other in later):
                separators[tuple(sorted(clique))], left = shared, later
                break
        else:
            return None
    return separators


def _conditional(facts: Facts, axes: Axes, separator: set[int]) -> Floats:
    """A margin over its own sums on the separator, with 0/0 = 0."""
    margin = facts.bounds(axes)[0].reshape([facts.program.layout.shape[axis] for axis in axes])
    sums = margin.sum(axis=tuple(k for k, axis in enumerate(axes) if axis not in separator), keepdims=True)
    return np.asarray(margin / np.where(sums > 0, sums, 1.0)).ravel()
