"""Events in a few classes, within which they are alike. The number that happen in each has an exact law.

If the events are rare, that law has modes in which nearly all of a class happen, which no swaps would reach.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement, product
from math import comb, prod

import numpy as np
from scipy.special import betaln

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.tolerances import EPSILON
from maxent_cvx.errors import ConvergenceError, InfeasibleError
from maxent_cvx.joint.factor_graph import WithStatedMarginals
from maxent_cvx.joint.fits import GroupFit, solve_table
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.law import KEPT, correlation_of
from maxent_cvx.joint.variables import Discrete, quietly
from maxent_cvx.model.expressions import linear
from maxent_cvx.problem import Problem

_MOST_STORED = 20_000_000  # cells × known means
_MOST_LISTED = 4  # events: each of their outcomes takes a pass over the table
_PATIENCE = 30  # stalls, of which a second mode causes many


def fit_by_counts(group: Group) -> GroupFit | None:
    """The numbers k form a table with the prior Π C(n, k), and known means of each k, k(k − 1) and k·k′."""
    p = np.array([v.masses[1] for v in group.variables if isinstance(v, Discrete) and len(v.masses) == 2])
    if len(p) < len(group.members) or group.moments or group.locked or group.is_copula:
        return None
    matrix, own = group.correlation, np.eye(len(p), dtype=bool)
    same = np.isclose(matrix[:, None], matrix, rtol=1e-9, atol=0, equal_nan=True) | own[:, None] | own
    alike = same.all(axis=2) & np.equal.outer(p, p)
    firsts, classes, n = np.unique(alike.argmax(axis=1), return_inverse=True, return_counts=True)
    if prod((n + 1).tolist()) * comb(len(n) + 2, 2) > _MOST_STORED:
        return None
    k = np.indices(tuple(n + 1)).reshape(len(n), -1)
    units = np.sqrt(np.outer(p * (1 - p), p * (1 - p)))
    both, pairs = np.outer(p, p) + matrix * units, np.outer(n, n) - np.diag(n)
    rows, means, known = [k[0] ** 0, *k], [1, *n * p[firsts]], []
    for a, b in combinations_with_replacement(range(len(n)), 2):
        if not np.isnan(chance := both[firsts[a], classes == b][-1]):
            rows.append(k[a] * (k[b] - (a == b)))
            means.append(pairs[a, b] * chance)
            known.append((a, b))
    stated = linear(rows) == means
    problem = Problem([stated], log_prior=-betaln(n[:, None] - k + 1, k + 1).sum(axis=0))
    try:
        solution = solve_table(problem, group.clock, 1e-9, _PATIENCE)
    except (InfeasibleError, ConvergenceError):  # sampling looks for the cause
        return None
    found = np.zeros(pairs.shape)
    found[*np.transpose(known)] = solution.multiplier(stated)[len(n) + 1 :]
    multipliers = np.where(own, 0, (found + found.T)[np.ix_(classes, classes)] * units)
    law = Counts(group, tuple(range(len(p))), classes, k, solution.values)
    error = max(np.nanmax(np.abs(correlation_of(law.cov(ranked=True)) - matrix)), EPSILON)
    route = "the exact law of how many events happen"
    return GroupFit(group, law, multipliers, np.zeros(0), np.nan, error, route)


@dataclass(frozen=True, eq=False)
class Counts(WithStatedMarginals):
    """An event is the greater of a variable's two values. Given their number, those of a class fall at random."""

    classes: Ints  # of each place
    counts: Ints  # a row for each class, and a column for each cell
    table: Floats

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self._drawn(rng.random(count), rng).T

    def mean(self) -> Floats:
        (masses, events, places), (low, high) = self._urns, self._ends
        return np.asarray(low + (high - low) * np.average(events, 1, masses)[self._own] / places[self._own])

    def cov(self, ranked: bool) -> Floats:
        (masses, events, places), own = self._urns, self._own
        weighted = events * masses / masses.sum()
        steps = 1 if ranked else np.ptp(self._ends, axis=0)
        pairs = np.maximum(np.outer(places, places) - np.diag(places), 1)
        both = ((weighted @ events.T - np.diag(weighted.sum(axis=1))) / pairs)[np.ix_(own, own)]
        np.fill_diagonal(both, one := weighted.sum(axis=1)[own] / places[own])
        return np.asarray((both - np.outer(one, one)) * np.outer(steps, steps))

    @property
    def _own(self) -> Ints:
        return self.classes[list(self.shown)]

    @property
    def _ends(self) -> Floats:
        return np.transpose([variable.value_at(np.arange(2.0)) for variable in self.variables])

    @cached_property
    def _urns(self) -> tuple[Floats, Ints, Ints]:
        """Each cell's probability with the given values, and the events and the places that they leave."""
        masses = self.table
        events = self.counts.copy()
        places = np.bincount(self.classes)
        for k, x in self.given.items():
            own, happens = self.classes[k], x > self.group.variables[k].mean
            masses = masses * (events[own] if happens else places[own] - events[own]) / places[own]
            events[own] -= happens
            places[own] -= 1
        return masses, events, places

    @cached_property
    def _log_evidence(self) -> float:
        return float(quietly(np.log, self._urns[0].sum()))

    @cached_property
    def _draws(self) -> Floats:
        """Every outcome of a few events. Many are drawn at evenly spaced levels, so that a rare mode has its share."""
        if self._is_few:
            return np.transpose(list(product(*self._ends.T)))
        count, rng = min(1 << 20, KEPT // len(self.shown)), np.random.default_rng(0)
        return self._drawn((np.arange(count) + 0.5) / count, rng)

    @cached_property
    def _weights(self) -> Floats | None:
        if not self._is_few:
            return None
        outcomes = (dict(zip(self.shown, x, strict=True)) for x in self._draws.T)
        return np.array([replace(self, given={**self.given, **x})._urns[0].sum() for x in outcomes])

    @property
    def _is_few(self) -> bool:
        return len(self.shown) <= _MOST_LISTED

    def _drawn(self, levels: Floats, rng: np.random.Generator) -> Floats:
        running, places = self._urns[0].cumsum(), self._urns[2].copy()
        events = self._urns[1][:, np.searchsorted(running, levels * running[-1])]
        drawn = np.empty((len(self.shown), len(levels)))
        for row, own, low, high in zip(drawn, self._own, *self._ends, strict=True):
            happens = rng.random(len(levels)) * places[own] < events[own]
            row[:] = np.where(happens, high, low)
            events[own] -= happens
            places[own] -= 1
        return drawn
