"""Why no distribution has what was stated, and how much of it could be had."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

import numpy as np
from scipy.special import log_ndtr

from maxent_cvx.core.tolerances import HEAVY_MEAN, TINY
from maxent_cvx.errors import InfeasibleError, ModelError, number
from maxent_cvx.joint.distribution import Law
from maxent_cvx.joint.factor_graph import FactorGraph
from maxent_cvx.joint.factors import product_term, total
from maxent_cvx.joint.fits import Feature, constraint_of, features_of, margins_of
from maxent_cvx.joint.gaussian import no_density, precision
from maxent_cvx.joint.grids import cut_for_moments, even_axis
from maxent_cvx.joint.knowledge import Knowledge
from maxent_cvx.joint.moments import UserFunction
from maxent_cvx.joint.quadrature import Quadrature, open_grid
from maxent_cvx.joint.structure import Group
from maxent_cvx.joint.variables import Variable
from maxent_cvx.model.expressions import dot
from maxent_cvx.problem import Problem

_GRID_CELLS = (8_000, 40_000)  # two linear programs: their difference bounds the error of the second


def check_moments(knowledge: Knowledge, solve: Callable[[Knowledge], Law]) -> None:
    """A marginal fixes each moment of its variable alone. And where ever rarer outcomes can raise a mean
    without limit, raising it costs no entropy, so no distribution that does so has the greatest.
    """
    for moment, function in knowledge.moments:
        scope, others = function.scope, tuple(item for item in knowledge.moments if item[0] is not moment)
        lone, joint = _endless_sides([knowledge.variables[k] for k in scope], function)
        if len(scope) == 1:
            law: Law = FactorGraph(knowledge.variables, (), tuple(range(len(knowledge.names))))
        elif joint and not any(len({*scope} & {*other.scope}) > 1 for _, other in others):
            law = solve(replace(knowledge, moments=others))
        else:
            continue
        mean = sum(side * np.inf for side in lone) or law.expect(function)
        slack = HEAVY_MEAN * (abs(mean) + HEAVY_MEAN) if np.isfinite(mean) else 0
        needs = {1: not mean >= moment.low - slack, -1: not mean <= moment.high + slack}
        found = number(mean, 7) if np.isfinite(mean) else "undefined" if np.isnan(mean) else "infinite"
        if len(scope) == 1 and any(needs.values()):
            raise InfeasibleError(
                f"No distribution has {moment}: the marginal of {knowledge.listed(scope)} makes it {found}. "
                "Leave the moment out, or change that marginal.",
                constraint=moment.name,
            )
        if any(needs[side] for side in joint):
            raise ModelError(
                f"No maximum-entropy density exists with {moment}. Without that statement the mean is {found}, "
                f"and the tails of {knowledge.listed(scope)} are so heavy that ever rarer outcomes can move "
                "it at no cost in entropy. State the mean of a bounded function, or use rank_correlation.",
                constraint=moment.name,
            )


def _endless_sides(variables: Sequence[Variable], function: UserFunction) -> tuple[set[int], set[int]]:
    """The signs with which a function grows as fast as 1 / probability: in one variable's tails, and in any."""
    size, z = len(variables), np.array([5, 6.5, 8])[:, None]
    several = np.random.default_rng(0).integers(-1, 2, (size, 200))
    tails = np.hstack([np.eye(size), -np.eye(size), np.ones((size, 1)), several])
    values = function(
        *(v.quantile(np.where(own, own * z, 0.5)) for v, own in zip(variables, tails, strict=True))
    )
    near, far = np.diff(np.log(np.abs(values) + TINY), axis=0) / -np.diff(log_ndtr(-z), axis=0)
    signs = np.sign(values[-1]).astype(int) * ((far > 0.995) & (far > 0.98 * near) & values.all(axis=0))
    return {*signs[: 2 * size].tolist()} - {0}, {*signs.tolist()} - {0}


def check_correlations(group: Group) -> None:
    """Each against its own range, and then the matrix."""
    variables, knowledge = group.variables, group.knowledge
    for i, j in group.locked:
        if not (variables[i].discrete and variables[j].discrete):
            raise ModelError(
                f"The {knowledge.noun} of {group.part((i, j))} is at an end of its attainable range. There one "
                "is a function of the other, so they have no joint density. Move it towards 0, or leave one out."
            )
    if precision(group) is None and not any(variable.discrete for variable in variables):
        raise no_density(group)


