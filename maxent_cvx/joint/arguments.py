"""The arguments of `joint_distribution`, checked and standardised."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import CANCELLED, ROUNDING
from maxent_cvx.errors import ModelError, listing, number
from maxent_cvx.joint.groups import PEARSON, Group, variable_name
from maxent_cvx.joint.moments import StatedMoment, indices_of
from maxent_cvx.joint.quadrature import open_grid
from maxent_cvx.joint.variables import Discrete, Variable, ask, extreme_correlation
from maxent_cvx.model.data import Grid, Long, as_numbers, is_instance
from maxent_cvx.solvers.control import Clock

MAX_VARIABLES = 5000
MAX_VALUES = 4_000_000
KINDS = (*PEARSON, "rank_correlation", "normal_score_correlation")


def read(marginals: Any, given: Mapping[str, Any], moments: Any, clock: Clock) -> Group:
    """Check the arguments of `joint_distribution`. `given` has those that state the dependence."""
    names, laws = _read_marginals(marginals)
    if len(given) > 1:
        raise ModelError(f"{listing(given)} are given together. State the dependence with one of them.")
    kind = next(iter(given), "correlation")
    matrix = _read_matrix(given[kind], kind, names) if given else np.full((len(names),) * 2, np.nan)
    diagonal = matrix.diagonal().copy()
    np.fill_diagonal(matrix, np.nan)
    listed = moments if isinstance(moments, Iterable) else [moments]
    statements = tuple(StatedMoment(moment, k, names) for k, moment in enumerate(listed, 1))
    scaled = {law: law.on("value" if kind in PEARSON and law.variance < np.inf else "rank") for law in laws}
    variables = []
    for i, (name, law) in enumerate(zip(names, laws, strict=True)):
        if not np.isnan(matrix[i]).all():
            require_spread(law, kind, variable_name(name))
        _check_diagonal(diagonal[i], law, kind, variable_name(name))
        in_moment = any(i in moment.scope for moment in statements)
        variables.append(scaled[law].for_functions() if in_moment else scaled[law])
    if kind == "covariance":
        units = [variable.unit for variable in variables]
        matrix /= np.outer(units, units)
    return Group(tuple(range(len(names))), names, tuple(variables), kind, matrix, statements, clock)


def restate_products(whole: Group) -> tuple[Group, dict[StatedMoment, float]]:
    """The mean of a + bx + cy + dxy is a correlation by another name, and is far easier to fit as one.

    Also gives each moment that was restated, with its coefficient on the standardised product.
    """
    matrix, restated = whole.correlation.copy(), {}
    scopes = [moment.scope for moment in whole.moments]
    for moment in whole.moments:
        pair, both = moment.scope, [whole.variables[k] for k in moment.scope]
        if [v.scale for v in both] != ["value"] * 2 or not np.isnan(matrix[pair]):
            continue
        positions = open_grid([np.linspace(*v.span, 65) for v in both])
        values = moment(*(v.value_at(own) for v, own in zip(both, positions, strict=True)))
        s, t = np.broadcast_arrays(*(v.at(own) for v, own in zip(both, positions, strict=True)))
        terms = np.stack([s**0, s, t, s * t, values]).reshape(5, -1) / np.ravel((1 + abs(s)) * (1 + abs(t)))
        fitted = np.linalg.lstsq(terms[:4].T, terms[4])[0]
        rounding = ROUNDING * np.abs(terms[4]).max()
        if np.abs(fitted @ terms[:4] - terms[4]).max() > rounding or abs(fitted[3]) <= rounding:
            continue
        # A bound is met with the least dependence, unless other statements pull on the pair.
        alone = any(np.isnan(matrix[k]).all() and sum(k in scope for scope in scopes) == 1 for k in pair)
        wanted = (np.clip(fitted[0], moment.low, moment.high) - fitted[0]) / fitted[3]
        inside = abs(wanted) < abs(extreme_correlation(both[0], both[1], np.copysign(1, wanted))) - CANCELLED
        if inside and (moment.low == moment.high or (alone and wanted)):
            matrix[pair] = matrix[pair[::-1]] = wanted
            restated[moment] = fitted[3]
    others = tuple(moment for moment in whole.moments if moment not in restated)
    return replace(whole, correlation=matrix, moments=others), restated


def require_spread(marginal: Variable, kind: str, name: str) -> None:
    if marginal.rank_variance == 0:
        raise ModelError(f"The marginal of {name} has one value, so it has no {kind}. Leave it out.")
    if kind in PEARSON and marginal.variance == np.inf:
        raise ModelError(
            f"The marginal of {name} has no finite variance, so it has no {kind}. "
            "Use rank_correlation or normal_score_correlation, which need no moments."
        )


def _read_marginals(marginals: Any) -> tuple[tuple[Hashable, ...], list[Variable]]:
    if isinstance(marginals, Mapping) or is_instance(marginals, "pandas", "DataFrame"):
        named = list(marginals.items())
    elif isinstance(marginals, Iterable) and not isinstance(marginals, str):
        named = list(enumerate(marginals))
    else:
        raise ModelError(f"The marginals must be a list or a dict by name, not {marginals!r:.60}.")
    if not 2 <= len(named) <= MAX_VARIABLES:
        raise ModelError(f"A joint distribution takes 2 to {MAX_VARIABLES:,} marginals, not {len(named):,}.")
    if isinstance(marginals, np.ndarray) and marginals.ndim == 2 and len(marginals) > marginals.shape[1]:
        raise ModelError(
            f"The marginals are an array of shape {marginals.shape}, which would be {len(marginals):,} "
            "variables. If each column is a variable, give its transpose or a DataFrame."
        )
    names = tuple(name for name, _ in named)
    indices_of(names, names)
    read_once: dict[int, Variable] = {}
    for name, source in named:
        if id(source) not in read_once:
            read_once[id(source)] = as_marginal(source, f"The marginal of {variable_name(name)}")
    return names, [read_once[id(source)] for _, source in named]


def as_marginal(source: Any, what: str) -> Variable:
    """From a distribution of either of SciPy's two families, or from observations. `what` names it in messages."""
    from scipy import stats

    if isinstance(source, stats.rv_continuous | stats.rv_discrete) and source.numargs:
        raise ModelError(
            f"{what} is the family {source.name}, not one distribution. "
            f"Give its parameters, as in stats.{source.name}({source.shapes})."
        )
    if isinstance(source, type):
        raise ModelError(f"{what} is the class {source.__name__}. Call it to make a distribution.")
    if not hasattr(source, "support"):
        return _observed(source, what)
    support, family = ask(source, "support"), getattr(source, "dist", source)
    if support.shape != (2,):
        raise ModelError(f"{what} has arrays for parameters. Give one distribution for each variable.")
    if np.isnan(support).any():
        raise ModelError(f"{what} has parameters that SciPy rejects, such as a scale that is not positive.")
    if hasattr(family, "xk"):
        return _listed(family.xk + (support[0] - family.xk[0]), family.pk)
    mean, variance = float(ask(source, "mean")), float(ask(source, "var"))
    variance = variance if variance >= 0 else np.inf
    lineage = {kind.__name__ for kind in type(family).__mro__}  # the newer base classes are not public
    if lineage & {"rv_discrete", "DiscreteDistribution"}:
        values, masses = _lattice(source, support[0], support[1], what)
        return Discrete(source, mean, variance, support, values=values, masses=masses / masses.sum())
    return Variable(source, mean, variance, support)


