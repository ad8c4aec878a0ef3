"""SciPy's two families of distributions, and arrays of observations, read as variables."""

from __future__ import annotations

from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ModelError
from maxent_cvx.joint.variables import Discrete, Variable, ask
from maxent_cvx.model.data import as_numbers

MAX_VALUES = 4_000_000


def as_marginal(source: Any, what: str) -> Variable:
    """Read what the user gave for one variable. `what` names it in messages."""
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


def describe(variable: Variable) -> str:
    """A marginal in a few words, as 'gamma(2, scale=3)'."""
    source = variable.source
    if source is None:
        return f"{variable.span[1]:,.0f} distinct values"
    if not hasattr(source, "dist"):
        return str(getattr(source, "name", None) or source)
    words = [*map(str, source.args), *(f"{key}={value}" for key, value in source.kwds.items())]
    return f"{source.dist.name}({', '.join(words)})"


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
    values, masses = values[weights > 0].astype(float), weights[weights > 0] / weights.sum()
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
