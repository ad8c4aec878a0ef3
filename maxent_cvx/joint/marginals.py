"""One variable's distribution, as a continuous or a discrete measure.

A *position* says where in a marginal a value lies: it is the normal score z = Φ⁻¹(F(x)) of a continuous
value, which keeps its precision in both tails, and the index of a discrete one.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import ModelError
from maxent_cvx.joint.piecewise import interpolant, interval_of

_MAX_REACH = 36.0
_MAX_PIECES = 4000
_LEGENDRE = np.polynomial.legendre.leggauss(12)


def quietly(method: Callable[..., Any], *arguments: Any) -> Floats:
    """Call a SciPy method far in a tail, where it warns of results that the caller then checks."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return np.asarray(method(*arguments), dtype=float)


def normal_mass(low: Floats, high: Floats) -> Floats:
    """Φ(high) − Φ(low), accurate in both tails."""
    return np.asarray(np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low)))


def normal_score(below: Floats, above: Floats) -> Floats:
    """The z that has these probabilities on its two sides."""
    return np.asarray(np.where(below < above, 1.0, -1.0) * np.asarray(ndtri(np.minimum(below, above))))


def normal_between(low: Floats, high: Floats, share: Floats, which: Any = ...) -> Floats:
    """The point that has `share` of the normal mass of each chosen interval on its outer side."""
    sign = np.where(low > 0, -1.0, 1.0)
    start, mass = ndtr(np.minimum(sign * low, sign * high)), normal_mass(low, high)
    return np.asarray(sign[which] * np.asarray(ndtri(start[which] + share * mass[which])))


