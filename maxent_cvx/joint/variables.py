"""A marginal with the coordinate t along which it is integrated, and the score that is correlated."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.marginals import Continuous, Discrete, Marginal, normal_mass, quietly
from maxent_cvx.joint.piecewise import interval_of

Scale = Literal["value", "rank", "normal"]
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)


@dataclass(frozen=True, eq=False)
class Variable:
    """t is the standardised value, the standardised mid-rank, or the normal score of a continuous value.

    The last correlates ranks too. It serves functions of the value, which are singular in the rank.
    """

    marginal: Marginal
    scale: Scale

    @property
    def discrete(self) -> bool:
        return isinstance(self.marginal, Discrete)

    @property
    def unit(self) -> float:
        """The standard deviation of what is correlated."""
        variance = self.marginal.variance if self.scale == "value" else self.marginal.rank_variance
        return float(np.sqrt(variance)) or 1.0

    def at(self, position: Floats) -> Floats:
        """The coordinate at positions."""
        if self.scale == "value":
            return (self.marginal.value_at(position) - self.marginal.mean) / self.unit
        return position if self.scale == "normal" else (self.marginal.rank_at(position) - 0.5) / self.unit

    def at_level(self, z: Floats) -> Floats:
        """The coordinate at the quantiles Φ(z)."""
        return self.at(self.marginal.position_at(z))

    def quantile(self, z: Floats) -> Floats:
        """The value at the level Φ(z)."""
        return self.marginal.value_at(self.marginal.position_at(z))

    def coordinate(self, x: Floats) -> Floats:
        marginal = self.marginal
        if isinstance(marginal, Discrete):
            return self.at(interval_of(marginal.values, x).astype(float))
        if self.scale == "value":
            return (x - marginal.mean) / self.unit
        if self.scale == "rank":
            return (quietly(marginal.cdf, x) - 0.5) / self.unit
        return marginal.position_after(x)

    def score(self, t: Floats) -> Floats:
        return (np.asarray(ndtr(t)) - 0.5) / self.unit if self.scale == "normal" else t

    def value(self, t: Floats) -> Floats:
        """The value at a coordinate that `for_functions` chose."""
        marginal = self.marginal
        if isinstance(marginal, Discrete):
            atoms = self.at(np.arange(*marginal.span))
            return np.asarray(np.interp(t, atoms, marginal.values))  # a Gauss node lies between values
        if self.scale == "normal":
            return marginal.value_at(t)
        return np.asarray(np.clip(marginal.mean + self.unit * t, *marginal.value_at(np.array(marginal.span))))

    def taken_from(self, other: Variable, t: Floats) -> Floats:
        """The coordinate at those of `other`, which is this variable or its `for_functions`."""
        return t if other.scale == self.scale else other.score(t)

    def for_functions(self) -> Variable:
        """The same variable, on a coordinate in which its value is smooth."""
        smooth = self.scale != "rank" or not isinstance(self.marginal, Continuous)
        return self if smooth else Variable(self.marginal, "normal")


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
