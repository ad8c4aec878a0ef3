"""The answer of the sampled route, which is known through its draws."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.special import ndtri

from maxent_cvx.arrays import Floats
from maxent_cvx.core.parallel import serial_blas
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.joint.factor_graph import WithStatedMarginals
from maxent_cvx.joint.groups import PEARSON
from maxent_cvx.joint.law import correlation_of
from maxent_cvx.joint.swaps import BLOCK, Strata, SwapChain

_BATCH = 1 << 17  # rows drawn at a time
_FRESHENING = 32  # sweeps between the kept rows and a draw
_NEIGHBOURS = 1 << 15  # rows of a conditional distribution


@dataclass(frozen=True, eq=False)
class SampledLaw(WithStatedMarginals):
    """`rows` were kept from the chain that found λ, and `correlation` is what that chain measured."""

    strata: Strata
    rows: Any
    multipliers: Floats
    moment_multipliers: Floats
    correlation: Floats
    whole: SampledLaw | None = None  # what this is a conditional distribution of

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Kept rows, shuffled by the chain, with each value then drawn within its stratum."""
        samples = np.empty((count, len(self.shown)))
        strata = len((self.whole or self).strata)
        for batch in np.split(samples, range(_BATCH, count, _BATCH)):
            size = len(batch) + -len(batch) % (2 * BLOCK) if len(batch) > BLOCK else 2 * len(batch) + 2
            chain = SwapChain(self.strata, self.rows[:, rng.integers(self.rows.shape[1], size=size)], rng)
            with serial_blas():
                for _ in range(_FRESHENING):
                    chain.sweep(self.multipliers, self.moment_multipliers)
            rows, together = chain.rows[:, : len(batch)], rng.random(len(batch))
            for column, k in enumerate(self.shown):
                depth = np.minimum(rows[k], strata - 1 - rows[k])  # the outermost values rise together
                z = ndtri((depth + 1 - np.where(depth, rng.random(len(batch)), together)) / strata)
                batch[:, column] = self.group.variables[k].quantile(np.where(depth < rows[k], -z, z))
        return samples

    def mean(self) -> Floats:
        return super().mean() if self.given else np.array([variable.mean for variable in self.variables])

    def cov(self, ranked: bool) -> Floats:
        """The stated kind of correlation is that of all the later sweeps, and the variances are exact."""
        group, shown = self.group, list(self.shown)
        if self.given:
            return super().cov(ranked)
        is_stated = group.kind in (("rank_correlation",) if ranked else PEARSON)
        matrix = self.correlation[shown][:, shown] if is_stated else correlation_of(super().cov(ranked))
        spread = np.sqrt([1 if ranked else group.variables[k].variance for k in shown])
        return np.nan_to_num(matrix) * np.outer(*[np.where(np.isinf(spread), np.nan, spread)] * 2)

    def conditional(self, seen: Mapping[int, float]) -> SampledLaw:
        """The kept rows nearest to the given values take those values, and trade their other columns.

        A quarter start from farther rows. How far those still differ shows how much the others owe to their start.
        """
        whole, view = self.whole or self, cast(SampledLaw, super().conditional(seen))
        seen, rng = view.given, np.random.default_rng(0)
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
            with serial_blas():
                for _ in range(sweeps):
                    chain.trade_with(partners, self.multipliers, self.moment_multipliers, free)
            own, other = np.split(ndtri((chain.rows[free] + 0.5) / len(whole.strata)), [near], axis=1)
            if (np.abs(own) > -ndtri(16 / len(whole.strata))).mean(axis=1).max() > 0.1:
                break  # they crowd into the last few strata
            if (leverage * np.abs(own.mean(axis=1) - other.mean(axis=1)) <= 0.05 * own.std(axis=1)).all():
                return replace(view, strata=strata, rows=chain.rows[:, :near], whole=whole)
        raise ConvergenceError(
            "The given values are too rare for the draws to show what goes with them. Condition on less extreme "
            "values, or state the dependence with normal_score_correlation, whose conditionals are exact."
        )

    @cached_property
    def _draws(self) -> Floats:
        return np.array([self.strata.values[k].take(self.rows[k]) for k in self.shown])
