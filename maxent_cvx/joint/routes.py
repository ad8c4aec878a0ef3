"""From what is known to a distribution: the choice of route."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError, number
from maxent_cvx.joint.attainable import check_correlations, check_moments
from maxent_cvx.joint.factor_graph import FactorGraph
from maxent_cvx.joint.fits import GroupFit
from maxent_cvx.joint.gaussian import Gaussian, joint_precision
from maxent_cvx.joint.grids import require_within_limits
from maxent_cvx.joint.knowledge import Knowledge, read, require_spread, restate_products
from maxent_cvx.joint.moments import Moment
from maxent_cvx.joint.numeric import fit_numerically
from maxent_cvx.joint.pairs import match_pairs
from maxent_cvx.joint.perturbation import expand
from maxent_cvx.joint.result import JointDistribution, JointFit
from maxent_cvx.joint.sources import as_marginal
from maxent_cvx.joint.structure import Group, dependent_groups
from maxent_cvx.joint.variables import Variable, extreme_correlation
from maxent_cvx.options import JointOptions, setting


def joint_distribution(
    marginals: Any,
    *,
    covariance: Any = None,
    correlation: Any = None,
    rank_correlation: Any = None,
    moments: Iterable[Moment] | Moment = (),
    match: str = "moments",
    method: str = "auto",
    tol: float | None = None,
) -> JointDistribution:
    """The distribution of greatest entropy that has these marginals and this dependence.

    marginals: a list, or a dict by name, of SciPy distributions or arrays of observations.
    covariance, correlation, rank_correlation: a number for two variables, or a matrix with NaN for not known.
    moments: statements such as `expectation(f) == value`, or bounds.
    match: "pairs" makes each known pair's marginal the maximum-entropy distribution of those two alone.
    method: "analytic", "numeric" or "perturbation". "auto" takes the first of the first two that applies.
    tol: the greatest `error_estimate` to accept. By default it depends on the problem.
    """
    options = JointOptions(match=match, method=method, tol=tol)
    dependence = {"covariance": covariance, "correlation": correlation, "rank_correlation": rank_correlation}
    stated = read(marginals, dependence, moments)
    knowledge, restated = restate_products(stated)
    check_moments(knowledge, lambda less: _solve(less, options).law)
    fit = _solve(knowledge, options)
    for moment, (pair, coefficient) in restated.items():
        fit.moment_multipliers[moment] = fit.multipliers[pair] / coefficient
        fit.multipliers[np.ix_(pair, pair)] = 0
    return JointDistribution(stated, fit)


def _solve(knowledge: Knowledge, options: JointOptions) -> JointFit:
    method, groups, obstacle = options.method, dependent_groups(knowledge), _obstacle_to_gaussian(knowledge)
    if method in ("auto", "analytic") and not obstacle:
        return _gaussian(knowledge, groups, options.match)
    if method == "analytic" and groups:
        raise ModelError(
            f"There is no closed form, because {obstacle}. Only independent variables and normal marginals "
            f"have one. Use {setting('method', 'auto')}.",
            option="method",
        )
    for group in groups:
        require_within_limits(group)
        check_correlations(group)
    solve = (
        expand if method == "perturbation" else match_pairs if options.match == "pairs" else fit_numerically
    )
    return _assemble(knowledge, groups, [solve(group, options.tol) for group in groups], options)


def correlation_range(a: Any, b: Any, *, rank: bool = False) -> tuple[float, float]:
    """(low, high): the correlations, or with `rank` the rank correlations, that two marginals can have."""
    variables = []
    for source, name in ((a, "the first variable"), (b, "the second variable")):
        marginal = as_marginal(source, f"The marginal of {name}")
        require_spread(marginal, "rank_correlation" if rank else "correlation", name)
        variables.append(Variable(marginal, "rank" if rank else "value"))
    first, second = variables
    return extreme_correlation(first, second, -1.0), extreme_correlation(first, second, 1.0)


def _obstacle_to_gaussian(knowledge: Knowledge) -> str:
    if knowledge.moments:
        return "general moments are given"
    if knowledge.kind == "rank_correlation":
        return "rank correlations are given"
    others = [k for k, variable in enumerate(knowledge.variables) if not variable.marginal.is_normal]
    return f"the marginal of {knowledge.listed(others[:1])} is not normal" if others else ""


def _gaussian(knowledge: Knowledge, groups: Sequence[Group], match: str) -> JointFit:
    for i, j in np.argwhere(np.triu(np.abs(knowledge.correlation) > 1)).tolist():
        knowledge.end(i, j)
    inverse = joint_precision(groups, len(knowledge.names))
    matrix = np.linalg.inv(inverse)
    matrix = (matrix + matrix.T) / 2
    stated = knowledge.correlation.copy()
    np.fill_diagonal(stated, 1)
    error = max(np.nanmax(np.abs(matrix - stated)), np.finfo(float).eps) * np.abs(inverse).max()
    known = np.nan_to_num(knowledge.correlation)
    multipliers = -known / (1 - known**2) if match == "pairs" else inverse - np.diag(inverse.diagonal())
    means = np.array([variable.marginal.mean for variable in knowledge.variables])
    law = Gaussian(means, knowledge.units, np.where(np.isnan(stated), matrix, stated))
    route = "the multivariate normal" if groups else "independent variables"
    information = float(np.linalg.slogdet(inverse)[1] / 2)
    return JointFit(law, "analytic", route, multipliers, {}, information, float(error))


def _assemble(
    knowledge: Knowledge, groups: Sequence[Group], fits: Sequence[GroupFit], options: JointOptions
) -> JointFit:
    """The groups are independent given what they share, so their informations add up."""
    multipliers = np.zeros(knowledge.correlation.shape)
    by_moment: dict[Moment, float] = {}
    for group, fit in zip(groups, fits, strict=True):
        multipliers[np.ix_(group.members, group.members)] += fit.multipliers
        by_moment.update(zip((moment for moment, _ in group.moments), fit.moment_multipliers, strict=True))
    law = FactorGraph(knowledge.variables, tuple(fit.factor for fit in fits), tuple(range(len(multipliers))))
    method, route = options.method.replace("auto", "numeric" if fits else "analytic"), "independent variables"
    if fits and method == "perturbation":
        route = "an expansion to second order in λ"
    elif fits:
        shape = " × ".join(map(number, max(([len(axis) for axis in f.axes] for f in law.factors), key=prod)))
        route = f"a table of {shape}" if len(fits) == 1 else f"{len(fits):,} tables, the largest {shape}"
        route += ", matched pair by pair" * (options.match == "pairs")
    information, error = sum(fit.information for fit in fits), max((fit.error for fit in fits), default=0.0)
    return JointFit(law, method, route, multipliers, by_moment, float(information), float(error))
