"""Decomposable margins: the product of the cliques' margins over the product of the separators' margins.

From Good, "Maximum Entropy for Hypothesis Formulation, Especially for Multidimensional Contingency Tables".
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from maxent_cvx.core.priors import UniformPrior
from maxent_cvx.core.tables import Answer, ScaledTable
from maxent_cvx.solvers.analytic.facts import Facts, finest, over
from maxent_cvx.solvers.control import Declined

RANK = 2


def attempts(facts: Facts) -> Iterator[Answer | Declined]:
    layout, blocks = facts.program.layout, facts.program.blocks
    cliques = finest(axes for axes, k in facts.margins.items() if blocks[k].is_exact)
    if max(map(len, cliques), default=0) < 2 or (log_prior := facts.flat_log_prior(everywhere=True)) is None:
        return
    unmentioned = math.prod(n for axis, n in enumerate(layout.shape) if not any(axis in c for c in cliques))
    root = cliques.pop(0)
    factors, seen = {root: facts.bounds(root)[0] / unmentioned}, set(root)
    while cliques:
        # Taking the largest overlap next finds an order, if there is one, in which each lies within one clique.
        cliques.sort(key=lambda axes: len(seen.intersection(axes)))
        clique = cliques.pop()
        if not any(seen.intersection(clique) <= set(earlier) for earlier in factors):
            yield Declined("the margins form a loop, so they are not decomposable")
            return
        margin = facts.bounds(clique)[0].reshape([layout.shape[axis] for axis in clique])
        new = tuple(k for k, axis in enumerate(clique) if axis not in seen)
        factors[clique] = over(margin, margin.sum(axis=new, keepdims=True)).ravel()
        seen.update(clique)
    multipliers = {axes: -np.log(factor) for axes, factor in factors.items()}
    multipliers[root] += log_prior + facts.log_scale(facts.bounds(root)[0].sum())
    yield Answer(ScaledTable(layout, UniformPrior(), factors), facts.multipliers(multipliers), "decomposable")
