"""The entries of a problem's constraints that a given table misses."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Layout, ListLayout
from maxent_cvx.core.tolerances import MISSED, SUMMED_ROUNDINGS
from maxent_cvx.errors import ModelError
from maxent_cvx.model import targets
from maxent_cvx.model.align import align, arranged, entries
from maxent_cvx.model.binding import Binder, RowLabels
from maxent_cvx.model.data import Data, Grid, Long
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
    layout, cells = (
        table_cells(statement, table) if isinstance(table, Grid | Long) else (program.layout, table)
    )
    cells = np.asarray(cells, float)
    if not np.isfinite(cells).all():
        raise ModelError("The table has a missing or infinite cell. Give a number for each.")
    # The weights were checked when the problem was made, so any that is not a number counts as 0.
    binder = Binder(statement.axes, layout, lambda positions: np.ones(len(positions), bool))
    found: list[Violation] = []

    def compare(name: str, kind: str, rows: RowLabels, value: Floats, target: Floats, size: Any) -> None:
        for k in np.flatnonzero(np.abs(value - target) > size).tolist():
            found.append(Violation(name, rows.labels(k), float(target[k]), float(value[k]), kind))

    origins = {origin.order: origin for origin in (*statement.origins, *statement.cell_origins)}
    for _, origin in sorted(origins.items()):
        relation, bound = origin.constraint, binder.bind(origin.constraint.expression, origin.name)
        value, size = bound(cells), bound.operator.magnitude(np.abs(cells))
        if relation.kind == "proportional_to":
            shares, sets = targets.shares(relation, bound.rows, origin.name, np.ones(len(value), bool))
            target = shares * np.bincount(sets, value * ~np.isnan(shares))[sets]
        else:
            target = np.clip(value, *targets.interval(relation, bound.rows, origin.name, signed=True))
        slack = (tol + SUMMED_ROUNDINGS * targets.precision(relation)) * np.maximum(size, np.abs(target))
        compare(origin.name, relation.kind, bound.rows, value, target, slack)

    rows = RowLabels(statement.axes, layout.stored if isinstance(layout, ListLayout) else None)
    if statement.symmetry:
        mirror = layout.mirrored(cells, 0)
        compare(statement.symmetry, "symmetric", rows, cells, mirror, tol * np.abs(cells))
    signs = program.prior.possible(program.layout.size) * (1 if program.signs is None else program.signs)
    if layout is not program.layout:
        signs = np.append(signs, 0)[program.layout.locate(layout.coords(np.arange(layout.size)))]
    compare("impossible cells", "prior", rows, cells, np.where(signs == 0, 0, cells), 0)
    compare("the sign of each cell", "sign", rows, cells, np.where(signs * cells < 0, 0, cells), 0)
    return found + list(_of_custom(statement, layout.export(cells), tol * np.abs(cells).sum()))


def table_cells(statement: Statement, table: Data, what: str = "the table") -> tuple[Layout, Floats]:
    """The table's cells. For a sparse problem they include any that it does not store."""
    axes, layout = statement.axes, statement.program.layout
    if isinstance(layout, ListLayout):
        places, values = entries(arranged(table, axes, what), axes, what)
        layout = replace(
            layout, stored=np.unravel_index(np.union1d(layout.places, places[values != 0]), layout.shape)
        )
        return layout, align(table, axes, what, absent=0, at=layout.stored)
    return layout, np.broadcast_to(align(table, axes, what, absent=0), layout.size)


def _of_custom(statement: Statement, table: Any, slack: float) -> Iterator[Violation]:
    """How far each CVXPY constraint is from being met, against a target of 0."""
    for build in statement.program.custom:
        import cvxpy as cp

        built = build(cp.Constant(table))
        for k, constraint in enumerate(built if isinstance(built, list | tuple) else [built]):
            if (miss := float(np.max(constraint.violation()))) > slack:
                yield Violation("custom()", (k,), 0.0, miss, "custom")
