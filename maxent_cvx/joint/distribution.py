"""A distribution as users see it, after the multivariate distributions of `scipy.stats`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ModelError, listing, number
from maxent_cvx.joint.groups import variable_name
from maxent_cvx.joint.law import SAMPLED_MEAN, Law, correlation_of
from maxent_cvx.joint.moments import UserFunction, expectation, indices_of
from maxent_cvx.limits import require_storable


class Distribution:
    """A joint, marginal or conditional distribution. Variables are given by name or by position.

    Points have shape (…, d). With one variable they are plain numbers, and so are its mean and variance.
    """

    def __init__(self, laws: Sequence[Law], members: Sequence[int], names: tuple[Hashable, ...]) -> None:
        """It is the product of independent laws, which between them show `members`."""
        column = {member: k for k, member in enumerate(members)}
        variable = {m: own for law in laws for m, own in zip(law.members, law.variables, strict=True)}
        self._parts = [([column[member] for member in law.members], law) for law in laws if law.shown]
        self._members, self._variables = members, [variable[member] for member in members]
        self.names, self.dim = names, len(names)

    def logpdf(self, x: Any) -> Any:
        return self._at_points(lambda points: sum(law.logpdf(points[:, own]) for own, law in self._parts), x)

    def pdf(self, x: Any) -> Any:
        """The density. Along a discrete variable it counts probability mass."""
        return np.exp(self.logpdf(x))

    logpmf, pmf = logpdf, pdf

    def cdf(self, x: Any) -> Any:
        """The probability that every variable is at most its entry of x."""
        return self._at_points(lambda points: prod(law.cdf(points[:, own]) for own, law in self._parts), x)

    def ppf(self, q: Any) -> Any:
        """The quantiles of one variable."""
        if self.dim > 1:
            raise ModelError("Only one variable has quantiles. Choose it with marginal() first.")
        levels = _numbers(q, "The levels")
        possible = np.where((levels >= 0) & (levels <= 1), levels, np.nan)
        return _evaluate(lambda rows: self._parts[0][1].quantile(rows[:, 0]), possible[..., None])

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        """Samples of shape (*size, d). `random_state` is a seed or a NumPy generator."""
        shape = () if size is None else tuple(np.ravel(size).tolist())
        if not all(isinstance(n, Real) and 0 <= float(n) < np.inf and n % 1 == 0 for n in shape):
            raise ModelError(f"The size must be a whole number or a tuple of them, not {size!r:.60}.")
        shape = tuple(map(int, shape))
        require_storable(prod(shape) * self.dim, "The samples", "Draw them in batches.")
        rng = generator(random_state)
        samples = self._in_order([law.sample(prod(shape), rng) for _, law in self._parts])
        return self._per_variable(samples.reshape(*shape, self.dim))

    def sample(self, size: int, random_state: Any = None) -> Any:
        """The same samples as a DataFrame, with a column for each variable."""
        import pandas as pd

        samples = self.rvs(size, random_state).reshape(-1, self.dim)
        return pd.DataFrame(samples, columns=self.names, copy=False)

    def mean(self) -> Any:
        return self._per_variable(self._in_order([law.mean() for _, law in self._parts]))

    def var(self) -> Any:
        return self._per_variable(self.cov().diagonal().copy())

    def std(self) -> Any:
        return np.sqrt(self.var())

    def cov(self) -> Floats:
        """NaN with a variable that has no finite variance."""
        matrix = self._cov(ranked=False)
        endless = np.isinf([own.variance for own in self._variables])
        matrix[np.logical_or.outer(endless, endless)] = np.nan
        matrix[endless, endless] = np.inf
        return matrix

    def corr(self) -> Floats:
        return correlation_of(self.cov())

    def rank_corr(self) -> Floats:
        """Spearman's correlations, with ties at their mid-rank."""
        return correlation_of(self._cov(ranked=True))

    def expect(self, function: Callable[..., Any], *variables: Hashable) -> float:
        """The mean of a function, which takes its variables as for `expectation`."""
        return self._expect(UserFunction(expectation(function, *variables), self.names))

    def marginal(self, *which: Hashable) -> Distribution:
        """The distribution of these variables, in this order."""
        kept = indices_of(which, self.names)
        if not kept:
            raise ModelError("marginal() needs the variables to keep, by name or position.")
        return self._part(self._laws_of(kept), kept)

    def conditional(self, given: Mapping[Hashable, float]) -> Distribution:
        """The distribution of the other variables, given the values of these."""
        if not isinstance(given, Mapping) or not 0 < len(given) < self.dim:
            raise ModelError("conditional() takes a dict of values for some of the variables, but not all.")
        seen = indices_of(list(given), self.names)
        values = _numbers(list(given.values()), "The values")
        if values.ndim != 1:
            raise ModelError("conditional() takes one number for each given variable.")
        for name, k, value in zip(given, seen, values, strict=True):
            if not np.isfinite(value) or self._variables[k].logpdf(value) == -np.inf:
                raise ModelError(
                    f"The density is 0 at {variable_name(name)} = {number(value)}. Condition on values that can occur.",
                    label=name,
                )
        at, laws = dict(zip(seen, values.tolist(), strict=True)), []
        for columns, law in self._parts:
            own = {place: at[k] for place, k in zip(law.shown, columns, strict=True) if k in at}
            if len(own) < len(columns):
                laws.append(law.conditional(own) if own else law)
        return self._part(laws, [k for k in range(self.dim) if k not in at])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {listing(map(variable_name, self.names))}>"

    def _laws_of(self, kept: Sequence[int]) -> list[Law]:
        places = ((law, dict(zip(columns, law.shown, strict=True))) for columns, law in self._parts)
        return [law.marginal(own) for law, place in places if (own := [place[k] for k in kept if k in place])]

    def _part(self, laws: Sequence[Law], kept: Sequence[int]) -> Distribution:
        """Variables that have no names are numbered afresh, so that a number is always a position."""
        unnamed = self.names == tuple(range(self.dim))
        names = range(len(kept)) if unnamed else (self.names[k] for k in kept)
        return Distribution(laws, [self._members[k] for k in kept], tuple(names))

    def _in_order(self, arrays: Sequence[Floats]) -> Floats:
        """From an array for each law, with its variables along the last axis."""
        order = np.argsort([k for columns, _ in self._parts for k in columns])
        return arrays[0] if len(arrays) == 1 else np.hstack(arrays)[..., order]

    def _cov(self, ranked: bool) -> Floats:
        matrix = np.zeros((self.dim, self.dim))
        for columns, law in self._parts:
            matrix[np.ix_(columns, columns)] = law.cov(ranked)
        return matrix

    def _expect(self, function: UserFunction) -> float:
        if len(laws := self._laws_of(function.scope)) == 1:
            return laws[0].expect(function)
        return float(function(*self._part(laws, function.scope).rvs(SAMPLED_MEAN, 0).T).mean())

    def _per_variable(self, array: Floats) -> Any:
        return array[..., 0][()] if self.dim == 1 else array

    def _at_points(self, function: Callable[[Floats], Any], x: Any) -> Any:
        if hasattr(x, "columns") and set(self.names) <= set(x.columns):
            x = x[list(self.names)]
        elif hasattr(x, "keys") and set(self.names) == set(x.keys()):
            x = [x[name] for name in self.names]
        points = _numbers(x, "The points")
        if self.dim == 1 and (points.ndim < 2 or points.shape[-1] != 1):
            points = points[..., None]
        if points.shape[-1:] != (self.dim,):
            raise ModelError(
                f"The points have shape {points.shape}, but the last axis must hold the {self.dim} "
                "variables. Stack their values with np.stack([x, y], axis=-1)."
            )
        return _evaluate(function, points)


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise ModelError(f"random_state must be a seed or a generator, not {seed!r:.60}.") from error


def _numbers(given: Any, what: str) -> Floats:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{what} must be numbers, not {given!r:.60}.") from error


def _evaluate(function: Callable[[Floats], Floats], points: Floats) -> Any:
    """The function at each point, or NaN where the point has one, as in SciPy."""
    known = ~np.isnan(points).any(axis=-1)
    result = np.full(points.shape[:-1], np.nan)
    if known.any():
        result[known] = function(points[known])
    return result[()]
