"""The account of a solution: plain labelled data, which the summary, the page and the plot all draw on."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.core.certificate import Certificate
from maxent_cvx.core.outcome import CrossCheck, Move, Outcome
from maxent_cvx.model.statement import PriorFacts, Statement
from maxent_cvx.report.constraints import Entry, Known, Ledger
from maxent_cvx.report.free_total import is_total_free
from maxent_cvx.report.readings import readings
from maxent_cvx.report.views import Picture, picture

FORCED_NAMED = 200


@dataclass(frozen=True, eq=False)
class Account:
    axes: dict[str, int]  # the number of labels on each
    total: float
    objective: str
    prior: PriorFacts
    signed: bool
    scale_matters: bool  # the answer depends on the prior's size or, under plain entropy, on the unit
    constraints: tuple[Known, ...]
    symmetry: str | None
    custom: int
    moved: tuple[Move, ...]
    forced_count: int
    forced: tuple[str, ...]  # the first few
    notes: tuple[str, ...]
    method: str
    rule: str | None
    solver: str | None
    steps: int
    seconds: float
    certificate: Certificate
    cross_check: CrossCheck | None
    _ledger: Ledger = field(repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.axes.values())

    @cached_property
    def entries(self) -> tuple[tuple[Entry, ...], ...]:
        """For each of `constraints`, its entries: all of a few, or those of many that press hardest."""
        return self._ledger.entries()

    @cached_property
    def picture(self) -> Picture:
        return picture(self._ledger.statement, self._ledger.outcome)

    def to_dict(self) -> dict[str, Any]:
        """The account in the types of strict JSON. A missing bound is None, an infinite λ "inf" or "-inf"."""
        prior, certificate = self.prior, self.certificate
        figures = ("residual", "stationarity", "gap", "tol", "note", "proved_optimal")
        data = {
            "axes": list(self.axes),
            "shape": self.shape,
            "total": self.total,
            "signed": self.signed,
            "objective": self.objective,
            "prior": {
                "kind": prior.kind,
                "total": prior.total if prior.kind in ("prior", "log_prior") else None,
                "zeros": prior.zeros,
                "absent": prior.absent,
                "size_matters": self.scale_matters and self.objective == "relative_entropy",
            },
            "constraints": list(map(_constraint_dict, self.constraints, self.entries)),
            "symmetric": self.symmetry is not None,
            "moved": [vars(move) for move in self.moved],
            "forced": {"count": self.forced_count, "cells": self.forced},
            "notes": self.notes,
            **{name: getattr(self, name) for name in ("method", "rule", "solver", "steps", "seconds")},
            "certificate": {name: getattr(certificate, name) for name in figures},
            "cross_check": self.cross_check and asdict(self.cross_check),
        }
        return {key: _plain(value) for key, value in data.items()}


def account(statement: Statement, outcome: Outcome) -> Account:
    """Quick at any size: entries and charts are left until they are asked for."""
    program, answer = statement.program, outcome.answer
    ledger = Ledger(statement, outcome, readings(statement, outcome))
    signs = program.signs
    return Account(
        axes={axis.name: len(axis) for axis in statement.axes},
        total=answer.table.total if signs is None else float(answer.table.cells @ signs),
        objective=statement.objective,
        prior=statement.prior,
        signed=signs is not None,
        scale_matters=not program.own_scale and is_total_free(outcome, ledger.readings),
        constraints=tuple(map(ledger.known, ledger.readings)),
        symmetry=statement.symmetry,
        custom=len(program.custom),
        moved=outcome.moved,
        forced_count=len(outcome.forced),
        forced=tuple(map(statement.cell_name, outcome.forced[:FORCED_NAMED].tolist())),
        notes=statement.notes,
        method=outcome.method,
        rule=answer.rule,
        solver=answer.solver,
        steps=answer.steps,
        seconds=outcome.seconds,
        certificate=outcome.certificate,
        cross_check=outcome.cross_check,
        _ledger=ledger,
    )


def _constraint_dict(known: Known, entries: tuple[Entry, ...]) -> dict[str, Any]:
    listed = [
        vars(entry) | {side: None for side in ("low", "high") if math.isinf(getattr(entry, side))}
        for entry in entries
    ]
    counts = {"stated": known.stated, "binding": known.binding}
    return {"name": known.name, "kind": known.kind, **counts, "entries": listed}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)
