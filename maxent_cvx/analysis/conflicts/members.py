"""The members of a conflict in the user's groups: names, labels and the figures as they were stated."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import MemberArray
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.program import Program
from maxent_cvx.errors import listing, number
from maxent_cvx.model import targets
from maxent_cvx.model.statement import Origin, Statement

SHOWN = 5  # labels in one phrase
_SIGNS = {"equals": "=", "at_least": "≥", "at_most": "≤"}


@dataclass(frozen=True, eq=False)
class MemberGroup(MemberArray):
    """Some members of one constraint, with what their wording depends on."""

    origin: Origin
    block: int | None  # None for bounds on cells
    is_count: bool  # each member is a plain sum of cells, held against the figure that was stated

    @property
    def needs(self) -> bool:
        return self.side == "needs"

    @property
    def total(self) -> float:
        return float(self.values.sum())

    @property
    def verb(self) -> str:
        return {"at_least": "at least ", "at_most": "at most "}.get(self.relation, "")

    def labels(self) -> str:
        return labels(self.origin, self.entries)

    def subject(self, which: slice = slice(None)) -> str:
        return subject(self.origin, self.entries[which])

    def amount(self, *, each: bool = False) -> str:
        """'at most 8' or '11 in all'. With `each`, equal figures read 'at most 20 each'."""
        if each and len(self) > 1 and np.ptp(self.values) == 0:
            return f"{self.verb}{number(self.values[0])} each"
        return f"{self.verb}{number(self.total)}{' in all' * (len(self) > 1)}"

    def lines(self, most: int) -> Iterator[str]:
        """The first members, one to a line."""
        for k, value in enumerate(self.values[:most]):
            name = self.subject(slice(k, k + 1))
            if self.relation == "proportional_to":
                yield f"{name} is {100 * value:.6g}% of its whole"
            else:
                yield (
                    name
                    if self.origin.constraint.wording
                    else f"{name} {_SIGNS[self.relation]} {number(value)}"
                )

    def bare(self) -> MemberArray:
        """Without the constraint's own data, which an error should not carry about."""
        return MemberArray(*(getattr(self, field.name) for field in fields(MemberArray)))


def names(groups: list[MemberGroup]) -> str:
    return listing(dict.fromkeys(group.constraint for group in groups), shown=3)


def labels(origin: Origin, entries: Ints, shown: int = SHOWN) -> str:
    """'Ash and Birch'. Bare numbers follow the name of their axis."""
    axes, listed = origin.rows.axes, listing(map(origin.rows.name, entries[:shown]), len(entries), shown)
    return f"{axes[0].name} {listed}" if len(axes) == 1 and not isinstance(axes[0].labels[0], str) else listed


def subject(origin: Origin, entries: Ints, shown: int = SHOWN) -> str:
    """'row_sum() for Ash and Birch'."""
    return f"{origin.name} for {labels(origin, entries, shown)}" if origin.rows.axes else origin.name


def member_groups(statement: Statement, program: Program, evidence: Evidence) -> list[MemberGroup]:
    """The rows that need, then those that limit, then bounds on cells."""

    def group(
        origin: Origin, block: int | None, entries: Ints, is_upper: bool, weights: Floats, bounds: Floats
    ) -> MemberGroup:
        relation, rows, side = origin.constraint, origin.rows, "limits" if is_upper else "needs"
        kind = "equals" if relation.kind in ("equals", "near") else "at_most" if is_upper else "at_least"
        if origin.shares is not None:
            kind, values = "proportional_to", origin.shares[entries]
        elif relation.wording and block is None:  # two expressions that come down to a bound on a cell
            values = bounds
        else:
            stated = targets.interval(relation, rows, origin.name, signed=True)[is_upper]
            values = np.broadcast_to(stated, rows.count)[entries] + 0.0
        is_count = program.signs is None and origin.shares is None and bool((values == bounds).all())
        if is_count and block is not None:
            is_count = not relation.wording and _adds_cells(program.blocks[block].operator, entries, program)
        return MemberGroup(origin.name, kind, side, rows, entries, values, weights, origin, block, is_count)

    groups = []
    for sign in (-1, 1):
        for k, (block, weights) in enumerate(zip(program.blocks, evidence.ray, strict=True)):
            if (rows := np.flatnonzero(sign * weights > 0)).size:
                bounds, sizes = (block.low if sign < 0 else block.high)[rows], np.abs(weights[rows])
                groups.append(group(statement.origins[k], k, rows, sign > 0, sizes, bounds))
    for each in evidence.bounds:
        origin, factors = statement.cell_origins[each.block], np.ones(len(each.entries))
        entries = each.entries if origin.picked is None else origin.picked[each.entries]
        if origin.coefficients is not None and not origin.constraint.wording:
            factors = origin.coefficients[each.entries]
        for flipped in (False, True):
            if (some := (factors < 0) == flipped).any():
                sizes, is_upper = each.weights[some] / np.abs(factors[some]), each.is_cap != flipped
                groups.append(group(origin, None, entries[some], is_upper, sizes, each.values[some]))
    return groups


def _adds_cells(operator: Operator, entries: Ints, program: Program) -> bool:
    """Whether these rows have no coefficient but 0 and 1. Then, and only then, Σ a = Σ a² with each a at most 1."""
    if operator.partition is not None:
        return True
    ones = np.ones(program.layout.size)
    return bool(((operator.apply(ones) == operator.squares(ones)) & (operator.largest() <= 1))[entries].all())
