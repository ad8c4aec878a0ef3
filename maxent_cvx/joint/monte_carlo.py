"""Distributions that are known through their draws."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ConvergenceError, ModelError
from maxent_cvx.joint.distribution import Law
from maxent_cvx.joint.factor_graph import FactorGraph, correlation_of
from maxent_cvx.joint.integration import SAMPLED_MEAN
from maxent_cvx.joint.knowledge import PEARSON
from maxent_cvx.joint.piecewise import interval_of
from maxent_cvx.joint.swaps import BLOCK, Strata, SwapChain

_BATCH = 1 << 17  # rows drawn or ranked at a time
_FRESHENING = 32  # sweeps between the kept rows and a draw
_NEIGHBOURS = 1 << 15  # rows of a conditional distribution


@dataclass(frozen=True, eq=False, kw_only=True)
class MonteCarlo:
    """The part of a `Law` that follows from a fixed set of its points. A subclass draws and conditions."""

    shown: tuple[int, ...]
    given: Mapping[int, float] = field(default_factory=dict)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        raise NotImplementedError

    def logpdf(self, points: Floats) -> Floats:
        raise ModelError(
            "This distribution is known through its draws, so it has no normalised density. For a probability, "
            "use cdf(), or expect() with a function that is true for the event."
        )

    def cdf(self, points: Floats) -> Floats:
        return np.array([(self._columns <= x[:, None]).all(axis=0).mean() for x in points])

    def quantile(self, levels: Floats) -> Floats:
        return np.asarray(np.quantile(self._columns[0], levels, method="inverted_cdf"))

    def mean(self) -> Floats:
        return np.asarray(self._columns.mean(axis=1))

    def cov(self) -> Floats:
        return np.atleast_2d(np.cov(self._columns))

    def rank_corr(self) -> Floats:
        from scipy.stats import rankdata

        return correlation_of(np.atleast_2d(np.cov(rankdata(self._columns[:, :_BATCH], axis=1))))

    def expect(self, function: Callable[..., Floats]) -> float:
        return float(function(*self._columns).mean())

    def ratio(self, x: Floats, y: Floats) -> Floats:
        """A histogram, which is smoothed where its bins are many."""
        from scipy.ndimage import gaussian_filter

        bins = [(z + np.append(z[0], z[:-1])) / 2 for z in (x, y)]
        counts = np.zeros((len(x), len(y)))
        np.add.at(counts, tuple(map(interval_of, bins, self._columns)), 1)
        counts = gaussian_filter(counts, np.array(counts.shape) // 40)
        return np.asarray(counts * counts.sum() / np.maximum(np.outer(counts.sum(1), counts.sum(0)), 1))

    def marginal(self, kept: Sequence[int]) -> Self:
        return replace(self, shown=tuple(self.shown[k] for k in kept))

    @cached_property
    def _columns(self) -> Floats:
        return self.sample(SAMPLED_MEAN, np.random.default_rng(0)).T


@dataclass(frozen=True, eq=False)
class SampledLaw(MonteCarlo):
    """`rows` were kept from the chain that found λ, and `correlation` is what that chain measured."""

    strata: Strata
    rows: Any
    multipliers: Floats
    moment_multipliers: Floats
    correlation: Floats
    whole: SampledLaw | None = None  # what this is a conditional distribution of

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Kept rows, shuffled by the chain, with each value then drawn within its stratum."""
        samples, strata = np.empty((count, len(self.shown))), len((self.whole or self).strata)
        for batch in np.split(samples, range(_BATCH, count, _BATCH)):
            size = len(batch) + -len(batch) % (2 * BLOCK) if len(batch) > BLOCK else 2 * len(batch) + 2
            chain = SwapChain(self.strata, self.rows[:, rng.integers(self.rows.shape[1], size=size)], rng)
            for _ in range(_FRESHENING):
                chain.sweep(self.multipliers, self.moment_multipliers)
            rows, together = chain.rows[:, : len(batch)], rng.random(len(batch))
            for column, k in enumerate(self.shown):
                depth = np.minimum(rows[k], strata - 1 - rows[k])  # the outermost values rise together
                z = ndtri((depth + 1 - np.where(depth, rng.random(len(batch)), together)) / strata)
                batch[:, column] = self.strata.group.variables[k].quantile(np.where(depth < rows[k], -z, z))
        return samples

    def mean(self) -> Floats:
        return super().mean() if self.given else self._alone.mean()

    def cov(self) -> Floats:
        if self.given:
            return super().cov()
        variances = np.array([self.strata.group.variables[k].marginal.variance for k in self.shown])
        spread = np.sqrt(np.where(np.isinf(variances), np.nan, variances))
        pearson = self.strata.group.knowledge.kind in PEARSON
        matrix = (self._measured if pearson else correlation_of(super().cov())) * np.outer(spread, spread)
        np.fill_diagonal(matrix, variances)
        return np.asarray(matrix)

    def rank_corr(self) -> Floats:
        ranked = self.strata.group.knowledge.kind == "rank_correlation" and not self.given
        return self._measured if ranked else super().rank_corr()

    def marginal(self, kept: Sequence[int]) -> Any:
        part = super().marginal(kept)
        return part._alone if len(kept) == 1 and not self.given else part

    def conditional(self, given: Mapping[int, float]) -> Law:
        """The kept rows nearest to the given values take those values, and trade their other columns.

        A quarter start from farther rows. How far those still differ shows how much the others owe to their start.
        """
        whole, rng = self.whole or self, np.random.default_rng(0)
        seen = {**self.given, **{self.shown[k]: x for k, x in given.items()}}
        strata, near = whole.strata.with_one_more(seen), _NEIGHBOURS * 3 // 4
        free = [k for k in range(len(strata.scores)) if k not in seen]
        offsets = np.array([strata.scores[k, whole.rows[k]] - strata.scores[k, -1] for k in seen])
        distances = np.linalg.norm(offsets, axis=0)
        nearest = np.argsort(distances, kind="stable")[:_NEIGHBOURS]
        starts = np.append(np.resize(nearest[: max(BLOCK, (distances < 0.05).sum())], near), nearest[near:])
        own, other = (part.mean(axis=1) for part in np.split(offsets[:, starts], [near], axis=1))
        leverage = np.linalg.norm(own) / (np.linalg.norm(other - own) + 0.01)
        rows = whole.rows[:, starts]
        rows[list(seen)] = len(whole.strata)
        chain = SwapChain(strata, rows, rng)
        partners = SwapChain(strata, whole.rows[:, rng.permutation(nearest)], rng)
        for sweeps in (50, 50, 100, 200, 400):
            for _ in range(sweeps):
                chain.trade_with(partners, self.multipliers, self.moment_multipliers, free)
            own, other = np.split(ndtri((chain.rows[free] + 0.5) / len(whole.strata)), [near], axis=1)
            if (np.abs(own) > -ndtri(16 / len(whole.strata))).mean(axis=1).max() > 0.1:
                break  # they crowd into the last few strata
            if (leverage * np.abs(own.mean(axis=1) - other.mean(axis=1)) <= 0.05 * own.std(axis=1)).all():
                shown = tuple(k for k in self.shown if k not in seen)
                return replace(
                    self, shown=shown, given=seen, strata=strata, rows=chain.rows[:, :near], whole=whole
                )
        raise ConvergenceError(
            "The given values are too rare for the draws to show what goes with them. Condition on less extreme "
            "values, or state the dependence with normal_score_correlation, whose conditionals are exact."
        )

    @property
    def _alone(self) -> FactorGraph:
        """The same variables if they were independent."""
        return FactorGraph(tuple(self.strata.group.variables), (), self.shown)

    @property
    def _measured(self) -> Floats:
        return self.correlation[np.ix_(self.shown, self.shown)]

    @cached_property
    def _columns(self) -> Floats:
        return np.array([self.strata.values[k].take(self.rows[k]) for k in self.shown])
