"""Linear expressions in the cells of a table. They are plain descriptions until a problem lowers them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from maxent_cvx.errors import ModelError
from maxent_cvx.limits import MAX_NESTING
from maxent_cvx.model.axes import Axis, axis_positions
from maxent_cvx.model.constraints import Constraint, FixedMultiplier, Kind, Relation
from maxent_cvx.model.data import Data, Labels, as_data, as_labels, as_numbers, is_lazy
from maxent_cvx.model.groupings import Grouping, as_grouping, as_groupings

_SIGNS = {"equals": "==", "at_most": "<=", "at_least": ">=", "near": "near"}


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """A linear function of the cells, with labels. Compare it with data to make a constraint."""

    text: str
    depth: int = field(default=0, kw_only=True)  # of nested operations

    # An array or a Series on the left of an operator hands the operation over to the expression.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    def __post_init__(self) -> None:
        if isinstance(self, Derived):
            vars(self)["depth"] = self.inner.depth + 1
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
        ends = (as_numbers(end, f"the bounds on {self.text}", lazy=self._is_table) for end in (low, high))
        return Relation(self, "between", *ends, text=self.text)  # type: ignore[arg-type]

    def proportional_to(self, shares: object, within: object = None) -> Constraint:
        """The entries stand in these proportions, whatever their sum: over all, or in each entry of `within`.

        A share that is NaN or None is not known, and the others hold among themselves.
        """
        if isinstance(shares, Expression):
            raise ModelError(f"The shares of {self.text} must be numbers: {shares.text} would not be linear.")
        data, sets = as_numbers(shares, f"the shares of {self.text}"), _some_axes(within, "within")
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
        return FixedMultiplier(self, as_numbers(values, f"the multiplier of {self.text}"), text=self.text)

    def grouped(self, by: object = None, **mappings: object) -> Expression:
        """Sums within groups: of the labels of named axes, or, with `by`, of the entries."""
        if (by is None) == (not mappings):
            raise ModelError(f"{self.text}.grouped() takes either axis_name=mapping or by=array.")
        if by is not None:
            text = f"{self.text}.grouped({_called(by, 'by')})"
            return GroupedBy(text, self, as_grouping(by, "group", gaps=True))
        groupings = tuple((name, as_groupings(mapping, name)) for name, mapping in mappings.items())
        names = ", ".join(grouping.groups.name for _, several in groupings for grouping in several)
        return Grouped(f"{self.text}.grouped({names})", self, groupings)

    def sum(self, *axes: str | int) -> Expression:
        """The sums over these axes of the expression, or over all of them."""
        summed = _some_axes(axes or None, "sum()")
        return Summed(f"{self._method_text}.sum({_shown(summed)})", self, summed)

    def sel(self, /, **labels: Any) -> Expression:
        """The entries with these labels on the named axes. One label, as against a list, drops its axis."""
        if not labels:
            raise ModelError(f"{self.text}.sel() takes axis_name=label or axis_name=[labels].")
        drops = {name for name, some in labels.items() if _is_one(some) or isinstance(some, tuple)}
        picks = tuple((k, (x,) if k in drops else as_labels(x), k in drops) for k, x in labels.items())
        shown = ", ".join(f"{name}={_some_labels(some)}" for name, some, _ in picks)
        return Selected(f"{self._method_text}.sel({shown})", self, picks)

    def __add__(self, other: object) -> Expression:
        return _sum(self, other, "+")

    def __sub__(self, other: object) -> Expression:
        return _sum(self, other, "-")

    def __radd__(self, other: object) -> Expression:
        return self if isinstance(other, int) and other == 0 else self + other

    def __rsub__(self, other: object) -> Expression:
        return -self + other

    def __neg__(self) -> Expression:
        return replace(self * -1.0, text=f"-{self._factor_text}")

    def __mul__(self, factor: object) -> Expression:
        data = self._factor(factor)
        shown = _called(factor, "array") if data.shape else f"{float(data.values):g}"
        return Scaled(f"{shown} * {self._factor_text}", self, data)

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
        inner = self.inner.rank(table_ndim) if isinstance(self, Derived) else table_ndim
        match self:
            case MarginSum():
                return len(self.axes)
            case Dot(over=over) if over:
                has_sums = isinstance(self, Linear) or len(self.weights.shape) == len(over) + 1
                return inner and inner - len(over) + has_sums
            case Summed():
                return inner and inner - len(self.axes) if self.axes else 0
            case Selected():
                return inner and inner - sum(drops for _, _, drops in self.picks)
            case BlockSum() | Dot() | GroupedBy():
                return int(isinstance(self, Linear | GroupedBy))
            case Diagonal():
                return (inner or 2) - 1
            case Grouped():
                return inner and inner + sum(len(several) - 1 for _, several in self.groupings)
            case Scaled():
                return len(self.factor.shape) or inner
            case Sum():
                ranks = [term.rank(table_ndim) for term in self.terms]
                return None if None in ranks else max(filter(None, ranks), default=0)
        return inner

    @property
    def _factor_text(self) -> str:
        return f"({self.text})" if isinstance(self, Sum) else self.text

    @property
    def _method_text(self) -> str:
        return f"({self.text})" if isinstance(self, Sum | Scaled) else self.text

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
            return Relation(self - target, kind, as_data(0.0), wording=wording, text=wording)
        data = as_numbers(target, f"the target of {self.text}", lazy=self._is_table)
        return Relation(self, kind, data, text=self.text)

    @property
    def _is_table(self) -> bool:
        return isinstance(self, Cells) and self.where is None


@dataclass(frozen=True, eq=False, repr=False)
class MarginSum(Expression):
    axes: tuple[str | int, ...]
    side: int | None = None  # 0 for row_sum() and 1 for col_sum(), which take every level of that side

    def kept(self, axes: Sequence[Axis], title: str) -> list[int]:
        """The positions of its axes among a table's."""
        levels = [k for k, axis in enumerate(axes) if self.side is not None and axis.side == self.side]
        return levels or axis_positions(axes, self.axes, title)


