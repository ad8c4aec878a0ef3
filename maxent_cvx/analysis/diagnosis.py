"""Why a program is hard to solve: its information conflicts, or it forces some cells to zero."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

import numpy as np

from maxent_cvx.analysis.conflicts import implied
from maxent_cvx.analysis.conflicts.evidence import CandidateRay, Evidence, crossed_cell
from maxent_cvx.analysis.conflicts.explain import explain, require_agreeing_sums
from maxent_cvx.analysis.conflicts.hints import completed, suspects, usable
from maxent_cvx.analysis.conflicts.linear import linear_rays, merge
from maxent_cvx.analysis.conflicts.minimal import smallest
from maxent_cvx.analysis.conflicts.network import crossed_node, flow_rays, sweep_rays
from maxent_cvx.analysis.conflicts.pairs import pairs
from maxent_cvx.analysis.conflicts.rows import single_rows
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.proof import FarkasCheck, check_ray, reduced_to_face
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import NEGLIGIBLE
from maxent_cvx.limits import MAX_STORED_CELLS
from maxent_cvx.model.statement import Statement
from maxent_cvx.solvers.control import Clock


class Effort(IntEnum):
    """How hard to look. Each level includes those before it."""

    MARGINS = 0  # the targets alone
    CELLS = 1  # a few passes over the cells, flows, and small linear programs
    FULL = 2  # large linear programs too


class _Allowance(NamedTuple):
    pairs: int  # of sets of sums that are seen as networks
    arcs: int  # in a flow. SciPy cannot be interrupted in one, and takes about half a second for a million
    entries: int  # in the matrix of a linear program
    work: int  # its entries × its iterations
    hints: int  # that choose rows for a smaller one
    suspects: int  # the most rows that a hint chooses


_ALLOWANCES = {
    Effort.CELLS: _Allowance(pairs=3, arcs=300_000, entries=20_000, work=10**8, hints=1, suspects=16),
    Effort.FULL: _Allowance(
        pairs=28, arcs=2_000_000, entries=1_000_000, work=10**10, hints=2, suspects=1_024
    ),
}


def diagnose(
    statement: Statement,
    program: Program,
    exposing: Sequence[Multipliers],
    hints: Sequence[Multipliers],
    effort: Effort,
    tol: float,
    clock: Clock,
) -> tuple[Multipliers, ...]:
    """Raise InfeasibleError on a proof. Otherwise return rays that force more cells to zero than `exposing` does.

    `hints` are approximate rays, such as the recent change of an engine's multipliers. Rows that may miss are
    left out. The effort is bounded by counted work, and the clock only ends it with an error.
    """
    reduced = program = program.hard
    require_agreeing_sums(statement, program, tol, clock)
    if effort == Effort.MARGINS or (program.layout.in_memory and program.layout.size > MAX_STORED_CELLS):
        return ()
    if effort == Effort.CELLS and _has_product_table(statement, program):
        return ()
    search = _Search(hints, effort, tol, clock)
    if (evidence := crossed_cell(program, tol)) is not None:
        raise explain(statement, program, evidence, clock)
    if not program.layout.in_memory:  # no linear program can be written out, and no cells can be listed
        if (evidence := search.conflict(implied.plain_sums(program))) is not None:
            raise explain(statement, program, evidence, clock)
        return ()
    plain = implied.with_total_put_in(statement, program)
    if plain and (evidence := crossed_cell(plain.program, tol) or search.conflict(plain.program)):
        raise explain(plain, plain.program, implied.with_total_member(statement, program, evidence), clock)
    in_doubt = effort == Effort.FULL
    for ray in exposing:
        reduced = reduced_to_face(reduced, ray) or reduced
    for candidate in search.candidates(reduced):
        check = check_ray(reduced, candidate.ray)
        if check.proves_conflict(tol) and not candidate.only_forces:
            if not exposing:
                raise explain(statement, program, smallest(program, candidate, check, tol, clock), clock)
            search, in_doubt = search._replace(hints=[candidate.ray, *hints]), True
            break
        if check.is_tight and _forces_more(reduced, check, effort):
            return (candidate.ray,)
    # A conflict is claimed only of the program as stated, so that it never rests on a ray's tolerance.
    if exposing and in_doubt and (evidence := search.conflict(program)):
        raise explain(statement, program, evidence, clock)
    return ()


def require_shares(statement: Statement, clock: Clock, table: Table | None = None) -> None:
    """Raise InfeasibleError if shares can hold only as shares of nothing.

    Without a table, it looks at the classes that have no possible cell. With the answer, at shares that emptied it.
    """
    for program in implied.with_positive_wholes(statement, table):
        program.layout.require_in_memory("A positive share of a sum that can only be 0", "Make that share 0.")
        evidence = _Search((), Effort.FULL, NEGLIGIBLE, clock).conflict(program)
        if evidence and any(map(np.any, evidence.ray[:-1])):  # else the whole has no possible cell
            evidence = replace(evidence, ray=evidence.ray[:-1], wider=None, implied=(implied.POSITIVE,))
            raise explain(statement, statement.program, evidence, clock)


class _Search(NamedTuple):
    hints: Sequence[Multipliers]
    effort: Effort
    tol: float
    clock: Clock

    def conflict(self, program: Program) -> Evidence | None:
        for found in self.candidates(program):
            if not found.only_forces and (check := check_ray(program, found.ray)).proves_conflict(self.tol):
                return smallest(program, found, check, self.tol, self.clock)
        return None

    def candidates(self, program: Program) -> Iterator[CandidateRay]:
        """Rays worth checking, the cheapest and plainest first."""
        most, tol, clock = _ALLOWANCES[self.effort], self.tol, self.clock
        yield from single_rows(program, tol, clock)
        bounded = [
            b.operator for b in program.blocks if np.isfinite(b.low).any() or np.isfinite(b.high).any()
        ]
        if len(bounded) < 2 and all(each.partition for each in bounded) and not program.symmetric:
            return  # no two rows share a cell
        hints = [usable(program, hint) for hint in self.hints]
        for pair in islice(pairs(program), most.pairs):
            yield from crossed_node(pair, tol)
            if (arcs := pair.arcs(most.arcs)) is not None:
                yield from flow_rays(pair, arcs, tol, clock)
                if pair.is_whole:  # a flow settles a whole network
                    return
            for hint in hints if arcs is None else ():
                yield from sweep_rays(pair, hint, tol, clock)
        if not program.layout.in_memory:
            return
        if (merged := merge(program, most.entries)) is not None:
            yield from linear_rays(merged, tol, most.work, clock)
            if self.effort < Effort.FULL:
                return
        for hint in hints[: most.hints]:
            for rows in suspects(program, hint, most.suspects):
                if (merged := merge(program, most.entries, rows)) is None:
                    break
                yield from linear_rays(merged, tol, most.work, clock)
        for hint in hints:
            clock.check()
            yield from completed(program, hint)


def _has_product_table(statement: Statement, program: Program) -> bool:
    """Whether all cells are free, and the sums are exact margins with no axis in common.

    Once their totals agree, the product of those margins is a table that fills every cell of their positive sums.
    """
    if statement.prior.zeros or statement.prior.absent or program.cell_blocks or program.symmetric:
        return False
    kept = [b.operator.axes for b in program.blocks if b.is_exact and b.low.min() >= 0]
    axes = [axis for own in kept for axis in own or ()]
    return len(kept) == len(program.blocks) and None not in kept and len(axes) == len(set(axes))


def _forces_more(program: Program, check: FarkasCheck, effort: Effort) -> bool:
    """Whether a tight ray empties a cell. Until the last effort, those in a sum stated to be 0 do not count."""
    lower, upper = program.box
    forced = (check.pull > 0) & program.effective_prior.possible(program.layout.size)
    if program.cell_blocks:
        forced &= (True if lower is None else lower == 0) & (True if upper is None else upper > 0)
    emptied = [1.0 * ((block.high == 0) & block.operator.nonnegative_rows) for block in program.blocks]
    if effort < Effort.FULL and any(rows.any() for rows in emptied):
        forced &= program.adjoint(emptied) == 0
    return bool(np.any(forced))
