"""Composite Gauss rules for a marginal's own measure.

The potentials are analytic whatever the marginal, so a rule whose weight function is the marginal converges
geometrically for singular densities, kinks, gaps and thousands of observations alike.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from math import ceil, prod
from typing import Any, TypeAlias

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.tolerances import INTERPOLATED, TINY
from maxent_cvx.joint.piecewise import interpolant, interval_of
from maxent_cvx.joint.variables import Variable

MAX_ORDER = 32
Panel: TypeAlias = tuple[float, float, int]  # two positions, and the number of nodes between them


def gauss_rule(points: Floats, masses: Floats, order: int) -> tuple[Floats, Floats, Floats]:
    """Nodes, weights and projector of the discrete measures on the last axis (Lanczos, then Golub–Welsch).

    `projector @ g(points)` gives the node values of the polynomial nearest to g. A measure with fewer
    points than `order` gets spare nodes of no weight.
    """
    total = masses.sum(axis=-1, keepdims=True)
    root = np.sqrt(masses / np.where(total > 0, total, 1))
    low, high = points[..., :1], points[..., -1:]
    width = np.where(high > low, high - low, 1)
    local = (points - low) / width
    basis = np.zeros((*masses.shape[:-1], order, masses.shape[-1]))
    basis[..., 0, :] = vector = root
    for k in range(1, order):
        vector, earlier = local * vector, basis[..., :k, :]
        for _ in range(2):  # once is not enough where the masses span many orders of magnitude
            vector -= np.vecmat(np.matvec(earlier, vector), earlier)
        norm = np.sqrt(np.vecdot(vector, vector))[..., None]
        vector = np.divide(vector, norm, out=basis[..., k, :], where=norm > 1e-13)
    nodes, vectors = np.linalg.eigh((basis * local[..., None, :]) @ basis.mT)
    first = vectors[..., 0, :]
    projector = vectors.mT @ (basis * root[..., None, :]) / np.where(first == 0, np.inf, first)[..., None]
    return low + np.clip(nodes, 0, 1) * (high - low), total * first**2, projector


@dataclass(frozen=True, eq=False)
class Quadrature:
    """A variable cut into panels, each with a Gauss rule.

    A panel of one node is a *cell*: its node is its mean, and the distribution treats all its values alike.
    That is exact for one discrete value. In a far tail it keeps the marginal and the covariances exact.
    """

    variable: Variable
    edges: Floats
    orders: Ints
    jumps: tuple[float, ...] = ()  # the edges at which a term is not continuous

    @classmethod
    def of(cls, variable: Variable, panels: Iterable[Panel]) -> Quadrature:
        """From consecutive panels. One with no more discrete values than nodes takes those values."""
        kept: list[Panel] = []
        for low, high, order in panels:
            if variable.discrete and high - low <= order:
                kept += [(k, k + 1, 1) for k in np.arange(low, high)]
            elif high > low:
                kept.append((low, high, order))
        return cls(variable, np.array([kept[0][0], *(p[1] for p in kept)]), np.array([p[2] for p in kept]))

    @classmethod
    def even(cls, variable: Variable, levels: Any, order: int) -> Quadrature:
        """Panels of one order, which meet at these normal scores."""
        edges = np.union1d(variable.span, variable.position_at(np.array(levels, float)))
        return cls.of(variable, [(low, high, order) for low, high in pairwise(edges)])

    @classmethod
    def of_values(cls, variable: Variable) -> Quadrature:
        """A node for each value of a discrete variable."""
        count = int(variable.span[1])
        return cls(variable, np.arange(count + 1.0), np.ones(count, dtype=np.intp))

    def __len__(self) -> int:
        return int(self.orders.sum())

    @property
    def panels(self) -> list[Panel]:
        return list(zip(self.edges[:-1].tolist(), self.edges[1:].tolist(), self.orders.tolist(), strict=True))

    @property
    def exact(self) -> bool:
        return self.variable.discrete and len(self.orders) == self.edges[-1]

    @cached_property
    def nodes(self) -> Floats:
        return self.ends[0] if self.exact else np.concatenate([part[0] for part in self._parts])

    @cached_property
    def weights(self) -> Floats:
        if self.exact:
            return self.variable.mass(self.edges[:-1], self.edges[1:])
        weights = np.maximum(np.concatenate([part[1] for part in self._parts]), TINY)
        return np.asarray(weights / weights.sum())

    @property
    def scores(self) -> Floats:
        return self.variable.score(self.nodes)

    @property
    def rule(self) -> tuple[Floats, Floats]:
        return self.nodes[None], self.weights[None]

    @cached_property
    def first_nodes(self) -> Ints:
        """The index of each panel's first node."""
        return np.asarray(self.orders.cumsum() - self.orders)

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """The least and greatest coordinate in each panel."""
        return self.variable.at(self.edges[:-1]), self.variable.at(self.edges[1:] - self.variable.discrete)

    def snap(self, t: Floats) -> Floats:
        """Coordinates as the distribution sees them: within the axis, and at the node in a cell."""
        low, high = self.ends
        t = np.clip(t, low[0], high[-1])
        if self.orders.min() > 1:
            return t
        panel = interval_of(low, t)
        return np.where((self.orders == 1).take(panel), self.nodes[self.first_nodes].take(panel), t)

    def averages(self, function: Callable[[Floats], Floats]) -> Floats:
        """Node values that integrate a function of position, even a rough one, against smooth ones."""
        if self.exact:
            return function(self.edges[:-1])
        return np.concatenate([projector @ function(positions) for *_, projector, positions in self._parts])

    def tabulate(self, function: Callable[[Floats], Floats]) -> Any:
        """An interpolant, for snapped coordinates, of a function that is smooth within each panel."""
        cuts = [
            [low, *self.nodes[first + 1 : first + order - 1 : 2], high]
            for first, order, low, high in zip(self.first_nodes, self.orders, *self.ends, strict=True)
        ]

        def snapped(t: Floats) -> Floats:
            distinct, back = np.unique(self.snap(t), return_inverse=True)
            return function(distinct)[back]

        low, high = np.array([piece for own in cuts for piece in pairwise(own)]).T
        return interpolant(snapped, low, high, lambda *_: INTERPOLATED, 3 * len(low))

    def below(self, x: Floats) -> tuple[Floats, Floats]:
        """Nodes and weights for the values up to each x: a row for each."""
        tops, back = np.unique(self.variable.position_after(x), return_inverse=True)
        nodes = np.tile(self.nodes, (len(tops), 1))
        weights = self.weights * (self.edges[1:].repeat(self.orders) <= tops[:, None])
        panel = interval_of(self.edges[:-1], tops)
        partial = (self.edges[panel] < tops) & (tops < self.edges[panel + 1])
        for k in np.unique(panel[partial]):
            rows = partial & (panel == k)
            own = self.first_nodes[k] + np.arange(self.orders[k])
            place = np.ix_(rows, own)
            nodes[place], weights[place], *_ = self._panel_rule(self.edges[k], tops[rows], len(own))
        return nodes[back], weights[back]

    def refined(self, chosen: Bools) -> Quadrature:
        """With half as many nodes again in the chosen panels, which are halved once they grow large."""
        panels: list[Panel] = []
        for k, (low, high, order) in enumerate(self.panels):
            if not chosen[k] or order == 1:
                panels.append((low, high, order))
            elif order <= MAX_ORDER // 2:
                panels.append((low, high, ceil(1.5 * order)))
            else:
                middle = self._between(k)[order // 2 - 1]
                panels += [(a, b, ceil(0.75 * order)) for a, b in pairwise([low, middle, high])]
        return replace(Quadrature.of(self.variable, panels), jumps=self.jumps)

    @cached_property
    def finer(self) -> Quadrature:
        """Refined throughout, and with two nodes in each cell: an independent rule to check this one with."""
        if self.exact:
            return self
        panels = self.refined(self.orders > 1).panels
        return Quadrature.of(self.variable, [(low, high, max(order, 2)) for low, high, order in panels])

    def panel_change(self, coarse: Floats, fine: Floats) -> Floats:
        """For each panel, the sum of the rows at the nodes of `finer` less that of the rows at its own."""
        firsts = self.finer.first_nodes[np.searchsorted(self.finer.edges, self.edges[:-1])]
        return np.add.reduceat(fine, firsts) - np.add.reduceat(coarse, self.first_nodes)

    def cut(self, positions: Floats) -> Quadrature:
        """With edges added, where a function jumps."""
        if not positions.size:
            return self
        near = np.abs(self.edges[:, None] - positions).min(axis=1) < 1e-9
        near[[0, -1]] = False
        edges = np.union1d(self.edges[~near], positions)
        orders = self.orders[interval_of(self.edges[:-1], (edges[:-1] + edges[1:]) / 2)]
        orders = np.minimum(orders, self.nodes_between(edges) + 5)
        axis = Quadrature.of(self.variable, zip(edges[:-1], edges[1:], orders, strict=True))
        return replace(axis, jumps=(*self.jumps, *positions.tolist()))

    def nodes_between(self, edges: Floats) -> Ints:
        return np.bincount(interval_of(self.variable.at(edges[:-1]), self.nodes), minlength=len(edges) - 1)

    def cut_between_nodes(self) -> Floats:
        """The edges of intervals that hold one node each."""
        inner = map(self._between, np.flatnonzero(self.orders > 1).tolist())
        return np.unique(np.concatenate([self.edges, *inner]))

    def _between(self, panel: int) -> Floats:
        """Positions about halfway from each node of a panel to the next."""
        nodes, _, _, positions = self._parts[panel]
        found = np.interp((nodes[:-1] + nodes[1:]) / 2, self.variable.at(positions), positions)
        return np.maximum(np.ceil(found), positions[0] + 1) if self.variable.discrete else found

    def _panel_rule(self, low: float, high: Floats, order: int) -> tuple[Floats, Floats, Floats, Floats]:
        positions, masses = self.variable.measure(low, high, order)
        return *gauss_rule(self.variable.at(positions), masses, order), positions

    @cached_property
    def _parts(self) -> Sequence[tuple[Floats, Floats, Floats, Floats]]:
        return [self._panel_rule(low, np.array(high), order) for low, high, order in self.panels]


def common_axis(axes: Sequence[Quadrature]) -> Quadrature:
    """One axis that resolves a product of functions, each of which one of these axes resolves."""
    edges = np.unique(np.concatenate([axis.edges for axis in axes]))
    demand = np.array([axis.nodes_between(edges) for axis in axes])
    in_cell = np.array([axis.orders[interval_of(axis.edges[:-1], edges[:-1])] == 1 for axis in axes])
    beside_cell = [(a.edges[:-1][a.orders == 1], a.edges[1:][a.orders == 1]) for a in axes]
    jumps = np.isin(edges, np.concatenate([*chain(*beside_cell), *(axis.jumps for axis in axes)]))
    panels, start = [], 0
    for stop in range(1, len(edges)):
        if stop == len(edges) - 1 or jumps[stop] or demand[:, start : stop + 1].sum(axis=1).max() > 18:
            need = demand[:, start:stop].sum(axis=1).max()
            order = 1 if in_cell[:, start:stop].all() else ceil(1.3 * need) + 3
            panels.append((edges[start], edges[stop], order))
            start = stop
    return Quadrature.of(axes[0].variable, panels)


def refine_worst(
    axes: Sequence[Quadrature], errors: Sequence[Floats], allowed: float, most_cells: float, most_nodes: float
) -> list[Quadrature] | None:
    """Refine the panels with the largest errors past `allowed`. None if there are none, or no room."""
    errors = [error * (axis.orders > 1) for axis, error in zip(axes, errors, strict=True)]
    worst = max(error.max() for error in errors)
    for share in (0.003, 0.1, 0.5) if worst > allowed else ():
        finer = [
            a.refined(e > max(allowed, share * worst)) if e.max() > allowed else a
            for a, e in zip(axes, errors, strict=True)
        ]
        grown = [len(new) for new, old in zip(finer, axes, strict=True) if len(new) > len(old)]
        if prod(map(len, finer)) <= most_cells and 0 < max(grown, default=0) <= most_nodes:
            return finer
    return None


def open_grid(vectors: Sequence[Floats]) -> list[Floats]:
    """The vectors, each along a dimension of its own."""
    return list(np.meshgrid(*vectors, indexing="ij", sparse=True, copy=False))


def margin_of(table: Floats, *kept: int) -> Floats:
    return np.asarray(np.einsum(table, range(table.ndim), kept))  # type: ignore[arg-type]
