"""The completion of a correlation matrix whose inverse is 0 at every unknown pair (Dempster)."""

from __future__ import annotations

from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.tolerances import SINGULAR_CORRELATION
from maxent_cvx.errors import InfeasibleError, ModelError, number
from maxent_cvx.joint.groups import Group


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
        f"No distribution has the {group.noun}s given among {group}: their "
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
