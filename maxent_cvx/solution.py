"""A solution: the most likely table, and the questions that can be asked of it."""

from __future__ import annotations

import os
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.certificate import Certificate
from maxent_cvx.core.layout import shape_text
from maxent_cvx.core.outcome import CrossCheck, Move, Outcome
from maxent_cvx.core.tables import Table
from maxent_cvx.errors import ModelError
from maxent_cvx.extras import Deferred
from maxent_cvx.limits import within_memory
from maxent_cvx.model import multipliers, objective
from maxent_cvx.model.constraints import Constraint
from maxent_cvx.model.data import Data, Labels, as_numbers
from maxent_cvx.model.expressions import Expression, cells
from maxent_cvx.model.rows import PaddedLayout
from maxent_cvx.model.statement import Statement
from maxent_cvx.options import setting

if TYPE_CHECKING:
    from maxent_cvx import files, report
    from maxent_cvx.report import Account
else:  # a plain solve needs neither
    files, report = Deferred("maxent_cvx.files"), Deferred("maxent_cvx.report")


@within_memory
class Solution:
    """A certified answer. It never changes; get one from `Problem.solve` or `solve`."""

    _statement: Statement
    _outcome: Outcome

    def __init__(self, statement: Statement, outcome: Outcome) -> None:
        vars(self).update(_statement=statement, _outcome=outcome)
        if statement.prior.borrowed:  # the caller may change it from here on
            _ = self.objective_value

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A solution cannot be changed.")

    @property
    def values(self) -> Any:
        """The table: a read-only ndarray, a SciPy sparse array for a sparse prior, or a Dask array."""
        layout = self._statement.program.layout
        return self._labelled.values if isinstance(layout, PaddedLayout) else layout.export(self._cells)

    @property
    def axes(self) -> dict[str, Labels]:
        """The labels of each axis, by name."""
        return {axis.name: axis.labels for axis in self._statement.axes}

    @property
    def shape(self) -> tuple[int, ...]:
        return self._statement.program.layout.shape

    @property
    def method(self) -> str:
        """The route taken: "analytic", "dual", "conic" or "integer"."""
        return self._outcome.method

    @property
    def rule(self) -> str | None:
        """The closed form, if one gave the answer."""
        return self._outcome.answer.rule

    @property
    def certificate(self) -> Certificate:
        return self._outcome.certificate

    @property
    def cross_check(self) -> CrossCheck | None:
        return self._outcome.cross_check

    @property
    def moved(self) -> tuple[Move, ...]:
        """Each `near` target that had to move."""
        return self._outcome.moved

    @cached_property
    def forced(self) -> tuple[tuple[Hashable, ...], ...]:
        """The labels of each cell that the constraints together force to 0."""
        return tuple(self._statement.cell_rows.each_labels(self._outcome.forced))

    @property
    def objective(self) -> str:
        return self._statement.objective

    @cached_property
    def objective_value(self) -> float:
        return objective.objective_value(self._statement, self._outcome)

    @cached_property
    def log_realizations(self) -> float:
        """ln(S! / Π x!): the number of ways in which S units can fall into this table."""
        return objective.log_realizations(self._statement, self._outcome.answer.table)

    @cached_property
    def effective_size(self) -> float:
        """Kish's (Σx)² / Σx²: how many equal weights would be as precise. Replicate weights are left out."""
        return report.effective_size(self._account)

    def value(self, expression: Expression) -> Any:
        """Any expression at the answer: a float, or an array in axis order."""
        bound = self._statement.bind(expression)
        values = self._signed_table.read(bound.operator, remember=False)
        return bound.rows.shaped(values if bound.offset is None else values + bound.offset)

    def multiplier(self, constraint: Constraint | str) -> Any:
        """The λ of a constraint in x = q·exp(−Σ λ a): 0 for a slack bound, infinite where it empties cells.

        A group, or a name that several constraints share, gives a tuple with one for each.
        """
        origins = multipliers.find_origins(self._statement, constraint)
        found = [o.rows.shaped(o.own_part(self._multiplier_of(o.order))) for o in origins]
        return found[0] if len(found) == 1 else tuple(found)

    @cached_property
    def multipliers(self) -> files.NamedMultipliers:
        """The labelled multipliers by constraint name: to save, to start from, or for `with_multiplier`."""
        return files.NamedMultipliers(multipliers.labelled_multipliers(self._statement, self._multiplier_of))

    def std(self, expression: Expression) -> Any:
        """The standard deviation of an expression around the answer, if the cells are counts."""
        from maxent_cvx.analysis.spread import standard_deviation

        self._statement.program.layout.require_in_memory("std")
        bound, signs = self._statement.bind(expression), self._outcome.program.signs
        operator = bound.operator if signs is None else bound.operator.signed(signs)
        return bound.rows.shaped(standard_deviation(self._outcome.program, self._outcome.answer, operator))

    def rounded(self, random_state: Any = None) -> Any:
        """Whole numbers, each the floor or ceiling of its cell, that keep the stated plain sums and bounds."""
        from maxent_cvx.analysis.rounding import round_table

        self._statement.program.layout.require_in_memory("Rounding")
        cells = round_table(self._statement, self._outcome, random_state)
        return self._statement.program.layout.export(cells)

    def to_pandas(self, expression: Expression | None = None) -> Any:
        """The table, or an expression's value: a wide frame for two axes, otherwise a Series or one number."""
        if expression is None:
            return files.to_pandas(self._labelled)
        return report.labelled_value(self._account, expression)

    def compare(self, expression: Expression | None = None, other: Any = None) -> Any:
        """A frame of `before`, `after` and `change`: by default for the cells, and against the prior.

        `other` takes the prior's place as what came before. It is a solution or a table, matched by label.
        """
        if other is not None:
            other = other._labelled if isinstance(other, Solution) else as_numbers(other, "the other table")
        return report.compare(self._account, cells() if expression is None else expression, other)

    def to_xarray(self) -> Any:
        return files.to_xarray(self._labelled)

    def save(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write the table, whole or not at all, in the format that the file's ending names."""
        files.write_table(path, self._labelled, **options)

    def summary(self, *, geh: bool = False) -> str:
        """What was known, what binds, what moved, and how the answer was found and checked."""
        return report.summary_text(replace(self._account, geh=geh))

    def plot(self) -> Any:
        """A matplotlib figure of the answer, and of its change from the prior."""
        return report.solution_figure(self._account)

    def report(self, path: str | os.PathLike[str], title: str | None = None, *, geh: bool = False) -> None:
        """Write one self-contained HTML page about the answer. `geh` adds the GEH of each measurement."""
        page = report.solution_page(replace(self._account, geh=geh), title)
        files.write_text(path, page)

    def _repr_html_(self) -> str:
        return report.notebook_html(self._account)

    def __repr__(self) -> str:
        return f"<Solution: {shape_text(self.shape)} table, by the {self.method} method>"

    def __reduce__(self) -> tuple[Any, ...]:
        kept = {name: vars(self)[name] for name in ("objective_value",) if name in vars(self)}
        return Solution, (self._statement, self._outcome), kept

    @cached_property
    def _signed_table(self) -> Table:
        return self._outcome.answer.table.signed(self._outcome.program.signs)

    @cached_property
    def _cells(self) -> Any:
        cells = self._signed_table.cells
        if not self._statement.program.layout.in_memory:
            return cells
        cells = cells.astype(np.int64) if self.method == "integer" else cells.view()
        cells.flags.writeable = False
        return cells

    @cached_property
    def _labelled(self) -> Data:
        return self._statement.labelled(self._cells)

    def _multiplier_of(self, order: int) -> Floats:
        if self.method == "integer":
            raise ModelError(f"Whole numbers have no multipliers. Solve without {setting('integer', True)}.")
        return (self._multipliers if order in self._multipliers else self._cell_multipliers)[order]

    @cached_property
    def _multipliers(self) -> dict[int, Floats]:
        return multipliers.stated_multipliers(self._statement, self._outcome.program, self._outcome.answer)

    @cached_property
    def _cell_multipliers(self) -> dict[int, Floats]:
        outcome, tol = self._outcome, self.certificate.tol
        return multipliers.cell_multipliers(self._statement, outcome.program, outcome.answer, tol)

    @property
    def _account(self) -> Account:
        return report.Account(self._statement, self._outcome, self._multiplier_of)
