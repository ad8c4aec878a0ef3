"""The product of independent distributions that were found by different routes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.distribution import Law
from maxent_cvx.joint.integration import sampled_mean


def product_of(parts: Iterable[tuple[Sequence[int], Law]]) -> Law:
    """Each part has the positions of its variables in the whole."""
    places, laws = zip(*((list(own), law) for own, law in parts if own), strict=True)
    if len(laws) > 1:
        return Independent(places, laws)
    only: Law = laws[0]
    return only if places[0] == sorted(places[0]) else only.marginal(np.argsort(places[0]).tolist())


@dataclass(frozen=True, eq=False)
class Independent:
    places: tuple[list[int], ...]
    laws: tuple[Law, ...]

    def logpdf(self, points: Floats) -> Floats:
        return np.asarray(np.sum([law.logpdf(points[:, own]) for own, law in self._parts], axis=0))

    def cdf(self, points: Floats) -> Floats:
        return np.asarray(np.prod([law.cdf(points[:, own]) for own, law in self._parts], axis=0))

    def quantile(self, levels: Floats) -> Floats:
        raise AssertionError("One variable is never a product.")

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return np.hstack([law.sample(count, rng) for law in self.laws])[:, self._order]

    def mean(self) -> Floats:
        return np.concatenate([law.mean() for law in self.laws])[self._order]

    def cov(self) -> Floats:
        return self._blocks(law.cov() for law in self.laws)

    def rank_corr(self) -> Floats:
        return self._blocks(law.rank_corr() for law in self.laws)

    def expect(self, function: Callable[..., Floats]) -> float:
        return sampled_mean(function, self.sample)

    def ratio(self, x: Floats, y: Floats) -> Floats:
        return np.ones((len(x), len(y)))

    def marginal(self, kept: Sequence[int]) -> Law:
        parts = [([v for v in own if v in kept], own, law) for own, law in self._parts]
        return product_of(
            ([kept.index(v) for v in left], law.marginal([own.index(v) for v in left]))
            for left, own, law in parts
            if left
        )

    def conditional(self, given: Mapping[int, float]) -> Law:
        rest, parts = [v for v in range(len(self._order)) if v not in given], []
        for own, law in self._parts:
            seen = {k: given[v] for k, v in enumerate(own) if v in given}
            left = [rest.index(v) for v in own if v not in given]
            parts.append((left, law.conditional(seen) if seen and left else law))
        return product_of(parts)

    def _blocks(self, matrices: Iterable[Floats]) -> Floats:
        return np.asarray(block_diag(*matrices)[np.ix_(self._order, self._order)])

    @property
    def _parts(self) -> Iterable[tuple[list[int], Law]]:
        return zip(self.places, self.laws, strict=True)

    @property
    def _order(self) -> list[int]:
        return list(np.argsort(np.concatenate(self.places)))
