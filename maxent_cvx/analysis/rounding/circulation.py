"""Unbiased rounding of a circulation: each arc goes to 0 or 1, and every node stays in balance.

Flows are whole multiples of 1/ONE, so nothing is lost to floating point. Every step pushes flow one way or
the other around a cycle, with chances that leave each arc's mean where it was.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from maxent_cvx.arrays import Ints

BITS = 30
ONE = 1 << BITS
FEW_ARCS = 2000


def clear_squares(tails: Ints, heads: Ints, flows: Ints, rng: np.random.Generator) -> None:
    """Make most flows of a dense bipartite graph whole, in place, by pushing around cycles of four arcs.

    The arcs are in the order of their tails.
    """
    live, tail, head, flow = np.arange(len(flows)), tails.astype(np.int32), heads.astype(np.int32), flows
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


def clear_bits(tails: Ints, heads: Ints, flows: Ints, rng: np.random.Generator) -> None:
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
