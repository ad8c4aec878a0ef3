"""The account of a solution, which the summary, the page, the plot and the JSON all draw on."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import FIXED_TOTAL
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.multipliers import cell_multipliers, stated_multipliers
from maxent_cvx.model.statement import Statement
from maxent_cvx.model.violations import Violation
from maxent_cvx.report.prior_table import PriorTable
from maxent_cvx.report.readings import Reading

FORCED_NAMED = 200
MISS = ("constraint", "labels", "target", "value")
PROJECTED_UP_TO = 1_000_000  # cells; past this, it takes too long to tell whether the total is free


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
        """One for each relation, in the order stated. A `near` keeps the target that it was given."""
        statement, program = self.statement, self.statement.program
        origins, blocks = (
            (*statement.origins, *statement.cell_origins),
            (*program.blocks, *program.cell_blocks),
        )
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
        blocks = zip(program.blocks, sums, strict=True)
        fixing = (
            block.operator.is_partition and (r.binds | r.exact)[r.value != 0].all() for block, r in blocks
        )
        if program.homogeneous or self.is_weighed or any(fixing):
            return False
        if program.layout.in_memory and program.layout.size <= PROJECTED_UP_TO and not program.custom:
            from maxent_cvx.analysis.spread import standard_deviation

            with suppress(ConvergenceError):  # d ln(total) / d ln(prior's size) = var(total) / total
                (spread,) = standard_deviation(program, answer, self.statement.bind(ex.total()).operator)
                return bool(spread**2 > FIXED_TOTAL * answer.table.total)
        return None

    @cached_property
    def multipliers(self) -> dict[int, Floats]:
        return stated_multipliers(self.statement, self.outcome.program, self.outcome.answer)

    @cached_property
    def cell_multipliers(self) -> dict[int, Floats]:
        return cell_multipliers(self.statement, self.outcome.program, self.outcome.answer)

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
