"""Each constraint held against the answer: its values, its bounds, and where it binds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import SAID_TO_BIND
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.statement import Origin, Statement

READ_UP_TO, SAMPLE = 10_000_000, 200_000  # cells; a larger table is read through sums and a sample


@dataclass(frozen=True, eq=False)
class Reading:
    """low ≤ value ≤ high for the rows of one block. A side is infinite where it is not known."""

    origin: Origin
    value: Floats
    low: Floats
    high: Floats
    reach: Floats  # how near to a bound counts as on it
    sd: Floats | None = None
    on_cells: bool = False
    sample: Ints | None = None  # if set, the values are only those of these rows

    @cached_property
    def exact(self) -> Bools:
        return np.asarray(self.low == self.high)

    @cached_property
    def known(self) -> Bools:
        return np.isfinite(self.low) | np.isfinite(self.high)

    @cached_property
    def binds(self) -> Bools:
        """The rows that lie on a bound, leaving out equalities and cells that are only at least 0."""
        on_low = (self.value - self.low <= self.reach) & (not self.on_cells or self.low > 0)
        return (on_low | (self.high - self.value <= self.reach)) & ~self.exact

    @cached_property
    def measured(self) -> Bools:
        """The rows of a `near` that are free to move."""
        return np.broadcast_to(False, self.value.shape) if self.sd is None else self.known & (self.sd > 0)

    @property
    def has_stated_sd(self) -> bool:
        """A default sd only shares out the moves, and says nothing of how large the errors are."""
        return self.sd is not None and self.origin.constraint.second is not None

    @cached_property
    def misses(self) -> Floats:
        """Each measurement's miss in sds, and 0 for the other rows and for round-off."""
        if self.sd is None:
            return np.broadcast_to(0.0, self.value.shape)
        miss = self.value - self.low
        return np.divide(
            miss, self.sd, out=np.zeros(len(miss)), where=self.measured & (np.abs(miss) > self.reach)
        )

    def count(self, rows: Bools) -> int:
        """How many entries these rows are, or stand for in a sample."""
        return (
            int(np.count_nonzero(rows))
            if self.sample is None
            else round(rows.mean() * self.origin.rows.count)
        )

    def label(self, k: int) -> str:
        return self.origin.label(k if self.sample is None else int(self.sample[k]))

    def chosen(self, pressure: Floats | None, limit: int) -> Ints:
        """Up to `limit` stated rows: those that hold the answer, by size of `pressure`, then the first others."""
        holding = self.binds | self.exact
        rows = np.flatnonzero(holding)
        if len(rows) > limit and pressure is not None:
            rows = rows[np.argpartition(-np.abs(pressure[rows]), limit)]
        return np.sort(np.concatenate([rows[:limit], np.flatnonzero(self.known & ~holding)[:limit]])[:limit])


def readings(statement: Statement, table: Table, tol: float) -> list[Reading]:
    """A reading for each relation, in the order stated. A `near` keeps the target that it was given."""
    program, tolerance, found = statement.program, max(tol, SAID_TO_BIND), []
    for origin, block in zip(statement.origins, program.blocks, strict=True):
        reach = tolerance * table.magnitude(block.operator)
        found.append(Reading(origin, table.read(block.operator), block.low, block.high, reach, block.sd))
    for origin, bounds in zip(statement.cell_origins, program.cell_blocks, strict=True):
        sample = sample_of(program.layout.size) if bounds.positions is None else None
        positions = bounds.positions if sample is None else sample
        value = np.asarray(table.cells) if positions is None else table.at(positions)
        sides = (
            side[sample] if side.ndim and sample is not None else side for side in (bounds.low, bounds.high)
        )
        low, high = (np.broadcast_to(side, value.shape) for side in sides)
        found.append(Reading(origin, value, low, high, tolerance * value, None, True, sample))
    return sorted(found, key=lambda reading: reading.origin.order)


def sample_of(size: int) -> Ints | None:
    """The cells that stand for a table, or None if it is small enough to read whole."""
    return np.unique(np.random.default_rng(0).integers(size, size=SAMPLE)) if size > READ_UP_TO else None


def left_side(origin: Origin) -> ex.Expression | None:
    """The expression that the user constrained, if the block holds something else."""
    relation, expression = origin.constraint, origin.constraint.expression
    if relation.wording and isinstance(expression, ex.Sum):
        return replace(expression, terms=expression.terms[:-1])
    inner = expression
    while isinstance(inner, ex.Derived):
        inner = inner.inner
    return expression if relation.kind == "proportional_to" or isinstance(inner, ex.Sum) else None
