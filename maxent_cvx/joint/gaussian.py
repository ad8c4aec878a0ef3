"""Laws whose scores are jointly normal: the multivariate normal, and the Gaussian copula."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import GRID_AIM, TINY
from maxent_cvx.joint.integration import MOST_INTEGRATED, adaptive_mean, jumps_of, plain_axis
from maxent_cvx.joint.law import SAMPLED_MEAN, Law, correlation_of
from maxent_cvx.joint.quadrature import Quadrature, open_grid
from maxent_cvx.joint.variables import Variable, normal_between, normal_mass, quietly

_EDGES = np.linspace(-12, 12, 4001)  # of the steps that stand in for a continuous variable


class Scores(NamedTuple):
    centre: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Gaussian(Law):
    """The multivariate normal. `correlation` is that of the scores of the whole group."""

    correlation: Floats

    def value(self, variable: Variable, z: Floats) -> Floats:
        return variable.mean + variable.unit * z

    def level(self, variable: Variable, x: Floats) -> Floats:
        return np.clip(variable.coordinate(x), -1e100, 1e100)

    def levels(self, places: Sequence[int], points: Floats) -> Floats:
        """The least and the greatest score of each value."""
        levels = np.empty((2, *points.shape))
        for column, k in enumerate(places):
            levels[..., column] = self.level(self.group.variables[k], points[..., column])
        return levels

    def logpdf(self, points: Floats) -> Floats:
        means, units = self._scales
        scores = np.clip((points - means) / units, -1e100, 1e100)
        return np.asarray(self._log_density(scores) - np.log(units).sum())

    def cdf(self, points: Floats) -> Floats:
        centre, covariance = self._scores
        return _box(covariance, -np.inf, self.levels(self.shown, points)[1] - centre)

    def quantile(self, levels: Floats) -> Floats:
        return self._at(self._scores.centre + self._root * ndtri(levels)[:, None] - 1e-12)[:, 0]

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self._at(self._scores.centre + rng.standard_normal((count, len(self.shown))) @ self._root.T)

    def mean(self) -> Floats:
        return self._at(self._scores.centre[None].copy()).ravel()

    def cov(self, ranked: bool) -> Floats:
        covariance, units = self._scores.covariance, self._scales[1]
        if ranked:
            return np.arcsin(correlation_of(covariance) / 2)
        return np.asarray(covariance * np.outer(units, units))

    def expect(self, function: Callable[..., Floats]) -> float:
        from scipy import stats

        size, (centre, covariance) = len(self.shown), self._scores
        if size > MOST_INTEGRATED:
            white = stats.qmc.MultivariateNormalQMC(np.zeros(size), rng=0).random(SAMPLED_MEAN)
            return float(function(*self._at(centre + white @ self._root.T).T).mean())
        normal = Variable(stats.norm(), 0, 1, np.array([-np.inf, np.inf]))
        spread, correlation = np.sqrt(covariance.diagonal()), correlation_of(covariance)
        axes = [plain_axis(normal, size)] * size

        def stated(*z: Floats) -> Floats:
            scores = (c + s * own for c, s, own in zip(centre, spread, z, strict=True))
            return function(*map(self.value, self.variables, scores))

        def whitened(*white: Floats) -> Floats:
            return stated(*np.tensordot(self._root / spread[:, None], np.broadcast_arrays(*white), 1))

        def correlated(axes: Sequence[Quadrature]) -> Floats:
            z = open_grid([axis.nodes for axis in axes])
            excess = np.linalg.inv(correlation) - np.eye(size)
            exponent = sum(excess[i, j] * z[i] * z[j] for i, j in np.ndindex(size, size))
            scale = np.sqrt(np.linalg.det(correlation))
            return np.asarray(independent(axes) * np.exp(-exponent / 2) / scale)

        def independent(axes: Sequence[Quadrature]) -> Floats:
            return np.asarray(prod(open_grid([axis.weights for axis in axes])))

        # Whitening removes a narrow ridge, but would tilt a jump that lies along the stated axes.
        jumps = any(jumps_of([normal] * size, k, stated).size for k in range(size))
        if jumps and np.linalg.eigvalsh(correlation)[0] > 10.0 ** (size - 5):
            return adaptive_mean(axes, stated, correlated)
        return adaptive_mean(axes, whitened, independent)

    def ratio(self, x: Floats, y: Floats) -> Floats:
        both = self.logpdf(np.column_stack([x.repeat(len(y)), np.tile(y, len(x))])).reshape(len(x), len(y))
        first, second = (self.marginal([self.shown[k]]).logpdf(z[:, None]) for k, z in enumerate((x, y)))
        return np.nan_to_num(quietly(lambda: np.exp(both - first[:, None] - second)))

    def regression(self, seen: Sequence[int], z: Floats) -> Scores:
        """The law of the shown scores, given only those at some other places."""
        cross = self.correlation[np.ix_(seen, self.shown)]
        slopes = np.linalg.solve(self.correlation[np.ix_(seen, seen)], cross)
        return Scores(z @ slopes, self.correlation[np.ix_(self.shown, self.shown)] - cross.T @ slopes)

    @cached_property
    def _scores(self) -> Scores:
        return self.regression([*self.given], self.levels([*self.given], np.array([*self.given.values()]))[1])

    @cached_property
    def _root(self) -> Floats:
        return np.asarray(np.linalg.cholesky(self._scores.covariance), float)

    def _log_density(self, z: Floats) -> Floats:
        white = solve_triangular(self._root, (z - self._scores.centre).T, lower=True, check_finite=False)
        scale = np.log(np.sqrt(2 * np.pi) * self._root.diagonal()).sum()
        return np.asarray(-(white**2).sum(axis=0) / 2 - scale)

    @cached_property
    def _scales(self) -> Floats:
        """The mean and the unit of each shown variable."""
        return np.array([(variable.mean, variable.unit) for variable in self.variables]).T

    def _at(self, z: Floats) -> Floats:
        z *= self._scales[1]
        z += self._scales[0]
        return z


class GaussianCopula(Gaussian):
    """Each variable is its marginal's quantile at a normal score. A discrete value takes an interval of scores."""

    def value(self, variable: Variable, z: Floats) -> Floats:
        return variable.quantile(z)

    def level(self, variable: Variable, x: Floats) -> Floats:
        return variable.levels(x)

    def _at(self, z: Floats) -> Floats:
        for variable, column in zip(self.variables, z.T, strict=True):
            column[:] = variable.quantile(column)
        return z

    def logpdf(self, points: Floats) -> Floats:
        (low, high), places = self.levels(self.shown, points), np.array(self.shown)
        own = np.array([v.logpdf(x) for v, x in zip(self.variables, points.T, strict=True)])
        steps = np.array([variable.discrete for variable in self.variables])
        z, smooth = high[:, ~steps], replace(self, shown=tuple(places[~steps]))
        logs = (own[~steps] + (z.T**2 + np.log(2 * np.pi)) / 2).sum(axis=0) + smooth._log_density(z)
        if steps.any():
            given = self.levels([*self.given], np.tile([*self.given.values()], (len(z), 1)))[1]
            rest = replace(self, shown=tuple(places[steps]))
            centres, covariance = rest.regression([*self.given, *smooth.shown], np.hstack([given, z]))
            logs += quietly(np.log, _box(covariance, low[:, steps] - centres, high[:, steps] - centres))
        return np.where(((own == -np.inf) | np.isinf(points.T)).any(axis=0), -np.inf, logs)

    def mean(self) -> Floats:
        means = [
            v.mean if self._is_own(k) else np.dot(*self._steps(k)[1:]) for k, v in enumerate(self.variables)
        ]
        return np.array(means)

    def cov(self, ranked: bool) -> Floats:
        """Mehler's series Σ aᵢₙ aⱼₙ ρⁿ, where aᵢₙ are a variable's coefficients on the Hermite polynomials."""
        rho = correlation_of(self._scores.covariance) * (1 - np.eye(len(self.shown)))
        terms = int(min(np.log(GRID_AIM**1.5) / np.log(np.abs(rho).max() + TINY), 3000)) + 1
        coefficients, variances = np.empty((terms, len(rho))), np.empty(len(rho))
        for k, variable in enumerate(self.variables):
            z, masses, values = self._steps(k)
            if ranked:
                totals = np.bincount(ties := np.unique(values, return_inverse=True)[1], masses)
                values = (totals.cumsum() - totals / 2)[ties]
            variances[k] = masses @ (values - masses @ values) ** 2
            if self._is_own(k) and not ranked:
                variances[k] = variable.variance
            earlier, hermite = 0.0, np.diff(values) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
            for n in range(terms):
                coefficients[n, k] = hermite.sum() / np.sqrt(n + 1)
                earlier, hermite = hermite, (z * hermite - np.sqrt(n) * earlier) / np.sqrt(n + 1)
        matrix = np.zeros(rho.shape)
        for row in coefficients[::-1]:
            matrix = (matrix + np.outer(row, row)) * rho
        return matrix + np.diag(variances)

    def conditional(self, seen: Mapping[int, float]) -> Law:
        law = super().conditional(seen)
        censored = any(self.group.variables[k].discrete for k in seen)
        return CensoredCopula(self.group, law.shown, self, given=law.given) if censored else law

    def _is_own(self, k: int) -> bool:
        """Whether a variable has its own marginal, whatever is given."""
        return not self.correlation[self.shown[k], [*self.given]].any()

    def _steps(self, k: int) -> tuple[Floats, Floats, Floats]:
        """A variable as a step function of its standardised score: the inner edges, the masses and the values."""
        variable = self.group.variables[self.shown[k]]
        centre, spread = self._scores.centre[k], np.sqrt(self._scores.covariance[k, k])
        listed = variable.discrete and variable.span[1] < len(_EDGES)
        edges = (variable.breaks - centre) / spread if listed else _EDGES
        values = variable.quantile(centre + spread * (edges[:-1] + edges[1:]) / 2)
        return edges[1:-1], normal_mass(edges[:-1], edges[1:]), values