def _observed(source: Any, what: str) -> Discrete:
    """The empirical distribution."""
    array = np.asanyarray(source, dtype=None if hasattr(source, "dtype") else object)
    if array.ndim != 1 or array.size == 0:
        found = f"an array of shape {array.shape}" if array.ndim else f"{source!r:.60}"
        raise ModelError(
            f"{what} must be a SciPy distribution of one variable or a flat array of observations, "
            f"but it is {found}."
        )
    observations = as_numbers(array, what[0].lower() + what[1:]).values
    if (bad := np.flatnonzero(~np.isfinite(observations))).size:
        raise ModelError(
            f"{what} has missing or infinite observations: {bad.size:,} of {array.size:,}, "
            f"the first at position {bad[0]:,}. Drop or fill them."
        )
    return _listed(*np.unique(observations, return_counts=True))


def _listed(values: Floats, weights: Any) -> Discrete:
    values = values[weights > 0].astype(float)
    masses = weights[weights > 0] / weights.sum()
    mean = float(masses @ values)
    return Discrete(None, mean, masses @ (values - mean) ** 2, values[[0, -1]], values=values, masses=masses)


def _lattice(source: Any, first: float, last: float, what: str) -> tuple[Floats, Floats]:
    """Whole steps outwards from the median, until the support ends or the tails hold nothing."""
    median, reach = float(ask(source, "ppf", 0.5)), 64
    while True:
        values = np.arange(max(first, median - reach), min(last, median + reach) + 1)
        masses = ask(source, "pmf", values)
        open_ends = masses[0] * (values[0] > first) + masses[-1] * (values[-1] < last)
        complete = masses.sum() > 1 - 1e-8
        if complete and (open_ends * reach < 1e-17 or 2 * len(values) > MAX_VALUES):
            keep = masses > (0 if len(values) <= 64 and not open_ends else 1e-30)
            return values[keep], masses[keep]
        if 2 * len(values) > MAX_VALUES or (values[0] == first and values[-1] == last):
            raise ModelError(
                f"{what} has only {masses.sum():.9f} of its probability on the {len(values):,} values "
                f"around its median, and the limit is {MAX_VALUES:,} values. Use a continuous marginal."
            )
        reach *= 2


