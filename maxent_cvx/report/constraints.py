"""What each constraint said and what became of it, as plain labelled data of a bounded size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.model import multipliers
from maxent_cvx.model.statement import Statement
from maxent_cvx.report.readings import Reading, as_stated, is_unlisted

NAMED = 5  # binding entries that are named in a sentence
ENTRIES_EACH, ENTRIES_IN_ALL, ENTRIES_AT_LEAST = 250, 2_000, 5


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


@dataclass(frozen=True)
class Known:
    """One constraint. Of its `entries`, `stated` have a target or a bound and `exact` are equalities."""

    name: str
    kind: str  # "equals", "at_most", "at_least", "between", "proportional_to" or "near"
    entries: int
    stated: int
    exact: int
    binding: int
    first_binding: tuple[str, ...]
    only: Entry | None  # for a constraint on a single number


@dataclass(frozen=True, eq=False)
class Ledger:
    """Reads constraints off one answer. Multipliers are worked out only when one is asked for."""

    statement: Statement
    outcome: Outcome
    readings: Sequence[Reading]

    def known(self, reading: Reading) -> Known:
        origin, sampled = reading.origin, reading.samples is not None
        entries = origin.rows.count
        stated, exact = (
            entries * bool(rows.any()) if sampled else reading.count(rows)
            for rows in (reading.known, reading.exact)
        )
        first = np.flatnonzero(reading.binds)[: 0 if sampled else NAMED]
        only = None
        if not origin.rows.axes and stated:
            # A cell's multiplier takes a pass over the whole table, so it waits for `entries`.
            pressure = None if reading.magnitude is None else self._multipliers(reading)
            (only,) = self._entries(reading, np.zeros(1, np.intp), pressure)
        return Known(
            origin.name,
            origin.constraint.kind,
            entries,
            stated,
            exact,
            reading.count(reading.binds),
            tuple(map(origin.label, first.tolist())),
            only,
        )

    def entries(self) -> tuple[tuple[Entry, ...], ...]:
        """For each constraint, all its stated entries or else those that press hardest, in order."""
        several = sum(len(reading.value) > 1 for reading in self.readings)
        limit = min(ENTRIES_EACH, max(ENTRIES_IN_ALL // max(several, 1), ENTRIES_AT_LEAST))
        found = []
        for reading in self.readings:
            pressure = self._multipliers(reading)
            found.append(self._entries(reading, _chosen(reading, pressure, limit), pressure))
        return tuple(found)

    def _entries(self, reading: Reading, rows: Ints, pressure: Floats | None) -> tuple[Entry, ...]:
        value, low, high = as_stated(reading, rows, self.statement, self.outcome.answer.table)
        binds = reading.binds[rows]
        slack = np.where(binds | reading.exact[rows], 0.0, np.minimum(value - low, high - value))
        return tuple(
            Entry(
                reading.origin.label(reading.row(row)),
                low=float(low[k]),
                high=float(high[k]),
                achieved=float(value[k]),
                slack=float(slack[k]),
                binds=bool(binds[k]),
                multiplier=None if pressure is None else float(pressure[row]) + 0.0,
            )
            for k, row in enumerate(rows.tolist())
        )

    def _multipliers(self, reading: Reading) -> Floats | None:
        origin = reading.origin
        if self.outcome.method == "integer":
            return None
        if reading.magnitude is not None:
            return self._on_sums[origin.order]
        if is_unlisted(self.outcome.answer.table):  # no bound on a cell has bent a product
            return np.zeros(len(reading.value))
        on_cells = self._on_cells[origin.order]
        return on_cells if origin.picked is None else on_cells[origin.picked]

    @cached_property
    def _on_sums(self) -> dict[int, Floats]:
        return multipliers.stated_multipliers(self.statement, self.outcome.program, self.outcome.answer)

    @cached_property
    def _on_cells(self) -> dict[int, Floats]:
        return multipliers.cell_multipliers(self.statement, self.outcome.program, self.outcome.answer)


def _chosen(reading: Reading, pressure: Floats | None, limit: int) -> Ints:
    """Up to `limit` stated rows: those that hold the answer, by the size of λ, and then the first others."""
    holding = reading.binds | reading.exact
    rows = np.flatnonzero(holding)
    if len(rows) > limit and pressure is not None:
        rows = rows[np.argpartition(-np.abs(pressure[rows]), limit)]
    if len(rows) < limit:
        rows = np.concatenate([rows, np.flatnonzero(reading.known & ~holding)[:limit]])
    return np.sort(rows[:limit])