@dataclass(frozen=True, eq=False)
class CensoredCopula(Law):
    """A copula given a discrete value, whose score is known only to lie in an interval."""

    whole: GaussianCopula

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Gibbs sweeps draw the given variables' scores, and the rest are normal given those."""
        seen, rest = [*self.given], replace(self.whole, shown=self.shown)
        low, high = rest.levels(seen, np.array([*self.given.values()]))
        inverse = np.linalg.inv(rest.correlation[np.ix_(seen, seen)])
        z = np.tile(np.clip(0, low, high), (count, 1))
        for k in np.tile(np.flatnonzero(low < high), 1 if (low < high).sum() == 1 else 30):
            mean, sd = z[:, k] - z @ inverse[k] / inverse[k, k], inverse[k, k] ** -0.5
            white = normal_between((low[k] - mean) / sd, (high[k] - mean) / sd, rng.random(count))
            z[:, k] = np.clip(mean + sd * white, low[k], high[k])
        centres, covariance = rest.regression(seen, z)
        return rest._at(centres + rng.standard_normal(centres.shape) @ np.linalg.cholesky(covariance).T)


def _box(covariance: Floats, low: Floats | float, high: Floats) -> Floats:
    """The probability between two corners, for a normal distribution whose mean is 0."""
    from scipy import stats

    low, high = (np.clip(x / np.sqrt(covariance.diagonal()), -40, 40) for x in (low, high))
    effort = {"seed": 0, "abseps": 1e-6, "maxpts": 25_000_000 // len(covariance)}
    normal = stats.multivariate_normal(cov=correlation_of(covariance), allow_singular=True, **effort)
    return np.reshape(normal.cdf(high, lower_limit=low), -1)
