"""From what is known to a distribution: the choice of route."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from maxent_cvx.core.tolerances import CYCLE_TOL, EPSILON, SAMPLED_TOL
from maxent_cvx.errors import ConvergenceError, ModelError, error_size
from maxent_cvx.joint.arguments import KINDS, as_marginal, read, require_spread, restate_products
from maxent_cvx.joint.attainable import check_correlations, check_moments
from maxent_cvx.joint.completion import no_density, precision
from maxent_cvx.joint.distribution import generator
from maxent_cvx.joint.fits import GroupFit
from maxent_cvx.joint.gaussian import Gaussian, GaussianCopula
from maxent_cvx.joint.grids import fits_on_grid, require_within_limits
from maxent_cvx.joint.groups import Group, dependent_blocks
from maxent_cvx.joint.moments import Moment
from maxent_cvx.joint.numeric import fit_numerically, tolerance
from maxent_cvx.joint.pairs import match_pairs
from maxent_cvx.joint.perturbation import expand
from maxent_cvx.joint.result import JointDistribution
from maxent_cvx.joint.sampled import MAX_SAMPLED, fit_by_sampling
from maxent_cvx.joint.variables import extreme_correlation
from maxent_cvx.options import JointOptions, setting
from maxent_cvx.solvers.control import Clock


def joint_distribution(
    marginals: Any,
    *,
    covariance: Any = None,
    correlation: Any = None,
    rank_correlation: Any = None,
    normal_score_correlation: Any = None,
    moments: Iterable[Moment] | Moment = (),
    match: str = "moments",
    method: str = "auto",
    tol: float | None = None,
    random_state: Any = 0,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> JointDistribution:
    """The distribution of greatest entropy that has these marginals and this dependence.

    marginals: a list, or a dict by name, of SciPy distributions or arrays of observations.
    covariance, correlation, rank_correlation, normal_score_correlation: one number for every pair, or a matrix
        with NaN for not known.
    moments: statements such as `expectation(f) == value`, or bounds.
    match: "pairs" makes each known pair's marginal the maximum-entropy distribution of those two alone.
    method: "auto" takes the first of "analytic", "numeric" and "sampled" that serves. There is also "perturbation".
    tol: the greatest `error_estimate` to accept. By default it depends on the route.
    random_state: the seed of the sampled route.
    time_limit, progress: as for `Problem.solve`.
    """
    options = JointOptions(match=match, method=method, tol=tol, time_limit=time_limit, progress=progress)
    matrices = covariance, correlation, rank_correlation, normal_score_correlation
    dependence = {kind: value for kind, value in zip(KINDS, matrices, strict=True) if value is not None}
    stated = read(marginals, dependence, moments, Clock(options.time_limit))
    rng = generator(random_state)
    whole, restated = restate_products(stated)
    check_moments(whole, lambda less: JointDistribution(less, _solve(less, options, rng), {}, options))
    return JointDistribution(stated, _solve(whole, options, rng), restated, options)


def correlation_range(a: Any, b: Any, *, rank: bool = False) -> tuple[float, float]:
    """(low, high): the correlations, or with `rank` the rank correlations, that two marginals can have."""
    variables = []
    for source, name in ((a, "the first variable"), (b, "the second variable")):
        marginal = as_marginal(source, f"The marginal of {name}")
        require_spread(marginal, "rank_correlation" if rank else "correlation", name)
        variables.append(marginal.on("rank" if rank else "value"))
    first, second = variables
    return extreme_correlation(first, second, -1.0), extreme_correlation(first, second, 1.0)


def _solve(whole: Group, options: JointOptions, rng: np.random.Generator) -> list[GroupFit]:
    """Each independent block takes a route of its own, unless one closed form serves them all."""
    blocks, whole = dependent_blocks(whole), whole.part(whole.members)
    if options.method in ("auto", "analytic") and not _obstacle_to_closed_form(whole):
        return [_closed_form(whole, [*chain(*blocks.values())], options.match)]
    fits = []
    for block, (grid, other) in {b: _routes(b, groups, options) for b, groups in blocks.items()}.items():
        if grid:
            try:
                fits += [_on_grid(group, options) for group in blocks[block]]
                continue
            except ConvergenceError:
                if not other:
                    raise
        if other == "analytic":
            fits.append(_closed_form(block, blocks[block], options.match))
        else:
            fits.append(fit_by_sampling(block, options, rng))
    return fits


def _routes(block: Group, groups: Sequence[Group], options: JointOptions) -> tuple[bool, str]:
    """Whether to try a grid, and the route to take otherwise. What none can take is refused before any is tried."""
    method = options.method
    obstacle = _obstacle_to_closed_form(block)
    is_copula = block.is_copula
    small = method == "auto" and not is_copula and all(map(fits_on_grid, groups))
    if method in ("auto", "analytic") and not (obstacle or small):
        return False, "analytic"
    if method == "analytic":
        raise ModelError(
            f"There is no closed form, because {obstacle}. Only independent variables, normal marginals and "
            f"normal-score correlations have one. Use {setting('method', 'auto')}.",
            option="method",
        )
    on_grid = method in ("numeric", "perturbation") or options.match == "pairs"
    if on_grid and (is_copula or method == "sampled"):
        needs = setting("match", "pairs") if options.match == "pairs" else setting("method", method)
        lacks = block.kind if is_copula else setting("method", "sampled")
        raise ModelError(f"A grid is needed for {needs}, and {lacks} uses none. Leave one of them out.")
    too_many = len(block.members) > MAX_SAMPLED
    if too_many and not (on_grid or small):
        raise ModelError(
            f"What is known ties {len(block.members):,} variables together ({block}), and the sampled route takes "
            f"at most {MAX_SAMPLED}. State the dependence with normal_score_correlation, which takes any number."
        )
    for group in groups:
        if on_grid:
            require_within_limits(group)
        check_correlations(group)
    if on_grid or (small and (too_many or (options.tol or SAMPLED_TOL) < CYCLE_TOL)):
        return True, ""
    return small, "sampled" if obstacle or not small else "analytic"


def _on_grid(group: Group, options: JointOptions) -> GroupFit:
    if options.method == "perturbation":
        fit, limit = expand(group), np.inf
    else:
        fit = (match_pairs if options.match == "pairs" else fit_numerically)(group, options.tol)
        # A grid that is as good as sampling promises to be has the advantage of a density.
        limit = SAMPLED_TOL if options.method == "auto" else tolerance(group, None)
    if not fit.error <= (tol := options.tol or limit):
        raise ConvergenceError(
            f"The distribution of {group} was found only to an estimated error of {error_size(fit.error)}, and the "
            f"tolerance is {error_size(tol)}. A larger {setting('tol')} accepts that. Otherwise, weaker correlations, "
            "smoother moments, fewer known pairs or, for heavy tails, rank_correlation all make it easier.",
            option="tol",
        )
    return fit


def _obstacle_to_closed_form(block: Group) -> str:
    if block.moments:
        return "general moments are given"
    if block.kind == "rank_correlation":
        return "rank correlations are given"
    unlike = (k for k, variable in enumerate(block.variables) if not (block.is_copula or variable.is_normal))
    return next((f"the marginal of {block.part([k])} is not normal" for k in unlike), "")


def _closed_form(block: Group, groups: Sequence[Group], match: str) -> GroupFit:
    """The normal distribution of the values, or of the normal scores."""
    stated, size = block.correlation, len(block.members)
    for i, j in np.argwhere(np.abs(stated) > 1).tolist():
        block.end(i, j)
    inverse = np.eye(size)
    for group in groups:
        if (own := precision(group)) is None:
            raise no_density(group)
        inverse[np.ix_(*[block.places(group.members)] * 2)] += own - np.eye(len(own))
    matrix, known = np.linalg.inv(inverse), np.nan_to_num(stated)
    completed = np.where(np.isnan(stated), (matrix + matrix.T) / 2, stated)
    np.fill_diagonal(completed, 1)
    error = max(np.abs(matrix - completed).max(), EPSILON) * np.abs(inverse).max()
    multipliers = -known / (1 - known**2) if match == "pairs" else inverse - np.diag(inverse.diagonal())
    law = (GaussianCopula if block.is_copula else Gaussian)(block, tuple(range(size)), completed)
    route = "the Gaussian copula" if block.is_copula else "the multivariate normal"
    information = float(np.linalg.slogdet(inverse)[1] / 2)
    return GroupFit(block, law, multipliers, np.zeros(0), information, float(error), route if groups else "")
