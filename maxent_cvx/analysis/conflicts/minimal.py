"""Reduce a conflict until no member can be spared, by leaving members out while a proof remains."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import CandidateRay, Evidence, gather
from maxent_cvx.analysis.conflicts.linear import ElasticProgram, check_merged, merge
from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.layout import ListLayout
from maxent_cvx.core.priors import UniformPrior
from maxent_cvx.core.program import CellBlock, Multipliers, Program, join
from maxent_cvx.core.proof import FarkasCheck, check_ray
from maxent_cvx.core.standard_form import StandardForm
from maxent_cvx.solvers.control import Clock, OutOfTime

MOST_ENTRIES = 100_000  # in the matrix of a conflict that is reduced
MOST_WORK = 4_000_000  # entries × linear programs
PATIENCE = 10  # members found to be needed before a check that cannot finish is given up
LP_WORK = 10**9  # entries × iterations, over all of them


def smallest(program: Program, found: CandidateRay, check: FarkasCheck, tol: float, clock: Clock) -> Evidence:
    """The evidence of a ray that `check` has proved, with as few members as can be found."""
    evidence = gather(program, program, found.ray, check)
    used = [rows for rows in found.ray if rows.any()]
    # Two rows alone are both needed, as each was tried by itself first.
    is_plain = not (evidence.bounds or evidence.zeros or evidence.symmetric)
    is_pair = is_plain and np.count_nonzero(join(used)) == 2
    # A finder vouches only for its rows. Floors may be spared, and so may symmetry, unless it alone links the rows.
    linked = not evidence.symmetric or (len(used) == 1 and used[0].min() < 0 < used[0].max())
    is_minimal = is_pair or (found.minimal and linked and all(each.is_cap for each in evidence.bounds))
    evidence = replace(evidence, minimal=True) if is_minimal else minimised(program, evidence, tol, clock)
    wider = found.wider or ((found.ray, check.shortfall) if found.minimal else None)
    is_wider = wider is not None and wider[1] > evidence.shortfall * (1 + 1e-6) and not program.symmetric
    return replace(evidence, wider=wider) if is_wider else evidence


def minimised(stated: Program, evidence: Evidence, tol: float, clock: Clock) -> Evidence:
    """A part of the conflict that is proved in its own right. It is `minimal` unless it is too large to check."""
    try:
        return _minimised(stated, evidence, tol, clock) if stated.layout.in_memory else evidence
    except OutOfTime:  # the conflict is proved all the same
        return evidence


def _minimised(stated: Program, evidence: Evidence, tol: float, clock: Clock) -> Evidence:
    if evidence.symmetric:
        plain = replace(evidence.alone(stated), symmetric=False)
        evidence = _proved(stated, plain, evidence.ray, tol) or evidence
    merged = merge(evidence.alone(stated), MOST_ENTRIES)
    if merged is None:
        return evidence
    search = _DeletionFilter(merged, join(evidence.ray)[merged.rows], tol, clock)
    search.leave_out_members()
    smaller = _proved(stated, search.remaining(), merged.multipliers(search.ray), tol)
    if smaller is None:
        return evidence
    # Each other member is needed even with these two, and so is needed without them.
    if smaller.symmetric:
        smaller = _reproved(stated, replace(smaller.alone(stated), symmetric=False), tol, clock) or smaller
    if smaller.zeros and not isinstance(stated.layout, ListLayout):
        unshaped = replace(smaller.alone(stated), prior=UniformPrior())
        smaller = _reproved(stated, unshaped, tol, clock) or smaller
    signs = tuple(np.sign(rows) for rows in smaller.ray)
    smaller = _proved(stated, smaller.alone(stated), signs, tol) or smaller  # plain sums read best
    return replace(smaller, minimal=search.is_complete)


def _proved(stated: Program, program: Program, ray: Multipliers, tol: float) -> Evidence | None:
    check = check_ray(program, ray)
    return gather(stated, program, ray, check) if check.proves_conflict(tol) else None


def _reproved(stated: Program, program: Program, tol: float, clock: Clock) -> Evidence | None:
    merged = merge(program, MOST_ENTRIES)
    ray = None if merged is None else ElasticProgram(merged, tol, LP_WORK, clock).conflict(merged)
    return None if merged is None or ray is None else _proved(stated, program, merged.multipliers(ray), tol)


class _DeletionFilter:
    """The members are the rows, then the caps of each column, and then the floor of each cell.

    One cell without its cap uncaps its whole column, so a column's caps stand or fall together.
    """

    def __init__(self, merged: StandardForm, ray: Floats, tol: float, clock: Clock) -> None:
        self.ray = ray
        self._merged = merged
        self._elastic = ElasticProgram(merged, tol, LP_WORK, clock)
        self._tests_left = MOST_WORK // (merged.matrix.nnz + 10 * len(ray) + 1000)
        whole = merged.program
        floors = np.where(merged.column < 0, 0.0, whole.cell_limits()[0])
        if whole.symmetric:  # mirror cells share a floor, which the first of them holds for both
            floors *= 1 + np.sign(whole.layout.mirror_positions() - np.arange(len(floors)))
        self._floored = np.flatnonzero(floors)
        self._floors = floors[self._floored]
        self._kept = self._used(ray)

    @property
    def is_complete(self) -> bool:
        return self._tests_left > 0 and not self._elastic.undecided

    def leave_out_members(self) -> None:
        """Try the smallest first, in runs that double while they succeed."""
        merged, floor_columns = self._merged, self._merged.column[self._floored]
        sizes = np.abs(self.ray * np.where(self.ray < 0, merged.low, merged.high))
        first_floor = len(sizes) + len(merged.upper)
        order = first_floor + np.argsort(self._floors), np.arange(len(sizes), first_floor), np.argsort(sizes)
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
                self._tests_left *= needed < PATIENCE or len(waiting) < self._tests_left
            else:  # if the smallest floor of a column is needed, all are
                alike = np.flatnonzero(floor_columns == floor_columns[waiting[0] - first_floor])
                waiting = waiting[~np.isin(waiting, first_floor + alike)]

    def remaining(self) -> Program:
        """The whole program with only the bounds on cells that are kept."""
        merged, (_, capped, floored) = self._merged, self._split(self._kept)
        lower, upper = merged.program.cell_limits()
        caps = np.flatnonzero(np.append(capped, False)[merged.column])
        floors = self._floored[floored]
        blocks = (
            CellBlock(caps, np.array(-np.inf), upper[caps]),
            CellBlock(floors, lower[floors], np.array(np.inf)),
        )
        return replace(merged.program, cell_blocks=blocks)

    def _used(self, ray: Floats) -> Bools:
        pull = check_merged(self._merged, ray).coefficients
        return np.concatenate([ray != 0, pull < 0, pull[self._merged.column[self._floored]] > 0])

    def _split(self, kept: Bools) -> list[Bools]:
        return np.split(kept, np.cumsum(self._merged.matrix.shape))

    def _with(self, kept: Bools) -> StandardForm:
        merged, (rows, capped, floored) = self._merged, self._split(kept)
        low, high = np.where(rows, merged.low, -np.inf), np.where(rows, merged.high, np.inf)
        lower = np.bincount(merged.column[self._floored], self._floors * floored, len(capped)) / merged.copies
        return replace(merged, low=low, high=high, lower=lower, upper=np.where(capped, merged.upper, np.inf))
