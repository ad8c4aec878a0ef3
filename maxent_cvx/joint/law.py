"""What every kind of distribution computes, and the product of independent ones."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ModelError
from maxent_cvx.joint.marginals import quietly

SAMPLED_MEAN = 1 << 19  # draws
_RANKED = 1 << 17


class Law(ABC):
    """Points are the rows of an array, and have been checked. What a subclass leaves is found from draws."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def marginal(self, kept: Sequence[int]) -> Law: ...

    @abstractmethod
    def conditional(self, given: Mapping[int, float]) -> Law: ...

    def logpdf(self, points: Floats) -> Floats:
        raise ModelError(
            "This distribution is known through its draws, so it has no normalised density. For a probability, "
            "use cdf(), or expect() with a function that is true for the event."
        )

    def cdf(self, points: Floats) -> Floats:
        return np.array([(self._draws <= x[:, None]).all(axis=0).mean() for x in points])

    def quantile(self, levels: Floats) -> Floats:
        """Of a law of one variable."""
        return np.asarray(np.quantile(self._draws[0], levels, method="inverted_cdf"))

    def mean(self) -> Floats:
        return np.asarray(self._draws.mean(axis=1))

    def cov(self, ranked: bool) -> Floats:
        """Of the values, or of their mid-ranks on any scale."""
        from scipy.stats import rankdata

        return np.atleast_2d(np.cov(rankdata(self._draws[:, :_RANKED], axis=1) if ranked else self._draws))

    def expect(self, function: Callable[..., Floats]) -> float:
        """The function takes an array for each variable."""
        return float(function(*self._draws).mean())

    def ratio(self, x: Floats, y: Floats) -> Floats:
        """The density of a law of two variables over the product of their marginals, on a grid."""
        both = self.logpdf(np.column_stack([x.repeat(len(y)), np.tile(y, len(x))])).reshape(len(x), len(y))
        first, second = (self.marginal([k]).logpdf(z[:, None]) for k, z in enumerate((x, y)))
        return np.nan_to_num(quietly(lambda: np.exp(both - first[:, None] - second)))

    @cached_property
    def _draws(self) -> Floats:
        return self.sample(SAMPLED_MEAN, np.random.default_rng(0)).T


@dataclass(frozen=True, eq=False, kw_only=True)
class LawView(Law):
    """A law of the `shown` variables among more, of which some are `given` and the rest are integrated out."""

    shown: tuple[int, ...]
    given: Mapping[int, float] = field(default_factory=dict)

    def marginal(self, kept: Sequence[int]) -> Self:
        return replace(self, shown=tuple(self.shown[k] for k in kept))

    def conditional(self, given: Mapping[int, float]) -> Self:
        seen = {**self.given, **{self.shown[k]: x for k, x in given.items()}}
        return replace(self, given=seen, shown=tuple(v for v in self.shown if v not in seen))


def product_of(parts: Iterable[tuple[Sequence[int], Law]]) -> Law:
    """Each part has the positions of its variables in the whole."""
    kept = [(list(own), law) for own, law in parts if own]
    if len(kept) > 1:
        return Independent(kept, np.argsort([v for own, _ in kept for v in own]).tolist())
    [(own, law)] = kept
    return law if own == sorted(own) else law.marginal(np.argsort(own).tolist())


@dataclass(frozen=True, eq=False)
class Independent(Law):
    """Distributions that were found by different routes. `order` sorts their variables, laid end to end."""

    parts: list[tuple[list[int], Law]]
    order: list[int]

    def logpdf(self, points: Floats) -> Floats:
        return np.asarray(np.sum([law.logpdf(points[:, own]) for own, law in self.parts], axis=0))

    def cdf(self, points: Floats) -> Floats:
        return np.asarray(np.prod([law.cdf(points[:, own]) for own, law in self.parts], axis=0))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return np.hstack([law.sample(count, rng) for _, law in self.parts])[:, self.order]

    def mean(self) -> Floats:
        return np.concatenate([law.mean() for _, law in self.parts])[self.order]

    def cov(self, ranked: bool) -> Floats:
        return np.asarray(block_diag(*(law.cov(ranked) for _, law in self.parts)))[self.order][:, self.order]

    def marginal(self, kept: Sequence[int]) -> Law:
        return product_of(
            ([kept.index(v) for v in left], law.marginal([own.index(v) for v in left]))
            for own, law in self.parts
            if (left := [v for v in own if v in kept])
        )

    def conditional(self, given: Mapping[int, float]) -> Law:
        rest, parts = [v for v in range(len(self.order)) if v not in given], []
        for own, law in self.parts:
            seen = {k: given[v] for k, v in enumerate(own) if v in given}
            left = [rest.index(v) for v in own if v not in given]
            parts.append((left, law.conditional(seen) if seen and left else law))
        return product_of(parts)


def correlation_of(covariance: Floats) -> Floats:
    """NaN for a variable that is constant, or has no finite variance."""
    spread = np.sqrt(covariance.diagonal())
    return quietly(lambda: np.clip(covariance / np.outer(spread, spread), -1, 1))