@dataclass(frozen=True, eq=False, repr=False)
class Cells(Expression):
    where: Data | None


class Diagonal(Expression):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class BlockSum(Expression):
    """The sum over some labels of each axis; None takes a whole axis. One cell is the smallest block."""

    labels: tuple[Labels | None, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Dot(Expression):
    weights: Data
    over: tuple[str | int, ...]  # none stands for all


class Linear(Dot):
    """Its weights are a matrix, with a row for each sum."""


@dataclass(frozen=True, eq=False, repr=False)
class Derived(Expression):
    inner: Expression


@dataclass(frozen=True, eq=False, repr=False)
class Grouped(Derived):
    groupings: tuple[tuple[str, tuple[Grouping, ...]], ...]


@dataclass(frozen=True, eq=False, repr=False)
class GroupedBy(Derived):
    grouping: Grouping


@dataclass(frozen=True, eq=False, repr=False)
class Summed(Derived):
    axes: tuple[str | int, ...]  # none stands for all


@dataclass(frozen=True, eq=False, repr=False)
class Selected(Derived):
    picks: tuple[tuple[str, Labels, bool], ...]  # an axis, its labels, and whether it is dropped


@dataclass(frozen=True, eq=False, repr=False)
class Scaled(Derived):
    factor: Data


@dataclass(frozen=True, eq=False, repr=False)
class Sum(Expression):
    terms: tuple[Expression, ...]
    constants: tuple[Data, ...]


def _called(data: object, otherwise: str) -> str:
    """The name of a Series or a DataArray."""
    name = getattr(data, "name", None) if getattr(data, "columns", None) is None else None
    return name if isinstance(name, str) and name and not is_lazy(data) else otherwise


def _sum(left: Expression, right: object, sign: str) -> Expression:
    terms, constants = (left.terms, left.constants) if isinstance(left, Sum) else ((left,), ())
    levels = left.depth + (not isinstance(left, Sum))
    if isinstance(right, Expression):
        terms, shown = (*terms, right if sign == "+" else -right), right._factor_text
        levels = max(levels, terms[-1].depth + 1)
    else:
        data = as_numbers(right, f"the number added to {left.text}")
        constants = (*constants, data if sign == "+" else replace(data, values=np.asarray(-data.values)))
        shown = "array" if data.shape else f"{float(data.values):g}"
    text = f"{left.text} {sign} {shown}" if len(left.text) < 80 else left.text.removesuffix(" + …") + " + …"
    return Sum(text, terms, constants, depth=levels)


def total() -> Expression:
    """The sum of all cells."""
    return MarginSum("total()", ())


def row_sum() -> Expression:
    """The sum of each row: the margin on the first axis, or on all levels of a frame's index."""
    return MarginSum("row_sum()", (0,), side=0)


def col_sum() -> Expression:
    """The sum of each column: the margin on the second axis, or on all levels of a frame's columns."""
    return MarginSum("col_sum()", (1,), side=1)


def margin(*axes: str | int) -> Expression:
    """The margin that keeps these axes, given by name or position, in this order."""
    kept = _some_axes(axes or None, "margin()")
    return MarginSum(f"margin({_shown(kept)})", kept)


def cells(where: object = None) -> Expression:
    """Every cell, or, in C order, those where a mask is true."""
    if where is None:
        return Cells("cells()", None)
    mask = as_numbers(where, "the mask of cells()")
    if not mask.shape or not ((mask.values == 0) | (mask.values == 1)).all():
        raise ModelError("The mask of cells() must be a table that holds only True and False.")
    return Cells("cells(where)", mask)


def cell(*labels: Any) -> Expression:
    """One cell, by its label on each axis."""
    return BlockSum(f"cell({', '.join(map(str, labels))})", tuple((label,) for label in labels))


def diagonal() -> Expression:
    """The cells with the same label on the first two axes. Further axes are kept."""
    return Diagonal("diagonal()")


def block_sum(*labels: Any) -> Expression:
    """The sum of a block: a list of labels for each axis, or None for the whole axis."""
    chosen = tuple(None if some is None else _label_tuple(some) for some in labels)
    shown = ("all" if some is None else _some_labels(some) for some in chosen)
    return BlockSum(f"block_sum({', '.join(shown)})", chosen)


def dot(weights: object, over: object = None) -> Expression:
    """Σ weight × cell, such as total trip cost. With `over`, only those axes are summed and the others kept.

    A frame with such an axis as its index gives a sum for each of its columns, along a last axis.
    """
    axes = _some_axes(over, "over")
    text = f"dot({_called(weights, 'weights')}{f', over={_shown(axes)}' if axes else ''})"
    return Dot(text, as_numbers(weights, "the weights of dot()", lazy=True), axes)


def linear(matrix: object, over: object = None) -> Expression:
    """matrix @ cells: dense or sparse with a column for each cell in C order, or a long labelled frame.

    With `over`, it has a column for each cell of those axes, and serves each entry of the others.
    """
    data, axes = as_numbers(matrix, "the matrix of linear()"), _some_axes(over, "over")
    if len(data.shape) < 2:
        raise ModelError("linear() takes a matrix, with a row for each sum. For a single sum, use dot().")
    return Linear(f"linear(matrix{f', over={_shown(axes)}' if axes else ''})", data, axes)


def _some_axes(given: Any, what: str) -> tuple[str | int, ...]:
    axes: Any = given if type(given) is tuple else () if given is None else _label_tuple(given)
    if given is not None and not (axes and all(isinstance(axis, (str, int, np.integer)) for axis in axes)):
        raise ModelError(f"{what} takes the names or positions of axes, one by one, not {given!r:.60}.")
    return tuple([str(axis) if isinstance(axis, str) else int(axis) for axis in axes])


def _shown(axes: Sequence[str | int]) -> str:
    return ", ".join(map(str, axes))


def _some_labels(labels: Labels) -> str:
    return "/".join(map(str, labels[:3])) + "…" * (len(labels) > 3)


def _is_one(labels: Any) -> bool:
    return isinstance(labels, str) or not isinstance(labels, Iterable)


def _label_tuple(labels: Any) -> Labels:
    return (labels,) if _is_one(labels) else as_labels(labels)
