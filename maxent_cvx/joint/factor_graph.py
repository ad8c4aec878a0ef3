"""A product of marginals and of the groups' factors, perhaps with some variables given or integrated out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import permutations
from math import prod
from typing import Any

import numpy as np
from scipy.special import ndtri

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.factors import SLAB, GroupFactor, Rule, contract
from maxent_cvx.joint.groups import connecting, outwards
from maxent_cvx.joint.integration import MOST_INTEGRATED, adaptive_mean, plain_axis
from maxent_cvx.joint.law import Law
from maxent_cvx.joint.quadrature import Quadrature, common_axis, margin_of
from maxent_cvx.joint.rejection import Sampler, draw_alone

_BATCH = 1 << 16  # samples drawn at a time, so that they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class FactorGraph(Law):
    """Its group is the whole distribution, so that a factor's scope holds places."""

    factors: tuple[GroupFactor, ...]
    _axes: dict[object, Quadrature] = field(default_factory=dict)

    def logpdf(self, points: Floats) -> Floats:
        columns = dict(zip(self.shown, points.T, strict=True))
        rules = {v: _fixed(self.group.variables[v].coordinate(x)) for v, x in columns.items()}
        own = [self.group.variables[v].logpdf(x) for v, x in columns.items()]
        logs = np.array([*own, self._log_integral(rules) - self._log_evidence + np.zeros(len(points))])
        impossible = (logs == -np.inf).any(axis=0) | np.isinf(points).any(axis=1)
        return np.asarray(np.where(impossible, -np.inf, logs).sum(axis=0))

    def cdf(self, points: Floats) -> Floats:
        factors = self._linking(self.shown)
        axes, logs = {v: self._axis(v, factors) for v in self.shown}, []
        for some in np.array_split(points, 1 + len(points) // 2000):
            logs.append(self._log_integral({v: axes[v].below(x) for v, x in zip(axes, some.T, strict=True)}))
        whole = self._log_integral({v: axis.rule for v, axis in axes.items()})
        return np.minimum(np.exp(np.concatenate(logs) - whole), 1)

    def quantile(self, levels: Floats) -> Floats:
        from scipy.optimize.elementwise import find_root

        variable = self.group.variables[self.shown[0]]

        def excess(z: Floats, level: Floats) -> Floats:
            return self.cdf(variable.quantile(z)[:, None]) - level + 1e-14

        z = np.asarray(ndtri(levels) - 1e-12)
        if self._linking(self.shown):  # a discrete cdf steps over the level, so the bracket's top is wanted
            found = find_root(excess, (-9, 9), args=(levels,), tolerances={"xatol": 1e-12})
            z = np.where(found.f_bracket[0] >= 0, *found.bracket)
        return variable.quantile(z)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """From each root outwards, a group at a time."""
        factors = self._linking(self.shown)
        order = outwards([f.scope for f in factors], [*self.given, *self.shown])
        steps = [(v, *self._sampler(factors[k], v)) for k, v in order]
        roots = sorted({*self.shown} - {u for _, drawn, _ in steps for u in drawn})
        samples = np.empty((count, len(self.shown)))
        for start in range(0, count, _BATCH):
            size = min(_BATCH, count - start)
            draws = {v: draw_alone(self.group.variables[v], size, rng) for v in roots}
            for parent, drawn, sampler in steps:
                if sampler:
                    draws.update(zip(drawn, sampler.draw(size, draws.get(parent), rng), strict=True))
            for column, v in enumerate(self.shown):
                samples[start : start + size, column] = draws[v][1]
        return samples

    def mean(self) -> Floats:
        means = np.array([variable.mean for variable in self.variables])
        for column, v in enumerate(self.shown):
            if (factors := self._linking([v])) and np.isfinite(means[column]):
                axis = self._axis(v, factors)
                means[column] = self._table({v: axis}) @ axis.averages(axis.variable.value_at)
        return means

    def cov(self, ranked: bool) -> Floats:
        """Each variable's deviation is carried outwards as a conditional mean."""
        factors = self._linking(self.shown)
        scopes = [[v for v in factor.scope if v not in self.given] for factor in factors]
        axes = {v: self._axis(v, factors) for v in {*self.shown}.union(*scopes)}
        steps, masses = {}, {v: axis.weights for v, axis in axes.items()}
        for scope in filter(None, scopes):
            table = self._table({v: axes[v] for v in scope})
            masses |= {v: margin_of(table, k) for k, v in enumerate(scope)}
            for (k, v), (m, u) in permutations(enumerate(scope), 2):
                steps[v, u] = margin_of(table, k, m) / np.maximum(masses[u], 1e-300)
        deviations, matrix = {}, np.zeros((len(self.shown),) * 2)
        for row, v in enumerate(self.shown):
            function = partial(self._measure, v, ranked)
            values = axes[v].averages(function)
            mean = masses[v] / masses[v].sum() @ values  # exact if only one value is possible
            deviations[v] = values - mean
            matrix[row, row] = masses[v] @ axes[v].averages(lambda p: (function(p) - mean) ** 2)  # noqa: B023
            if not (ranked or self.given):
                matrix[row, row] = self.group.variables[v].variance
        for row, root in enumerate(self.shown):
            carried = {root: deviations[root]}
            for k, v in outwards(scopes, [root]):
                carried |= {u: carried[v] @ steps[v, u] for u in scopes[k] if u != v}
            for column, u in enumerate(self.shown[:row]):
                if u in carried:
                    matrix[row, column] = matrix[column, row] = masses[u] @ (carried[u] * deviations[u])
        return matrix

    def expect(self, function: Callable[..., Floats]) -> float:
        factors = self._linking(self.shown)
        axes = [self._axis(v, factors, len(self.shown)) for v in self.shown]
        if sum(np.log2(min(len(axis), 32)) for axis in axes) > 5 * MOST_INTEGRATED:
            return super().expect(function)
        return adaptive_mean(axes, function, lambda own: self._table(dict(zip(self.shown, own, strict=True))))

    def ratio(self, x: Floats, y: Floats) -> Floats:
        nodes = {self.shown[k]: self.variables[k].coordinate(z)[None] for k, z in enumerate((x, y))}
        factors, rules = self._completed({v: (t, np.ones(t.shape)) for v, t in nodes.items()})
        table, log_scale = contract(factors, rules, self.shown)
        return np.asarray(table[0] * np.exp(log_scale - self._log_evidence))

    @cached_property
    def _given_at(self) -> dict[int, Floats]:
        return {v: self.group.variables[v].coordinate(np.array([x])) for v, x in self.given.items()}

    @cached_property
    def _log_evidence(self) -> float:
        """ln of the density at the given values, over the product of their marginals."""
        return float(self._log_integral({})[0])

    def _linking(self, wanted: Collection[int]) -> list[GroupFactor]:
        return [self.factors[k] for k in connecting([f.scope for f in self.factors], {*wanted, *self.given})]

    def _axis(self, v: int, factors: Sequence[GroupFactor], among: int = 1) -> Quadrature:
        """An axis that resolves all these factors."""
        own = tuple(factor.axes[factor.scope.index(v)] for factor in factors if v in factor.scope)
        key = own or (v, among)
        if len(own) != 1 and key not in self._axes:
            self._axes[key] = common_axis(own) if own else plain_axis(self.group.variables[v], among)
        return own[0] if len(own) == 1 else self._axes[key]

    def _completed(self, rules: Mapping[int, Rule]) -> tuple[Sequence[GroupFactor], dict[int, Rule]]:
        """The factors that matter, and a rule for each of their variables."""
        factors = self._linking(rules)
        known = {**{v: _fixed(t) for v, t in self._given_at.items()}, **rules}
        hidden = {v for factor in factors for v in factor.scope} - known.keys()
        return factors, known | {v: self._axis(v, factors).rule for v in hidden}

    def _log_integral(self, own: Mapping[int, Rule]) -> Floats:
        """For each point, taking as many at a time as fit in a few slabs."""
        factors, rules = self._completed(own)
        count = max((len(array) for rule in rules.values() for array in rule), default=1)
        cells = max((prod(rules[v][0].shape[1] for v in factor.scope) for factor in factors), default=1)
        step, logs = max(4 * SLAB // cells, 1), []
        for rows in (slice(start, start + step) for start in range(0, count, step)):
            some: Any = {v: [a[rows] if len(a) > 1 else a for a in rule] for v, rule in rules.items()}
            logs.append(contract(factors, some, ())[1])
        return np.concatenate(logs)

    def _table(self, axes: Mapping[int, Quadrature]) -> Floats:
        """The probabilities at the nodes of some axes."""
        rules = {v: axis.rule for v, axis in axes.items()}
        for v, axis in axes.items():
            if self.group.variables[v].scale == "rank":  # whose axis may be that of `for_functions`
                rules[v] = axis.scores[None], axis.weights[None]
        table = contract(*self._completed(rules), list(axes))[0][0]
        return np.asarray(table / table.sum())

    def _measure(self, v: int, ranked: bool, position: Floats) -> Floats:
        """The value, or the mid-rank within this law's own marginal."""
        marginal = self.group.variables[v]
        if not (ranked and self.given):
            return marginal.rank_at(position) if ranked else marginal.value_at(position)
        x, own = marginal.value_at(position)[:, None], replace(self, shown=(v,))
        return own.cdf(x) - (np.exp(own.logpdf(x)) / 2 if marginal.discrete else 0)

    def _sampler(self, factor: GroupFactor, parent: int) -> tuple[list[int], Sampler | None]:
        """For one group given its parent variable, and given what is known beyond it."""
        drawn = [v for v in factor.scope if v != parent and v not in self.given]
        free = drawn if parent in self.given else [parent, *drawn]
        axes, messages = {v: self._axis(v, [factor]) for v in free}, {}
        for v in drawn if self.given else ():
            rest = [f for f in self.factors if f is not factor]
            beyond = replace(self, factors=tuple(rest[k] for k, _ in outwards([f.scope for f in rest], [v])))
            if linking := beyond._linking([v]):
                axes[v] = self._axis(v, [factor, *linking])
                messages[v] = axes[v].tabulate(partial(beyond._message, v))

        def log_ratio(coordinates: Sequence[Floats]) -> Floats:
            t = self._given_at | dict(zip(free, coordinates, strict=True))
            logs = factor.log(*(t[v] for v in factor.scope))
            return sum((message(axes[v].snap(t[v])) for v, message in messages.items()), logs)

        return drawn, Sampler(list(axes.values()), log_ratio, parent in free) if drawn else None

    def _message(self, v: int, t: Floats) -> Floats:
        return np.maximum(self._log_integral({v: _fixed(t)}), -1e100)


class WithStatedMarginals(Law):
    """A law that is known through draws, but whose single variables are exactly as they were stated."""

    def marginal(self, places: Sequence[int]) -> Law:
        alone = len(places) == 1 and not self.given
        return FactorGraph(self.group, tuple(places), ()) if alone else super().marginal(places)


def _fixed(t: Floats) -> Rule:
    """The rule that evaluates a variable instead of integrating over it."""
    return t.reshape(-1, 1), np.ones((1, 1))
