"""The account of a solution, which the summary, the page, the plot and the JSON all draw on."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.program import Block, CellBlock
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import FIXED_TOTAL, SAID_TO_BIND
from maxent_cvx.errors import ConvergenceError, amount
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.rows import AffineMap
from maxent_cvx.model.statement import Origin, Statement
from maxent_cvx.model.violations import Violation
from maxent_cvx.report.prior_table import PriorTable

READ_UP_TO, SAMPLE = 10_000_000, 200_000  # cells; a larger table is read through sums and a sample
ENTRIES_EACH, ENTRIES_IN_ALL, ENTRIES_AT_LEAST = 250, 4_000, 5
FORCED_NAMED = 200
MISS = ("constraint", "labels", "target", "value")
PROJECTED_UP_TO = 1_000_000  # cells; past this, it takes too long to tell whether the total is free


@dataclass(frozen=True, eq=False)
class Account:
    """If the answer was then rounded with `seed`, `missed` has that table's violations."""

    statement: Statement
    outcome: Outcome
    multiplier_of: Callable[[int], Floats]  # by `Origin.order`
    missed: Sequence[Violation] | None = None
    seed: int | None = None
    geh: bool = False  # also give the measurements' misses as GEH

    @cached_property
    def readings(self) -> list[Reading]:
        """One for each relation, in the order stated. A `near` keeps the target that it was given."""
        statement, program = self.statement, self.statement.program
        origins = statement.origins + statement.cell_origins
        blocks = program.blocks + program.cell_blocks
        account = weakref.proxy(self)  # a cycle would keep a large table in memory
        return sorted(map(partial(Reading, account), origins, blocks), key=lambda each: each.origin.order)

    @cached_property
    def lists(self) -> int:
        """Among how many constraints of several numbers the listed entries are shared out."""
        return max(sum(len(reading.value) > 1 for reading in self.readings), 1)

    @property
    def has_prior(self) -> bool:
        return self.statement.prior.kind in ("prior", "log_prior")

    @cached_property
    def shifted_prior(self) -> PriorTable | None:
        """None if a borrowed prior has changed since. That is checked once, so an account serves one report."""
        return PriorTable(self.statement) if self.has_prior and self.statement.has_intact_prior() else None

    @property
    def prior(self) -> PriorTable | None:
        """The prior as it was given, if that can be had."""
        return None if self.shifted_prior is None or self.shifted_prior.shift else self.shifted_prior

    @property
    def why_no_prior(self) -> str:
        if not self.has_prior:
            return "There is no prior of numbers to compare with."
        if self.shifted_prior is None:
            return "The prior has been changed since it was given, and an array this large is not copied."
        return "The cells of the prior are too large or too small to be written as numbers."

    @property
    def is_weighed(self) -> bool:
        """Whether the measurements were weighed against the prior, as they are with `prior_sd`."""
        return self.statement.program.dispersion is not None

    @cached_property
    def table(self) -> Table:
        """The answer, with its signs."""
        return self.outcome.answer.table.signed(self.statement.program.signs)

    def value(self, expression: ex.Expression, table: Table | None = None) -> Floats:
        """The expression's entries at the answer, or at the prior if that is given, in one vector."""
        return self.read(self.statement.bind(expression), table)

    def read(self, bound: AffineMap, table: Table | None) -> Floats:
        signs = self.statement.program.signs
        operator = bound.operator if signs is None else bound.operator.signed(signs)
        values = (table or self.outcome.answer.table).read(operator, remember=False)
        return np.asarray(values) if bound.offset is None else values + bound.offset

    def change(self, expression: ex.Expression) -> tuple[Floats, Floats]:
        return self.value(expression, self.prior), self.value(expression)

    def cells(self, positions: Ints | None) -> tuple[Floats, Any]:
        """Some cells, or all for None, with their signs: those of the answer, and those of any prior."""
        signs = self.statement.program.signs
        return _cells(self.table, positions), self.prior and _cells(self.prior.signed(signs), positions)

    @cached_property
    def scale_matters(self) -> bool | None:
        """Whether the constraints that bind leave the total free, or None if that cannot be told quickly."""
        program, answer = self.outcome.program, self.outcome.answer
        is_fixed = (r.is_partition and (r.binds | r.exact)[r.value != 0].all() for r in self.readings)
        if program.homogeneous or self.is_weighed or any(is_fixed):
            return False
        if program.layout.in_memory and program.layout.size <= PROJECTED_UP_TO and not program.custom:
            from maxent_cvx.analysis.spread import standard_deviation

            with suppress(ConvergenceError):  # d ln(total) / d ln(prior's size) = var(total) / total
                (spread,) = standard_deviation(program, answer, self.statement.bind(ex.total()).operator)
                return bool(spread**2 > FIXED_TOTAL * answer.table.total)
        return None

    @property
    def forced(self) -> list[str]:
        """The names of the first few cells that are forced to 0."""
        return list(map(self.statement.cell_name, self.outcome.forced[:FORCED_NAMED].tolist()))

    def to_dict(self) -> dict[str, Any]:
        """The account in the types of strict JSON. A missing bound is None, an infinite λ "inf" or "-inf"."""
        statement, outcome, prior = self.statement, self.outcome, self.statement.prior
        figures = ("residual", "stationarity", "gap", "moves", "tol", "note", "proved_optimal")
        missed = [dict(zip(MISS, miss, strict=False)) for miss in self.missed or ()]
        data = {
            "axes": [axis.name for axis in statement.axes],
            "shape": statement.program.layout.shape,
            "total": self.table.total,
            "signed": statement.program.signs is not None,
            "objective": statement.objective,
            "prior": {
                "kind": prior.kind,
                "total": prior.total if self.has_prior else None,
                "zeros": prior.zeros,
                "absent": prior.absent,
                "size_matters": statement.objective == "relative_entropy" and self.scale_matters,
            },
            "constraints": list(map(_constraint_dict, self.readings)),
            "symmetric": statement.symmetry is not None,
            "moved": [vars(move) for move in outcome.moved],
            "forced": {"count": len(outcome.forced), "cells": self.forced},
            "notes": statement.notes,
            "method": outcome.method,
            **{name: getattr(outcome.answer, name) for name in ("rule", "solver", "steps")},
            "missed": None if self.missed is None else missed,
            "certificate": {name: getattr(outcome.certificate, name) for name in figures},
            "cross_check": outcome.cross_check and asdict(outcome.cross_check),
        }
        return {key: as_json_types(value) for key, value in data.items()}


