"""The members of a conflict in the user's terms: names, labels and the figures as they were stated."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Member, Part
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.program import Program
from maxent_cvx.errors import listing, number
from maxent_cvx.model import expressions as ex
from maxent_cvx.model import targets
from maxent_cvx.model.statement import Origin, Statement

SHOWN = 5  # labels in one phrase
_SIGNS = {"equals": "=", "at_least": "≥", "at_most": "≤"}
_VERBS = {"equals": "", "at_least": "at least ", "at_most": "at most "}


@dataclass(frozen=True, eq=False)
class Term:
    """A part of a conflict, with what its wording depends on."""

    part: Part
    origin: Origin
    entries: Ints  # of the constraint
    block: int | None  # None for bounds on cells
    is_count: bool  # each member is a plain sum of cells, held against the figure that was stated

    @property
    def needs(self) -> bool:
        return self.part.side == "needs"

    @property
    def total(self) -> float:
        return float(self.part.values.sum())

    @property
    def labels(self) -> str:
        return labels(self.origin, self.entries)

    @property
    def subject(self) -> str:
        return subject(self.origin, self.entries)

    @property
    def amount(self) -> str:
        """'at most 8', or '11 in all'."""
        return f"{self.verb}{figure(self.total)}{' in all' * (len(self.part) > 1)}"

    @property
    def verb(self) -> str:
        return _VERBS.get(self.part.relation, "")

    def lines(self, most: int) -> Iterator[str]:
        """The first members, one to a line."""
        for entry, member in zip(self.entries, islice(self.part, most), strict=False):
            name = subject(self.origin, np.array([entry]))
            if member.relation == "proportional_to":
                yield f"{name} is {100 * (member.value or 0):.6g}% of its whole"
            elif self.origin.constraint.wording:
                yield name
            else:
                yield f"{name} {_SIGNS[member.relation]} {figure(member.value or 0)}"


def labels(origin: Origin, entries: Ints, shown: int = SHOWN) -> str:
    """'Ash and Birch'. Bare numbers follow the name of their axis."""
    axes, names = origin.rows.axes, listing(map(origin.rows.name, entries[:shown]), len(entries), shown)
    return f"{axes[0].name} {names}" if len(axes) == 1 and not isinstance(axes[0].labels[0], str) else names


def subject(origin: Origin, entries: Ints, shown: int = SHOWN) -> str:
    """'row_sum() for Ash and Birch'."""
    return f"{origin.name} for {labels(origin, entries, shown)}" if origin.rows.axes else origin.name


def figure(value: float) -> str:
    """A number to 10 digits, or to the last whole unit if it has more."""
    return number(float(round(value)) if abs(value) >= 1e9 else value + 0.0)


def terms_of(statement: Statement, program: Program, evidence: Evidence) -> list[Term]:
    """The rows that need, then those that limit, then bounds on cells."""
    terms: list[Term] = []
    for sign in (-1, 1):
        for k, (block, weights) in enumerate(zip(program.blocks, evidence.ray, strict=True)):
            if (rows := np.flatnonzero(sign * weights > 0)).size:
                bounds = (block.low if sign < 0 else block.high)[rows]
                terms.append(
                    _term(statement.origins[k], k, rows, sign > 0, np.abs(weights[rows]), bounds, program)
                )
    for each in evidence.bounds:
        origin = statement.cell_origins[each.block]
        entries = each.entries if origin.picked is None else origin.picked[each.entries]
        factors = np.ones(len(entries)) if origin.coefficients is None else origin.coefficients[each.entries]
        for flipped in (False, True):
            if (some := (factors < 0) == flipped).any():
                weights = each.weights[some] / np.abs(factors[some])
                is_upper = each.is_cap != flipped
                terms.append(
                    _term(origin, None, entries[some], is_upper, weights, each.values[some], program)
                )
    return terms


def shape_members(statement: Statement, evidence: Evidence) -> tuple[Member, ...]:
    named = [("the prior's zeros", "zeros")] * evidence.zeros
    named += [(statement.symmetry or "", "symmetric")] * evidence.symmetric
    return tuple(Member(name, (), relation, None, "shape", None) for name, relation in named)


def _term(
    origin: Origin,
    block: int | None,
    entries: Ints,
    is_upper: bool,
    weights: Floats,
    bounds: Floats,
    program: Program,
) -> Term:
    relation, rows = origin.constraint, origin.rows
    if relation.kind == "proportional_to":
        shares = np.broadcast_to(rows.align(relation.target, origin.name, None), rows.count)
        kind, values = "proportional_to", shares[entries] / shares.sum()
    else:
        kind = "equals" if relation.kind in ("equals", "near") else "at_most" if is_upper else "at_least"
        stated = targets.interval(relation, rows, origin.name, signed=True)[is_upper]
        values = np.broadcast_to(stated, rows.count)[entries] + 0.0
    along, side = tuple(axis.labels for axis in rows.axes), "limits" if is_upper else "needs"
    part = Part(origin.name, kind, side, along, tuple(rows.coords(entries)), values, weights)
    plain = program.signs is None and not relation.wording and kind != "proportional_to"
    is_count = plain and bool((values == bounds).all()) and _adds_cells(origin, block, entries, program)
    return Term(part, origin, entries, block, is_count)


def _adds_cells(origin: Origin, block: int | None, entries: Ints, program: Program) -> bool:
    """Whether these rows have no coefficient but 0 and 1."""
    expression = origin.constraint.expression
    if block is None or program.blocks[block].operator.is_partition or isinstance(expression, ex.BlockSum):
        return True
    operator = program.blocks[block].operator
    if not operator.nonnegative_rows[entries].all():
        return False
    if isinstance(expression, ex.Dot):
        return bool(np.isin(operator.adjoint(np.ones(1)), (0, 1)).all())
    return bool(np.isin(operator.matrix()[entries].data, (0, 1)).all())
