"""Gaussian marginals: the answer is the Gaussian whose precision is 0 at every unknown pair (Dempster)."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.tolerances import SINGULAR_CORRELATION
from maxent_cvx.errors import InfeasibleError, ModelError, number
from maxent_cvx.joint.integration import MOST_INTEGRATED, adaptive_mean, jumps_of, plain_axis
from maxent_cvx.joint.law import SAMPLED_MEAN, Law
from maxent_cvx.joint.quadrature import Quadrature, open_grid
from maxent_cvx.joint.sources import as_marginal
from maxent_cvx.joint.structure import Group
from maxent_cvx.joint.variables import Variable


def starting_inverse(wanted: Floats, attained: Floats) -> Floats:
    """The inverse of `wanted` with its NaNs completed. If it has none, that of `attained` shrunk to be definite."""
    inverse, margin = _complete(wanted)
    return inverse if margin > SINGULAR_CORRELATION and inverse.max() <= 1e9 else _complete(0.9 * attained)[0]


def precision(group: Group) -> Floats | None:
    """None if the group's correlations are singular. If they are indefinite, no marginals can have them."""
    inverse, margin = _complete(group.correlation)
    if margin >= -SINGULAR_CORRELATION:
        return inverse if margin > SINGULAR_CORRELATION else None
    raise InfeasibleError(
        f"No distribution has the {group.knowledge.noun}s given among {group}: their "
        "correlation matrix is not positive semi-definite, and no unknown entry can make it so. The "
        f"attainable range is at most 0 to {number(1 / (1 - margin), 4)} times these values. Move them towards 0, "
        "or leave the doubtful ones unknown (NaN)."
    )


def no_density(group: Group) -> ModelError:
    return ModelError(
        f"The correlations among {group} make one a linear function of the rest, so there is no density. "
        "Leave that variable out, or move the correlations towards 0."
    )


def _complete(correlation: Floats) -> tuple[Floats, float]:
    """The inverse, and the least eigenvalue. Where that is negative, no completion's is higher.

    K minimises tr(KR) − ln det K over its known entries, and tr(KR) < 0 proves that R has no completion.
    """
    inverse = np.eye(len(correlation))
    known, matrix = ~np.isnan(correlation) | (inverse > 0), np.nan_to_num(correlation) + inverse
    if known.all():
        least = float(np.linalg.eigvalsh(matrix)[0])
        return np.asarray(np.linalg.inv(matrix) if least > SINGULAR_CORRELATION else matrix, float), least
    for _ in range(500):
        covariance = np.asarray(np.linalg.inv(inverse), float)
        residual = (covariance - matrix) * known
        step = newton_step(covariance, inverse, residual, known, 1e-8)
        decrement = np.sqrt(max(np.vdot(step, residual), 0))
        inverse = inverse + step / (1 + decrement)  # self-concordance keeps this step positive definite
        bound = float(np.vdot(inverse, matrix) / inverse.trace())
        if decrement < 1e-7:
            return inverse, bound
        if bound < 0 or inverse.max() > 0.01 / SINGULAR_CORRELATION:
            break
    return inverse, min(bound, 0.0)


def newton_step(covariance: Floats, inverse: Floats, residual: Floats, known: Bools, rtol: float) -> Floats:
    """Solve ΣVΣ = residual on the known entries. KVK, the exact inverse with all known, preconditions it."""
    from scipy.sparse.linalg import LinearOperator, cg

    def sandwich(bread: Floats) -> Any:
        def apply(vector: Floats) -> Floats:
            return np.ravel(bread @ vector.reshape(known.shape) @ bread * known)

        return LinearOperator((known.size, known.size), apply, dtype=float)

    step = cg(sandwich(covariance), residual.ravel(), M=sandwich(inverse), rtol=rtol, maxiter=300)[0]
    return np.asarray(np.asarray(step.reshape(known.shape) + step.reshape(known.shape).T) / 2)


