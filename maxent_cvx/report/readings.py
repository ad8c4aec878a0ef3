"""Each constraint held against the answer: its values, its bounds, and where it binds."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.program import Block, CellBlock
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import SAID_TO_BIND
from maxent_cvx.errors import amount
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.statement import Origin

if TYPE_CHECKING:
    from maxent_cvx.report.account import Account

READ_UP_TO, SAMPLE = 10_000_000, 200_000  # cells; a larger table is read through sums and a sample
ENTRIES_EACH, ENTRIES_IN_ALL, ENTRIES_AT_LEAST = 250, 4_000, 5


class Reading:
    """low ≤ value ≤ high for the rows of one block. A side is infinite where it is not known."""

    def __init__(self, account: Account, origin: Origin, block: Block | CellBlock) -> None:
        self._account, self._block, self.origin = account, block, origin
        table, tol = account.outcome.answer.table, max(account.outcome.certificate.tol, SAID_TO_BIND)
        self.on_cells, self.sd = isinstance(block, CellBlock), getattr(block, "sd", None)
        is_every_cell = isinstance(block, CellBlock) and block.positions is None
        self.sample = sample_of(table.layout.size) if is_every_cell else None  # if set, the only rows read
        self.value = self._read(table)
        sides = (x[self.sample] if x.ndim and self.sample is not None else x for x in (block.low, block.high))
        self.low, self.high = (np.broadcast_to(side, self.value.shape) for side in sides)
        self.exact, self.known = self.low == self.high, np.isfinite(self.low) | np.isfinite(self.high)
        size = table.magnitude(block.operator) if isinstance(block, Block) else self.value
        self._reach = tol * size  # how near to a bound counts as on it

    @cached_property
    def binds(self) -> Bools:
        """The rows that lie on a bound, leaving out equalities and cells that are only at least 0."""
        on_low = (self.value - self.low <= self._reach) & (not self.on_cells or self.low > 0)
        return np.asarray((on_low | (self.high - self.value <= self._reach)) & ~self.exact)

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
        is_missed = self.measured & (np.abs(miss) > self._reach)
        return np.divide(miss, self.sd, out=np.zeros(len(miss)), where=is_missed)

    @cached_property
    def stated(self) -> tuple[Floats, ...]:
        """(value, low, high) in the user's terms, with nothing moved across the relation."""
        return self._as_stated(self._account.outcome.answer.table)

    @cached_property
    def before(self) -> Floats | None:
        return self._account.prior and self._as_stated(self._account.prior)[0]

    @cached_property
    def multipliers(self) -> Floats | None:
        """A table of whole numbers has none, and those of a large table's cells would take a pass over it."""
        account, layout = self._account, self._account.statement.program.layout
        if account.outcome.method == "integer" or (
            self.on_cells and (layout.size > READ_UP_TO or not layout.in_memory)
        ):
            return None
        return self._picked(
            (account.cell_multipliers if self.on_cells else account.multipliers)[self.origin.order]
        )

    def count(self, rows: Bools) -> int:
        """How many entries these rows are, or stand for in a sample."""
        return round(
            np.count_nonzero(rows) * (1 if self.sample is None else self.origin.rows.count / len(rows))
        )

    def label(self, k: int) -> str:
        return self.origin.label(k if self.sample is None else int(self.sample[k]))

    def target(self, k: int) -> str:
        _, low, high = (column[k] for column in self.stated)
        if math.isinf(low) != math.isinf(high):
            return f"at most {amount(high)}" if math.isinf(low) else f"at least {amount(low)}"
        return amount(low) if low == high else f"{amount(low)} to {amount(high)}"

    def slack(self, k: int) -> float:
        """The distance to the nearer bound, which is 0 for an equality."""
        value, low, high = (column[k] for column in self.stated)
        return 0.0 if self.binds[k] or self.exact[k] else float(min(value - low, high - value))

    def entry(self, k: int) -> dict[str, Any]:
        """A row's figures, with None for those that it lacks. A λ that empties cells is infinite."""
        value, low, high = (column[k] for column in self.stated)
        return {
            "label": self.label(k),
            "low": None if math.isinf(low) else low,
            "high": None if math.isinf(high) else high,
            "achieved": value,
            "slack": self.slack(k),
            "binds": self.binds[k],
            "multiplier": None if self.multipliers is None else self.multipliers[k] + 0.0,
            "before": None if self.before is None else self.before[k],
            "in_sd": self.misses[k] if self.measured[k] else None,
        }

    def listed(self) -> list[int]:
        """All of a few rows, or those of many that press hardest or miss most."""
        by, limit = (self.multipliers, ENTRIES_EACH) if self.sd is None else (self.misses, ENTRIES_IN_ALL)
        return self.chosen(by, min(limit, max(ENTRIES_IN_ALL // self._account.lists, ENTRIES_AT_LEAST)))

    def chosen(self, pressure: Floats | None, limit: int) -> list[int]:
        """Up to `limit` stated rows: those that hold the answer, by size of `pressure`, then the first others."""
        holding = self.binds | self.exact
        rows = np.flatnonzero(holding)
        if len(rows) > limit and pressure is not None:
            rows = rows[np.argpartition(-np.abs(pressure[rows]), limit)]
        return sorted(
            [*rows[:limit].tolist(), *np.flatnonzero(self.known & ~holding)[:limit].tolist()][:limit]
        )

    def _read(self, table: Table) -> Floats:
        if isinstance(self._block, Block):
            return table.read(self._block.operator)
        positions = self._block.positions if self.sample is None else self.sample
        return np.asarray(table.cells) if positions is None else table.at(positions)

    def _as_stated(self, table: Table) -> tuple[Floats, ...]:
        origin, value, low, high = self.origin, self._read(table), self.low, self.high
        if (factor := origin.coefficients) is not None:
            value, low, high = value * factor, *np.sort([low * factor, high * factor], axis=0)
        left = left_side(origin) if self.sample is None else None
        labels = [axis.labels for axis in origin.rows.axes]
        if left is None or [axis.labels for axis in self._account.statement.bind(left).rows.axes] != labels:
            return value, low, high
        stated = self._picked(self._account.value(left, table))
        return stated, low + (stated - value), high + (stated - value)

    def _picked(self, entries: Floats) -> Floats:
        return entries if self.origin.picked is None else entries[self.origin.picked]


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
