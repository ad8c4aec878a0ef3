"""A problem: what is known about a table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from maxent_cvx import pipeline
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.model.axes import shape_text
from maxent_cvx.model.constraints import Constraint, flatten
from maxent_cvx.model.data import Labels
from maxent_cvx.model.expressions import Expression
from maxent_cvx.model.lowering import lower
from maxent_cvx.model.multipliers import starting_multipliers
from maxent_cvx.model.priors import given_prior
from maxent_cvx.options import Options
from maxent_cvx.solution import Solution


class Problem:
    """Constraints on a table, checked and lowered when the problem is made. It never changes afterwards.

    axes: a shape, or a mapping from axis name to labels. By default, those of the prior or of the margins.
    prior, log_prior: q, in the answer's units, or ln q. A 0 is an impossible cell; booleans are only a mask.
    objective: "auto", "entropy", "G", "relative_entropy" or "relative_shape".
    signed: whether cells may be negative. Each keeps its sign in the prior.
    """

    __slots__ = ("_constraints", "_given", "_statement")

    def __init__(
        self,
        constraints: Any,
        *,
        axes: Any = None,
        prior: Any = None,
        log_prior: Any = None,
        objective: str = "auto",
        signed: bool = False,
    ) -> None:
        with _memory_refusal():
            self._constraints = tuple(flatten(constraints))
            given = given_prior(prior, log_prior)
            self._statement = lower(self._constraints, axes, given, objective, bool(signed))
        self._given = (given, objective, bool(signed))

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
        with _memory_refusal():
            problem._statement = lower(problem._constraints, self._statement.axes, *self._given)
        return problem

    def solve(
        self,
        *,
        method: str = "auto",
        solver: str | None = None,
        tol: float = 1e-9,
        cross_check: bool | str = "auto",
        time_limit: float | None = None,
        start: Solution | Mapping[Constraint | str, Any] | None = None,
        progress: bool | None = None,
        integer: bool = False,
    ) -> Solution:
        """The most likely table, certified to `tol`, or an error that says why there is none.

        method: "analytic", "dual" or "conic". "auto" takes the first that applies and is certified.
        solver: the conic solver, such as "CLARABEL", "ECOS" or "SCS".
        cross_check: whether to compare with CVXPY. "auto" does so for closed forms of up to 1,000 cells.
        time_limit: in seconds.
        start: an earlier solution of a similar problem, or multipliers by constraint.
        progress: True for a bar, False for none. By default, long solves show one in a terminal or notebook.
        integer: the table of whole numbers that has the most realisations.
        """
        options = Options(method, solver, tol, cross_check, time_limit, progress, integer)
        earlier = (
            (start._statement, start._outcome.answer.multipliers) if isinstance(start, Solution) else start
        )
        with _memory_refusal():
            first = None if earlier is None else starting_multipliers(self._statement, earlier)
            return Solution(self._statement, pipeline.solve(self._statement, options, first))

    def range(self, expression: Expression, *, progress: bool | None = None) -> tuple[Any, Any]:
        """(low, high): the least and greatest value of each entry that the information allows."""
        with _memory_refusal():
            return pipeline.value_range(self._statement, expression, progress)

    def to_cvxpy(self) -> tuple[Any, Any]:
        """The `cvxpy.Problem`, and the table as a CVXPY expression in your units."""
        return pipeline.to_cvxpy(self._statement)

    def __repr__(self) -> str:
        return f"<Problem: {shape_text(self.shape)} table, {len(self._constraints)} constraints>"


_SOLVE_OPTIONS = {"start", *(field.name for field in fields(Options))}
_PROBLEM_OPTIONS = {"axes", "prior", "log_prior", "objective", "signed"}


def solve(constraints: Any, **options: Any) -> Solution:
    """Build a `Problem` and solve it. The options are those of both."""
    for name in options.keys() - _SOLVE_OPTIONS - _PROBLEM_OPTIONS:
        raise ModelError(
            f"solve() has no option {name!r}. {suggestion(name, _SOLVE_OPTIONS | _PROBLEM_OPTIONS)}"
        )
    solving = {name: options.pop(name) for name in _SOLVE_OPTIONS & options.keys()}
    return Problem(constraints, **options).solve(**solving)


@contextmanager
def _memory_refusal() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise ModelError(f"There is not enough memory for this problem. {error}") from error
