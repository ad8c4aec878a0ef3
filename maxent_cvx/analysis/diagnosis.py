"""Why a program is hard to solve: its information conflicts, or it forces some cells to zero."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from maxent_cvx.analysis.conflicts.evidence import Lead
from maxent_cvx.analysis.conflicts.explain import explain, require_agreeing_sums, require_uncrossed_cells
from maxent_cvx.analysis.conflicts.hints import completed, suspects, usable, weighted_sums
from maxent_cvx.analysis.conflicts.merged import Merged, merge
from maxent_cvx.analysis.conflicts.network import crossed_nodes, flow_leads, sweep_leads
from maxent_cvx.analysis.conflicts.pairs import pairs
from maxent_cvx.analysis.conflicts.rows import single_rows
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.proof import CANCELLED, Weighing, weigh, without_forced
from maxent_cvx.limits import MAX_STORED_CELLS
from maxent_cvx.model.statement import Statement
from maxent_cvx.solvers.control import Clock


class Effort(IntEnum):
    """How hard to look. Each level includes those before it."""

    MARGINS = 0  # the targets alone
    CELLS = 1  # a few passes over the cells, flows, and small linear programs
    FULL = 2  # large linear programs too


class _Reach(NamedTuple):
    pairs: int  # of sets of sums that are seen as networks
    arcs: int  # in a flow
    entries: int  # in the matrix of a linear program
    hints: int  # that choose rows for a smaller one
    suspects: int  # the most rows that a hint chooses


_REACH = {
    Effort.CELLS: _Reach(pairs=3, arcs=300_000, entries=20_000, hints=1, suspects=16),
    Effort.FULL: _Reach(pairs=28, arcs=10_000_000, entries=1_000_000, hints=2, suspects=1_024),
}


def diagnose(
    statement: Statement,
    program: Program,
    forcing: Sequence[Multipliers],
    hints: Sequence[Multipliers],
    effort: Effort,
    tol: float,
    clock: Clock,
) -> tuple[Multipliers, ...]:
    """Raise InfeasibleError on a proof. Otherwise return rays that force more cells to zero than `forcing` does.

    `hints` are approximate rays, such as the recent change of an engine's multipliers.
    """
    require_agreeing_sums(statement, program, tol, clock)
    if effort == Effort.MARGINS or program.layout.size > MAX_STORED_CELLS:
        return ()
    require_uncrossed_cells(statement, program, tol, clock)
    reduced, in_doubt = program, effort == Effort.FULL
    for ray in forcing:
        reduced = without_forced(reduced, ray) or reduced
    for lead in _leads(reduced, hints, effort, tol, clock):
        weighing = weigh(reduced, lead.ray)
        if weighing.proves_conflict(tol) and not lead.only_forces:
            if not forcing:
                raise explain(statement, program, lead, weighing, tol, clock)
            hints, in_doubt = [lead.ray, *hints], True
            break
        if weighing.is_tight and _forces_more(reduced, weighing, effort):
            return (lead.ray,)
    # A conflict is claimed only of the program as stated, so that it never rests on a ray's tolerance.
    for lead in _leads(program, hints, effort, tol, clock) if forcing and in_doubt else ():
        if not lead.only_forces and (weighing := weigh(program, lead.ray)).proves_conflict(tol):
            raise explain(statement, program, lead, weighing, tol, clock)
    return ()


def _leads(
    program: Program, hints: Sequence[Multipliers], effort: Effort, tol: float, clock: Clock
) -> Iterator[Lead]:
    """Rays worth weighing, the cheapest and plainest first."""
    reach = _REACH[effort]
    networks = list(islice(pairs(program), reach.pairs))
    # A flow settles a whole network. Only at the tolerance of rounding is a second opinion worth having.
    trusts_flows = effort < Effort.FULL or tol > CANCELLED
    if trusts_flows and any(pair.is_whole and pair.is_roomy for pair in networks):
        return
    yield from single_rows(program, tol)
    hints = [usable(program, hint) for hint in hints]
    for pair in networks:
        yield from crossed_nodes(pair, tol)
        if (links := pair.links(reach.arcs)) is not None:
            yield from flow_leads(pair, links, tol, clock)
            if pair.is_whole and (trusts_flows or program.layout.size > _REACH[Effort.CELLS].entries):
                return
        for hint in hints if links is None else ():
            yield from sweep_leads(pair, hint, tol, clock)
    if (merged := merge(program, reach.entries)) is not None:
        yield from _linear_leads(merged, tol, clock)
        if effort < Effort.FULL:
            return
    for ray in weighted_sums(program):
        yield from completed(program, ray, 1)
    for hint in hints[: reach.hints]:
        for rows in suspects(program, hint, reach.suspects):
            if (merged := merge(program, reach.entries, rows)) is None:
                break
            yield from _linear_leads(merged, tol, clock)
    for hint in hints:
        clock.check()
        yield from completed(program, hint, 2)


def _linear_leads(merged: Merged, tol: float, clock: Clock) -> Iterator[Lead]:
    from maxent_cvx.analysis.conflicts.linear import Elastic, forcing_rays

    if not merged.rows.size:
        return
    if (ray := Elastic(merged, tol, clock).conflict(merged)) is not None:
        yield Lead(merged.lifted(ray))
    for ray in forcing_rays(merged, clock):
        yield Lead(merged.lifted(ray), only_forces=True)


def _forces_more(program: Program, weighing: Weighing, effort: Effort) -> bool:
    """Whether a tight ray empties a cell. Until the last effort, those in a sum stated to be 0 do not count."""
    forced, (lower, upper) = weighing.coefficients > 0, program.box
    forced &= program.effective_prior.possible(len(forced))
    if lower is not None:
        forced &= lower == 0
    if upper is not None:
        forced &= upper > 0
    emptied = [1.0 * ((block.high == 0) & block.operator.nonnegative_rows) for block in program.blocks]
    if effort < Effort.FULL and any(rows.any() for rows in emptied):
        forced &= program.adjoint(emptied) == 0
    return bool(forced.any())
