"""Larralde's Π of (21): the distribution whose two-variable marginals are each maximum-entropy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod
from typing import TypeAlias, cast

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import GRID_AIM, PAIRS_AGREE
from maxent_cvx.errors import ConvergenceError, InfeasibleError, ModelError
from maxent_cvx.joint.factors import GroupFactor, LogTerm
from maxent_cvx.joint.fits import GroupFit, factor_of_table, solve_on, solve_table
from maxent_cvx.joint.grids import first_axes, resolution
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.numeric import SAFETY, fit_numerically, tolerance
from maxent_cvx.joint.piecewise import interval_of
from maxent_cvx.joint.quadrature import Quadrature, margin_of
from maxent_cvx.model.expressions import margin
from maxent_cvx.options import setting
from maxent_cvx.problem import Problem

Pair: TypeAlias = tuple[int, int]
_NOTHING = 1e-200  # a probability this far off the ridge has lost its digits


def match_pairs(group: Group, tol: float | None) -> GroupFit:
    """Π is the answer for the moments times a function of each pair, so that answer is the prior."""
    if len(group.members) == 2:
        return fit_numerically(group, tol)
    if group.moments:
        raise ModelError(
            f"{setting('match', 'pairs')} takes correlations only, but moments tie {group} together. Leave it out."
        )
    alone = {pair: fit_numerically(group.part(pair), tol) for pair in [*group.pairs, *group.locked]}
    multipliers = np.zeros(group.correlation.shape)
    for pair, fit in alone.items():
        multipliers[np.ix_(pair, pair)] += fit.multipliers
    return replace(_best_match(group, alone, tol), multipliers=multipliers)


def _best_match(group: Group, wanted: Mapping[Pair, GroupFit], tol: float | None) -> GroupFit:
    """Pairs often disagree in far tails alone. One cell for each such tail hides that, at a measured error."""
    plan = resolution(group)
    for shorter in (0, 0.5, 1, 1.5):
        axes = first_axes(group, replace(plan, reach=plan.reach - shorter, tail_cells=1), GRID_AIM)
        best, exact = None, all(axis.exact for axis in axes)
        with suppress(InfeasibleError) if exact else suppress(InfeasibleError, ConvergenceError):
            while True:
                best, cells = _matched(group, axes, wanted, exact), prod(map(len, axes))
                axes = [axis.refined(axis.orders > 1) for axis in axes]
                if best.error <= tolerance(group, tol) or not cells < prod(map(len, axes)) <= plan.cheap:
                    break
        group.clock.check()
        if best:
            return best
        if exact:
            break
    fit_numerically(group, tol)  # it raises if no distribution at all has the correlations
    raise (InfeasibleError if exact else ConvergenceError)(
        f"No distribution of {group} was found in which every known pair has its own maximum-entropy "
        f"distribution: they {'' if exact else 'seem to '}contradict each other. One with the same correlations "
        f"exists: use {setting('match', 'moments')}."
    )


def _matched(
    group: Group, axes: Sequence[Quadrature], wanted: Mapping[Pair, GroupFit], exact: bool
) -> GroupFit:
    """Each pair is solved on the group's own axes, so that their tables agree on the one-way margins."""
    solved = solve_on(group, axes)
    tables = {pair: solve_on(group.part(pair), [axes[k] for k in pair]).table for pair in wanted}
    constraints = {pair: margin(*pair) == table * (table > _NOTHING) for pair, table in tables.items()}
    # A match takes a few dozen sweeps. Proving that a grid has none would take far longer than trying the next.
    problem = Problem([*constraints.values()], log_prior=solved.factor.log_table(axes))
    solution = solve_table(problem, group.clock, PAIRS_AGREE, 0 if exact else 2)
    terms = [LogTerm(tuple(range(len(axes))), solved.factor.log)]
    for (i, j), constraint in constraints.items():
        logs = np.nan_to_num(-solution.multiplier(constraint), posinf=0, neginf=0)
        terms.append(LogTerm((i, j), partial(_interpolate, axes[i], axes[j], logs)))
    factor = GroupFactor(group.members, solved.axes, tuple(terms))
    factor = factor_of_table(group, axes, solution.values) if exact else factor
    error = max(_difference(factor, pair, fit) for pair, fit in wanted.items())
    return replace(solved, factor=factor, table=solution.values).fit(SAFETY * error)


def _difference(factor: GroupFactor, pair: Pair, fit: GroupFit) -> float:
    """∫ |pair's marginal − what it should be|, weighted so as to bound the error in their correlation too."""
    axes = [axis.finer if k in pair or len(factor.axes) < 4 else axis for k, axis in enumerate(factor.axes)]
    own = [axes[k] for k in pair]
    found = margin_of(np.exp(factor.log_table(axes)), *pair)
    wanted = np.exp(cast(GroupFactor, fit.form).log_table(own))
    size = 1 + np.abs(np.outer(own[0].scores, own[1].scores))
    return float((size * np.abs(found - wanted)).sum()) + fit.error


def _interpolate(first: Quadrature, second: Quadrature, table: Floats, s: Floats, t: Floats) -> Floats:
    return np.asarray(np.einsum("...a,...a->...", _lagrange(first, s) @ table, _lagrange(second, t)))


def _lagrange(axis: Quadrature, t: Floats) -> Floats:
    """The weight of each node in the polynomial through the nodes of the panel that holds t."""
    from scipy.interpolate import barycentric_interpolate

    panels, basis = interval_of(axis.ends[0], t), np.zeros((*t.shape, len(axis)))
    for k in np.unique(panels):
        own = slice(axis.first_nodes[k], axis.first_nodes[k] + axis.orders[k])
        polynomials = partial(barycentric_interpolate, axis.nodes[own], np.eye(axis.orders[k]), rng=0)
        basis[panels == k, own] = polynomials(t[panels == k]) if axis.orders[k] > 1 else 1
    return basis
