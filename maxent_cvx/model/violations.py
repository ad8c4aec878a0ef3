"""What a table misses: the entries of a problem's constraints, or the measurements that an answer has moved."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Layout, ListLayout
from maxent_cvx.core.outcome import Move
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import MISSED, SUMMED_ROUNDINGS
from maxent_cvx.errors import ModelError
from maxent_cvx.model import targets
from maxent_cvx.model.align import align, arranged, entries
from maxent_cvx.model.binding import Binder
from maxent_cvx.model.data import Data
from maxent_cvx.model.rows import RowLabels
from maxent_cvx.model.statement import Statement


class Violation(NamedTuple):
    constraint: str
    labels: tuple[Hashable, ...]
    target: float  # for a bound, the end that is passed
    value: float
    kind: str  # the relation's, or "symmetric", "prior" or "sign"


def violations(statement: Statement, table: Data | Floats, tol: float = MISSED) -> list[Violation]:
    """What is missed by more than `tol` of its size. An array holds the stored cells, with their signs."""
    program = statement.program
    layout, cells = table_cells(statement, table) if isinstance(table, Data) else (program.layout, table)
    cells = np.asarray(cells, float)
    if not np.isfinite(cells).all():
        raise ModelError("The table has a missing or infinite cell. Give a number for each.")
    found: list[Violation] = []
    sizes = np.abs(cells)

    def compare(name: str, kind: str, rows: RowLabels, value: Floats, target: Floats, size: Any) -> None:
        at = np.flatnonzero(np.abs(value - target) > size)
        missed = zip(rows.each_labels(at), target[at].tolist(), value[at].tolist(), strict=True)
        found.extend(Violation(name, *each, kind) for each in missed)

    for origin in statement.relations:
        # The weights were checked when the problem was made, so any that is not a number counts as 0.
        binder = Binder(statement.axes, layout, lambda: np.ones(layout.size, bool), origin.name)
        relation, bound = origin.constraint, binder.bind(origin.constraint.expression)
        if relation.kind in ("near", "proportional_to"):
            bound = bound.in_full([relation.target], origin.name)
        elif targets.demands_on_absent_cells(relation, bound.rows, origin.name):
            bound = bound.in_full([relation.target, relation.second or relation.target], origin.name)
        value, size = bound(cells), bound.operator.magnitude(sizes)
        if relation.kind == "proportional_to":
            shares, sets = targets.shares(relation, bound.rows, origin.name, np.ones(len(value), bool))
            target = shares * np.bincount(sets, value * ~np.isnan(shares))[sets]
        else:
            target = np.clip(value, *targets.interval(relation, bound.rows, origin.name, signed=True))
        slack = (tol + SUMMED_ROUNDINGS * targets.precision(relation)) * np.maximum(size, np.abs(target))
        compare(origin.name, relation.kind, bound.rows, value, target, slack)

    rows = RowLabels.of_cells(statement.axes, layout)
    if statement.symmetry:
        mirror = layout.mirrored(cells, 0)
        compare(statement.symmetry, "symmetric", rows, cells, mirror, tol * sizes)
    signs = program.prior.possible(program.layout.size) * (1 if program.signs is None else program.signs)
    if layout is not program.layout:
        signs = np.append(signs, 0)[program.layout.locate(layout.coords(np.arange(layout.size)))]
    compare("impossible cells", "prior", rows, cells, np.where(signs == 0, 0, cells), 0)
    compare("the sign of each cell", "sign", rows, cells, np.where(signs * cells < 0, 0, cells), 0)
    for build in program.custom:  # how far each CVXPY constraint is from being met, against a target of 0
        import cvxpy as cp

        built = build(cp.Constant(layout.export(cells)))
        for k, constraint in enumerate(built if isinstance(built, list | tuple) else [built]):
            if (miss := float(np.max(constraint.violation()))) > tol * sizes.sum():
                found.append(Violation("custom()", (k,), 0.0, miss, "custom"))
    return found


def table_cells(statement: Statement, table: Data, what: str = "the table") -> tuple[Layout, Floats]:
    """The table's cells. For a sparse problem they include any that it does not store."""
    axes, layout = statement.axes, statement.program.layout
    if isinstance(layout, ListLayout):
        places, values = entries(arranged(table, axes, what), axes, what)
        places = np.union1d(layout.places, places[values != 0])
        layout = type(layout)(layout.shape, np.unravel_index(places, layout.shape))
        return layout, align(table, axes, what, absent=0, at=layout.stored)
    return layout, np.broadcast_to(align(table, axes, what, absent=0), layout.size)


def moves(statement: Statement, program: Program, table: Table) -> tuple[Move, ...]:
    """With `prior_sd` every measurement is listed, and otherwise those whose target `program` has moved."""
    found: list[Move] = []
    stated_blocks = statement.program.blocks
    for origin, stated, solved in zip(statement.origins, stated_blocks, program.blocks, strict=True):
        if stated.sd is not None:
            values = solved.low if solved.sd is None else table.read(stated.operator)
            at = np.flatnonzero((stated.sd > 0) & ((solved.sd is not None) | (values != stated.low)))
            change = values[at] - stated.low[at]
            figures = (x.tolist() for x in (stated.low[at], values[at], change, change / stated.sd[at]))
            found += map(Move, repeat(origin.name), origin.rows.each_labels(at), *figures)
    return tuple(found)
