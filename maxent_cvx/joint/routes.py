"""From what is known to a distribution: the choice of route."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

import numpy as np

from maxent_cvx.core.tolerances import CYCLE_TOL, EPSILON, SAMPLED_TOL
from maxent_cvx.errors import ConvergenceError, ModelError, listing, number
from maxent_cvx.joint.attainable import check_correlations, check_moments
from maxent_cvx.joint.copula import GaussianCopula
from maxent_cvx.joint.distribution import generator
from maxent_cvx.joint.factor_graph import FactorGraph
from maxent_cvx.joint.factors import GroupFactor
from maxent_cvx.joint.fits import GroupFit
from maxent_cvx.joint.gaussian import Gaussian, no_density, precision
from maxent_cvx.joint.grids import MAX_CELLS, fits_on_grid, least_cells, require_within_limits
from maxent_cvx.joint.knowledge import KINDS, Knowledge, read, require_spread, restate_products
from maxent_cvx.joint.law import Law, product_of
from maxent_cvx.joint.moments import Moment
from maxent_cvx.joint.numeric import fit_numerically, require_accuracy, tolerance
from maxent_cvx.joint.pairs import match_pairs
from maxent_cvx.joint.perturbation import expand
from maxent_cvx.joint.result import JointDistribution, JointFit
from maxent_cvx.joint.sampled import MAX_SAMPLED, fit_by_sampling
from maxent_cvx.joint.sources import as_marginal
from maxent_cvx.joint.structure import Group, dependent_blocks
from maxent_cvx.joint.variables import Variable, extreme_correlation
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
    dependence = dict(
        zip(KINDS, (covariance, correlation, rank_correlation, normal_score_correlation), strict=True)
    )
    stated, rng = read(marginals, dependence, moments, Clock(options.time_limit)), generator(random_state)
    knowledge, restated = restate_products(stated)
    check_moments(knowledge, lambda less: _solve(less, options, rng).law)
    fit = _solve(knowledge, options, rng)
    for moment, (pair, coefficient) in restated.items():
        fit.moment_multipliers[moment] = fit.multipliers[pair] / coefficient
        fit.multipliers[np.ix_(pair, pair)] = 0
    return JointDistribution(stated, fit)


def correlation_range(a: Any, b: Any, *, rank: bool = False) -> tuple[float, float]:
    """(low, high): the correlations, or with `rank` the rank correlations, that two marginals can have."""
    variables = []
    for source, name in ((a, "the first variable"), (b, "the second variable")):
        marginal = as_marginal(source, f"The marginal of {name}")
        require_spread(marginal, "rank_correlation" if rank else "correlation", name)
        variables.append(Variable(marginal, "rank" if rank else "value"))
    first, second = variables
    return extreme_correlation(first, second, -1.0), extreme_correlation(first, second, 1.0)


def _solve(knowledge: Knowledge, options: JointOptions, rng: np.random.Generator) -> JointFit:
    """Each independent block takes a route of its own, unless one closed form serves them all."""
    blocks, whole = dependent_blocks(knowledge), Group(knowledge, tuple(range(len(knowledge.names))))
    if options.method in ("auto", "analytic") and not _obstacle_to_closed_form(whole):
        groups = [group for own in blocks.values() for group in own]
        return _assemble(knowledge, options, [], [_closed_form(whole, groups, options.match)])
    tables: list[GroupFit[GroupFactor]] = []
    laws: list[GroupFit[Law]] = []
    for block, route in {block: _route(block, groups, options) for block, groups in blocks.items()}.items():
        if route == "analytic":
            laws.append(_closed_form(block, blocks[block], options.match))
            continue
        if route == "numeric":
            try:
                tables += [_on_grid(group, options) for group in blocks[block]]
                continue
            except ConvergenceError:
                if not _may_sample(block, options):
                    raise
        laws.append(fit_by_sampling(block, options, rng))
    return _assemble(knowledge, options, tables, laws)


def _route(block: Group, groups: Sequence[Group], options: JointOptions) -> str:
    """The first route to try. What none can take is refused here, before any is tried."""
    method, obstacle, is_copula = options.method, _obstacle_to_closed_form(block), block.knowledge.is_copula
    if method == "analytic" and obstacle:
        raise ModelError(
            f"There is no closed form, because {obstacle}. Only independent variables, normal marginals and "
            f"normal-score correlations have one. Use {setting('method', 'auto')}.",
            option="method",
        )
    small = not is_copula and all(least_cells(group) <= MAX_CELLS for group in groups)
    if method == "analytic" or (method == "auto" and not obstacle and not small):
        return "analytic"
    on_grid = method in ("numeric", "perturbation") or options.match == "pairs"
    if on_grid and (is_copula or method == "sampled"):
        needs = setting("match", "pairs") if options.match == "pairs" else setting("method", method)
        lacks = block.knowledge.kind if is_copula else setting("method", "sampled")
        raise ModelError(f"A grid is needed for {needs}, and {lacks} uses none. Leave one of them out.")
    if len(block.members) > MAX_SAMPLED and not on_grid and (method == "sampled" or not small):
        raise ModelError(
            f"What is known ties {len(block.members):,} variables together ({block}), and the sampled route takes "
            f"at most {MAX_SAMPLED}. State the dependence with normal_score_correlation, which takes any number."
        )
    for group in groups:
        if on_grid:
            require_within_limits(group)
        check_correlations(group)
    large = (group for group in groups if len(group.members) > 4 and _may_sample(block, options))
    if on_grid or (method == "auto" and small and all(map(fits_on_grid, large))):
        return "numeric"
    return "sampled" if obstacle or method == "sampled" else "analytic"


def _may_sample(block: Group, options: JointOptions) -> bool:
    """Whether the sampled route can stand in for a grid."""
    free = options.method == "auto" and options.match == "moments"
    return free and len(block.members) <= MAX_SAMPLED and (options.tol or SAMPLED_TOL) >= CYCLE_TOL


def _on_grid(group: Group, options: JointOptions) -> GroupFit[GroupFactor]:
    if options.method == "perturbation":
        fit, limit = expand(group), np.inf
    else:
        fit = (match_pairs if options.match == "pairs" else fit_numerically)(group, options.tol)
        # A grid that is as good as sampling promises to be has the advantage of a density.
        limit = SAMPLED_TOL if options.method == "auto" else tolerance(group, None)
    require_accuracy(group, fit.error, options.tol or limit)
    return fit


def _obstacle_to_closed_form(block: Group) -> str:
    knowledge = block.knowledge
    if block.moments:
        return "general moments are given"
    if knowledge.kind == "rank_correlation":
        return "rank correlations are given"
    others = (
        k for k in block.members if not (knowledge.is_copula or knowledge.variables[k].marginal.is_normal)
    )
    return next((f"the marginal of {knowledge.listed([k])} is not normal" for k in others), "")


def _closed_form(block: Group, groups: Sequence[Group], match: str) -> GroupFit[Law]:
    """The normal distribution of the values, or of the normal scores."""
    stated, size = block.correlation, len(block.members)
    for i, j in np.argwhere(np.abs(stated) > 1).tolist():
        block.knowledge.end(block.members[i], block.members[j])
    inverse = np.eye(size)
    for group in groups:
        if (own := precision(group)) is None:
            raise no_density(group)
        inverse[np.ix_(*[np.searchsorted(block.members, group.members)] * 2)] += own - np.eye(len(own))
    matrix, known = np.linalg.inv(inverse), np.nan_to_num(stated)
    completed = np.where(np.isnan(stated), (matrix + matrix.T) / 2, stated)
    np.fill_diagonal(completed, 1)
    error = max(np.abs(matrix - completed).max(), EPSILON) * np.abs(inverse).max()
    multipliers = -known / (1 - known**2) if match == "pairs" else inverse - np.diag(inverse.diagonal())
    law: Law
    if block.knowledge.is_copula:
        scores = Gaussian(np.zeros(size), np.ones(size), completed)
        law, route = GaussianCopula(tuple(block.variables), scores), "the Gaussian copula"
    else:
        means, units = np.array([(variable.marginal.mean, variable.unit) for variable in block.variables]).T
        law, route = Gaussian(means, units, completed), "the multivariate normal"
    information = float(np.linalg.slogdet(inverse)[1] / 2)
    return GroupFit(block, law, multipliers, np.zeros(0), information, float(error), route * bool(groups))


def _assemble(
    knowledge: Knowledge,
    options: JointOptions,
    tables: Sequence[GroupFit[GroupFactor]],
    laws: Sequence[GroupFit[Law]],
) -> JointFit:
    """The groups are independent given what they share, so their informations add up."""
    multipliers, fits = np.zeros(knowledge.correlation.shape), (*tables, *laws)
    by_moment: dict[Moment, float] = {}
    for fit in fits:
        multipliers[np.ix_(fit.group.members, fit.group.members)] += fit.multipliers
        by_moment.update(
            zip((moment for moment, _ in fit.group.moments), fit.moment_multipliers, strict=True)
        )
    rest = tuple(sorted({*range(len(multipliers))}.difference(*(fit.group.members for fit in laws))))
    graph = FactorGraph(knowledge.variables, tuple(fit.form for fit in tables), shown=rest)
    law = product_of([(rest, graph), *((fit.group.members, fit.form) for fit in laws)])
    information, error = sum(fit.information for fit in fits), max((fit.error for fit in fits), default=0.0)
    taken = "sampled" if np.isnan(information) else "numeric" if tables else "analytic"
    routes = dict.fromkeys([_tables_in_words(tables, options), *(fit.route for fit in laws)])
    route = listing(filter(None, routes)) or "independent variables"
    method = options.method.replace("auto", taken)
    return JointFit(law, method, route, multipliers, by_moment, float(information), float(error))


def _tables_in_words(tables: Sequence[GroupFit[GroupFactor]], options: JointOptions) -> str:
    if not tables or options.method == "perturbation":
        return "an expansion to second order in λ" * bool(tables)
    shape = " × ".join(map(number, max(([len(axis) for axis in fit.form.axes] for fit in tables), key=prod)))
    words = f"a table of {shape}" if len(tables) == 1 else f"{len(tables):,} tables, the largest {shape}"
    return words + ", matched pair by pair" * (options.match == "pairs")
