"""Reduce a set of sums that need more than their neighbours can take, until no one of them can be spared."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.analysis.conflicts.flow import Arcs, Flow
from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.tolerances import ROUNDING
from maxent_cvx.solvers.control import Clock

MOST_WORK = 1_000_000  # arcs × flows
MOST_STEPS = 5_000  # of the spread of necessity after one flow


def smallest_violator(mask: Any, needs: Floats, room: Floats, clock: Clock) -> tuple[Ints, Ints, bool]:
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
    unused, sent = np.maximum(room - received.sum(axis=1), 0), np.zeros(len(necessary))
    covered, joined, margin = np.zeros(len(room), dtype=bool), necessary, left_out
    for _ in range(MOST_STEPS):
        new = np.flatnonzero(_neighbours(mask, np.flatnonzero(joined)) & ~covered)
        if not new.size:
            break
        covered[new] = True
        margin, sent = margin - unused[new].sum(), sent + received[new].sum(axis=0)
        joined = (sent >= margin) & ~necessary
        necessary = necessary | joined
    return necessary
