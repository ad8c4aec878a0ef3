"""The correlations that two marginals can have: those between their two monotone couplings."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.marginals import normal_mass
from maxent_cvx.joint.variables import Variable

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)


def monotone_coupling(first: Variable, second: Variable, sign: float) -> tuple[Floats, Floats]:
    """Normal scores z and their masses, for the coupling of first's quantile at z with second's at sign·z."""
    edges = np.union1d(first.marginal.breaks, sign * second.marginal.breaks)
    low, high = edges[:-1, None], edges[1:, None]
    masses = normal_mass(low, high)
    if first.discrete and second.discrete:
        real = masses > 1e-14 * ndtr(-np.abs(low))  # steps that coincide leave slivers of rounding error
        return ((low + high) / 2)[real], masses[real]
    z = low + (high - low) * (_NODES + 1) / 2
    return z.ravel(), ((high - low) * _WEIGHTS * np.exp(-(z**2) / 2) / np.sqrt(8 * np.pi)).ravel()


def extreme_correlation(first: Variable, second: Variable, sign: float) -> float:
    """The greatest correlation of the two scores for sign +1, and the least for −1."""
    z, masses = monotone_coupling(first, second, sign)
    a, b = first.score(first.at_level(z)), second.score(second.at_level(sign * z))
    if np.allclose(a, sign * b, rtol=1e-9, atol=1e-9):  # exact, however much variance the far tails hold
        return sign
    return float(np.clip(masses @ (a * b), -1, 1))
