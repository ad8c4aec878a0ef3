"""The account of a solution, which the summary, the page, the plot and the JSON all draw on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import FIXED_TOTAL
from maxent_cvx.errors import ConvergenceError, amount
from maxent_cvx.model import expressions as ex
from maxent_cvx.model import multipliers
from maxent_cvx.model.statement import Statement
from maxent_cvx.model.violations import Violation
from maxent_cvx.report.prior_table import PriorTable
from maxent_cvx.report.readings import READ_UP_TO, Reading, left_side, readings

FORCED_NAMED = 200
MISS = ("constraint", "labels", "target", "value")
ENTRIES_EACH, ENTRIES_IN_ALL, ENTRIES_AT_LEAST = 250, 4_000, 5
PROJECTED_UP_TO = 1_000_000  # cells; past this, it takes too long to tell whether the total is free


@dataclass(frozen=True)
class Entry:
    """One number of a constraint. A missing bound is infinite, and so is a λ that empties cells."""

    label: str
    low: float
    high: float
    achieved: float
    slack: float  # the distance to the nearer bound; 0 for an equality
    binds: bool
    multiplier: float | None  # a table of whole numbers has none
    before: float | None  # in the prior
    in_sd: float | None  # the miss of a measurement

    @property
    def target(self) -> str:
        low, high = amount(self.low), amount(self.high)
        if self.low == self.high:
            return low
        if math.isinf(self.low) or math.isinf(self.high):
            return f"at most {high}" if math.isinf(self.low) else f"at least {low}"
        return f"{low} to {high}"


@dataclass(frozen=True, eq=False)
class Account:
    """If the answer was then rounded with `seed`, `missed` has that table's violations."""

    statement: Statement
    outcome: Outcome
    missed: Sequence[Violation] | None = None
    seed: int | None = None
    geh: bool = False  # also give the measurements' misses as GEH

    @cached_property
    def readings(self) -> list[Reading]:
        return readings(self.statement, self.outcome.answer.table, self.outcome.certificate.tol)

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
    def total(self) -> float:
        table = self.outcome.answer.table
        return table.total if self.statement.program.signs is None else float(self.value(ex.total())[0])

    def value(self, expression: ex.Expression, table: Table | None = None) -> Floats:
        """The expression's entries at the answer, or at the prior if that is given, in one vector."""
        bound, signs = self.statement.bind(expression), self.statement.program.signs
        operator = bound.operator if signs is None else bound.operator.signed(signs)
        values = (table or self.outcome.answer.table).read(operator, remember=False)
        return np.asarray(values) if bound.offset is None else values + bound.offset

    def change(self, expression: ex.Expression) -> tuple[Floats, Floats]:
        return self.value(expression, self.prior), self.value(expression)

    def cells(self, positions: Ints | None) -> tuple[Floats, Floats | None]:
        """Some cells, or all for None, with their signs: those of the answer, and those of the prior."""
        signs, at = self.statement.program.signs, slice(None) if positions is None else positions

        def read(table: Table) -> Floats:
            sizes = np.asarray(table.cells) if positions is None else table.at(positions)
            return sizes if signs is None else sizes * signs[at]

        return read(self.outcome.answer.table), None if self.prior is None else read(self.prior)

    @cached_property
    def scale_matters(self) -> bool | None:
        """Whether the constraints that bind leave the total free, or None if that cannot be told quickly."""
        program, answer = self.outcome.program, self.outcome.answer
        sums = [reading for reading in self.readings if not reading.on_cells]
        if (
            program.homogeneous
            or self.is_weighed
            or any(
                block.operator.is_partition and (reading.binds | reading.exact)[reading.value != 0].all()
                for block, reading in zip(program.blocks, sums, strict=True)
            )
        ):
            return False
        if program.layout.in_memory and program.layout.size <= PROJECTED_UP_TO and not program.custom:
            from maxent_cvx.analysis.spread import standard_deviation

            with suppress(ConvergenceError):  # d ln(total) / d ln(prior's size) = var(total) / total
                (spread,) = standard_deviation(program, answer, self.statement.bind(ex.total()).operator)
                return bool(spread**2 > FIXED_TOTAL * answer.table.total)
        return None

    def entries(self, reading: Reading, rows: Ints | None = None, *, quick: bool = False) -> list[Entry]:
        """Unless `rows` are given: all of a few entries, or those of many that press hardest or miss most.

        If `quick`, the figures that take a pass over the table are left out: a cell's λ, and the prior's value.
        """
        if self.outcome.method == "integer" or (reading.on_cells and (quick or self._is_large)):
            pressure = None
        else:
            pressure = (self._on_cells if reading.on_cells else self._on_sums)[reading.origin.order]
            pressure = pressure if reading.origin.picked is None else pressure[reading.origin.picked]
        if rows is None:
            by, limit = (pressure, ENTRIES_EACH) if reading.sd is None else (reading.misses, ENTRIES_IN_ALL)
            rows = reading.chosen(by, min(limit, self._entries_each))
        value, low, high = self._as_stated(reading, rows)
        before = None
        if not quick and self.prior is not None:
            before = self._as_stated(self._before[reading.origin.order], rows, self.prior)[0]
        binds = reading.binds[rows]
        slack = np.where(binds | reading.exact[rows], 0.0, np.minimum(value - low, high - value))
        pressing = None if pressure is None else pressure[rows] + 0.0
        in_sd = np.where(reading.measured[rows], reading.misses[rows], np.array(None))
        figures = (low, high, value, slack, binds, pressing, before, in_sd)
        columns = (repeat(None) if column is None else column.tolist() for column in figures)
        return list(map(Entry, map(reading.label, rows.tolist()), *columns))

    def measured_values(self, reading: Reading) -> tuple[Floats, ...]:
        """The answer's values and the targets, for a constraint's measurements."""
        return self._as_stated(reading, np.flatnonzero(reading.measured))[:2]

    def _as_stated(self, reading: Reading, rows: Ints, table: Table | None = None) -> tuple[Floats, ...]:
        """(value, low, high) of some rows in the user's terms, with nothing moved across the relation."""
        origin, value, low, high = reading.origin, reading.value[rows], reading.low[rows], reading.high[rows]
        if origin.coefficients is not None:
            factor = origin.coefficients[rows]
            value, low, high = value * factor, *np.sort([low * factor, high * factor], axis=0)
        left = left_side(origin) if reading.sample is None else None
        labels = [axis.labels for axis in origin.rows.axes]
        if left is None or [axis.labels for axis in self.statement.bind(left).rows.axes] != labels:
            return value, low, high
        stated = self.value(left, table)[rows if origin.picked is None else origin.picked[rows]]
        return stated, low + (stated - value), high + (stated - value)

    @cached_property
    def _before(self) -> dict[int, Reading]:
        assert self.prior is not None
        return {each.origin.order: each for each in readings(self.statement, self.prior, 0.0)}

    @property
    def _is_large(self) -> bool:
        layout = self.statement.program.layout
        return layout.size > READ_UP_TO or not layout.in_memory

    @cached_property
    def _entries_each(self) -> int:
        several = sum(len(reading.value) > 1 for reading in self.readings)
        return max(ENTRIES_IN_ALL // max(several, 1), ENTRIES_AT_LEAST)

    @cached_property
    def _on_sums(self) -> dict[int, Floats]:
        return multipliers.stated_multipliers(self.statement, self.outcome.program, self.outcome.answer)

    @cached_property
    def _on_cells(self) -> dict[int, Floats]:
        return multipliers.cell_multipliers(self.statement, self.outcome.program, self.outcome.answer)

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
            "total": self.total,
            "signed": statement.program.signs is not None,
            "objective": statement.objective,
            "prior": {
                "kind": prior.kind,
                "total": prior.total if self.has_prior else None,
                "zeros": prior.zeros,
                "absent": prior.absent,
                "size_matters": statement.objective == "relative_entropy" and self.scale_matters,
            },
            "constraints": [_constraint_dict(reading, self.entries(reading)) for reading in self.readings],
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


def _constraint_dict(reading: Reading, entries: list[Entry]) -> dict[str, Any]:
    listed = [
        vars(entry) | {side: None for side in ("low", "high") if math.isinf(getattr(entry, side))}
        for entry in entries
    ]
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
