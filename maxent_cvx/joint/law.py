"""What a distribution must be able to compute. Points are the rows of an array, and have been checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.moments import Function


class Law(Protocol):
    def logpdf(self, points: Floats) -> Floats: ...

    def cdf(self, points: Floats) -> Floats: ...

    def quantile(self, levels: Floats) -> Floats:
        """Of a law of one variable."""

    def sample(self, count: int, rng: np.random.Generator) -> Floats: ...

    def mean(self) -> Floats: ...

    def cov(self) -> Floats: ...

    def rank_corr(self) -> Floats: ...

    def expect(self, function: Function) -> float: ...

    def ratio(self, x: Floats, y: Floats) -> Floats:
        """The density of a law of two variables over the product of their marginals, on a grid."""

    def marginal(self, kept: Sequence[int]) -> Law: ...

    def conditional(self, given: Mapping[int, float]) -> Law: ...