def require_attainable(group: Group) -> None:
    """After a solve has failed: raise InfeasibleError if the information is clearly out of reach."""
    grids = [cut_for_moments(group, _coarse_axes(group.variables, cells)) for cells in _GRID_CELLS]
    if len(group.members) > 2 and np.nan_to_num(group.correlation).any():
        _, share, slack = _on_both(grids, lambda axes: _attainable_share(group, axes))
        if share + slack < 1:
            raise InfeasibleError(
                f"No distribution with these marginals has all the {group.knowledge.noun}s "
                f"given among {group}, though each pair alone is attainable. The attainable range is 0 to "
                f"{number(share, 4)} times these values{_give_or_take(slack)}. Move them towards 0, or leave some "
                "unknown (NaN)."
            )
    for index, (moment, _) in enumerate(group.moments, len(group.pairs)):
        low, high, slack = _on_both(grids, lambda axes: _moment_range(group, axes, index))  # noqa: B023
        if moment.high < low - slack or moment.low > high + slack:
            given = " and with what is stated before it" * (index > 0)
            raise InfeasibleError(
                f"No distribution of {group} has {moment}. With these marginals{given}, the attainable range "
                f"is {number(low, 4)} to {number(high, 4)}{_give_or_take(slack)}. Choose a value within it."
            )


def _give_or_take(slack: float) -> str:
    return f", give or take {number(slack, 1)}" * bool(slack > 1e-4)


def _on_both(
    grids: Sequence[Sequence[Quadrature]], find: Callable[[Sequence[Quadrature]], tuple[float, float]]
) -> tuple[float, float, float]:
    """A range on the finer grid, and how far it may be from the true one."""
    try:
        fine = np.array(find(grids[1]))
        coarse = fine if all(axis.exact for axis in grids[0]) else np.array(find(grids[0]))
    except InfeasibleError:  # what comes before it is too near the edge for these grids
        return 0.0, 0.0, np.inf
    return fine[0], fine[1], 2 * np.abs(fine - coarse).max() + 1e-9 * np.abs(fine).max()


def _attainable_share(group: Group, axes: Sequence[Quadrature]) -> tuple[float, float]:
    """The greatest multiple of all the correlations that a table can have."""
    grid, stated = open_grid([axis.nodes for axis in axes]), group.correlation
    pairs = sorted([*group.pairs, *group.locked], key=lambda pair: -abs(stated[pair]))
    first, *rest = (total([product_term(group.variables, *pair)], grid) for pair in pairs)
    share = first / stated[pairs[0]]
    alike = [dot(own - share * stated[pair]) == 0 for own, pair in zip(rest, pairs[1:], strict=True)]
    return 0.0, Problem([*margins_of(axes), *alike]).range(dot(share), progress=False)[1]


def _moment_range(group: Group, axes: Sequence[Quadrature], index: int) -> tuple[float, float]:
    features, grid = features_of(group), open_grid([axis.nodes for axis in axes])
    known = [Feature(product_term(group.variables, *p), *[group.correlation[p]] * 2) for p in group.locked]
    problem = Problem([*margins_of(axes), *constraint_of([*known, *features[:index]], axes)])
    return problem.range(dot(total([features[index].term], grid)), progress=False)


def _coarse_axes(variables: Sequence[Variable], cells: int) -> list[Quadrature]:
    """Two nodes to a panel keep the variance, and many small panels follow the shape."""
    most = max(24, _GRID_CELLS[1] ** (1 / len(variables)))
    listed = [v.discrete and v.marginal.span[1] <= most for v in variables]
    values = prod(v.marginal.span[1] for v, own in zip(variables, listed, strict=True) if own)
    nodes = (cells / values) ** (1 / max(listed.count(False), 1))
    count = int(np.clip(nodes / 2, 2 + (cells > _GRID_CELLS[0]), cells / 600))
    return [
        Quadrature.of_values(v) if own else even_axis(v, count)
        for v, own in zip(variables, listed, strict=True)
    ]
