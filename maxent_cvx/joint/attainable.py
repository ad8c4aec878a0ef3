"""Why no distribution has what was stated, and how much of it could be had."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from maxent_cvx.errors import InfeasibleError, ModelError
from maxent_cvx.joint.factor_graph import FactorGraph
from maxent_cvx.joint.factors import product_term, total
from maxent_cvx.joint.fits import Feature, constraint_of, features_of, margins_of
from maxent_cvx.joint.gaussian import no_density, precision
from maxent_cvx.joint.grids import cut_for_moments, even_axis
from maxent_cvx.joint.knowledge import Knowledge
from maxent_cvx.joint.quadrature import Quadrature, open_grid
from maxent_cvx.joint.structure import Group
from maxent_cvx.joint.variables import Variable
from maxent_cvx.model.expressions import dot
from maxent_cvx.problem import Problem

_GRID_CELLS = (8_000, 40_000)  # two linear programs: their difference bounds the error of the second


def check_single_moments(knowledge: Knowledge) -> None:
    """A moment of one variable says nothing about dependence: its marginal has already fixed it."""
    alone = FactorGraph(knowledge.variables, (), tuple(range(len(knowledge.names))))
    for moment, function in knowledge.moments:
        if len(function.scope) == 1:
            mean = alone.expect(function)
            slack = 1e-6 * abs(mean) + 1e-9
            if not moment.low - slack <= mean <= moment.high + slack:
                raise InfeasibleError(
                    f"No distribution has {moment}: the marginal of {knowledge.listed(function.scope)} makes "
                    f"it {mean:.7g}. Leave the moment out, or change that marginal."
                )


def check_correlations(group: Group) -> None:
    """Each against its own range, and then the matrix."""
    variables, knowledge = group.variables, group.knowledge
    for i, j in group.locked:
        if not (variables[i].discrete and variables[j].discrete):
            raise ModelError(
                f"The {knowledge.kind.replace('_', ' ')} of "
                f"{knowledge.listed(group.members[k] for k in (i, j))} is at an end of its attainable range. "
                "There one is a function of the other, so they have no joint density. Move it towards 0, or "
                "leave one of them out."
            )
    if precision(group) is None and not any(variable.discrete for variable in variables):
        raise no_density(group)


def require_attainable(group: Group) -> None:
    """After a solve has failed: raise InfeasibleError if the information is clearly out of reach."""
    grids = [cut_for_moments(group, _coarse_axes(group.variables, cells)) for cells in _GRID_CELLS]
    if len(group.members) > 2 and np.nan_to_num(group.correlation).any():
        _, share, doubt = _on_both(grids, lambda axes: _attainable_share(group, axes))
        if share + doubt < 1:
            raise InfeasibleError(
                f"No distribution with these marginals has all the {group.knowledge.kind.replace('_', ' ')}s "
                f"given among {group}, though each pair alone is attainable. The attainable range is 0 to "
                f"{share:.4g} times these values{_give_or_take(doubt)}. Move them towards 0, or leave some "
                "unknown (NaN)."
            )
    for index, (moment, _) in enumerate(group.moments, len(group.pairs)):
        low, high, doubt = _on_both(grids, lambda axes: _moment_range(group, axes, index))  # noqa: B023
        if moment.high < low - doubt or moment.low > high + doubt:
            given = " and with what is stated before it" * (index > 0)
            raise InfeasibleError(
                f"No distribution of {group} has {moment}. With these marginals{given}, the attainable range "
                f"is {low:.4g} to {high:.4g}{_give_or_take(doubt)}. Choose a value within it."
            )


def _give_or_take(doubt: float) -> str:
    return f", give or take {doubt:.1g}" * bool(doubt > 1e-4)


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
