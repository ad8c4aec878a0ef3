"""A Markov chain on the pairing of columns of quantiles, so that the marginals stay exact.

When two rows exchange their entries in one column, the unknown Aᵢ cancel from the odds (Sei and Yano,
"Minimum information dependence modeling"). With D the difference of the two rows' scores, the exchange
negates Dᵢ, and D has the weight exp(−½ Σ λᵢⱼ Dᵢ Dⱼ) over the pairs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ModelError
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.moments import UserFunction
from maxent_cvx.joint.variables import Variable, normal_mass

BLOCK = 4096  # rows worked on at a time, so that they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Strata:
    """Each variable cut into equally likely strata. A row of a chain holds a stratum's number for each."""

    group: Group
    scores: Any  # in single precision, with a row for each variable
    values: Floats

    @classmethod
    def of(cls, group: Group, count: int) -> Strata:
        values = np.empty((len(group.members), count))
        scores = np.empty(values.shape, np.float32)
        middles = ndtri((np.arange(count) + 0.5) / count)
        for k, variable in enumerate(group.variables):
            levels = np.r_[_last_level(variable, -1, count), middles[1:-1], _last_level(variable, 1, count)]
            values[k], scores[k] = variable.quantile(levels), variable.score(variable.at_level(levels))
            if group.is_copula:
                scores[k] = middles
        return cls(group, scores, values)

    def __len__(self) -> int:
        return len(self.values.T)

    def with_one_more(self, given: Mapping[int, float]) -> Strata:
        """With a last stratum that holds the given values."""
        scores, values = (np.pad(table, ((0, 0), (0, 1))) for table in (self.scores, self.values))
        for k, x in given.items():
            variable, value = self.group.variables[k], np.array([x])
            if not self.group.is_copula:
                scores[k, -1:] = variable.score(variable.coordinate(value))
            elif not variable.discrete:
                scores[k, -1:] = variable.levels(value)[0]
            else:
                raise ModelError(
                    "With moments and normal-score correlations, only continuous values can be given."
                )
            values[k, -1] = x
        return Strata(self.group, scores, values)


def _last_level(variable: Variable, side: int, count: int) -> float:
    """The level whose score is the root mean square of an outermost stratum, so that it keeps its variance."""
    edges = -ndtri(1 / count) + np.linspace(0, 8, 401)
    levels = side * (edges[:-1] + edges[1:]) / 2
    squares = variable.score(variable.at_level(levels)) ** 2
    return float(np.interp(count * normal_mass(edges[:-1], edges[1:]) @ squares, squares, levels))


class SweepReading(NamedTuple):
    """What a sweep saw. A moment's response is how far its mean falls in one sweep for a unit rise in its λ."""

    correlation: Floats
    means: Floats
    responses: Floats


