"""Reduce a conflict until no member can be spared, by leaving members out while a proof remains."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import Evidence, gather
from maxent_cvx.analysis.conflicts.linear import Elastic
from maxent_cvx.analysis.conflicts.merged import Merged, merge
from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.layout import ListLayout
from maxent_cvx.core.program import CellBlock, Multipliers, Prior, Program, join
from maxent_cvx.core.proof import weigh
from maxent_cvx.solvers.control import Clock

MOST_ENTRIES = 100_000  # in the matrix of a conflict that is reduced
MOST_WORK = 4_000_000  # entries × linear programs
PATIENCE = 10  # members found to be needed before a check that cannot finish is given up


def minimised(stated: Program, evidence: Evidence, tol: float, clock: Clock) -> Evidence:
    """A part of the conflict that is proved in its own right. It is `minimal` unless it is too large to check."""
    if evidence.symmetric:
        evidence = (
            _proved(stated, replace(evidence.alone(stated), symmetric=False), evidence.ray, tol) or evidence
        )
    program = evidence.alone(stated)
    merged = merge(program, MOST_ENTRIES)
    if merged is None:
        return evidence
    search = _Search(merged, join(evidence.ray)[merged.rows], tol, clock)
    search.leave_out_members()
    smaller = _proved(stated, search.remaining(), merged.lifted(search.ray), tol)
    if smaller is None:
        return evidence
    # Each other member is needed even with these two, and so is needed without them.
    if smaller.symmetric:
        smaller = _reproved(stated, replace(smaller.alone(stated), symmetric=False), tol, clock) or smaller
    if smaller.zeros and not isinstance(stated.layout, ListLayout):
        smaller = _reproved(stated, replace(smaller.alone(stated), prior=Prior()), tol, clock) or smaller
    signs = tuple(np.sign(rows) for rows in smaller.ray)
    smaller = _proved(stated, smaller.alone(stated), signs, tol) or smaller  # plain sums read best
    return replace(smaller, minimal=search.is_complete)


def _proved(stated: Program, program: Program, ray: Multipliers, tol: float) -> Evidence | None:
    weighing = weigh(program, ray)
    return gather(stated, program, ray, weighing) if weighing.proves_conflict(tol) else None


def _reproved(stated: Program, program: Program, tol: float, clock: Clock) -> Evidence | None:
    merged = merge(program, MOST_ENTRIES)
    ray = None if merged is None else Elastic(merged, tol, clock).conflict(merged)
    return None if merged is None or ray is None else _proved(stated, program, merged.lifted(ray), tol)


class _Search:
    """The members are the rows, then the caps of each column, and then the floor of each cell.

    One cell without its cap uncaps its whole column, so a column's caps stand or fall together.
    """

    def __init__(self, merged: Merged, ray: Floats, tol: float, clock: Clock) -> None:
        self.ray, self._merged, self._elastic = ray, merged, Elastic(merged, tol, clock)
        self._tests_left = MOST_WORK // (merged.matrix.nnz + 10 * len(ray) + 1000)
        whole = merged.whole
        floors = whole.cell_limits()[0][merged.cells]
        self._floored = np.flatnonzero(floors)
        self._floors = floors[self._floored]
        if whole.symmetric:  # mirror cells share a floor, which the first of them holds for both
            cells = merged.cells[self._floored]
            mirror = whole.layout.mirrored(np.arange(whole.layout.size), -1)[cells]
            self._floors = (self._floors * (1 + (mirror > cells)))[mirror >= cells]
            self._floored = self._floored[mirror >= cells]
        self._kept = self._used(ray)

    @property
    def is_complete(self) -> bool:
        return self._tests_left > 0 and not self._elastic.undecided

    def leave_out_members(self) -> None:
        """Try the smallest first, in runs that double while they succeed."""
        merged, floor_columns = self._merged, self._merged.column[self._floored]
        sizes = np.abs(self.ray * np.where(self.ray < 0, merged.low, merged.high))
        first_floor = len(sizes) + len(merged.upper)
        order = [
            first_floor + np.argsort(self._floors),
            np.arange(len(sizes), first_floor),
            np.argsort(sizes),
        ]
        waiting, run, needed = np.concatenate(order), 1, 0
        while len(waiting := waiting[self._kept[waiting]]) and self._tests_left > 0:
            trial = self._kept.copy()
            trial[waiting[:run]] = False
            self._tests_left -= 1
            ray = self._elastic.conflict(self._with(trial))
            if ray is not None:
                self.ray, self._kept, run = ray, trial & self._used(ray), 2 * run
            elif run > 1:
                run //= 2
            elif waiting[0] < first_floor:
                waiting, needed = waiting[1:], needed + 1
                self._tests_left *= needed < PATIENCE or len(waiting) < 2 * self._tests_left
            else:  # if the smallest floor of a column is needed, all are
                alike = np.flatnonzero(floor_columns == floor_columns[waiting[0] - first_floor])
                waiting = waiting[~np.isin(waiting, first_floor + alike)]

    def remaining(self) -> Program:
        """The whole program with only the bounds on cells that are kept."""
        merged, (_, capped, floored) = self._merged, self._split(self._kept)
        lower, upper = merged.whole.cell_limits()
        caps, floors = merged.cells[capped[merged.column]], merged.cells[self._floored[floored]]
        blocks = (
            CellBlock(caps, np.array(-np.inf), upper[caps]),
            CellBlock(floors, lower[floors], np.array(np.inf)),
        )
        return replace(merged.whole, cell_blocks=blocks)

    def _used(self, ray: Floats) -> Bools:
        coefficients = weigh(self._merged.program(), (ray,)).coefficients
        return np.concatenate(
            [ray != 0, coefficients < 0, coefficients[self._merged.column[self._floored]] > 0]
        )

    def _split(self, kept: Bools) -> list[Bools]:
        return np.split(kept, np.cumsum(self._merged.matrix.shape))

    def _with(self, kept: Bools) -> Merged:
        merged, (rows, capped, floored) = self._merged, self._split(kept)
        return replace(
            merged,
            low=np.where(rows, merged.low, -np.inf),
            high=np.where(rows, merged.high, np.inf),
            lower=np.bincount(merged.column[self._floored], self._floors * floored, len(capped)).astype(
                float
            ),
            upper=np.where(capped, merged.upper, np.inf),
        )
