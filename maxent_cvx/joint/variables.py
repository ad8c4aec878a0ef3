"""One variable: its marginal, the coordinate along which it is integrated, and the score that is correlated.

A *position* says where in a marginal a value lies: it is the normal score z = Φ⁻¹(F(x)) of a continuous
value, which keeps its precision in both tails, and the index of a discrete one.

The *coordinate* t depends on the scale. It is the standardised value, the standardised mid-rank, or the normal
score of a continuous value. The last correlates ranks too. It serves functions of the value, which are singular
in the rank.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, ndtri

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import ModelError
from maxent_cvx.joint.piecewise import interpolant, interval_of

Scale = Literal["value", "rank", "normal"]
_MAX_REACH = 36.0
_MAX_PIECES = 4000
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_NEWER_NAMES = {"var": "variance", "sf": "ccdf", "ppf": "icdf", "isf": "iccdf"}


def quietly(method: Callable[..., Any], *arguments: Any) -> Floats:
    """Without warnings, for results that the caller then checks."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return np.asarray(method(*arguments), dtype=float)


def ask(source: Any, method: str, *arguments: Any) -> Floats:
    """Call a distribution of either of SciPy's two families, perhaps far in a tail."""
    name = _NEWER_NAMES.get(method, method) if hasattr(source, "icdf") else method
    return quietly(getattr(source, name), *arguments)


def normal_mass(low: Floats, high: Floats) -> Floats:
    """Φ(high) − Φ(low), accurate in both tails."""
    return np.asarray(np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low)))


def normal_score(below: Floats, above: Floats) -> Floats:
    """The z that has these probabilities on its two sides."""
    return np.asarray(np.where(below < above, 1.0, -1.0) * np.asarray(ndtri(np.minimum(below, above))))


def normal_between(low: Floats, high: Floats, share: Floats, which: Any = ...) -> Floats:
    """The point that has `share` of the normal mass of each chosen interval on its outer side."""
    sign = np.where(low > 0, -1.0, 1.0)
    start = ndtr(np.minimum(sign * low, sign * high))
    mass = normal_mass(low, high)
    return np.asarray(sign[which] * np.asarray(ndtri(start[which] + share * mass[which])))


def _normal_rule(edges: Floats) -> tuple[Floats, Floats]:
    """Normal scores and their masses, for the intervals between the edges on the last axis."""
    half, shape = np.diff(edges)[..., None] / 2, (*edges.shape[:-1], -1)
    z = edges[..., :-1, None] + half * (_NODES + 1)
    return z.reshape(shape), (half * _WEIGHTS * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)).reshape(shape)