@dataclass(frozen=True, eq=False)
class Gaussian(Law):
    """The multivariate normal."""

    centre: Floats
    spread: Floats
    correlation: Floats

    def logpdf(self, points: Floats) -> Floats:
        z = np.clip((points - self.centre) / self.spread, -1e100, 1e100)
        white = solve_triangular(self._root, z.T, lower=True, check_finite=False)
        scale = np.log(np.sqrt(2 * np.pi) * self.spread * self._root.diagonal()).sum()
        return np.asarray(-(white**2).sum(axis=0) / 2 - scale)

    def cdf(self, points: Floats, lowest: Floats | float = -np.inf) -> Floats:
        from scipy import stats

        low, high = (np.clip((x - self.centre) / self.spread, -40, 40) for x in (lowest, points))
        effort = {"seed": 0, "abseps": 1e-6, "maxpts": 25_000_000 // len(self.centre)}
        normal = stats.multivariate_normal(cov=self.correlation, allow_singular=True, **effort)
        return np.reshape(normal.cdf(high, lower_limit=low), -1)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self._from_white(rng.standard_normal((count, len(self.centre))))

    def mean(self) -> Floats:
        return self.centre.copy()

    def cov(self, ranked: bool) -> Floats:
        if ranked:
            return np.arcsin(self.correlation / 2) / (2 * np.pi)
        return self.correlation * np.outer(self.spread, self.spread)

    def expect(self, function: Callable[..., Floats]) -> float:
        from scipy import stats

        size = len(self.centre)
        if size > MOST_INTEGRATED:
            white = stats.qmc.MultivariateNormalQMC(np.zeros(size), rng=0).random(SAMPLED_MEAN)
            return float(function(*self._from_white(white).T).mean())
        standard = plain_axis(Variable(as_marginal(stats.norm(), "A normal"), "value"), size)

        def stated(*z: Floats) -> Floats:
            return function(*(c + s * own for c, s, own in zip(self.centre, self.spread, z, strict=True)))

        def whitened(*white: Floats) -> Floats:
            return stated(*np.tensordot(self._root, np.broadcast_arrays(*white), 1))

        def correlated(axes: Sequence[Quadrature]) -> Floats:
            z = open_grid([axis.nodes for axis in axes])
            excess = np.linalg.inv(self.correlation) - np.eye(size)
            exponent = sum(excess[i, j] * z[i] * z[j] for i, j in np.ndindex(size, size))
            return np.asarray(independent(axes) * np.exp(-exponent / 2) / self._root.diagonal().prod())

        def independent(axes: Sequence[Quadrature]) -> Floats:
            return np.asarray(prod(open_grid([axis.weights for axis in axes])))

        # Whitening removes a narrow ridge, but would tilt a jump that lies along the stated axes.
        jumps = any(jumps_of([standard.variable] * size, k, stated).size for k in range(size))
        if jumps and np.linalg.eigvalsh(self.correlation)[0] > 10.0 ** (size - 5):
            return adaptive_mean([standard] * size, stated, correlated)
        return adaptive_mean([standard] * size, whitened, independent)

    def marginal(self, kept: Sequence[int]) -> Gaussian:
        rows = list(kept)
        return Gaussian(self.centre[rows], self.spread[rows], self.correlation[np.ix_(rows, rows)])

    def conditional(self, given: Mapping[int, float]) -> Gaussian:
        shift, rest = self.regression(list(given), np.array(list(given.values())))
        return replace(rest, centre=rest.centre + shift)

    def regression(self, seen: Sequence[int], values: Floats) -> tuple[Floats, Gaussian]:
        """How far these values shift the other variables, and their distribution without that shift."""
        own, rest = self.marginal(seen), [i for i in range(len(self.centre)) if i not in seen]
        cross, spread = self.correlation[np.ix_(seen, rest)], self.spread[rest]
        slopes = np.linalg.solve(own.correlation, cross)
        left = self.correlation[np.ix_(rest, rest)] - cross.T @ slopes
        shift, sd = spread * ((values - own.centre) / own.spread @ slopes), np.sqrt(left.diagonal())
        return shift, Gaussian(self.centre[rest], spread * sd, left / np.outer(sd, sd))

    def quantile(self, levels: Floats) -> Floats:
        return np.asarray(self.centre + self.spread * ndtri(levels))

    @cached_property
    def _root(self) -> Floats:
        return np.asarray(np.linalg.cholesky(self.correlation), float)

    def _from_white(self, white: Floats) -> Floats:
        return self.centre + self.spread * (white @ self._root.T)