@dataclass(frozen=True, eq=False)
class Continuous:
    """A distribution with a density."""

    source: Any
    mean: float
    variance: float
    logpdf: Callable[[Floats], Floats]
    cdf: Callable[[Floats], Floats]
    sf: Callable[[Floats], Floats]
    ppf: Callable[[Floats], Floats]
    isf: Callable[[Floats], Floats]

    rank_variance = 1 / 12

    @cached_property
    def span(self) -> tuple[float, float]:
        """The first and last positions."""
        return -self._reach(-1), self._reach(1)

    @property
    def has_third_moment(self) -> bool:
        """Whether |x|³ × tail probability is still falling, far out in each tail."""
        near, far = (np.abs(self.value_at(np.array(self.span) * share) - self.mean) for share in (0.8, 1))
        drop = ndtr(-np.abs(self.span)) / ndtr(-0.8 * np.abs(self.span))
        return bool(((far / near) ** 3 * drop < 0.9).all())

    @cached_property
    def is_normal(self) -> bool:
        if not 0 < self.variance < np.inf or np.isfinite(self.source.support()).any():
            return False
        z = np.linspace(-9, 9, 37)
        normal = -(z**2 + np.log(2 * np.pi * self.variance)) / 2
        actual = quietly(self.logpdf, self.mean + np.sqrt(self.variance) * z)
        return bool(np.allclose(actual, normal, rtol=1e-9, atol=1e-9))

    @property
    def breaks(self) -> Floats:
        """The normal scores between which the quantile function is smooth."""
        return np.asarray(self._quantiles.x)

    def value_at(self, position: Floats) -> Floats:
        return np.asarray(np.clip(self._quantiles(self.position_at(position)), *self._extremes))

    def rank_at(self, position: Floats) -> Floats:
        return np.asarray(ndtr(position))

    def position_at(self, z: Floats) -> Floats:
        return np.clip(z, *self.span)

    def position_after(self, x: Floats) -> Floats:
        """The position below which lie the values up to x."""
        return self.position_at(self.levels(x)[1])

    def levels(self, x: Floats) -> Floats:
        """The least and the greatest normal score of each value, which here are the same."""
        z = normal_score(quietly(self.cdf, x), quietly(self.sf, x))
        return np.clip([z, z], -_MAX_REACH, _MAX_REACH)

    def mass(self, low: Floats, high: Floats) -> Floats:
        return normal_mass(low, high)

    def measure(self, low: float, high: Floats, count: int) -> tuple[Floats, Floats]:
        """Over `count` positions and masses that integrate from low to each high, to rounding error."""
        top = high.max()
        inner = self.breaks[(self.breaks > low) & (self.breaks < top)]
        edges = np.union1d(inner, np.linspace(low, top, 2 + count // 3))
        edges = np.minimum(edges, high[..., None])[..., None]
        half = np.diff(edges, axis=-2) / 2
        z = edges[..., :-1, :] + half * (_LEGENDRE[0] + 1)
        masses = half * _LEGENDRE[1] * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        return z.reshape(*high.shape, -1), masses.reshape(*high.shape, -1)

    def draw(self, edges: Floats, which: Ints, share: Floats) -> Floats:
        """Positions within the chosen intervals, from uniform numbers."""
        return normal_between(edges[:-1], edges[1:], share, which)

    @cached_property
    def _extremes(self) -> Floats:
        """Just inside the support, since a density may be infinite at its ends."""
        ends = np.asarray(self.source.support(), dtype=float)
        return np.asarray(np.nextafter(ends, ends[::-1]))

    def _exact_quantile(self, z: Floats) -> Floats:
        sides = [lambda z: quietly(self.ppf, ndtr(z)), lambda z: quietly(self.isf, ndtr(-z))]
        return np.piecewise(z, [z <= 0], sides)

    def _reach(self, side: int) -> float:
        """How far out a tail still holds variance, or else how far SciPy can compute its quantiles."""
        reach = 4.5
        while reach < _MAX_REACH:
            z = reach + np.arange(8) / 2
            x = side * (self._exact_quantile(side * z) - (self.mean if np.isfinite(self.mean) else 0))
            x[~(np.abs(x) < 1e14 * np.sqrt(self.variance))] = np.nan  # a Gauss rule loses its digits
            sound = np.diff(x) >= -1e-9 * np.abs(x[1:])
            if not sound.all():
                return float(z[sound.argmin()])
            reach = float(z[-1])
            if not x[-1] ** 2 * ndtr(-reach) > 1e-12 * self.variance:
                break
        return reach

    @cached_property
    def _quantiles(self) -> Any:
        """The quantile function of z, on pieces that are halved until kinks and gaps do not matter."""

        def finite(z: Floats) -> Floats:
            values = self._exact_quantile(z)
            if not np.isfinite(values).all():
                raise ModelError(
                    "A marginal's quantile function gives a value that is not finite. Check its parameters."
                )
            return values

        def allowed(low: Floats, high: Floats, values: Floats) -> Floats:
            return np.asarray(1e-10 * np.ptp(values, axis=1) / normal_mass(low, high) + 1e-300)

        edges = np.arange(self.span[0], self.span[1] + 0.25, 0.5)
        return interpolant(finite, edges[:-1], edges[1:], allowed, _MAX_PIECES)


@dataclass(frozen=True, eq=False)
class Discrete:
    """A distribution on increasing `values`. Those of an endless one stop where the rest is negligible."""

    source: Any
    mean: float
    variance: float
    values: Floats
    masses: Floats
    logpmf: Callable[[Floats], Floats] | None = None  # for an endless one

    is_normal = False
    has_third_moment = True

    @property
    def span(self) -> tuple[float, float]:
        return 0.0, float(len(self.values))

    @cached_property
    def breaks(self) -> Floats:
        """The normal scores at which the value steps."""
        below = np.append(0, self.masses.cumsum())
        above = np.append(self.masses[::-1].cumsum()[::-1], 0)
        return np.maximum.accumulate(np.clip(normal_score(below, above), -_MAX_REACH, _MAX_REACH))

    @cached_property
    def rank_variance(self) -> float:
        return float(self.masses @ (self._mid_ranks - 0.5) ** 2)

    def logpdf(self, x: Floats) -> Floats:
        if self.logpmf:
            return self.logpmf(x)
        index = interval_of(self.values, x)
        return np.where(self.values[index] == x, np.log(self.masses)[index], -np.inf)

    def value_at(self, position: Floats) -> Floats:
        return np.asarray(self.values.take(position.astype(np.intp), mode="clip"))

    def rank_at(self, position: Floats) -> Floats:
        return np.asarray(self._mid_ranks.take(position.astype(np.intp), mode="clip"))

    def position_at(self, z: Floats) -> Floats:
        return interval_of(self.breaks[:-1], z).astype(float)

    def position_after(self, x: Floats) -> Floats:
        return np.searchsorted(self.values, x, side="right").astype(float)

    def levels(self, x: Floats) -> Floats:
        return self.breaks.take([np.searchsorted(self.values, x, side) for side in ("left", "right")])

    def mass(self, low: Floats, high: Floats) -> Floats:
        """Of consecutive intervals."""
        return np.add.reduceat(self.masses[: int(high[-1])], low.astype(np.intp))

    def measure(self, low: float, high: Floats, count: int) -> tuple[Floats, Floats]:
        positions = np.arange(low, max(high.max(), low + 1))
        masses = np.where(positions < high[..., None], self.masses[positions.astype(np.intp)], 0.0)
        return np.broadcast_to(positions, masses.shape), masses

    def draw(self, edges: Floats, which: Ints, share: Floats) -> Floats:
        first, last = edges[:-1].take(which), edges[1:].take(which) - 1
        if (np.diff(edges) == 1).all():
            return first
        levels = self.breaks[edges.astype(np.intp)]
        return np.clip(self.position_at(normal_between(levels[:-1], levels[1:], share, which)), first, last)

    @cached_property
    def _mid_ranks(self) -> Floats:
        return np.asarray(self.masses.cumsum() - self.masses / 2)


Marginal: TypeAlias = Continuous | Discrete