@dataclass(eq=False)
class Variable:
    """A variable with a density. `Discrete` replaces what depends on that."""

    source: Any
    mean: float
    variance: float
    support: Floats
    scale: Scale = "value"

    discrete = False

    def __str__(self) -> str:
        """The marginal in a few words, as 'gamma(2, scale=3)'."""
        source = self.source
        if source is None:
            return f"{self.span[1]:,.0f} distinct values"
        if not hasattr(source, "dist"):
            return str(getattr(source, "name", None) or source)
        words = [*map(str, source.args), *(f"{key}={value}" for key, value in source.kwds.items())]
        return f"{source.dist.name}({', '.join(words)})"

    def on(self, scale: Scale) -> Variable:
        """A copy, which keeps what has been worked out."""
        other = copy(self)
        other.scale = scale
        return other

    def for_functions(self) -> Variable:
        """The same variable, on a coordinate in which its value is smooth."""
        return self.on("normal") if self.scale == "rank" and not self.discrete else self

    @property
    def unit(self) -> float:
        """The standard deviation of what is correlated."""
        return float(np.sqrt(self.variance if self.scale == "value" else self.rank_variance)) or 1.0

    def at(self, position: Floats, value: Floats | None = None) -> Floats:
        """The coordinate at positions. Their values save work, if they are known."""
        if self.scale == "value":
            return ((self.value_at(position) if value is None else value) - self.mean) / self.unit
        return position if self.scale == "normal" else (self.rank_at(position) - 0.5) / self.unit

    def score(self, t: Floats) -> Floats:
        return (np.asarray(ndtr(t)) - 0.5) / self.unit if self.scale == "normal" else t

    def at_level(self, z: Floats) -> Floats:
        """The coordinate at the quantiles Φ(z)."""
        return self.at(self.position_at(z))

    def quantile(self, z: Floats) -> Floats:
        """The value at the level Φ(z)."""
        return self.value_at(self.position_at(z))

    def coordinate(self, x: Floats) -> Floats:
        if self.scale == "value":
            return (x - self.mean) / self.unit
        if self.scale == "rank":
            return (ask(self.source, "cdf", x) - 0.5) / self.unit
        return self.position_after(x)

    def value(self, t: Floats) -> Floats:
        """The value at a coordinate that `for_functions` chose."""
        if self.scale == "normal":
            return self.value_at(t)
        return np.asarray(np.clip(self.mean + self.unit * t, *self.value_at(np.array(self.span))))

    def logpdf(self, x: Floats) -> Floats:
        return ask(self.source, "logpdf", x)

    @property
    def rank_variance(self) -> float:
        return 1 / 12

    @cached_property
    def is_normal(self) -> bool:
        if self.discrete or not 0 < self.variance < np.inf or np.isfinite(self.support).any():
            return False
        x = self.mean + np.sqrt(self.variance) * np.linspace(-9, 9, 37)
        normal = -((x - self.mean) ** 2 / self.variance + np.log(2 * np.pi * self.variance)) / 2
        return np.allclose(self.logpdf(x), normal, rtol=1e-9, atol=1e-9)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The first and last positions."""
        return -self._reach(-1), self._reach(1)

    @cached_property
    def breaks(self) -> Floats:
        """The normal scores between which the quantile function is smooth."""
        return np.asarray(self._quantiles.x)

    def value_at(self, position: Floats) -> Floats:
        """Just inside the support, since a density may be infinite at its ends."""
        inside = np.nextafter(self.support, self.support[::-1])
        return np.asarray(self._quantiles(self.position_at(position)).clip(*inside))

    def rank_at(self, position: Floats) -> Floats:
        return np.asarray(ndtr(position))

    def position_at(self, z: Floats) -> Floats:
        return np.asarray(z).clip(*self.span)

    def position_after(self, x: Floats) -> Floats:
        """The position below which lie the values up to x."""
        return self.position_at(self.levels(x)[1])

    def levels(self, x: Floats) -> Floats:
        """The least and the greatest normal score of each value, which here are the same."""
        z = normal_score(ask(self.source, "cdf", x), ask(self.source, "sf", x))
        return np.clip([z, z], -_MAX_REACH, _MAX_REACH)

    def mass(self, low: Floats, high: Floats) -> Floats:
        return normal_mass(low, high)

    def measure(self, low: float, high: Floats, count: int) -> tuple[Floats, Floats]:
        """Over `count` positions and masses that integrate from low to each high, to rounding error."""
        top = high.max()
        inner = self.breaks[(self.breaks > low) & (self.breaks < top)]
        edges = np.union1d(inner, np.linspace(low, top, 2 + count // 3))
        return _normal_rule(np.minimum(edges, high[..., None]))

    def draw(self, edges: Floats, which: Ints, share: Floats) -> Floats:
        """Positions within the chosen intervals, from uniform numbers."""
        return normal_between(edges[:-1], edges[1:], share, which)

    def _exact_quantile(self, z: Floats) -> Floats:
        sides = [lambda z: ask(self.source, "ppf", ndtr(z)), lambda z: ask(self.source, "isf", ndtr(-z))]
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


@dataclass(eq=False, kw_only=True)
class Discrete(Variable):
    """A variable with increasing `values`. Those of an endless one stop where the rest is negligible.

    It has no `source` if its values were listed or observed.
    """

    values: Floats
    masses: Floats

    discrete = True

    def coordinate(self, x: Floats) -> Floats:
        return self.at(interval_of(self.values, x).astype(float))

    def value(self, t: Floats) -> Floats:
        """A Gauss node lies between values."""
        return np.asarray(np.interp(t, self.at(np.arange(*self.span)), self.values))

    @cached_property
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
        if self.source is not None:
            return ask(self.source, "logpmf", x)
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


def monotone_coupling(first: Variable, second: Variable, sign: float) -> tuple[Floats, Floats]:
    """Normal scores z and their masses, for the coupling of first's quantile at z with second's at sign·z."""
    edges = np.union1d(first.breaks, sign * second.breaks)
    if not (first.discrete and second.discrete):
        return _normal_rule(edges)
    low, high = edges[:-1], edges[1:]
    masses = normal_mass(low, high)
    real = masses > 1e-14 * ndtr(-np.abs(low))  # steps that coincide leave slivers of rounding error
    return ((low + high) / 2)[real], masses[real]


def extreme_correlation(first: Variable, second: Variable, sign: float) -> float:
    """The greatest correlation of the two scores for sign +1, and the least for −1."""
    z, masses = monotone_coupling(first, second, sign)
    a, b = first.score(first.at_level(z)), second.score(second.at_level(sign * z))
    if np.allclose(a, sign * b, rtol=1e-9, atol=1e-9):  # exact, however much variance the far tails hold
        return sign
    return float(np.clip(masses @ (a * b), -1, 1))
