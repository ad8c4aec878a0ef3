"""Conflicts and forced zeros between two sets of sums, as cuts of their network (Hall, Hoffman).

A cut is a set of nodes. Those on one side need more than those on the other can take, together with the capped cells
that lead elsewhere. If they need exactly that, no other cell may use any of it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import CandidateRay
from maxent_cvx.analysis.conflicts.flow import Arcs, Flow, components
from maxent_cvx.analysis.conflicts.pairs import BipartiteNetwork, NodeSet
from maxent_cvx.analysis.conflicts.sums import excess
from maxent_cvx.arrays import Bools, Floats, Ints, sparse
from maxent_cvx.core.program import Multipliers, join
from maxent_cvx.core.proof import widened
from maxent_cvx.core.tolerances import CANCELLED, NEGLIGIBLE, ROUNDING
from maxent_cvx.solvers.control import Clock

MOST_WORK = 1_000_000  # arcs × flows
MOST_STEPS = 5_000  # of the spread of necessity after one flow


def crossed_node(pair: BipartiteNetwork, tol: float) -> Iterator[CandidateRay]:
    """A sum with a lower bound above its upper one, such as a row against its own column under symmetry."""
    over = excess(pair.low, pair.high, tol)
    if over.any():
        node = 1.0 * (np.arange(len(over)) == over.argmax())
        yield CandidateRay(tuple(map(np.add, pair.ray(node), pair.ray(-node))))


def flow_rays(pair: BipartiteNetwork, arcs: Arcs, tol: float, clock: Clock) -> Iterator[CandidateRay]:
    """Every conflict and forced zero of the pair shows in one maximum flow."""
    flow = Flow(arcs, pair.low, np.maximum(pair.high, 0), clock)
    for share in (ROUNDING, max(tol, ROUNDING)):
        if flow.balance(share):
            break
        ends = zip(flow.cuts(), (True, False), strict=True)
        cuts = [(nodes[:-1], left_needs) for nodes, left_needs in ends if nodes.any() and not nodes[-1]]
        yield from _conflicts(pair, cuts, tol, clock)
    graph = flow.residual(NEGLIGIBLE)
    levels, (tail, head) = components(graph), graph.nonzero()
    if ((levels[tail] != levels[head]) & (tail < flow.lefts) & (head < flow.hub)).any():
        # No arc with room leads to a higher level, so c ≥ 0 on each, and c > 0 where it leaves its component.
        heights = 1.0 * (levels[:-1] - levels[-1])
        yield CandidateRay(pair.ray(np.where(np.arange(flow.hub) < flow.lefts, heights, -heights)))


def sweep_rays(pair: BipartiteNetwork, hint: Multipliers, tol: float, clock: Clock) -> Iterator[CandidateRay]:
    """The cuts along the order in which the hint ranks the nodes: one pass for a network too large for a flow."""
    weights, count = np.append(join(hint), 0.0), len(pair.left)
    left, right = (
        weights[s.low_row] * (s.low_row != s.high_row) + weights[s.high_row] for s in (pair.left, pair.right)
    )
    order = np.argsort(np.append(left, -right), kind="stable")
    rank, is_left = np.argsort(order), order < count
    low, high = pair.low[order], pair.high[order]
    ranks = rank.astype(np.float32 if len(rank) < 2**24 else float)
    forward = pair.left.spread(ranks[:count]) < pair.right.spread(ranks[count:])

    def crossing(cells: Floats) -> Floats:
        """The net sum of the cells from the first k + 1 nodes to the others."""
        return np.append(pair.left.sums(cells), -pair.right.sums(cells))[order].cumsum()[:-1]

    (lower, upper), leaving = pair.program.box, forward & pair.possible
    blocked = crossing(1.0 * (leaving if upper is None else leaving & np.isinf(upper))) > 0
    spare = np.where(blocked, np.inf, 0.0)
    spare += 0 if upper is None else crossing(np.where(leaving & np.isfinite(upper), upper, 0.0))
    spare += 0 if lower is None else crossing(np.where(forward, 0.0, lower))
    first = np.where(is_left, low, -high).cumsum()[:-1] - spare
    last = np.where(is_left, -high, low)[::-1].cumsum()[-2::-1] - spare
    ends = ((first, True), (last, False))
    cuts = [((rank <= over.argmax()) == side, side) for over, side in ends if over.max() > 0]
    yield from _conflicts(pair, cuts, tol, clock)
    tight_first, tight_last = (np.abs(over) <= CANCELLED / 10 * low.sum() for over in (first, last))
    heights = np.append(0, (tight_last & ~tight_first).cumsum())
    heights[:-1] -= tight_first[::-1].cumsum()[::-1]
    if heights.any():
        yield CandidateRay(pair.ray(np.where(is_left, heights, -heights)[rank] * 1.0))


def _conflicts(
    pair: BipartiteNetwork, cuts: list[tuple[Bools, bool]], tol: float, clock: Clock
) -> Iterator[CandidateRay]:
    """The left side's account is preferred, unless the right's is much shorter."""
    for cut in sorted(cuts, key=lambda cut: cut[0].sum() * (1 if cut[1] else 3)):
        yield from _conflict(pair, *cut, tol, clock)


def _conflict(
    pair: BipartiteNetwork, cut: Bools, left_needs: bool, tol: float, clock: Clock
) -> Iterator[CandidateRay]:
    """The smallest conflict within a cut, if the cut is one. It marks the left nodes and then the right."""
    members, sides = np.split(cut, [len(pair.left)]), [pair.left, pair.right]
    turn = 1 if left_needs else -1
    (needing, taking), (needs_side, room_side) = members[::turn], sides[::turn]
    capped, floored = _bounded_cells(pair, needs_side, needing, room_side, taking)
    low, high = needs_side.low[needing], room_side.high[taking]
    shortfall = float(low.sum() + floored.sum() - high.sum() - capped.sum())
    (low, high), (floored, capped) = widened(low, high, tol), widened(floored, capped, tol)
    needs, room = low - capped, high - floored
    if not needs.sum() > room.sum():
        return

    def ray(rows: np.ndarray | slice, columns: np.ndarray | slice) -> Multipliers:
        weights = [np.zeros(len(needing)), np.zeros(len(taking))]
        weights[0][np.flatnonzero(needing)[rows]], weights[1][np.flatnonzero(taking)[columns]] = -1, 1
        return pair.ray(np.concatenate(weights[::turn]))

    whole = ray(slice(None), slice(None))
    if (needs > 0).any() and (room >= 0).all() and (mask := pair.mask(*members)) is not None:
        mask = mask if left_needs else mask.T.tocsr() if sparse.issparse(mask) else mask.T.copy()
        rows, columns, is_minimal = _smallest_violator(mask, needs, room, clock)
        yield CandidateRay(ray(rows, columns), is_minimal, wider=(whole, shortfall))
    yield CandidateRay(whole)


def _bounded_cells(
    pair: BipartiteNetwork, needs: NodeSet, needing: Bools, room: NodeSet, taking: Bools
) -> tuple[Floats, Floats]:
    """What each needing node may place outside the cut, and what each taking node must accept from outside."""
    lower, upper = pair.program.box
    capped, floored = np.zeros(len(needs)), np.zeros(len(room))
    if upper is not None:
        capped = needs.sums(
            np.where(pair.possible & ~room.spread(taking) & needs.spread(needing), upper, 0.0)
        )
    if lower is not None:
        floored = room.sums(np.where(needs.spread(needing), 0.0, lower))
    return capped[needing], floored[taking]


def _smallest_violator(mask: Any, needs: Floats, room: Floats, clock: Clock) -> tuple[Ints, Ints, bool]:
    """Rows of the mask that need more than all their columns have room for; those columns; whether it is minimal.

    All the rows together must be such a set. A row is necessary if the others fit once it is left out.
    """
    rows: Ints = np.arange(len(needs))
    necessary, work = np.zeros(len(needs), dtype=bool), MOST_WORK
    while True:
        rows = _without_smallest(mask, rows, needs, room)
        columns = np.flatnonzero(_neighbours(mask, rows))
        doubted = np.flatnonzero(~necessary[rows])
        if len(rows) == 1 or not doubted.size:
            return rows, columns, True
        own = mask[rows][:, columns]
        work -= 2_000 + (own.nnz if sparse.issparse(own) else 12 * sum(own.shape))
        if work < 0:
            return rows, columns, False
        left_out = doubted[needs[rows[doubted]].argmin()]
        asked = np.where(np.arange(len(rows)) == left_out, 0.0, needs[rows])
        ends = np.append(asked, np.zeros(len(columns))), np.append(asked, room[columns])
        flow = Flow(Arcs.unbounded(own), *ends, clock)
        if flow.balance(ROUNDING):
            necessary[rows[left_out]] = True
            necessary[rows] = _spread(own, flow, necessary[rows], needs[rows[left_out]], room[columns])
        else:
            stuck = flow.cuts()[0][: len(rows)] & (asked > 0)
            if needs[rows[stuck]].sum() <= room[_neighbours(mask, rows[stuck])].sum():
                return rows, columns, False
            rows = rows[stuck]


def _neighbours(mask: Any, rows: Ints) -> Bools:
    return np.asarray(mask[rows].sum(axis=0) > 0 if sparse.issparse(mask) else mask[rows].any(axis=0))


def _without_smallest(mask: Any, rows: Ints, needs: Floats, room: Floats) -> Ints:
    """Only as many of the largest as it takes to overfill the neighbours of all."""
    while True:
        largest = rows[np.argsort(-needs[rows], kind="stable")]
        enough = np.flatnonzero(needs[largest].cumsum() > room[_neighbours(mask, rows)].sum())
        if not enough.size or enough[0] + 1 == len(rows):
            return rows
        rows = np.sort(largest[: enough[0] + 1])


def _spread(mask: Any, flow: Flow, necessary: Bools, left_out: float, room: Floats) -> Bools:
    """More rows that every violator must hold, from a flow that serves all rows but a necessary one.

    A violator's columns include those of the necessary rows. It is over by at most the need that was left out, less
    the room unused in those columns, less what rows outside it send there. So a row that sends that much is inside.
    """
    arcs = slice(flow.hub, None)
    ends = flow.head[arcs] - flow.lefts, flow.tail[arcs]
    received = sparse.csr_array((flow.flow[arcs], ends), shape=mask.shape[::-1])
    unused = np.maximum(room - received.sum(axis=1), 0)
    sent = np.zeros(len(necessary))
    covered = np.zeros(len(room), dtype=bool)
    joined = necessary
    margin = left_out
    for _ in range(MOST_STEPS):
        new = np.flatnonzero(_neighbours(mask, np.flatnonzero(joined)) & ~covered)
        if not new.size:
            break
        covered[new] = True
        margin, sent = margin - unused[new].sum(), sent + received[new].sum(axis=0)
        joined = (sent >= margin) & ~necessary
        necessary = necessary | joined
    return necessary
