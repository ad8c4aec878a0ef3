"""The members of a conflict in the user's groups: names, labels and the figures as they were stated."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Member, MemberArray
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.program import Program
from maxent_cvx.errors import listing, number
from maxent_cvx.model import targets
from maxent_cvx.model.statement import Origin, Statement

SHOWN = 5  # labels in one phrase
_SIGNS = {"equals": "=", "at_least": "≥", "at_most": "≤"}
_VERBS = {"equals": "", "at_least": "at least ", "at_most": "at most "}


@dataclass(frozen=True, eq=False)
class MemberGroup:
    """Some members of one constraint, with what their wording depends on."""

    members: MemberArray
    origin: Origin
    entries: Ints  # of the constraint
    block: int | None  # None for bounds on cells
    is_count: bool  # each member is a plain sum of cells, held against the figure that was stated

    @property
    def needs(self) -> bool:
        return self.members.side == "needs"

    @property
    def total(self) -> float:
        return float(self.members.values.sum())

    @property
    def labels(self) -> str:
        return labels(self.origin, self.entries)

    @property
    def subject(self) -> str:
        return subject(self.origin, self.entries)

    @property
    def amount(self) -> str:
        """'at most 8', or '11 in all'."""
        return f"{self.verb}{number(self.total)}{' in all' * (len(self.members) > 1)}"

    @property
    def verb(self) -> str:
        return _VERBS.get(self.members.relation, "")

    def lines(self, most: int) -> Iterator[str]:
        """The first members, one to a line."""
        for entry, member in zip(self.entries, islice(self.members, most), strict=False):
            name = subject(self.origin, np.array([entry]))
            if member.relation == "proportional_to":
                yield f"{name} is {100 * (member.value or 0):.6g}% of its whole"
            elif self.origin.constraint.wording:
                yield name
            else:
                yield f"{name} {_SIGNS[member.relation]} {number(member.value or 0)}"


def labels(origin: Origin, entries: Ints, shown: int = SHOWN) -> str:
    """'Ash and Birch'. Bare numbers follow the name of their axis."""
    axes, names = origin.rows.axes, listing(map(origin.rows.name, entries[:shown]), len(entries), shown)
    return f"{axes[0].name} {names}" if len(axes) == 1 and not isinstance(axes[0].labels[0], str) else names


def subject(origin: Origin, entries: Ints, shown: int = SHOWN) -> str:
    """'row_sum() for Ash and Birch'."""
    return f"{origin.name} for {labels(origin, entries, shown)}" if origin.rows.axes else origin.name


def member_groups(statement: Statement, program: Program, evidence: Evidence) -> list[MemberGroup]:
    """The rows that need, then those that limit, then bounds on cells."""
    groups: list[MemberGroup] = []
    for sign in (-1, 1):
        for k, (block, weights) in enumerate(zip(program.blocks, evidence.ray, strict=True)):
            if (rows := np.flatnonzero(sign * weights > 0)).size:
                bounds, sizes = (block.low if sign < 0 else block.high)[rows], np.abs(weights[rows])
                groups.append(_group(program, statement.origins[k], k, rows, sign > 0, sizes, bounds))
    for each in evidence.bounds:
        origin = statement.cell_origins[each.block]
        entries = each.entries if origin.picked is None else origin.picked[each.entries]
        factors = (
            np.ones(len(entries))
            if origin.coefficients is None or origin.constraint.wording
            else origin.coefficients[each.entries]
        )
        for flipped in (False, True):
            if (some := (factors < 0) == flipped).any():
                sizes, is_upper = each.weights[some] / np.abs(factors[some]), each.is_cap != flipped
                groups.append(
                    _group(program, origin, None, entries[some], is_upper, sizes, each.values[some])
                )
    return groups


def shape_members(statement: Statement, evidence: Evidence) -> tuple[Member, ...]:
    named = [("the prior's zeros", "zeros")] * evidence.zeros
    named += [(statement.symmetry or "", "symmetric")] * evidence.symmetric
    return (
        tuple(Member(name, (), relation, None, "shape", None) for name, relation in named) + evidence.implied
    )


def _group(
    program: Program,
    origin: Origin,
    block: int | None,
    entries: Ints,
    is_upper: bool,
    weights: Floats,
    bounds: Floats,
) -> MemberGroup:
    relation, rows = origin.constraint, origin.rows
    kind = "equals" if relation.kind in ("equals", "near") else "at_most" if is_upper else "at_least"
    if origin.shares is not None:
        kind, values = "proportional_to", origin.shares[entries]
    elif relation.wording and block is None:  # two expressions that come down to a bound on a cell
        values = bounds
    else:
        stated = targets.interval(relation, rows, origin.name, signed=True)[is_upper]
        values = np.broadcast_to(stated, rows.count)[entries] + 0.0
    along, side = tuple(axis.labels for axis in rows.axes), "limits" if is_upper else "needs"
    members = MemberArray(origin.name, kind, side, along, tuple(rows.coords(entries)), values, weights)
    is_count = program.signs is None and origin.shares is None and bool((values == bounds).all())
    if is_count and block is not None:
        is_count = not relation.wording and _adds_cells(program.blocks[block].operator, entries, program)
    return MemberGroup(members, origin, entries, block, is_count)


def _adds_cells(operator: Operator, entries: Ints, program: Program) -> bool:
    """Whether these rows have no coefficient but 0 and 1. Then, and only then, Σ a = Σ a² with each a at most 1."""
    if operator.partition is not None:
        return True
    ones = np.ones(program.layout.size)
    return bool(((operator.apply(ones) == operator.squares(ones)) & (operator.largest() <= 1))[entries].all())