def _read_matrix(value: Any, kind: str, names: Sequence[Hashable]) -> Floats:
    """A symmetric matrix in the order of `names`. An entry on one side of the diagonal serves both."""
    data, size = as_numbers(value, f"the {kind}"), len(names)
    matrix = np.full((size, size), np.nan)
    if data.shape == ():
        matrix[~np.eye(size, dtype=bool)] = data.values
    elif len(data.shape) != 2 or (None in data.labels and data.shape != matrix.shape):
        raise ModelError(
            f"The {kind} has shape {data.shape}, but there are {size} variables. Give a {size} × {size} matrix "
            "with NaN for what is not known, a dict by pair, or one number for every pair."
        )
    else:
        rows, columns = (np.array(_positions(labels, names)) for labels in data.labels)
        if isinstance(data, Long):
            matrix[rows[data.codes[0]], columns[data.codes[1]]] = data.values
        elif isinstance(data, Grid):
            matrix[np.ix_(rows, columns)] = data.values
    if np.isinf(matrix).any():
        raise ModelError(f"The {kind} has an infinite entry. Use NaN for what is not known.")
    uneven = np.abs(matrix - matrix.T) > 1e-9 * np.fmax(np.abs(matrix), np.abs(matrix.T)) + 1e-300
    if uneven.any():
        i, j = np.argwhere(uneven)[0]
        raise ModelError(
            f"The {kind} is not symmetric: it is {number(matrix[i, j])} at ({names[i]}, {names[j]}) and "
            f"{number(matrix[j, i])} at ({names[j]}, {names[i]}). Make them equal, or leave one NaN."
        )
    return np.asarray(np.fmax(matrix, matrix.T))


def _positions(labels: Sequence[Hashable] | None, names: Sequence[Hashable]) -> Sequence[int]:
    unnamed = all(isinstance(name, int) for name in names)
    if unnamed and labels is not None and all(isinstance(label, str) for label in labels):
        raise ModelError(
            f"The dependence is labelled ({listing(labels)}), but the marginals are not. "
            "Give them as a dict by name, or give the dependence as a plain array."
        )
    return range(len(names)) if labels is None else indices_of(labels, names)


def _check_diagonal(entry: float, marginal: Variable, kind: str, name: str) -> None:
    """The marginal fixes the diagonal. The slack allows for rounding, and for n − 1 in a sample variance."""
    expected, slack = (marginal.variance if kind == "covariance" else 1.0), 1e-3
    if kind == "covariance" and isinstance(marginal, Discrete) and marginal.source is None:
        slack += marginal.masses.min() / (1 - min(marginal.masses.min(), 0.5))
    if abs(entry - expected) > slack * expected:
        raise ModelError(
            f"The diagonal of the {kind} is {number(entry)} for {name}, but its marginal makes it "
            f"{number(expected)}. Put that or NaN there."
        )