class SwapChain:
    """`rows` has the strata of each variable in turn. It fills an even number of blocks, or two short ones."""

    def __init__(self, strata: Strata, rows: Any, rng: np.random.Generator) -> None:
        self.strata, self._rng = strata, rng
        self._functions = [(moment, strata.group.places(moment.scope)) for moment in strata.group.moments]
        # Scores and strata move together, and both are exchanged as bits.
        bits = np.stack([np.take_along_axis(strata.scores, rows, 1).view(np.int32), rows], dtype=np.int32)
        self._blocks = list(map(np.ascontiguousarray, np.split(bits, max(rows.shape[1] // BLOCK, 2), axis=2)))

    @classmethod
    def ordered_as(cls, group: Group, model: Floats, rng: np.random.Generator) -> SwapChain:
        """Each stratum once, paired as the ranks of the model's values are."""
        rows = np.empty(model.shape, np.int32)
        for own, values in zip(rows, model, strict=True):
            own[values.argsort()] = np.arange(len(own))
        return cls(Strata.of(group, model.shape[1]), rows, rng)

    @property
    def rows(self) -> Any:
        return np.hstack([block[1] for block in self._blocks])

    def moments(self) -> list[Floats]:
        """Each moment's function on every row."""
        rows = self.rows if self._functions else []
        return [f(*(self.strata.values[k].take(rows[k]) for k in own)) for f, own in self._functions]

    def sweep(self, multipliers: Floats, moment_multipliers: Floats) -> SweepReading:
        """Pair the rows at random, and let each pair exchange each column."""
        couplings, gram = multipliers.astype(np.float32), np.zeros(multipliers.shape)
        sums = np.zeros((2, len(self._functions)))
        for first, second in self._rng.permutation(len(self._blocks)).reshape(-1, 2):
            self._blocks[second] = np.roll(self._blocks[second], self._rng.integers(BLOCK), axis=2)
            pair = self._blocks[first], self._blocks[second]
            differences, own = self._exchange(*pair, couplings, moment_multipliers, range(len(gram)))
            gram += differences @ differences.T
            sums += own / (len(self._blocks) / 2)
        spread = np.sqrt(gram.diagonal()) + 1e-30
        return SweepReading(gram / np.outer(spread, spread), *sums)

    def trade_with(
        self, partners: SwapChain, multipliers: Floats, moment_multipliers: Floats, columns: Sequence[int]
    ) -> None:
        """Exchange some columns with copies of rows from the whole distribution. That samples them given the rest."""
        for block in self._blocks:
            other = partners._blocks[self._rng.integers(len(partners._blocks))]
            copy = np.roll(other, self._rng.integers(BLOCK), axis=2)
            self._exchange(block, copy, multipliers.astype(np.float32), moment_multipliers, columns)

    def _exchange(
        self, a: Any, b: Any, couplings: Any, moment_multipliers: Floats, columns: Sequence[int]
    ) -> tuple[Any, Floats]:
        """Draw the sign of each Dᵢ in turn. Gives D, and each moment's mean and response."""
        before = a[0].view(np.float32) - b[0].view(np.float32)
        differences = before.copy()
        sizes = np.abs(before)
        sums = np.zeros((2, len(self._functions)))
        noise, count = _logistic_noise(), before.shape[1]
        for i, start in zip(columns, self._rng.integers(len(noise) - count, size=len(columns)), strict=True):
            against = couplings[i] @ differences  # becomes the log odds against Dᵢ > 0
            against *= sizes[i]
            changes = {
                k: self._change(a, b, i, f, own) for k, (f, own) in enumerate(self._functions) if i in own
            }
            for k, (_, change) in changes.items():
                against -= np.copysign(1, before[i]) * moment_multipliers[k] * change
            np.copysign(sizes[i], noise[start : start + count] - against, out=differences[i])
            if changes:  # the next function must see this exchange
                moved = _swap(a[:, i], b[:, i], before[i], differences[i])
                before[i] = differences[i]
                for k, (mean, change) in changes.items():
                    sums[:, k] += mean / len(self._functions[k][1]), np.mean(change**2 * moved**2) / 4
        _swap(a, b, before, differences)
        return differences, sums

    def _change(
        self, a: Any, b: Any, i: int, function: UserFunction, places: Sequence[int]
    ) -> tuple[float, Floats]:
        """A function's mean, and the rise in its sum over each pair of rows if they exchanged column i."""
        columns = [self.strata.values[k].take([a[1, k], b[1, k]]) for k in places]
        now = function(*columns)
        columns[places.index(i)] = columns[places.index(i)][::-1]
        return float(now.mean()), (function(*columns) - now).sum(axis=0)


def _swap(a: Any, b: Any, before: Any, after: Any) -> Any:
    """Exchange the entries whose difference has changed sign. Gives −1 there, and 0 elsewhere."""
    moved = (before.view(np.int32) ^ after.view(np.int32)) >> 31
    bits = a ^ b
    bits &= moved
    a ^= bits
    b ^= bits
    return moved


@cache
def _logistic_noise() -> Any:
    """Shuffled quantiles. A random slice of them serves as fresh draws, at no cost."""
    return logit((np.random.default_rng(0).permutation(1 << 19) + 0.5) / (1 << 19)).astype(np.float32)
