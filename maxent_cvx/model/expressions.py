"""Linear expressions in the cells of a table. They are plain descriptions until a problem lowers them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from maxent_cvx.errors import ModelError
from maxent_cvx.limits import MAX_NESTING
from maxent_cvx.model.axes import AxisNames
from maxent_cvx.model.constraints import Constraint, Kind, Relation
from maxent_cvx.model.data import Data, Labels, as_data, as_labels, as_numbers, is_lazy
from maxent_cvx.model.groupings import Grouping, as_grouping, as_groupings

_SIGNS = {"equals": "==", "at_most": "<=", "at_least": ">=", "near": "near"}


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """A linear function of the cells, with labels. Compare it with data to make a constraint."""

    text: str
    operation: str  # the method of `Binder` that makes its sums, from its `parts` and what was `given`
    given: tuple[Any, ...] = ()
    parts: tuple[Expression, ...] = ()
    axis_count: int | None = None  # if None, it has the axes of its parts or of the table, and `gained` more
    gained: int = 0
    depth: int = 0  # of nested operations
    is_compared: bool = (
        False  # a sum that is held against 0, so that entries which are alike need only one row
    )

    # An array or a Series on the left of an operator hands the operation over to the expression.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    def __post_init__(self) -> None:
        if self.depth > MAX_NESTING:
            raise ModelError(f"An expression is nested deeper than the limit of {MAX_NESTING} operations.")

    def __eq__(self, target: object) -> Constraint:  # type: ignore[override]
        return self._related("equals", target)

    def __le__(self, bound: object) -> Constraint:
        return self._related("at_most", bound)

    def __ge__(self, bound: object) -> Constraint:
        return self._related("at_least", bound)

    def __lt__(self, _: object) -> NoReturn:
        raise ModelError(f"Use ==, <= or >= on {self.text}: with <, > or != no table is the most likely.")

    __gt__ = __ne__ = __lt__
    __hash__ = object.__hash__

    def between(self, low: object, high: object) -> Constraint:
        """low <= expression <= high."""
        if isinstance(low, Expression) or isinstance(high, Expression):
            return (self >= low) & (self <= high)
        what, lazy = f"the bounds on {self.text}", self.operation == "cells"
        low, high = as_numbers(low, what, lazy=lazy), as_numbers(high, what, lazy=lazy)
        return Relation(self, "between", low, high, text=self.text)

    def proportional_to(self, shares: object, within: object = None) -> Constraint:
        """The entries stand in these proportions, whatever their sum: over all, or in each entry of `within`.

        A share that is NaN or None is not known, and the others hold among themselves.
        """
        if isinstance(shares, Expression):
            raise ModelError(f"The shares of {self.text} must be numbers: {shares.text} would not be linear.")
        data = as_numbers(shares, f"the shares of {self.text}")
        sets = _some_axes(within, "within")
        return Relation(self, "proportional_to", data, within=sets, text=self.text)

    def near(self, target: object, sd: object = None) -> Constraint:
        """A measurement, which moves as little as it must to agree with the rest."""
        if isinstance(target, Expression) and sd is None:
            raise ModelError(
                f"{self.text} near {target.text} needs an sd, as there is no number to take one from."
            )
        spread = None if sd is None else as_numbers(sd, f"the sd of {self.text}")
        return replace(self._related("near", target), second=spread)

    def with_multiplier(self, values: object) -> Constraint:
        """Hold the multiplier, not the value: the prior is multiplied by exp(−Σ λ a)."""
        return Relation(self, "held", as_numbers(values, f"the multiplier of {self.text}"), text=self.text)

    def grouped(self, /, by: object = None, **mappings: object) -> Expression:
        """Sums within groups: of the labels of named axes, or, with `by`, of the entries."""
        if (by is None) == (not mappings):
            raise ModelError(f"{self.text}.grouped() takes either axis_name=mapping or by=array.")
        if by is not None:
            text = f"{self.text}.grouped({_called(by, 'by')})"
            grouping = as_grouping(by, "group", gaps=True)
            return self._derived(text, "grouped_by", grouping, axis_count=1)
        pairs = [(name, one) for name, mapping in mappings.items() for one in as_groupings(mapping, name)]
        names, groupings = zip(*pairs, strict=True)
        text = f"{self.text}.grouped({_shown(one.groups.name for one in groupings)})"
        return self._derived(text, "grouped", names, *groupings, gained=len(names) - len(mappings))

    def sum(self, *axes: str | int) -> Expression:
        """The sums over these axes of the expression, or over all of them."""
        summed = _some_axes(axes or None, "sum()")
        text = f"{self._within('sum', 'scaled')}.sum({_shown(summed)})"
        return self._derived(text, "summed", summed, axis_count=None if axes else 0, gained=-len(axes))

    def sel(self, /, **labels: Any) -> Expression:
        """The entries with these labels on the named axes. One label, as against a list, drops its axis."""
        if not labels:
            raise ModelError(f"{self.text}.sel() takes axis_name=label or axis_name=[labels].")
        dropped = {name for name, some in labels.items() if _is_one(some) or isinstance(some, tuple)}
        picks = {name: (some,) if name in dropped else as_labels(some) for name, some in labels.items()}
        shown = ", ".join(f"{name}={_some_labels(some)}" for name, some in picks.items())
        text = f"{self._within('sum', 'scaled')}.sel({shown})"
        return self._derived(text, "selected", picks, dropped, gained=-len(dropped))

    def __add__(self, other: object) -> Expression:
        return _sum(self, other, "+")

    def __sub__(self, other: object) -> Expression:
        return _sum(self, other, "-")

    def __radd__(self, other: object) -> Expression:
        return self if isinstance(other, int) and other == 0 else self + other

    def __rsub__(self, other: object) -> Expression:
        return -self + other

    def __neg__(self) -> Expression:
        return replace(self * -1.0, text=f"-{self._within('sum')}")

    def __mul__(self, factor: object) -> Expression:
        data = self._factor(factor)
        shown = _called(factor, "array") if data.shape else f"{float(data.values):g}"
        text = f"{shown} * {self._within('sum')}"
        return self._derived(text, "scaled", data, axis_count=len(data.shape) or None)

    __rmul__ = __mul__

    def __truediv__(self, divisor: object) -> Expression:
        data = self._factor(divisor)
        if not data.values.all():
            raise ModelError(f"{self.text} is divided by zero.")
        with np.errstate(over="ignore"):  # an infinite factor is refused with the others
            return self * replace(data, values=np.asarray(1 / data.values))

    def __repr__(self) -> str:
        return self.text

    def rank(self, table_ndim: int | None) -> int | None:
        """The number of axes of its entries, if it can be told before it meets a table."""
        if self.axis_count is not None:
            return self.axis_count
        of_table = table_ndim or (2 if self.operation == "diagonal" else None)
        ranks = [part.rank(table_ndim) for part in self.parts] or [of_table]
        return None if None in ranks else max(max(filter(None, ranks), default=0) + self.gained, 0)

    @property
    def operations(self) -> set[str]:
        """Its own, and those within its parts."""
        return {self.operation}.union(*[part.operations for part in self.parts])

    @property
    def data(self) -> list[Data]:
        """All that it and its parts were given."""
        own = [x.codes if isinstance(x, Grouping) else x for x in self.given]
        return [x for part in self.parts for x in part.data] + [x for x in own if isinstance(x, Data)]

    def _derived(self, text: str, operation: str, *given: object, **about: Any) -> Expression:
        return Expression(text, operation, given, (self,), depth=self.depth + 1, **about)

    def _within(self, *looser: str) -> str:
        """Its text, in brackets if its operation binds more loosely than the next."""
        return f"({self.text})" if self.operation in looser else self.text

    def _factor(self, factor: object) -> Data:
        if isinstance(factor, Expression):
            raise ModelError(
                f"{self.text} times or over {factor.text} is not linear in the cells. For a ratio or a mean, "
                "multiply it out, as in dot(cost) == 12.5 * total()."
            )
        return as_numbers(factor, f"the factor of {self.text}")

    def _related(self, kind: Kind, target: object) -> Relation:
        if isinstance(target, Expression):
            wording = f"{self.text} {_SIGNS[kind]} {target.text}"
            return Relation(
                replace(self - target, is_compared=True), kind, as_data(0.0), wording=wording, text=wording
            )
        data = as_numbers(target, f"the target of {self.text}", lazy=self.operation == "cells")
        is_compared = self.operation == "sum" and not (data.shape or data.values)
        return Relation(replace(self, is_compared=True) if is_compared else self, kind, data, text=self.text)


def _called(data: object, otherwise: str) -> str:
    """The name of a Series or a DataArray."""
    name = getattr(data, "name", None) if getattr(data, "columns", None) is None else None
    return name if isinstance(name, str) and name and not is_lazy(data) else otherwise


def _sum(left: Expression, right: object, sign: str) -> Expression:
    is_sum = left.operation == "sum"
    terms, constants = (left.parts, left.given) if is_sum else ((left,), ())
    levels = left.depth + (not is_sum)
    if isinstance(right, Expression):
        terms, shown = (*terms, right if sign == "+" else -right), right._within("sum")
        levels = max(levels, terms[-1].depth + 1)
    else:
        data = as_numbers(right, f"the number added to {left.text}")
        constants = (*constants, data if sign == "+" else replace(data, values=np.asarray(-data.values)))
        shown = "array" if data.shape else f"{float(data.values):g}"
    text = f"{left.text} {sign} {shown}" if len(left.text) < 80 else left.text.removesuffix(" + …") + " + …"
    return Expression(text, "sum", constants, terms, depth=levels)


def total() -> Expression:
    """The sum of all cells."""
    return Expression("total()", "margin", ((), None), axis_count=0)


def row_sum() -> Expression:
    """The sum of each row: the margin on the first axis, or on all levels of a frame's index."""
    return Expression("row_sum()", "margin", ((0,), 0), axis_count=1)


