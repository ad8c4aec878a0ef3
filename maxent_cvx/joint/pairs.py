"""Larralde's Π of (21): the distribution whose two-variable marginals are each maximum-entropy."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ConvergenceError, InfeasibleError, ModelError
from maxent_cvx.joint.checking import SAFETY
from maxent_cvx.joint.contraction import contract
from maxent_cvx.joint.factors import Factor, Term
from maxent_cvx.joint.fits import Fit, Solved, information, log_product, solve_on, solve_table, table_factor
from maxent_cvx.joint.grids import MAX_CELLS
from maxent_cvx.joint.numeric import fit_numerically, refine, require_accuracy, tolerance
from maxent_cvx.joint.piecewise import interval_of
from maxent_cvx.joint.quadrature import Axis, open_grid
from maxent_cvx.joint.structure import Group
from maxent_cvx.model.expressions import margin

_TABLE_TOL = 1e-8  # the pairs' tables agree on their margins only to their own tolerance


def match_pairs(group: Group, tol: float | None) -> Fit:
    """Π is the answer for the moments times a function of each pair, so that answer is the prior."""
    if len(group.members) == 2:
        return fit_numerically(group, tol)
    if group.moments:
        raise ModelError(
            f'match="pairs" takes correlations only, but moments tie {group} together. Leave it out.'
        )
    parts = {pair: group.part(pair) for pair in sorted([*group.pairs, *group.locked])}
    exact = {pair: fit_numerically(part, tol) for pair, part in parts.items()}
    multipliers = np.zeros(group.correlation.shape)
    for pair, fit in exact.items():
        multipliers[np.ix_(pair, pair)] += fit.multipliers
    solved, accepted = refine(group, tol)[0], tolerance(group, tol)
    while True:
        tables = {pair: solve_on(part, [solved.axes[k] for k in pair]).table for pair, part in parts.items()}
        factor, table = _matched(solved, tables)
        error = SAFETY * max(_difference(factor, pair, fit.factor) + fit.error for pair, fit in exact.items())
        finer = [axis.refined(axis.orders > 1) for axis in solved.axes]
        if error <= accepted or not table.size < prod(map(len, finer)) <= MAX_CELLS / 2:
            require_accuracy(group, error, accepted)
            return Fit(factor, multipliers, np.zeros(0), information(solved.axes, table), error)
        solved = solve_on(group, finer, solved)


def _matched(solved: Solved, tables: dict[tuple[int, int], Floats]) -> tuple[Factor, Floats]:
    group, axes, base = solved.group, solved.axes, solved.fit(0).factor
    exact = all(axis.exact for axis in axes)
    constraints = {pair: margin(*pair) == _resolved(table, exact) for pair, table in tables.items()}
    log_prior = base.log(open_grid([axis.nodes for axis in axes])) + log_product(axes)
    try:
        solution = solve_table(list(constraints.values()), log_prior, tol=_TABLE_TOL)
    except (InfeasibleError, ConvergenceError) as error:
        proved = exact and isinstance(error, InfeasibleError)
        raise (InfeasibleError if proved else ConvergenceError)(
            f"No distribution of {group} {'exists' if proved else 'was found'} in which every known pair has "
            "its own "
            'maximum-entropy distribution. One with the same correlations does exist: use match="moments".'
        ) from error
    if exact:
        return table_factor(group, axes, solution.values), solution.values
    terms = [
        Term((i, j), partial(_interpolate, axes[i], axes[j], -solution.multiplier(constraint)))
        for (i, j), constraint in constraints.items()
    ]
    return replace(base, terms=(*base.terms, *terms)), solution.values


def _resolved(table: Floats, exact: bool) -> Floats:
    """Far off the ridge, quadrature says nothing reliable and no probability is at stake: leave it free."""
    return table if exact else np.where(table > 1e-25, table, np.nan)


def _difference(factor: Factor, pair: tuple[int, int], wanted: Factor) -> float:
    """∫ |pair's marginal − what it should be|, weighted so as to bound the error in their correlation too."""
    fine = [axis.finer for axis in factor.axes]
    step = [axis.finer if k in pair or len(fine) < 4 else axis for k, axis in enumerate(factor.axes)]
    rules = {v: (axis.nodes[None], axis.weights[None]) for v, axis in zip(factor.scope, step, strict=True)}
    table, log_scale = contract([factor], rules, wanted.scope)
    own = [fine[k] for k in pair]
    grid = open_grid([axis.nodes for axis in own])
    target = np.exp(wanted.log(grid) + log_product(own))
    size = 1 + np.abs(own[0].variable.score(grid[0]) * own[1].variable.score(grid[1]))
    return float((size * np.abs(table[0] * np.exp(log_scale) - target)).sum())


def _interpolate(first: Axis, second: Axis, table: Floats, s: Floats, t: Floats) -> Floats:
    return np.asarray(np.einsum("...a,...a->...", _lagrange(first, s) @ table, _lagrange(second, t)))


def _lagrange(axis: Axis, t: Floats) -> Floats:
    """The weight of each node in the polynomial through the nodes of the panel that holds t."""
    from scipy.interpolate import BarycentricInterpolator

    panels, basis = interval_of(axis.ends[0], t.ravel()), np.zeros((t.size, len(axis)))
    for panel in np.unique(panels):
        own, rows = axis.first_nodes[panel] + np.arange(axis.orders[panel]), panels == panel
        if len(own) == 1:
            basis[rows, own[0]] = 1
        else:
            polynomials = BarycentricInterpolator(axis.nodes[own], np.eye(len(own)), rng=0)
            basis[np.ix_(rows, own)] = polynomials(t.ravel()[rows])
    return basis.reshape(*t.shape, -1)
