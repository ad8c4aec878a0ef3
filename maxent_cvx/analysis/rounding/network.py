"""The unbiased draw. Two chains of ever coarser sums are a network, with an arc for each cell and each sum.

Flows are whole multiples of 1/ONE, so nothing is lost to floating point. Every step pushes flow one way or the other
around a cycle, with chances that leave each arc's mean where it was, and so every node stays in balance.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import connected_components

from maxent_cvx.arrays import Bools, Floats, Ints, sparse
from maxent_cvx.core.operators import Operator

MAX_TRIED = 16  # families of sums, as each costs some passes over the table
BITS = 30
ONE = 1 << BITS
FEW_ARCS = 2000


@dataclass(frozen=True, eq=False)
class _Level:
    codes: Ints  # the class of each cell that is being rounded; 0 for those in no sum
    count: int

    def parents(self, coarser: _Level) -> Ints:
        parents = np.zeros(self.count, np.intp)
        parents[self.codes] = coarser.codes
        return parents

    def refines(self, other: _Level) -> bool:
        return other.count == 1 or bool((self.parents(other)[self.codes] == other.codes).all())


class Network:
    def __init__(self, size: int) -> None:
        total = _Level(np.zeros(size, np.intp), 1)
        self._chains = ([total], [total])
        self._held: list[Operator] = []

    def hold(self, operators: list[Operator], positions: Ints) -> bool:
        """Take each family of sums, in order, that nests with one of the chains. Whether all of them did."""
        for operator in operators[:MAX_TRIED]:
            parts = None if operator in self._held else operator.partition
            if parts is not None and self._insert(_Level(parts.codes()[positions] + 1, operator.rows + 1)):
                self._held.append(operator)
        return all(operator in self._held for operator in operators)

    def _insert(self, level: _Level) -> bool:
        # The longer chain comes first, to keep the other free for a family that crosses it.
        for chain in sorted(self._chains, key=len, reverse=True):
            place = next(k for k, member in enumerate(chain) if level.refines(member))
            if place == 0 or chain[place - 1].refines(level):
                chain.insert(place, level)
                return True
        return False

    def round(self, fractions: Floats, rng: np.random.Generator) -> Bools:
        """Which cells go up. Each does with the chance of its fraction, and each sum ends next to its value.

        Cells that no sum tells apart are one arc, and share out its flow by systematic sampling.
        """
        left, right = self._chains
        arcs = left[0].codes * right[0].count + right[0].codes
        order = np.argsort(arcs, kind="stable")
        firsts = np.flatnonzero(np.diff(arcs[order], prepend=-1))
        amounts = np.rint(fractions[order] * ONE).astype(np.int64)
        flows = np.add.reduceat(amounts, firsts) & (ONE - 1)
        raised = self._circulate(order[firsts], flows.astype(np.int32), rng)
        if len(firsts) < len(order):
            starts = rng.integers(np.where(raised, 0, flows), np.where(raised, flows, ONE))
            ends, lengths = amounts.cumsum(), np.diff(firsts, append=len(order))
            ends += (ONE - 1 - starts - ends[firsts] + amounts[firsts]).repeat(lengths)
            raised = ends >> BITS > (ends - amounts) >> BITS
        up = np.empty(len(order), bool)
        up[order] = raised
        return up

    def _circulate(self, cells: Ints, flows: Ints, rng: np.random.Generator) -> Bools:
        """Round the flows on the arcs that these cells stand for."""
        left, right = self._chains
        starts = np.cumsum([0, *(level.count for level in (*left, *right))])
        _clear_squares(left[0].codes[cells], right[0].codes[cells], flows, rng)

        live = np.flatnonzero(flows & (ONE - 1))
        cells = cells[live]
        flow = flows[live].astype(np.int64)
        first_right = starts[len(left)]
        arcs = [(left[0].codes[cells], first_right + right[0].codes[cells], flow)]
        for chain, offsets in ((left, starts), (right, starts[len(left) :])):
            for k, (level, coarser) in enumerate(pairwise(chain)):
                own = offsets[k] + np.arange(level.count)
                above = offsets[k + 1] + level.parents(coarser)
                through = np.zeros(level.count, np.int64)
                np.add.at(through, level.codes[cells], flow)
                arcs.append((above, own, through) if chain is left else (own, above, through))
        arcs.append((starts[-1:] - 1, np.array([first_right - 1]), flow.sum(keepdims=True)))
        tails, heads, amounts = (np.concatenate(parts) for parts in zip(*arcs, strict=True))
        _clear_bits(tails, heads, amounts, rng)
        flows[live] = amounts[: len(live)]
        return np.asarray(flows == ONE)


def _clear_squares(tails: Ints, heads: Ints, flows: Ints, rng: np.random.Generator) -> None:
    """Make most flows of a dense bipartite graph whole, in place, by pushing around cycles of four arcs.

    The arcs are in the order of their tails.
    """
    live = np.arange(len(flows))
    tail = tails.astype(np.int32)
    head = heads.astype(np.int32)
    flow = flows
    nodes, shift = int(heads.max(initial=0)) + 1, 0
    while (count := len(live)) > FEW_ARCS:
        # Two neighbours with one tail, and two more with the same heads, make a cycle.
        shift = 1 - shift
        firsts = shift + 2 * np.flatnonzero(tail[shift:-1:2] == tail[shift + 1 :: 2])
        keys = head[firsts].astype(np.int64) * nodes + head[firsts + 1]
        order = np.argsort(keys)
        firsts, keys = firsts[order], keys[order]
        pairs = 2 * np.flatnonzero(keys[:-1:2] == keys[1::2])
        one, other = firsts[pairs], firsts[pairs + 1]
        a, b, c, d = flow[one], flow[one + 1], flow[other], flow[other + 1]
        up = np.minimum(ONE - np.maximum(a, d), np.minimum(b, c))
        down = np.minimum(np.minimum(a, d), ONE - np.maximum(b, c))
        push = np.where(rng.random(len(pairs)) * (up.astype(float) + down) < down, up, -down)
        flow[one], flow[one + 1], flow[other], flow[other + 1] = a + push, b - push, c - push, d + push
        flows[live] = flow
        kept = np.flatnonzero(flow & (ONE - 1))
        live, tail, head, flow = live[kept], tail[kept], head[kept], flow[kept]
        if len(pairs) < 0.02 * count:
            return


def _clear_bits(tails: Ints, heads: Ints, flows: Ints, rng: np.random.Generator) -> None:
    """Make every flow whole, in place, from the lowest binary digit up.

    Each node has an even number of arcs with that digit set, so they fall into cycles (Doerr, Friedrich,
    Klein and Osbild, "Unbiased Matrix Rounding").
    """
    live = np.flatnonzero(flows & (ONE - 1))
    flow = flows[live]
    # Arc k has the ends 2k and 2k + 1. Here they are, node by node.
    ends = np.argsort(np.column_stack([tails[live], heads[live]]).ravel(), kind="stable")
    arcs = ends >> 1
    for bit in range(BITS):
        odd = (flow >> bit) & 1 == 1
        if not odd.any():
            continue
        some = ends[odd[arcs]]
        some = 2 * (np.cumsum(odd) - 1)[some >> 1] + (some & 1)
        leaving = np.empty(len(some), np.int32)  # after leaving by one end, the end by which to leave next
        leaving[some[::2] ^ 1], leaving[some[1::2] ^ 1] = some[1::2], some[::2]
        walks = sparse.csr_array((np.ones(len(some)), leaving, np.arange(len(some) + 1, dtype=np.int32)))
        count, walk = connected_components(walks, connection="strong")
        luck = rng.permutation(count)[walk]  # each cycle is two walks, one in each direction
        flow[odd] += np.where(luck[::2] > luck[1::2], 1 << bit, -(1 << bit))
    flows[live] = flow
