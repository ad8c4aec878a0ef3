"""The Gaussian copula, which is the answer when the correlations are those of the normal scores."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import GRID_AIM, TINY
from maxent_cvx.joint.gaussian import Gaussian
from maxent_cvx.joint.law import Law, LawView
from maxent_cvx.joint.marginals import normal_between, normal_mass, quietly
from maxent_cvx.joint.variables import Variable

_EDGES = np.linspace(-12, 12, 4001)  # of the steps that stand in for a continuous variable


@dataclass(frozen=True, eq=False)
class GaussianCopula(Law):
    """Each variable is its marginal's quantile at a normal score.

    A discrete value takes an interval of scores. The scores are standard unless some variables are given.
    """

    variables: tuple[Variable, ...]
    scores: Gaussian

    def logpdf(self, points: Floats) -> Floats:
        low, high = self.levels(range(len(self.variables)), points)
        own = np.array([quietly(v.marginal.logpdf, x) for v, x in zip(self.variables, points.T, strict=True)])
        smooth = np.flatnonzero([not v.discrete for v in self.variables]).tolist()
        steps = [k for k in range(len(own)) if k not in smooth]
        logs = (own[smooth] + (high.T[smooth] ** 2 + np.log(2 * np.pi)) / 2).sum(axis=0)
        logs += self.scores.marginal(smooth).logpdf(high[:, smooth]) if smooth else 0
        if steps:
            shift, rest = self.scores.regression(smooth, high[:, smooth])
            logs += quietly(np.log, rest.cdf(high[:, steps] - shift, low[:, steps] - shift))
        return np.where((own == -np.inf).any(axis=0), -np.inf, logs)

    def cdf(self, points: Floats) -> Floats:
        return self.scores.cdf(self.levels(range(len(self.variables)), points)[1])

    def quantile(self, levels: Floats) -> Floats:
        return self.variables[0].quantile(self.scores.quantile(levels) - 1e-12)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self.at(self.scores.sample(count, rng))

    def mean(self) -> Floats:
        means = np.array([variable.marginal.mean for variable in self.variables])
        for k in filterfalse(self._is_own, range(len(means))):
            means[k] = np.dot(*self._steps(k)[1:])
        return means

    def cov(self, ranked: bool) -> Floats:
        """Mehler's series Σ aᵢₙ aⱼₙ ρⁿ, where aᵢₙ are a variable's coefficients on the Hermite polynomials."""
        rho = self.scores.correlation - np.eye(len(self.variables))
        terms = int(min(np.log(GRID_AIM**1.5) / np.log(np.abs(rho).max() + TINY), 3000)) + 1
        coefficients, variances = np.empty((terms, len(rho))), np.empty(len(rho))
        for k in range(len(rho)):
            z, masses, values = self._steps(k)
            if ranked:
                totals = np.bincount(ties := np.unique(values, return_inverse=True)[1], masses)
                values = (totals.cumsum() - totals / 2)[ties]
            variances[k] = masses @ (values - masses @ values) ** 2
            if self._is_own(k) and not ranked:
                variances[k] = self.variables[k].marginal.variance
            earlier, hermite = 0.0, np.diff(values) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
            for n in range(terms):
                coefficients[n, k] = hermite.sum() / np.sqrt(n + 1)
                earlier, hermite = hermite, (z * hermite - np.sqrt(n) * earlier) / np.sqrt(n + 1)
        matrix = np.zeros(rho.shape)
        for row in coefficients[::-1]:
            matrix = (matrix + np.outer(row, row)) * rho
        return matrix + np.diag(variances)

    def expect(self, function: Callable[..., Floats]) -> float:
        return self.scores.expect(lambda *z: function(*map(Variable.quantile, self.variables, z)))

    def marginal(self, kept: Sequence[int]) -> GaussianCopula:
        return GaussianCopula(tuple(self.variables[k] for k in kept), self.scores.marginal(kept))

    def conditional(self, given: Mapping[int, float]) -> Law:
        rest = tuple(k for k in range(len(self.variables)) if k not in given)
        if any(self.variables[k].discrete for k in given):
            return CensoredCopula(self, shown=rest, given=given)
        z = self.levels(list(given), np.array([list(given.values())]))[1][0]
        return replace(self.marginal(rest), scores=self.scores.conditional(dict(zip(given, z, strict=True))))

    def at(self, z: Floats) -> Floats:
        for variable, column in zip(self.variables, z.T, strict=True):
            column[:] = variable.quantile(column)
        return z

    def levels(self, which: Sequence[int], points: Floats) -> Floats:
        """The least and the greatest score of each value."""
        own = [self.variables[k].marginal.levels(x) for k, x in zip(which, points.T, strict=True)]
        return np.stack(own, axis=-1)

    def _is_own(self, k: int) -> bool:
        return bool(self.scores.centre[k] == 0 and self.scores.spread[k] == 1)

    def _steps(self, k: int) -> tuple[Floats, Floats, Floats]:
        """A variable as a step function of its standardised score: the inner edges, the masses and the values."""
        variable, centre, spread = self.variables[k], self.scores.centre[k], self.scores.spread[k]
        listed = variable.discrete and variable.marginal.span[1] < len(_EDGES)
        edges = (variable.marginal.breaks - centre) / spread if listed else _EDGES
        values = variable.quantile(centre + spread * (edges[:-1] + edges[1:]) / 2)
        return edges[1:-1], normal_mass(edges[:-1], edges[1:]), values


@dataclass(frozen=True, eq=False)
class CensoredCopula(LawView):
    """A copula given a discrete value, whose score is known only to lie in an interval."""

    whole: GaussianCopula

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Gibbs sweeps draw the given variables' scores, and the rest are normal given those."""
        part, first = self.whole.marginal([*self.given, *self.shown]), range(len(self.given))
        own, levels = part.scores.marginal(first), part.levels(first, np.array([[*self.given.values()]]))
        low, high = (levels[:, 0] - own.centre) / own.spread
        inverse, z = np.linalg.inv(own.correlation), np.tile(np.clip(0, low, high), (count, 1))
        for k in np.tile(np.flatnonzero(low < high), 1 if (low < high).sum() == 1 else 30):
            mean, sd = z[:, k] - z @ inverse[k] / inverse[k, k], inverse[k, k] ** -0.5
            white = normal_between((low[k] - mean) / sd, (high[k] - mean) / sd, rng.random(count))
            z[:, k] = np.clip(mean + sd * white, low[k], high[k])
        shift, rest = part.scores.regression(first, own.centre + own.spread * z)
        return self.whole.marginal(self.shown).at(shift + rest.sample(count, rng))
