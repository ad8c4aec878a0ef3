"""A flow from the entries of one set of sums to those of another, accurate at each node's own scale.

Nodes are the left sums, then the right sums, then a hub that feeds the left and drains the right. The flow on each
arc is always within its bounds; what is pushed about is the excess of a node's inflow over its outflow.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.proof import widened
from maxent_cvx.core.tolerances import ROUNDING, TINY
from maxent_cvx.solvers.control import Clock

UNITS = 2**30 - 1  # SciPy's flows are 32-bit integers, so each round moves at most this many units
ROUNDS = 40
STUBBORN = 16  # once this many arcs a node have not settled a cut, arcs are added everywhere
SHORTCUTS = 3  # random cells a node, of which those that are open are listed from the start
DENSE_FROM = 20  # arcs a node, above which the open arcs of a dense table are listed only as needed


@dataclass(frozen=True, eq=False)
class Arcs:
    """The arcs from left to right. Those in the dense mask `open` have no bounds, and are listed only as needed."""

    shape: tuple[int, int]
    left: Ints
    right: Ints
    lower: Floats
    upper: Floats
    open: Bools | None = None

    @staticmethod
    def unbounded(mask: Any) -> Arcs:
        """An arc with no bounds for each true entry of a dense or sparse mask."""
        if isinstance(mask, np.ndarray) and np.count_nonzero(mask) > DENSE_FROM * sum(mask.shape):
            none = np.zeros(0, np.intp)
            return Arcs(mask.shape, none, none, np.zeros(0), np.zeros(0), mask.copy())
        left, right = mask.nonzero()
        return Arcs(mask.shape, left, right, np.zeros(len(left)), np.full(len(left), np.inf))


class Flow:
    """`low` and `high` bound what passes through each node but the hub. It takes over the mask of `arcs`."""

    def __init__(self, arcs: Arcs, low: Floats, high: Floats, clock: Clock) -> None:
        self.lefts, self.hub = arcs.shape[0], sum(arcs.shape)
        nodes, self._unlisted, self._clock = np.arange(self.hub), arcs.open, clock
        self.tail = np.concatenate([np.where(nodes < self.lefts, self.hub, nodes), arcs.left])
        self.head = np.concatenate([np.where(nodes < self.lefts, nodes, self.hub), arcs.right + self.lefts])
        self._upper = np.concatenate([high, arcs.upper])
        self._lower = np.minimum(np.concatenate([low, arcs.lower]), self._upper)
        self.flow, self._share = self._lower.copy(), ROUNDING
        self._unsettled = 0.0  # the most that could still be moved
        if self._unlisted is not None:
            self._by_degree = [np.add.reduce(self._unlisted, k, dtype=np.int32).argsort() for k in (1, 0)]
            self._fill(self._unlisted)
            self._list_shortcuts(self._unlisted)

    def balance(self, share: float) -> bool:
        """Move as much excess as can be moved, with bounds widened by this share. True if none is left."""
        self._share, movable, depth, excess = share, np.inf, 2, self.excess()
        for _ in range(ROUNDS):
            self._clock.check()
            movable = min(movable, excess[excess > 0].sum())
            sizes = np.maximum(self.flow[: self.hub], np.abs(excess[:-1]))
            if movable <= max(ROUNDING / 4 * sizes[excess[:-1] != 0].min(initial=np.inf), UNITS * TINY):
                break
            unit = float(np.ldexp(1.0, np.frexp(movable / UNITS)[1]))
            self._push(excess, unit)
            excess, (ahead, back) = self.excess(), self._room()
            inside = reached(self._graph(ahead >= unit, back >= unit), excess >= unit)
            if self._list_arcs_leaving(inside, depth):
                movable, depth = np.inf, 2 * depth
                continue
            # No more can be moved than what crosses this cut.
            out = inside[self.tail] & ~inside[self.head]
            into = inside[self.head] & ~inside[self.tail]
            across = ahead[out].sum() + back[into].sum() + np.where(inside, -excess, excess).clip(0).sum()
            if across > movable / 2:  # what is left is lost in the rounding of larger flows
                break
            movable = across
        self._unsettled = movable
        return not excess.any()

    def cuts(self) -> tuple[Bools, Bools]:
        """After `balance`: the nodes that an excess can reach, and those that can reach a deficit.

        It ignores the room that only the widening of the bounds gives.
        """
        least, excess = 2 * self._unsettled, np.append(self.excess()[:-1], 0)
        graph = self._residual(least + 3 * self._share * self.flow)
        return reached(graph, excess > least), reached(sparse.csr_array(graph.T), excess < -least)

    def excess(self) -> Floats:
        inflow, outflow = (np.bincount(ends, self.flow, self.hub + 1) for ends in (self.head, self.tail))
        excess = np.where(np.abs(inflow - outflow) > ROUNDING / 4 * inflow, inflow - outflow, 0.0)
        excess[-1] = -excess[:-1].sum()
        return excess

    def residual(self, negligible: float) -> Sparse:
        """The graph of where more could go. Room below this share of the smaller node of an arc is none."""
        through = np.append(self.flow[: self.hub], np.inf)
        least = negligible * np.minimum(through[self.tail], through[self.head])
        return self._residual(np.where(self._upper > self._lower, least, np.inf))

    def _residual(self, least: Floats | float) -> Sparse:
        ahead, back = self._room()
        graph = self._graph(ahead > least, back > least)
        return graph if self._unlisted is None else graph + self._between_components(graph, self._unlisted)

    def _room(self) -> tuple[Floats, Floats]:
        lower, upper = widened(self._lower, self._upper, self._share)
        ahead = upper - self.flow
        back = self.flow - lower
        noise = ROUNDING / 16 * self.flow
        return np.where(ahead > noise, ahead, 0.0), np.where(back > noise, back, 0.0)

    def _graph(self, ahead: Bools, back: Bools) -> Sparse:
        tail, head = self.tail, self.head
        return self._arcs(np.append(tail[ahead], head[back]), np.append(head[ahead], tail[back]))

    def _arcs(self, tail: Ints, head: Ints) -> Sparse:
        ends = tail.astype(np.int32), head.astype(np.int32)
        return sparse.csr_array((np.ones(len(tail)), ends), shape=(self.hub + 1, self.hub + 1))

    def _push(self, excess: Floats, unit: float) -> None:
        from scipy.sparse.csgraph import maximum_flow

        source, sink, nodes = self.hub + 1, self.hub + 2, np.arange(self.hub + 1)
        tail = np.concatenate([self.tail, self.head, np.full(len(nodes), source), nodes])
        head = np.concatenate([self.head, self.tail, nodes, np.full(len(nodes), sink)])
        room = np.clip(np.concatenate([*self._room(), excess, -excess]), 0, UNITS * unit)
        units = (room / unit).astype(np.int32)
        some = units > 0
        ends = tail[some].astype(np.int32), head[some].astype(np.int32)
        graph = sparse.csr_array((units[some], ends), shape=(sink + 1, sink + 1))
        moved = maximum_flow(graph, source, sink).flow
        bounds = widened(self._lower, self._upper, self._share)
        self.flow = np.clip(self.flow + unit * moved[self.tail, self.head], *bounds)

    def _fill(self, mask: Bools) -> None:
        """Start greedily, from the nodes with the fewest arcs. That settles a staircase, where paths are long."""
        excess, rights = self.excess(), slice(self.lefts, self.hub)
        room = np.minimum(self._upper[rights] - self.flow[rights] - excess[rights], np.abs(excess).sum())
        left, right, amounts = _greedy(mask, excess[: self.lefts], room, *self._by_degree)
        self._list(mask, left, right, amounts)
        filled = self.flow[rights] + self.excess()[rights]
        self.flow[rights] = np.clip(filled, self._lower[rights], self._upper[rights])

    def _list_shortcuts(self, mask: Bools) -> None:
        """List a few random arcs for each node, as the greedy ones alone make paths that are slow to push along."""
        places = np.unique(np.random.default_rng(0).integers(mask.size, size=SHORTCUTS * self.hub))
        left, right = np.divmod(places[mask.flat[places]], mask.shape[1])
        self._list(mask, left, right, np.zeros(len(left)))

    def _list_arcs_leaving(self, inside: Bools, depth: int) -> bool:
        """List for each node the first open arcs that cross a cut: those to the nodes with the fewest arcs."""
        if self._unlisted is None:
            return False
        rows, columns = self._by_degree
        lefts, rights = rows[inside[rows]], columns[~inside[columns + self.lefts]]
        crossing = self._unlisted[lefts].take(rights, axis=1)
        if not crossing.any():
            return False
        if depth >= STUBBORN:
            lefts = rows
            rights = columns
            crossing = self._unlisted[rows].take(columns, axis=1)
        by_row, by_column = (crossing.cumsum(axis, dtype=np.int32) <= depth for axis in (1, 0))
        row, column = np.nonzero(crossing & (by_row | by_column))
        self._list(self._unlisted, lefts[row], rights[column], np.zeros(len(row)))
        return True

    def _list(self, unlisted: Bools, left: Ints, right: Ints, amounts: Floats) -> None:
        unlisted[left, right] = False
        self.tail, self.head = np.append(self.tail, left), np.append(self.head, right + self.lefts)
        self.flow, self._lower = np.append(self.flow, amounts), np.append(self._lower, np.zeros(len(left)))
        self._upper = np.append(self._upper, np.full(len(left), np.inf))

    def _between_components(self, graph: Sparse, mask: Bools) -> Sparse:
        """One arc in place of all the open ones from each strongly connected component to each other."""
        labels, examples = components(graph), []
        for own, start in ((labels[: self.lefts], 0), (labels[self.lefts : -1], self.lefts)):
            order = np.argsort(own, kind="stable")
            firsts = np.flatnonzero(np.diff(own[order], prepend=-1))
            joined = np.bitwise_or.reduceat(np.packbits(np.ascontiguousarray(mask), axis=1)[order], firsts)
            mask = np.unpackbits(joined, axis=1, count=mask.shape[1]).view(bool).T
            examples.append(order[firsts] + start)
        left, right = mask.nonzero()
        return self._arcs(examples[0][left], examples[1][right])


def _greedy(mask: Bools, needs: Floats, room: Floats, rows: Ints, columns: Ints) -> tuple[Ints, Ints, Floats]:
    """Each row in turn takes what it needs from the first of its columns that have room."""
    ordered = mask.take(columns, axis=1)
    has_room = room[columns] > 0
    left = room[columns].tolist()
    arcs = []
    for row, need in zip(rows.tolist(), needs[rows].tolist(), strict=True):
        choices, enough = ordered[row] & has_room, ROUNDING / 8 * need
        while need > enough and choices[k := int(choices.argmax())]:
            amount = min(need, left[k])
            arcs.append((row, k, amount))
            need, left[k], choices[k] = need - amount, left[k] - amount, False
            has_room[k] = left[k] > 0
    found = np.array(arcs).reshape(-1, 3)
    return found[:, 0].astype(np.intp), columns[found[:, 1].astype(np.intp)], found[:, 2]


def components(graph: Sparse) -> Ints:
    """Each node's strongly connected component, numbered so that no arc leads to a higher number."""
    from scipy.sparse.csgraph import connected_components

    return np.asarray(connected_components(graph, connection="strong")[1])


def reached(graph: Sparse, start: Bools) -> Bools:
    """The nodes to which a path leads from any of these."""
    from scipy.sparse.csgraph import dijkstra

    return np.asarray(dijkstra(graph, indices=np.flatnonzero(start), min_only=True) < np.inf)
