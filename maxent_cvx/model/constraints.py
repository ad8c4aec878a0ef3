"""Constraints: what is known about an expression, and how such statements combine."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

from maxent_cvx.errors import ModelError
from maxent_cvx.limits import MAX_NESTING
from maxent_cvx.model.axes import AxisNames
from maxent_cvx.model.data import Data

if TYPE_CHECKING:
    from maxent_cvx.model.expressions import Expression

Kind = Literal["equals", "at_most", "at_least", "between", "proportional_to", "near", "held"]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Constraint:
    """A statement about the table. Combine statements with `&` or in lists."""

    name: str | None = None
    # The same after naming or pickling, so that a solution can find the constraint's multiplier.
    identity: bytes = field(default_factory=lambda: os.urandom(12))
    text: str  # what messages call the constraint when it has no name

    def named(self, name: str) -> Self:
        """The same constraint, called `name` in every message and report."""
        if not isinstance(name, str) or not name:
            raise ModelError(f"A constraint's name must be text, not {name!r:.60}.")
        return replace(self, name=name)

    def __and__(self, other: object) -> Constraint:
        return _all_of(self, other)

    def __rand__(self, other: object) -> Constraint:
        return _all_of(other, self)

    def __bool__(self) -> NoReturn:
        raise ModelError(
            "A constraint is not true or false. For `low <= expr <= high`, write `expr.between(low, high)`; "
            "to combine constraints, use `&` or a list in place of `and`."
        )

    def __repr__(self) -> str:
        return f"<constraint {self.name or self.text}>"


@dataclass(frozen=True, eq=False, repr=False)
class Relation(Constraint):
    """An expression against data. `second` is the upper end of `between`, or the sd of `near`.

    One that is "held" has its multiplier as its target, and its value is free.
    """

    expression: Expression
    kind: Kind
    target: Data
    second: Data | None = None
    wording: str | None = None  # for two expressions, whose difference is held against 0
    within: AxisNames = ()  # the axes in each entry of which shares hold

    @property
    def data(self) -> list[Data]:
        return [*self.expression.data, *filter(None, (self.target, self.second))]


class Symmetric(Constraint):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class Custom(Constraint):
    build: Callable[[Any], Any]


@dataclass(frozen=True, eq=False, repr=False)
class AllOf(Constraint):
    parts: tuple[Constraint, ...]


def _all_of(*constraints: object) -> Constraint:
    parts = tuple(flatten(constraints))
    return AllOf(parts, text=" & ".join(part.name or part.text for part in parts))


def symmetric() -> Constraint:
    """The table equals its transpose in the first two axes, which must have the same labels."""
    return Symmetric(text="symmetric()")


def custom(build: Callable[[Any], Any]) -> Constraint:
    """Any convex CVXPY constraints: `build` takes the table, in your units, and returns a list of them."""
    if not callable(build):
        raise ModelError("custom() takes a function from the table to a list of CVXPY constraints.")
    return Custom(build, text="custom()")


def flatten(constraints: object, depth: int = 0) -> Iterator[Constraint]:
    """The single constraints in nested lists and `&` groups. A group's name passes to its unnamed parts."""
    if depth > MAX_NESTING:
        raise ModelError(f"The constraints are nested deeper than the limit of {MAX_NESTING} lists.")
    if isinstance(constraints, AllOf):
        for part in constraints.parts:
            yield part.named(constraints.name) if constraints.name and not part.name else part
    elif isinstance(constraints, Constraint):
        yield constraints
    elif isinstance(constraints, Iterable) and not isinstance(constraints, str | bytes | Mapping):
        for item in constraints:
            yield from flatten(item, depth + 1)
    else:
        raise ModelError(
            f"{constraints!r:.60} is not a constraint. A constraint relates an expression to a value, "
            "as in `row_sum() == [10, 20]`."
        )


def titles(constraints: Sequence[Constraint]) -> list[str]:
    """A name for each constraint. Where unnamed ones would read alike, each gets its place in the list."""
    uses = Counter([one.name or one.text for one in constraints])
    numbered = enumerate(constraints, 1)
    return [one.name or one.text + f" [constraint {k}]" * (uses[one.text] > 1) for k, one in numbered]


@contextmanager
def blamed(constraint: str | None = None, option: str | None = None) -> Iterator[None]:
    """Give a ModelError that leaves the block its constraint or, failing that, its option."""
    try:
        yield
    except ModelError as error:
        error.constraint = error.constraint or constraint
        error.option = error.option or (None if error.constraint else option)
        raise
