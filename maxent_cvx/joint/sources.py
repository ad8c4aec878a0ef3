"""SciPy's two families of distributions, and arrays of observations, read as marginals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ModelError
from maxent_cvx.joint.marginals import Continuous, Discrete, Marginal, quietly
from maxent_cvx.model.data import as_numbers

MAX_VALUES = 4_000_000


def as_marginal(source: Any, what: str) -> Marginal:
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
    _require_one_distribution(source, what)
    newer = hasattr(source, "icdf")
    mean, variance = float(quietly(source.mean)), float(quietly(source.variance if newer else source.var))
    if not variance >= 0:
        variance = np.inf
    ppf, sf, isf = (source.icdf, source.ccdf, source.iccdf) if newer else (source.ppf, source.sf, source.isf)
    family = getattr(source, "dist", source)
    if hasattr(family, "xk"):
        return _discrete(source, family.xk + (source.support()[0] - family.xk[0]), family.pk)
    lineage = {kind.__name__ for kind in type(family).__mro__}  # the newer base classes are not public
    if lineage & {"rv_discrete", "DiscreteDistribution"}:
        values, masses = _lattice(source, ppf, what)
        return Discrete(source, mean, variance, values, masses / masses.sum(), source.logpmf)
    return Continuous(source, mean, variance, source.logpdf, source.cdf, sf, ppf, isf)


def describe(marginal: Marginal) -> str:
    """A marginal in a few words, as 'gamma(2, scale=3)'."""
    source = marginal.source
    if isinstance(marginal, Discrete) and marginal.logpmf is None:
        return f"{len(marginal.values):,} distinct values"
    if not hasattr(source, "dist"):
        return str(getattr(source, "name", None) or source)
    words = [*map(str, source.args), *(f"{key}={value}" for key, value in source.kwds.items())]
    return f"{source.dist.name}({', '.join(words)})"


def _require_one_distribution(source: Any, what: str) -> None:
    ends = quietly(source.support)
    if ends.shape != (2,):
        raise ModelError(f"{what} has arrays for parameters. Give one distribution for each variable.")
    if np.isnan(ends).any():
        raise ModelError(f"{what} has parameters that SciPy rejects, such as a scale that is not positive.")


def _observed(source: Any, what: str) -> Discrete:
    """The empirical distribution."""
    from scipy import stats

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
    values, counts = np.unique(observations, return_counts=True)
    masses = counts / array.size
    return _discrete(stats.rv_discrete(values=(values, masses)), values, masses)


def _discrete(source: Any, values: Floats, masses: Floats) -> Discrete:
    values, masses = values[masses > 0].astype(float), masses[masses > 0] / masses.sum()
    mean = float(masses @ values)
    return Discrete(source, mean, float(masses @ (values - mean) ** 2), values, masses)


def _lattice(source: Any, ppf: Callable[[float], Any], what: str) -> tuple[Floats, Floats]:
    """Whole steps outwards from the median, until the support ends or the tails hold nothing."""
    first, last = quietly(source.support)
    median, reach = float(quietly(ppf, 0.5)), 64
    while True:
        values = np.arange(max(first, median - reach), min(last, median + reach) + 1)
        masses = quietly(source.pmf, values)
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
