"""Gaussian marginals: the answer is the Gaussian whose precision is 0 at every unknown pair (Dempster)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.errors import InfeasibleError, ModelError
from maxent_cvx.joint.integration import SAMPLED_MEAN, adaptive_mean, plain_axis
from maxent_cvx.joint.moments import Function
from maxent_cvx.joint.sources import as_marginal
from maxent_cvx.joint.structure import Group
from maxent_cvx.joint.variables import Variable

_SINGULAR = 1e-11
_MAX_INTEGRATED = 4


def precision(group: Group) -> Floats | None:
    """The inverse of the group's correlation matrix, completed to the greatest determinant.

    None if every completion is singular. If none is positive semi-definite, no marginals can have it.
    """
    known = ~np.isnan(group.correlation) | np.eye(len(group.members), dtype=bool)
    matrix = np.nan_to_num(group.correlation) + np.eye(len(known))
    if known.all():
        least = np.linalg.eigvalsh(matrix)[0]
        if least >= -_SINGULAR:
            return np.linalg.inv(matrix) if least > _SINGULAR else None
        reason = f"their correlation matrix has the negative eigenvalue {least:.3g}"
    else:
        inverse, converged = _select(matrix, known)
        if converged or np.vdot(inverse, matrix) >= -_SINGULAR * inverse.trace():
            return inverse if converged else None
        reason = "their correlation matrix has a negative eigenvalue, whatever its unknown entries are"
    raise InfeasibleError(
        f"No distribution has the {group.knowledge.kind.replace('_', ' ')}s given among {group}: {reason}, "
        "so it is not positive semi-definite. Move them towards 0, or leave the doubtful ones unknown (NaN)."
    )


def _select(matrix: Floats, known: Bools) -> tuple[Floats, bool]:
    """Minimise tr(KR) − ln det K over the known entries of K. tr(KR) < 0 proves that R has no completion."""
    inverse = np.eye(len(matrix))
    for _ in range(500):
        covariance = np.linalg.inv(inverse)
        residual = (covariance - matrix) * known
        step = _newton_step(covariance, inverse, residual, known)
        decrement = np.sqrt(max(np.vdot(step, residual), 0))
        inverse = inverse + step / (1 + decrement)  # self-concordance keeps this step positive definite
        if decrement < 1e-7:
            return inverse, True
        if np.vdot(inverse, matrix) < 0 or inverse.max() > 0.01 / _SINGULAR:
            break
    return inverse, False


def _newton_step(covariance: Floats, inverse: Floats, residual: Floats, known: Bools) -> Floats:
    """Solve ΣVΣ = residual on the known entries. KVK, the exact inverse with all known, preconditions it."""
    from scipy.sparse.linalg import LinearOperator, cg

    def sandwich(bread: Floats) -> Any:
        def apply(vector: Floats) -> Floats:
            return np.ravel(bread @ vector.reshape(known.shape) @ bread * known)

        return LinearOperator((known.size, known.size), apply, dtype=float)

    step = cg(sandwich(covariance), residual.ravel(), M=sandwich(inverse), rtol=1e-8, maxiter=300)[0]
    return np.asarray(step.reshape(known.shape) + step.reshape(known.shape).T) / 2


def joint_precision(groups: Sequence[Group], size: int) -> Floats:
    """The precision matrix of all the standardised variables."""
    total = np.eye(size)
    for group in groups:
        inverse = precision(group)
        if inverse is None:
            raise ModelError(
                f"The correlations among {group} make one a linear function of the rest, so there is no "
                "density. Leave that variable out, or move the correlations towards 0."
            )
        total[np.ix_(group.members, group.members)] += inverse - np.eye(len(inverse))
    return total


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The multivariate normal, as a `Law`."""

    centre: Floats
    spread: Floats
    correlation: Floats

    def logpdf(self, points: Floats) -> Floats:
        z = np.clip((points - self.centre) / self.spread, -1e100, 1e100)
        return np.reshape(self._standard.logpdf(z), -1) - float(np.log(self.spread).sum())

    def cdf(self, points: Floats) -> Floats:
        from scipy.stats import multivariate_normal

        z = np.clip((points - self.centre) / self.spread, -40, 40)
        seeded = multivariate_normal(cov=self.correlation, allow_singular=True, seed=0, abseps=1e-6)
        return np.reshape(seeded.cdf(z), -1)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self._from_white(rng.standard_normal((count, len(self.centre))))

    def mean(self) -> Floats:
        return self.centre.copy()

    def cov(self) -> Floats:
        return self.correlation * np.outer(self.spread, self.spread)

    def rank_corr(self) -> Floats:
        return 6 / np.pi * np.arcsin(self.correlation / 2)

    def expect(self, function: Function) -> float:
        from scipy import stats

        size = len(self.centre)
        if size > _MAX_INTEGRATED:
            white = stats.qmc.MultivariateNormalQMC(np.zeros(size), rng=0).random(SAMPLED_MEAN // 4)
            return float(function(*self._from_white(white).T).mean())

        def whitened(*white: Floats) -> Floats:
            points = self._from_white(np.stack(np.broadcast_arrays(*white), axis=-1))
            return function(*np.moveaxis(points, -1, 0))

        standard = Variable(as_marginal(stats.norm(), "A normal"), "value")
        return adaptive_mean([plain_axis(standard, size)] * size, whitened, lambda _: np.ones(()))

    def marginal(self, kept: Sequence[int]) -> Gaussian:
        rows = list(kept)
        return Gaussian(self.centre[rows], self.spread[rows], self.correlation[np.ix_(rows, rows)])

    def conditional(self, given: Mapping[int, float]) -> Gaussian:
        seen, rest = list(given), [i for i in range(len(self.centre)) if i not in given]
        cross = self.correlation[np.ix_(seen, rest)]
        slopes = np.linalg.solve(self.correlation[np.ix_(seen, seen)], cross)
        z = (np.array(list(given.values())) - self.centre[seen]) / self.spread[seen]
        left = self.correlation[np.ix_(rest, rest)] - cross.T @ slopes
        sd, spread = np.sqrt(left.diagonal()), self.spread[rest]
        return Gaussian(self.centre[rest] + spread * (z @ slopes), spread * sd, left / np.outer(sd, sd))

    def source(self, index: int) -> Any:
        from scipy import stats

        return stats.norm(self.centre[index], self.spread[index])

    def values(self, index: int) -> None:
        return None

    def quantile(self, levels: Floats) -> Floats:
        return np.asarray(self.source(0).ppf(levels))

    @cached_property
    def _root(self) -> Floats:
        return np.linalg.cholesky(self.correlation)

    @cached_property
    def _standard(self) -> Any:
        from scipy import stats

        return stats.multivariate_normal(cov=stats.Covariance.from_cholesky(self._root))

    def _from_white(self, white: Floats) -> Floats:
        return self.centre + self.spread * (white @ self._root.T)