class Reading:
    """One constraint held against the answer, as low ≤ value ≤ high. A side is infinite where it is not known.

    `binds` marks the rows on a bound, leaving out equalities and cells that are only at least 0. `measured` marks
    the rows of a `near` that are free to move. `misses` has their misses in sds, with 0 for round-off.
    """

    def __init__(self, account: Account, origin: Origin, block: Block | CellBlock) -> None:
        self._account, self._block, self.origin = account, block, origin
        table = account.outcome.answer.table
        tol = max(account.outcome.certificate.tol, SAID_TO_BIND)
        self.on_cells, self.sd = isinstance(block, CellBlock), getattr(block, "sd", None)
        self.is_partition = isinstance(block, Block) and block.operator.is_partition
        is_every_cell = isinstance(block, CellBlock) and block.positions is None
        self.sample = sample_of(table.layout.size) if is_every_cell else None  # if set, the only rows read
        self.value = value = self._read(table)
        sides = (x[self.sample] if x.ndim and self.sample is not None else x for x in (block.low, block.high))
        self.low, self.high = low, high = [np.broadcast_to(side, value.shape) for side in sides]
        self.exact, self.known = low == high, np.isfinite(low) | np.isfinite(high)
        reach = tol * (table.magnitude(block.operator) if isinstance(block, Block) else value)
        on_low = (value - low <= reach) & (not self.on_cells or low > 0)
        self.binds = (on_low | (high - value <= reach)) & ~self.exact
        self.measured, self.misses = np.zeros(len(value), bool), np.zeros(len(value))
        if self.sd is not None:
            self.measured = self.known & (self.sd > 0)
            np.divide(value - low, self.sd, out=self.misses, where=self.measured & (abs(value - low) > reach))
        # A default sd only shares out the moves, and says nothing of how large the errors are.
        self.has_stated_sd = self.sd is not None and origin.constraint.second is not None

    @cached_property
    def stated(self) -> tuple[Floats, ...]:
        """(value, low, high) in the user's terms, with nothing moved across the relation."""
        return self._as_stated(self._account.outcome.answer.table)

    @cached_property
    def before(self) -> Floats | None:
        return None if self._account.prior is None else self._as_stated(self._account.prior)[0]

    @cached_property
    def multipliers(self) -> Floats | None:
        """A table of whole numbers has none, and those of a large table's cells would take a pass over it."""
        account, layout = self._account, self._account.statement.program.layout
        is_large = layout.size > READ_UP_TO or not layout.in_memory
        if account.outcome.method == "integer" or (self.on_cells and is_large):
            return None
        return self._picked(account.multiplier_of(self.origin.order))

    def count(self, rows: Bools) -> int:
        """How many entries these rows are, or stand for in a sample."""
        found = int(np.count_nonzero(rows))
        return found if self.sample is None else round(found / len(rows) * self.origin.rows.count)

    def label(self, k: int) -> str:
        return self.origin.label(k if self.sample is None else int(self.sample[k]))

    def target(self, k: int) -> str:
        _, low, high = (column[k] for column in self.stated)
        if math.isinf(low) != math.isinf(high):
            return f"at most {amount(high)}" if math.isinf(low) else f"at least {amount(low)}"
        return amount(low) if low == high else f"{amount(low)} to {amount(high)}"

    def entry(self, k: int) -> dict[str, Any]:
        """A row's figures, with None for those that it lacks. A λ that empties cells is infinite."""
        value, low, high = (column[k] for column in self.stated)
        return {
            "label": self.label(k),
            "low": None if math.isinf(low) else low,
            "high": None if math.isinf(high) else high,
            "achieved": value,
            "slack": 0.0 if self.binds[k] or self.exact[k] else min(value - low, high - value),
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
        others = np.flatnonzero(self.known & ~holding)
        return sorted(np.append(rows[:limit], others[:limit])[:limit].tolist())

    def _read(self, table: Table) -> Floats:
        if isinstance(self._block, Block):
            return table.read(self._block.operator)
        return _cells(table, self._block.positions if self.sample is None else self.sample)

    def _as_stated(self, table: Table) -> tuple[Floats, ...]:
        origin, value, low, high = self.origin, self._read(table), self.low, self.high
        if (factor := origin.coefficients) is not None:
            value, low, high = value * factor, *np.sort([low * factor, high * factor], axis=0)
        left = left_side(origin) if self.sample is None else None
        if left is None or not (bound := self._account.statement.bind(left)).rows.has_labels_of(origin.rows):
            return value, low, high
        stated = self._picked(self._account.read(bound.matched(origin.rows, origin.name), table))
        return stated, low + (stated - value), high + (stated - value)

    def _picked(self, entries: Floats) -> Floats:
        return entries if self.origin.picked is None else entries[self.origin.picked]


def sample_of(size: int) -> Ints | None:
    """The cells that stand for a table, or None if it is small enough to read whole."""
    return np.unique(np.random.default_rng(0).integers(size, size=SAMPLE)) if size > READ_UP_TO else None


def _cells(table: Table, positions: Ints | None) -> Floats:
    return np.asarray(table.cells) if positions is None else table.at(positions)


def left_side(origin: Origin) -> ex.Expression | None:
    """The expression that the user constrained, if the block holds something else."""
    relation, expression = origin.constraint, origin.constraint.expression
    if relation.wording:
        return replace(expression, parts=expression.parts[:-1])
    return expression if relation.kind == "proportional_to" or "sum" in expression.operations else None


def _constraint_dict(reading: Reading) -> dict[str, Any]:
    listed = list(map(reading.entry, reading.listed()))
    counts = {"stated": reading.count(reading.known), "binding": reading.count(reading.binds)}
    return {"name": reading.origin.name, "kind": reading.origin.constraint.kind, **counts, "entries": listed}


def as_json_types(value: Any) -> Any:
    """An infinity becomes "inf" or "-inf", and what is not a number becomes None."""
    if isinstance(value, dict):
        return {key: as_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json_types, value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)
