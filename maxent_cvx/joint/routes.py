"""From what is known to a distribution: the choice of route."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.joint.attainable import check_correlations, check_single_moments
from maxent_cvx.joint.factor_graph import FactorGraph
from maxent_cvx.joint.fits import GroupFit
from maxent_cvx.joint.gaussian import Gaussian, joint_precision
from maxent_cvx.joint.grids import require_within_limits
from maxent_cvx.joint.knowledge import Knowledge, read, require_spread
from maxent_cvx.joint.moments import Moment
from maxent_cvx.joint.numeric import fit_numerically
from maxent_cvx.joint.pairs import match_pairs
from maxent_cvx.joint.perturbation import expand
from maxent_cvx.joint.result import JointDistribution, JointFit
from maxent_cvx.joint.sources import as_marginal
from maxent_cvx.joint.structure import Group, dependent_groups
from maxent_cvx.joint.variables import Variable, extreme_correlation

METHODS = ("auto", "analytic", "numeric", "perturbation")
MATCHES = ("moments", "pairs")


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
    _check_options(match, method, tol)
    dependence = {"covariance": covariance, "correlation": correlation, "rank_correlation": rank_correlation}
    knowledge = read(marginals, dependence, moments)
    check_single_moments(knowledge)
    groups = dependent_groups(knowledge)
    obstacle = _obstacle_to_gaussian(knowledge)
    if method in ("auto", "analytic") and not obstacle:
        return JointDistribution(knowledge, _gaussian(knowledge, groups, match))
    if method == "analytic" and groups:
        raise ModelError(
            f"There is no closed form, because {obstacle}. Only independent variables and normal marginals "
            'have one. Leave the method out, or use "numeric".'
        )
    for group in groups:
        require_within_limits(group)
        check_correlations(group)
    if method == "perturbation":
        fits, route = [expand(group, tol) for group in groups], "an expansion to second order in λ"
    else:
        solve = match_pairs if match == "pairs" else fit_numerically
        fits, method = [solve(group, tol) for group in groups], "numeric" if groups else method
        route = _tables(fits) + ", matched pair by pair" * (match == "pairs")
    route = route if groups else "independent variables"
    return JointDistribution(
        knowledge, _assemble(knowledge, groups, fits, method.replace("auto", "analytic"), route)
    )


def correlation_range(a: Any, b: Any, *, rank: bool = False) -> tuple[float, float]:
    """(low, high): the correlations, or with `rank` the rank correlations, that two marginals can have."""
    variables = []
    for source, name in ((a, "the first variable"), (b, "the second variable")):
        marginal = as_marginal(source, f"The marginal of {name}")
        require_spread(marginal, "rank_correlation" if rank else "correlation", name)
        variables.append(Variable(marginal, "rank" if rank else "value"))
    first, second = variables
    return extreme_correlation(first, second, -1.0), extreme_correlation(first, second, 1.0)


def _check_options(match: str, method: str, tol: float | None) -> None:
    for option, value, choices in (("match", match, MATCHES), ("method", method, METHODS)):
        if not isinstance(value, str) or value not in choices:
            raise ModelError(f"There is no {option} {value!r:.60}. {suggestion(value, choices)}")
    if tol is not None and not (isinstance(tol, Real) and 1e-8 <= tol < 1):
        raise ModelError(f"tol must be a number from 1e-8 up to 1, not {tol!r:.60}.")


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
    return JointFit(law, "analytic", route, multipliers, np.zeros(0), information, float(error))


def _tables(fits: Sequence[GroupFit]) -> str:
    largest = max(([len(axis) for axis in fit.factor.axes] for fit in fits), key=np.prod, default=[])
    shape = " × ".join(f"{size:,}" for size in largest)
    return f"a table of {shape}" if len(fits) == 1 else f"{len(fits):,} tables, the largest {shape}"


def _assemble(
    knowledge: Knowledge, groups: Sequence[Group], fits: Sequence[GroupFit], method: str, route: str
) -> JointFit:
    """The groups are independent given what they share, so their informations add up."""
    size = len(knowledge.names)
    multipliers = np.zeros((size, size))
    by_moment: dict[Moment, float] = {}
    for group, fit in zip(groups, fits, strict=True):
        multipliers[np.ix_(group.members, group.members)] += fit.multipliers
        by_moment.update(zip((moment for moment, _ in group.moments), fit.moment_multipliers, strict=True))
    law = FactorGraph(knowledge.variables, tuple(fit.factor for fit in fits), tuple(range(size)))
    moments = np.array([by_moment.get(moment, 0.0) for moment, _ in knowledge.moments])
    information, error = sum(fit.information for fit in fits), max((fit.error for fit in fits), default=0.0)
    return JointFit(law, method, route, multipliers, moments, float(information), float(error))