def col_sum() -> Expression:
    """The sum of each column: the margin on the second axis, or on all levels of a frame's columns."""
    return Expression("col_sum()", "margin", ((1,), 1), axis_count=1)


def margin(*axes: str | int) -> Expression:
    """The margin that keeps these axes, given by name or position, in this order."""
    kept = _some_axes(axes or None, "margin()")
    return Expression(f"margin({_shown(kept)})", "margin", (kept, None), axis_count=len(kept))


def cells(where: object = None) -> Expression:
    """Every cell, or, in C order, those where a mask is true."""
    if where is None:
        return Expression("cells()", "cells")
    mask = as_numbers(where, "the mask of cells()")
    if not mask.shape or not ((mask.values == 0) | (mask.values == 1)).all():
        raise ModelError("The mask of cells() must be a table that holds only True and False.")
    return Expression("cells(where)", "masked", (mask,))


def cell(*labels: Any) -> Expression:
    """One cell, by its label on each axis."""
    return Expression(f"cell({_shown(labels)})", "block", tuple([label] for label in labels), axis_count=0)


def diagonal() -> Expression:
    """The cells with the same label on the first two axes. Further axes are kept."""
    return Expression("diagonal()", "diagonal", gained=-1)


def block_sum(*labels: Any) -> Expression:
    """The sum of a block: a list of labels for each axis, or None for the whole axis."""
    chosen = tuple(None if some is None else _label_list(some) for some in labels)
    shown = ("all" if some is None else _some_labels(some) for some in chosen)
    return Expression(f"block_sum({_shown(shown)})", "block", chosen, axis_count=0)


