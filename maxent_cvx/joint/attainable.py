"""Why no distribution has what was stated, and how much of it could be had."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import comb, prod
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from maxent_cvx.arrays import Floats, sparse
from maxent_cvx.core.standard_form import Polytope
from maxent_cvx.core.tolerances import HEAVY_MEAN, LP_TOLERANCE, SAMPLED_TOL, TINY
from maxent_cvx.errors import InfeasibleError, ModelError, number
from maxent_cvx.joint.completion import no_density, precision
from maxent_cvx.joint.distribution import Distribution
from maxent_cvx.joint.factor_graph import FactorGraph
from maxent_cvx.joint.fits import features_of
from maxent_cvx.joint.grids import cut_for_moments, even_axis, least_cells
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.quadrature import Quadrature
from maxent_cvx.joint.variables import Variable
from maxent_cvx.solvers.highs import LinearSolver

_GRID_CELLS = (8_000, 40_000)  # two linear programs: their difference bounds the error of the second
_PART_SIZE = 6 * 16**4  # cells × pairs in the part of a large group that is searched for a conflict


def check_moments(whole: Group, solve: Callable[[Group], Distribution]) -> None:
    """A marginal fixes each moment of its variable alone. And where ever rarer outcomes can raise a mean
    without limit, raising it costs no entropy, so no distribution that does so has the greatest.
    """
    for moment in whole.moments:
        scope = moment.scope
        others = tuple(other for other in whole.moments if other is not moment)
        lone, joint = endless_sides([whole.variables[k] for k in scope], moment)
        if len(scope) == 1:
            expect: Callable[..., float] = FactorGraph(whole, scope, ()).expect
        elif joint and not any(len({*scope} & {*other.scope}) > 1 for other in others):
            expect = solve(replace(whole, moments=others))._expect
        else:
            continue
        mean = sum(side * np.inf for side in lone) or expect(moment)
        slack = HEAVY_MEAN * expect(moment.absolute()) if np.isfinite(mean) else 0
        needs = {1: not mean >= moment.low - slack, -1: not mean <= moment.high + slack}
        found = number(mean, 7) if np.isfinite(mean) else "undefined" if np.isnan(mean) else "infinite"
        if len(scope) == 1 and any(needs.values()):
            raise InfeasibleError(
                f"No distribution has {moment}: the marginal of {whole.part(scope)} makes it {found}. "
                "Leave the moment out, or change that marginal.",
                constraint=moment.name,
            )
        if any(needs[side] for side in joint):
            raise ModelError(
                f"No maximum-entropy density exists with {moment}. Without that statement the mean is {found}, "
                f"and the tails of {whole.part(scope)} are so heavy that ever rarer outcomes can move "
                "it at no cost in entropy. State the mean of a bounded function, or use rank_correlation.",
                constraint=moment.name,
            )


def endless_sides(
    variables: Sequence[Variable], function: Callable[..., Floats]
) -> tuple[set[int], set[int]]:
    """The signs with which a function grows as fast as 1 / probability: in one variable's tails, and in any."""
    size, z = len(variables), np.array([5, 6.5, 8])[:, None]
    several = np.random.default_rng(0).integers(-1, 2, (size, 200))
    tails = np.hstack([np.eye(size), -np.eye(size), np.ones((size, 1)), several])
    levels = [np.where(own, own * z, 0.5) for own in tails]
    values = function(*(variable.quantile(z) for variable, z in zip(variables, levels, strict=True)))
    near, far = np.diff(np.log(np.abs(values) + TINY), axis=0) / -np.diff(log_ndtr(-z), axis=0)
    signs = np.sign(values[-1]).astype(int) * ((far > 0.995) & (far > 0.98 * near) & values.all(axis=0))
    return {*signs[: 2 * size].tolist()} - {0}, {*signs.tolist()} - {0}


def check_correlations(group: Group) -> None:
    """Each against its own range, and then the matrix."""
    variables = group.variables
    for i, j in group.locked:
        if group.is_copula or not (variables[i].discrete and variables[j].discrete):
            raise ModelError(
                f"The {group.noun} of {group.part((i, j))} is at an end of its attainable range. There one "
                "is a function of the other, so they have no joint density. Move it towards 0, or leave one out."
            )
    if precision(group) is None and not any(variable.discrete for variable in variables):
        raise no_density(group)


def require_attainable(group: Group) -> str:
    """Raise if what is known is clearly out of reach. If it is shown to be at the edge, return words that say so."""
    grids = [cut_for_moments(group, _coarse_axes(group.variables, n)) for n in _GRID_CELLS]
    edges = [""]
    if len(group.members) > 2 and np.nan_to_num(group.correlation).any():
        share, slack = _on_both(grids, partial(_attainable_share, group))
        stated = f"all the {group.noun}s given among {group}, though each pair alone is attainable"
        reach = f"0 to {number(share, 4)} times these values{{}}. Move them towards 0, or leave some unknown (NaN)"
        edges.append(_judge(share - 1, slack, 1, stated, reach))
    for index, moment in enumerate(group.moments, len(group.pairs)):
        low, high, slack = _on_both(grids, partial(_moment_range, group, index))
        stated = f"{moment} for {group}" + ", and what is stated before it" * (index > 0)
        reach = f"{number(low, 4)} to {number(high, 4)}{{}}. Choose a value within it"
        room = min(moment.high - low, high - moment.low)
        size = min(abs(moment.low), abs(moment.high))
        edges.append(_judge(room, slack, min(high - low, size), stated, reach))
    return max(edges)


