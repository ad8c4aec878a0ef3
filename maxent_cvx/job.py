"""What a scenario or a command runs: solving for a table, and answering the questions asked of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx import files, report
from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import DataFile
from maxent_cvx.files.multipliers import data_to_dict
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.data import Data, as_data
from maxent_cvx.model.expressions import Expression, cells
from maxent_cvx.model.multipliers import find_origins
from maxent_cvx.model.rows import PaddedLayout, RowLabels
from maxent_cvx.model.violations import violations
from maxent_cvx.options import METHODS, RoundingOptions, setting
from maxent_cvx.problem import Problem

BOUND = Axis("bound", ("low", "high"))
JSON_CELLS = 100_000  # a larger table is left to its own file

Blame = Callable[[], AbstractContextManager[Any]]  # a context that gives an error its place in a file


@dataclass(frozen=True, eq=False)
class Question:
    """`kind`, such as range, is asked of `subject`, such as an expression."""

    kind: str
    subject: Any
    output: DataFile
    blamed: Blame


@dataclass(frozen=True, eq=False)
class Figure:
    """A value for each of `rows`. `unit` is the size of an ordinary value, which a 0 is judged against."""

    rows: RowLabels
    values: Any
    unit: float = 1.0

    @classmethod
    def of(cls, rows: RowLabels, shaped: Any, unit: float = 1.0) -> Figure:
        """From a float or an array, as the Python API gives it."""
        if rows.listed is None or rows.masked:
            return cls(rows, np.ravel(shaped), unit)
        labelled = replace(as_data(shaped), labels=tuple(axis.labels for axis in rows.axes))
        return cls(rows, rows.align(labelled, "the answer", 0), unit)

    @classmethod
    def of_range(cls, low: Figure, high: Figure) -> Figure:
        """Both ends, along one more axis."""
        listed = low.rows.listed
        if listed is not None:
            listed = (*(np.repeat(codes, 2) for codes in listed), np.tile([0, 1], low.rows.count))
        rows = RowLabels((*low.rows.axes, BOUND), listed, low.rows.masked)
        return cls(rows, np.column_stack([low.values, high.values]).ravel(), low.unit)

    @property
    def data(self) -> Data:
        return self.rows.labelled(self.values)

    def to_dict(self) -> dict[str, Any]:
        return data_to_dict(self.data)


@dataclass(frozen=True, eq=False)
class TableJob:
    """`options` are those of `Problem.solve`, with those of rounding and of the report."""

    problem: Problem
    options: Mapping[str, Any] = field(default_factory=dict)
    questions: Mapping[str, Question] = field(default_factory=dict)
    blamed: Blame = nullcontext

    def __post_init__(self) -> None:
        for question in self.questions.values():  # a wrong question is refused before the work starts
            with question.blamed():
                if question.kind == "multiplier":
                    find_origins(self.problem._statement, question.subject)
                else:
                    self.problem._statement.bind(question.subject)
                if question.kind in ("range", "std"):
                    self.problem._statement.program.layout.require_in_memory(question.kind)

    @property
    def engines(self) -> Sequence[str]:
        return () if self.options.get("integer") or self.options.get("rounded") else METHODS[1:]

    def run(self, **overrides: Any) -> TableResult:
        if "samples" in overrides:
            raise ModelError(f"{setting('samples')} is for a joint distribution, and this is a table.")
        options = {**self.options, **overrides}
        if "solver" not in overrides and overrides.get("method") in ("analytic", "dual"):
            options.pop("solver", None)
        # With overrides, an error may be theirs and not the file's.
        with nullcontext() if overrides else self.blamed():
            return TableResult(self, **options)


class TableResult:
    """Making one solves the job. The table that it delivers is the rounded one, if that was asked for."""

    def __init__(self, job: TableJob, *, geh: bool = False, **options: Any) -> None:
        self.job = job
        self._statement = job.problem._statement
        self._progress = options.get("progress")
        layout = self._statement.program.layout
        rounding = RoundingOptions.of({key: options.pop(key, None) for key in RoundingOptions.declared()})
        if rounding.rounded:
            layout.require_in_memory(setting("rounded", True))
        self.size = math.prod(layout.shape) if isinstance(layout, PaddedLayout) else layout.size
        self.solution = job.problem.solve(**options)
        self._rounded = self.solution.rounded(rounding.random_state) if rounding.rounded else None
        missed = violations(self._statement, self.table.values) if rounding.rounded else None
        self._account = replace(self.solution._account, missed=missed, seed=rounding.random_state, geh=geh)

    @cached_property
    def table(self) -> Figure:
        if self._rounded is not None:
            return self._figure(cells(), self._rounded)
        return Figure(self._statement.bind(cells()).rows, self.solution._cells, self._unit)

    @cached_property
    def answers(self) -> dict[str, Figure]:
        return {name: self._answer(question) for name, question in self.job.questions.items()}

    def figures(self) -> dict[str, Figure]:
        return {"values": self.table}

    def value(self, expression: Expression) -> Figure:
        bound = self._statement.bind(expression)
        values = self._account.value(expression) if self._rounded is None else bound(self.table.values + 0.0)
        return Figure(bound.rows, values, self._unit)

    def multiplier(self, name: str) -> Figure:
        origins = find_origins(self._statement, name)
        if len(origins) > 1:
            raise ModelError(f"{len(origins)} constraints are named {name!r}. Give each its own name.")
        return Figure.of(origins[0].rows, self.solution.multiplier(name))

    def summary(self) -> str:
        return report.summary_text(self._account)

    def to_dict(self) -> dict[str, Any]:
        account = self._account.to_dict()
        table = self.table.to_dict() if self.size <= JSON_CELLS else {}
        labels = {axis["name"]: axis["labels"] for axis in table.pop("axes", ())} or None
        extra = {"rounded": self._rounded is not None, "objective_value": self.solution.objective_value}
        return account | extra | {"labels": labels, "values": None} | table

    def report(self, path: Path, title: str) -> None:
        files.write_text(path, report.solution_page(self._account, title))

    def save(self, path: Path, **options: Any) -> None:
        files.write_table(path, self._statement.labelled(self.table.values), **options)

    @cached_property
    def _unit(self) -> float:
        mean = self.solution._outcome.answer.table.total / max(self.size, 1)
        return mean if 0 < mean < math.inf else 1.0

    def _figure(self, expression: Expression, shaped: Any) -> Figure:
        return Figure.of(self._statement.bind(expression).rows, shaped, self._unit)

    def _answer(self, question: Question) -> Figure:
        subject = question.subject
        with question.blamed():
            if question.kind == "range":
                low, high = self.job.problem.range(subject, progress=self._progress)
                return Figure.of_range(self._figure(subject, low), self._figure(subject, high))
            if question.kind == "std":
                return self._figure(subject, self.solution.std(subject))
            return self.value(subject) if question.kind == "value" else self.multiplier(subject)