def dot(weights: object, over: object = None) -> Expression:
    """Σ weight × cell, such as total trip cost. With `over`, only those axes are summed and the others kept.

    A frame with such an axis as its index gives a sum for each of its columns, along a last axis.
    """
    axes = _some_axes(over, "over")
    data = as_numbers(weights, "the weights of dot()", lazy=True)
    text = f"dot({_called(weights, 'weights')}{f', over={_shown(axes)}' if axes else ''})"
    has_sums = len(data.shape) == len(axes) + 1
    return Expression(text, "dot", (data, axes), axis_count=None if axes else 0, gained=has_sums - len(axes))


def linear(matrix: object, over: object = None) -> Expression:
    """matrix @ cells: dense or sparse with a column for each cell in C order, or a long labelled frame.

    With `over`, it has a column for each cell of those axes, and serves each entry of the others.
    """
    data = as_numbers(matrix, "the matrix of linear()")
    axes = _some_axes(over, "over")
    if len(data.shape) < 2:
        raise ModelError("linear() takes a matrix, with a row for each sum. For a single sum, use dot().")
    text = f"linear(matrix{f', over={_shown(axes)}' if axes else ''})"
    return Expression(text, "linear", (data, axes), axis_count=None if axes else 1, gained=1 - len(axes))


def _some_axes(given: Any, what: str) -> AxisNames:
    axes: Any = given if type(given) is tuple else () if given is None else _label_list(given)
    if given is not None and not (axes and all(isinstance(axis, (str, int, np.integer)) for axis in axes)):
        raise ModelError(f"{what} takes the names or positions of axes, one by one, not {given!r:.60}.")
    return tuple([str(axis) if isinstance(axis, str) else int(axis) for axis in axes])


def _shown(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _some_labels(labels: Labels) -> str:
    return "/".join(map(str, labels[:3])) + "…" * (len(labels) > 3)


def _is_one(labels: Any) -> bool:
    return isinstance(labels, str) or not isinstance(labels, Iterable)


def _label_list(labels: Any) -> Labels:
    return [labels] if _is_one(labels) else list(as_labels(labels))