def require_attainable_part(group: Group, multipliers: Floats) -> str:
    """The same for a group too large for a grid. λ runs off fastest among the variables that conflict."""
    sizes = np.abs(multipliers)
    chosen = [int(sizes.max(axis=1).argmax())]
    while len(chosen) < len(sizes) and _is_small(group.part(chosen)):
        rest = np.setdiff1d(range(len(sizes)), chosen)
        chosen.append(int(rest[sizes[chosen].sum(axis=0)[rest].argmax()]))
    moments = (group.places(moment.scope) for moment in group.moments)
    scopes = dict.fromkeys(tuple(sorted(places)) for places in (chosen[:3], chosen[:-1], chosen, *moments))
    return max(map(require_attainable, filter(_is_small, map(group.part, scopes))), default="")


def _is_small(group: Group) -> bool:
    """Whether its linear programs, which have a dense row for each pair, are quick."""
    return least_cells(group) * comb(len(group.members), 2) <= _PART_SIZE


def _judge(room: float, slack: float, size: float, stated: str, reach: str) -> str:
    """`room` is how far a statement lies inside its range, which is known to within `slack`."""
    reach = reach.format(f", give or take {number(slack, 1)}" if slack > 1e-4 else "")
    if room < -slack:
        raise InfeasibleError(
            f"No distribution with these marginals has {stated}. The attainable range is {reach}."
        )
    return (
        f"No distribution was found that has {stated}. That is at the edge of what the marginals allow, "
        f"where there is no density: the attainable range is {reach}."
    ) * bool(room <= slack <= SAMPLED_TOL * size)


def _on_both(grids: Sequence[Sequence[Quadrature]], find: Callable[..., Sequence[float]]) -> list[float]:
    """Some extremes on the finer grid, and then how far they may be from the true ones. NaN if it has none."""
    fine = np.array(find(grids[1]))
    coarse = fine if all(axis.exact for axis in grids[0]) else np.array(find(grids[0]))
    return [*fine, 2 * np.abs(fine - coarse).max() + LP_TOLERANCE * np.abs(fine).max()]


def _attainable_share(group: Group, axes: Sequence[Quadrature]) -> list[float]:
    """The greatest multiple of all the correlations that a table can have."""
    features = features_of(group, group.locked)[: len(group.locked) + len(group.pairs)]
    first, *rest = sorted(features, key=lambda feature: -abs(feature.low))
    share = first.on_nodes(axes) / first.low
    return [-_least_mean(group, axes, [(f.on_nodes(axes) - share * f.low, 0.0, 0.0) for f in rest], -share)]


def _moment_range(group: Group, index: int, axes: Sequence[Quadrature]) -> list[float]:
    *earlier, own = features_of(group, group.locked)[: len(group.locked) + index + 1]
    known = [(f.on_nodes(axes), f.low, f.high) for f in earlier]
    return [side * _least_mean(group, axes, known, side * own.on_nodes(axes)) for side in (1, -1)]


def _least_mean(group: Group, axes: Sequence[Quadrature], known: Sequence[Any], values: Floats) -> float:
    """Over the tables with the axes' margins that meet `known`: arrays, each with two bounds on its mean."""
    shape = tuple(map(len, axes))
    nodes = np.indices(shape).reshape(len(axes), -1)
    weights = np.concatenate([a.weights for a in axes])
    rows = [sparse.eye_array(size, format="csc")[:, k] for size, k in zip(shape, nodes, strict=True)]
    rows += [sparse.csr_array(np.broadcast_to(own[0], shape).reshape(1, -1)) for own in known]
    low, high = (np.append(weights, [own[side] for own in known]) for side in (1, 2))
    polytope = Polytope(sparse.vstack(rows, "csr"), low, high, *np.tile([[0], [np.inf]], prod(shape)))
    solver = LinearSolver(polytope, group.clock, solver="ipm")
    found = solver.minimise(np.broadcast_to(values, shape).ravel())
    return found.value if found.status == "optimal" else np.nan


def _coarse_axes(variables: Sequence[Variable], cells: int) -> list[Quadrature]:
    """Two nodes to a panel keep the variance, and many small panels follow the shape."""
    most = max(24, _GRID_CELLS[1] ** (1 / len(variables)))
    listed = [v.discrete and v.span[1] <= most for v in variables]
    values = prod(v.span[1] for v, own in zip(variables, listed, strict=True) if own)
    nodes = (cells / values) ** (1 / max(listed.count(False), 1))
    count = int(np.clip(nodes / 2, 2 + (cells > _GRID_CELLS[0]), cells / 600))
    return [
        Quadrature.of_values(v) if own else even_axis(v, count)
        for v, own in zip(variables, listed, strict=True)
    ]
