"""Each constraint held against the answer: its values, its bounds, and where it binds."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.core.program import Block, CellBlock
from maxent_cvx.core.tables import ProductTable, Table
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.lowering import with_signs
from maxent_cvx.model.statement import Origin, Statement

LISTED_UP_TO = 1_000_000  # cells; a larger product is read from its factors alone
LEAST_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Reading:
    """low ≤ value ≤ high for the rows of one block. A side may be 0-d, and is infinite where not known."""

    origin: Origin
    value: Floats
    low: Floats
    high: Floats
    tolerance: float
    magnitude: Floats | None = None  # |A| x; None for bounds on cells
    samples: Ints | None = None  # if set, the values are only those of these rows...
    repeats: Ints | None = None  # ...and each stands for so many equal ones

    @cached_property
    def exact(self) -> Bools:
        return np.broadcast_to(self.low == self.high, self.value.shape)

    @cached_property
    def known(self) -> Bools:
        return np.broadcast_to(np.isfinite(self.low) | np.isfinite(self.high), self.value.shape)

    @cached_property
    def binds(self) -> Bools:
        """The rows that lie on a bound, leaving out equalities."""
        binds = np.zeros(len(self.value), dtype=bool)

        def mark(slab: slice) -> None:
            value = self.value[slab]
            reach = self.tolerance * (value if self.magnitude is None else self.magnitude[slab])
            low, high = (side[slab] if side.ndim else side for side in (self.low, self.high))
            on_low = value - low <= reach
            if self.magnitude is None:
                on_low &= low > 0  # a cell that is 0 is not held up by being at least 0
            binds[slab] = (on_low | (high - value <= reach)) & (low != high)

        in_slabs(mark, binds.shape)
        return binds

    def count(self, rows: Bools) -> int:
        return int(np.count_nonzero(rows) if self.repeats is None else self.repeats[rows].sum())

    def row(self, k: int) -> int:
        """The block's row whose value is value[k]."""
        return k if self.samples is None else int(self.samples[k])


def readings(statement: Statement, outcome: Outcome) -> list[Reading]:
    """A reading for each relation, in the order stated. A `near` keeps the target that it was given."""
    program, table = statement.program, outcome.answer.table
    tolerance = max(outcome.certificate.tol, LEAST_TOLERANCE)
    found = [
        _of_sums(origin, block, table, tolerance)
        for origin, block in zip(statement.origins, program.blocks, strict=True)
    ]
    found += [
        _of_cells(origin, block, table, tolerance)
        for origin, block in zip(statement.cell_origins, program.cell_blocks, strict=True)
    ]
    return sorted(found, key=lambda reading: reading.origin.order)


def is_unlisted(table: Table) -> bool:
    """Whether the table is a product whose cells a report must not build."""
    return isinstance(table, ProductTable) and table.layout.size > LISTED_UP_TO


def as_stated(reading: Reading, rows: Ints, statement: Statement, table: Table) -> tuple[Floats, ...]:
    """(value, low, high) of some rows in the user's terms, with nothing moved across the relation."""
    origin = reading.origin
    value, low, high = (
        np.broadcast_to(numbers, reading.value.shape)[rows]
        for numbers in (reading.value, reading.low, reading.high)
    )
    if origin.coefficients is not None:
        factor = origin.coefficients[rows]
        value, low, high = value * factor, *np.sort([low * factor, high * factor], axis=0)
    left = _left_side(origin)
    if left is None:
        return value, low, high
    bound = statement.bind(left)
    if [axis.labels for axis in bound.rows.axes] != [axis.labels for axis in origin.rows.axes]:
        return value, low, high
    stated = table.read(with_signs(bound.operator, statement.program.signs), remember=False)
    stated = (stated if bound.offset is None else stated + bound.offset)[[origin.entry(k) for k in rows]]
    return stated, low + (stated - value), high + (stated - value)


def _left_side(origin: Origin) -> ex.Expression | None:
    """The expression that the user constrained, where the block may hold something else."""
    relation, expression = origin.constraint, origin.constraint.expression
    if relation.wording and isinstance(expression, ex.Sum):
        return replace(expression, terms=expression.terms[:-1])
    return expression if relation.kind == "proportional_to" or _may_have_offset(expression) else None


def _may_have_offset(expression: ex.Expression) -> bool:
    if isinstance(expression, ex.Scaled | ex.Grouped | ex.GroupedBy):
        return _may_have_offset(expression.inner)
    return isinstance(expression, ex.Sum)


def _of_sums(origin: Origin, block: Block, table: Table, tolerance: float) -> Reading:
    value, magnitude = table.read(block.operator), table.magnitude(block.operator)
    return Reading(origin, value, block.low, block.high, tolerance, magnitude)


def _of_cells(origin: Origin, block: CellBlock, table: Table, tolerance: float) -> Reading:
    if block.positions is not None:
        return Reading(origin, table.at(block.positions), block.low, block.high, tolerance)
    if not (isinstance(table, ProductTable) and is_unlisted(table)) or block.low.ndim or block.high.ndim:
        return Reading(origin, table.cells, block.low, block.high, tolerance)
    # Only the largest and the smallest cells of a product can lie on a bound that all cells share.
    extremes = dict(_extreme(table, pick, tolerance) for pick in (np.argmax, np.argmin))
    samples, repeats = np.array(list(extremes)), np.array(list(extremes.values()))
    return Reading(origin, table.at(samples), block.low, block.high, tolerance, None, samples, repeats)


def _extreme(table: ProductTable, pick: Any, tolerance: float) -> tuple[int, int]:
    """The position of a largest or smallest cell of a product, and how many cells equal it."""
    place = [pick(vector) for vector in table.vectors]
    ties = (np.abs(v - v[k]) <= tolerance * v[k] for v, k in zip(table.vectors, place, strict=True))
    return int(table.layout.locate(tuple(place))), math.prod(int(tied.sum()) for tied in ties)
