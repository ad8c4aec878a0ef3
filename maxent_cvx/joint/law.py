"""What every kind of distribution computes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import TINY
from maxent_cvx.errors import ModelError
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.piecewise import interval_of
from maxent_cvx.joint.variables import Variable, quietly

SAMPLED_MEAN = 1 << 19  # draws
KEPT = 1 << 24  # numbers in the rows that stand for a law of many variables
_RANKED = 1 << 17


@dataclass(frozen=True, eq=False)
class Law(ABC):
    """The law of a group's `shown` places, where some others are `given` and the rest are integrated out.

    Points are the rows of an array, and have been checked. What a subclass leaves is found from draws.
    """

    group: Group
    shown: tuple[int, ...]
    given: Mapping[int, float] = field(default_factory=dict, kw_only=True)

    @property
    def members(self) -> list[int]:
        return [self.group.members[k] for k in self.shown]

    @property
    def variables(self) -> list[Variable]:
        return [self.group.variables[k] for k in self.shown]

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Floats: ...

    def marginal(self, places: Sequence[int]) -> Law:
        return replace(self, shown=tuple(places))

    def conditional(self, seen: Mapping[int, float]) -> Law:
        law = replace(self, given={**self.given, **seen}, shown=tuple(k for k in self.shown if k not in seen))
        if law._log_evidence == -np.inf:
            raise ModelError("The density is 0 at these values. Condition on values that can occur together.")
        return law

    def logpdf(self, points: Floats) -> Floats:
        raise ModelError(
            "This distribution is known through its draws, so it has no normalised density. For a probability, "
            "use cdf(), or expect() with a function that is true for the event."
        )

    def cdf(self, points: Floats) -> Floats:
        return np.array([self._average((self._draws <= x[:, None]).all(axis=0)) for x in points])

    def quantile(self, levels: Floats) -> Floats:
        """Of a law of one variable."""
        return np.asarray(np.quantile(self._draws[0], levels, method="inverted_cdf", weights=self._weights))

    def mean(self) -> Floats:
        return np.asarray(self._draws.mean(axis=1))

    def cov(self, ranked: bool) -> Floats:
        """Of the values, or of their mid-ranks on any scale."""
        from scipy.stats import rankdata

        return np.atleast_2d(np.cov(rankdata(self._draws[:, :_RANKED], axis=1) if ranked else self._draws))

    def expect(self, function: Callable[..., Floats]) -> float:
        """The function takes an array for each variable."""
        return self._average(function(*self._draws))

    def ratio(self, x: Floats, y: Floats) -> Floats:
        """The density of a law of two variables over the product of their marginals, on a grid.

        This one is a histogram, which is smoothed where its bins are many.
        """
        from scipy.ndimage import gaussian_filter

        bins = [(z + np.append(z[0], z[:-1])) / 2 for z in (x, y)]
        counts = np.zeros((len(x), len(y)))
        np.add.at(
            counts, tuple(map(interval_of, bins, self._draws)), 1 if self._weights is None else self._weights
        )
        counts = gaussian_filter(counts, np.array(counts.shape) // 40)
        return np.asarray(counts * counts.sum() / np.maximum(np.outer(counts.sum(1), counts.sum(0)), TINY))

    @cached_property
    def _log_evidence(self) -> float:
        """−∞ if the given values cannot occur together."""
        return 0.0

    @cached_property
    def _draws(self) -> Floats:
        return self.sample(SAMPLED_MEAN, np.random.default_rng(0)).T

    @cached_property
    def _weights(self) -> Floats | None:
        """Of the draws, if they are not equally likely."""
        return None

    def _average(self, values: Floats) -> float:
        return float(np.average(values, weights=self._weights))


def correlation_of(covariance: Floats) -> Floats:
    """NaN for a variable that is constant, or has no finite variance."""
    spread = np.sqrt(covariance.diagonal())
    return quietly(lambda: np.clip(covariance / np.outer(spread, spread), -1, 1))
