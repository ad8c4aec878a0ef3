"""A problem: what is known about a table."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from maxent_cvx import driver
from maxent_cvx.core.layout import shape_text
from maxent_cvx.core.program import Multipliers
from maxent_cvx.errors import ConvergenceError
from maxent_cvx.extras import Deferred
from maxent_cvx.limits import within_memory
from maxent_cvx.model.constraints import Constraint, flatten
from maxent_cvx.model.data import Labels, as_numbers
from maxent_cvx.model.expressions import Expression
from maxent_cvx.model.given_multipliers import starting_multipliers
from maxent_cvx.model.lowering import lower
from maxent_cvx.model.multipliers import labelled_multipliers, origins_by_name
from maxent_cvx.model.priors import given_prior
from maxent_cvx.model.violations import violations
from maxent_cvx.options import Options, ProblemOptions, keywords_of, require_known
from maxent_cvx.solution import Solution

if TYPE_CHECKING:
    from maxent_cvx import files
else:
    files = Deferred("maxent_cvx.files")


@within_memory
class Problem:
    """Constraints on a table, checked and lowered when the problem is made. It never changes afterwards."""

    __slots__ = ("_constraints", "_given", "_statement")

    @keywords_of(ProblemOptions)
    def __init__(self, constraints: Any, options: ProblemOptions) -> None:
        """State a problem. A prior of booleans is only a mask."""
        self._constraints, self._given = tuple(flatten(constraints)), given_prior(options)
        self._statement = lower(self._constraints, options.axes, self._given)

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        return self._constraints

    @property
    def axes(self) -> dict[str, Labels]:
        """The labels of each axis, by name."""
        return {axis.name: axis.labels for axis in self._statement.axes}

    @property
    def shape(self) -> tuple[int, ...]:
        return self._statement.program.layout.shape

    def given(self, *more: Any) -> Problem:
        """A new problem on the same table, with these constraints too."""
        problem = object.__new__(Problem)
        problem._constraints, problem._given = (*self._constraints, *flatten(more)), self._given
        problem._statement = lower(problem._constraints, self._statement.axes, self._given)
        return problem

    @keywords_of(Options)
    def solve(self, options: Options) -> Solution:
        """The most likely table, certified to `tol`, or an error that says why there is none."""
        first = None if options.start is None else self._first_multipliers(options.start)
        try:
            return Solution(self._statement, driver.solve(self._statement, options, first))
        except (ConvergenceError, KeyboardInterrupt) as error:
            vars(error)["start"] = self._unfinished(vars(error).get("start", ()))
            raise

    def range(self, expression: Expression, *, progress: bool | None = None) -> tuple[Any, Any]:
        """(low, high): the least and greatest value of each entry that the information allows."""
        return driver.value_range(self._statement, expression, progress)

    def violations(self, table: Any) -> Any:
        """A frame of the entries that any table misses, with the columns constraint, labels, target and value."""
        import pandas as pd

        self._statement.program.layout.require_in_memory("violations")
        missed = violations(self._statement, as_numbers(table, "the table", copy=False))
        return pd.DataFrame([row[:4] for row in missed], columns=["constraint", "labels", "target", "value"])

    def to_cvxpy(self) -> tuple[Any, Any]:
        """The `cvxpy.Problem`, and the table as a CVXPY expression in your units."""
        return driver.to_cvxpy(self._statement)

    def _unfinished(self, last: Multipliers) -> Any:
        """The last multipliers of a solve that stopped, by name, or None if it had none."""
        statement = self._statement
        if not last or list(map(len, last)) != [block.rows for block in statement.program.blocks]:
            return None
        by_order = {origin.order: rows for origin, rows in zip(statement.origins, last, strict=True)}
        return files.NamedMultipliers(labelled_multipliers(statement, by_order.get), certified=False)

    def _first_multipliers(self, start: Any) -> Multipliers:
        if isinstance(start, str | os.PathLike):
            start = files.read_multipliers(start)
        if isinstance(start, files.NamedMultipliers):
            known = {name: origin.constraint for name, origin in origins_by_name(self._statement).items()}
            start = {known.get(name, name): data for name, data in start.data.items()}
        elif isinstance(start, Solution):
            start = (start._statement, start._outcome.answer.multipliers)
        return starting_multipliers(self._statement, start)

    def __repr__(self) -> str:
        return f"<Problem: {shape_text(self.shape)} table, {len(self._constraints)} constraints>"


def solve(constraints: Any, **options: Any) -> Solution:
    """Build a `Problem` and solve it. The options are those of both."""
    require_known(options, Options.declared() | ProblemOptions.declared())
    solving = {name: options.pop(name) for name in Options.declared().keys() & options.keys()}
    return Problem(constraints, **options).solve(**solving)
