"""A group's density over the product of its marginals, Π Aᵢ(tᵢ) · exp(Σ terms), and integrals of such factors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Any, TypeAlias

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.groups import outwards
from maxent_cvx.joint.piecewise import interval_of
from maxent_cvx.joint.quadrature import Quadrature, open_grid
from maxent_cvx.limits import require_storable

SLAB = 1 << 18  # cells worked on at a time
Rule: TypeAlias = tuple[Floats, Floats]  # nodes and weights: a row for each point, or one row for all
_Part: TypeAlias = tuple[Sequence[int], Floats]  # variables, and an array with the points before them


@dataclass(frozen=True, eq=False)
class LogTerm:
    """A multiple of a function of the coordinates at some places in a group."""

    places: tuple[int, ...]
    function: Callable[..., Floats]
    weight: float = 1.0

    def __call__(self, coordinates: Sequence[Floats]) -> Floats:
        return self.weight * self.function(*(coordinates[k] for k in self.places))


def lookup_term(axes: Sequence[Quadrature], places: tuple[int, ...], table: Floats) -> LogTerm:
    """A term that is given at every value of some discrete variables."""
    return LogTerm(places, partial(_lookup, [axes[k].nodes for k in places], table))


def total(terms: Sequence[LogTerm], coordinates: Sequence[Floats]) -> Floats:
    """The sum of the terms, in a new array. Sums are kept small for as long as possible."""
    result = np.zeros(())
    for term in sorted(terms, key=lambda term: max(term.places)):
        result = result + term(coordinates)
    shape = np.broadcast_shapes(*(t.shape for t in coordinates))
    return result if result.shape == shape and shape else result + np.zeros(shape)


@dataclass(frozen=True, eq=False)
class GroupFactor:
    """`scope` holds the variables' numbers in the whole distribution.

    The `potentials`, if it has any, are ln Aᵢ at the nodes. Between nodes they follow from Larralde's (5) and (6):
    1/Aᵢ is an integral over the rest.
    """

    scope: tuple[int, ...]
    axes: tuple[Quadrature, ...]
    terms: tuple[LogTerm, ...]
    potentials: tuple[Floats, ...] = ()

    def log(self, *coordinates: Floats) -> Floats:
        return total(self._all_terms, [axis.snap(t) for axis, t in zip(self.axes, coordinates, strict=True)])

    def log_table(self, axes: Sequence[Quadrature]) -> Floats:
        """The log probabilities at the nodes of any axes."""
        return self.log(*open_grid([axis.nodes for axis in axes])) + log_product(axes)

    def slabs(self, place: int, t: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """For some of the coordinates at a time: ln A, and the conditional table of the other variables."""
        others = tuple(k for k in range(len(self.axes)) if k != place)
        step = max(SLAB // prod(len(self.axes[k]) for k in others), 1)
        logs = open_grid([np.log(a.weights) + own for a, own in zip(self.axes, self.potentials, strict=True)])
        for start in range(0, len(t), step):
            rows = slice(start, start + step)
            grid = open_grid([t[rows] if k == place else axis.nodes for k, axis in enumerate(self.axes)])
            table = total(self.terms, grid)
            table += sum(logs[k] for k in others)
            peak = table.max(axis=others, keepdims=True, initial=-1e100)
            table -= peak
            np.exp(np.maximum(table, -600, out=table), out=table)  # exp is slow where it underflows
            mass = table.sum(axis=others, keepdims=True)
            table /= mass
            yield rows, -(peak + np.log(mass)).ravel(), table

    def potential(self, place: int, t: Floats) -> Floats:
        return np.concatenate([values for _, values, _ in self.slabs(place, t)])

    @cached_property
    def _all_terms(self) -> list[LogTerm]:
        unary = [
            lookup_term(self.axes, (k,), own)
            if axis.exact
            else LogTerm((k,), axis.tabulate(partial(self.potential, k)))
            for k, (axis, own) in enumerate(zip(self.axes, self.potentials, strict=False))
        ]
        return [*unary, *self.terms]


def log_product(axes: Sequence[Quadrature]) -> Floats:
    return np.asarray(sum(open_grid([np.log(axis.weights) for axis in axes])))


def contract(
    factors: Sequence[GroupFactor], rules: Mapping[int, Rule], kept: Sequence[int]
) -> tuple[Floats, Floats]:
    """The weighted table over the kept variables, as an array that peaks at 1 and the log of its scale.

    From the leaves inwards, each group is summed into the variable through which it hangs.
    """
    parts: dict[int, _Part] = {v: ([v], weights) for v, (_, weights) in rules.items()}
    log_scale = np.zeros(1)
    for k, parent in reversed(list(outwards([factor.scope for factor in factors], [*kept, *rules]))):
        scope = factors[k].scope
        sizes = [rules[v][0].shape[1] for v in scope]
        require_storable(4 * prod(sizes), "This integral", "Ask about fewer variables.")
        shapes = np.where(np.eye(len(scope)), sizes, 1)
        logs = factors[k].log(*(rules[v][0].reshape(-1, *s) for v, s in zip(scope, shapes, strict=True)))
        peak = logs.max(axis=tuple(range(1, logs.ndim)), keepdims=True)
        logs -= np.where(np.isfinite(peak), peak, 0)
        own = [(scope, np.exp(logs, out=logs)), *map(parts.pop, scope)]
        parts[parent], log_peak = _summed(own, [parent, *kept])
        log_scale = log_scale + peak.ravel() + log_peak
    whole: _Part = [], np.ones(1)
    for part in parts.values():
        whole, log_peak = _summed([whole, part], kept)
        log_scale = log_scale + log_peak
    return whole[1], log_scale


def _summed(parts: Sequence[_Part], kept: Collection[int]) -> tuple[_Part, Floats]:
    """The product, summed over the variables that are not kept and scaled to a peak of 1, and the log of that peak."""
    labels = {v: k for k, v in enumerate({v for scope, _ in parts for v in scope})}
    left = [v for v in dict.fromkeys(kept) if v in labels]
    operands: list[Any] = [x for scope, array in parts for x in (array, [..., *map(labels.get, scope)])]
    table = np.einsum(*operands, [..., *map(labels.get, left)], optimize=True)
    peak = table.max(axis=tuple(range(1, table.ndim)), keepdims=True)
    with np.errstate(divide="ignore"):
        return (left, table / np.where(peak > 0, peak, 1)), np.log(peak).ravel()


def _lookup(nodes: Sequence[Floats], table: Floats, *coordinates: Floats) -> Floats:
    return np.asarray(table[tuple(map(interval_of, nodes, coordinates))])
