"""A conflict as plain labelled data: what `InfeasibleError.conflict` holds."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import listing, number
from maxent_cvx.model.rows import RowLabels

SHOWN = 5  # labels in one phrase
_SIGNS = {"equals": "=", "at_least": "≥", "at_most": "≤"}


@dataclass(frozen=True)
class Member:
    """One entry of one constraint, or a fact about the whole table.

    relation: "equals", "at_least", "at_most" or "proportional_to" (the value is a share); or the facts "symmetric",
        "zeros", "total" (which a constraint adds up to) and "positive" (the whole that shares are taken of).
    side: "needs" if it holds a sum up, "limits" if it holds one down, and "shape" for those facts.
    weight: what it is multiplied by in the proof.
    """

    constraint: str
    labels: tuple[Hashable, ...]
    relation: str
    value: float | None
    side: str
    weight: float | None


@dataclass(frozen=True, eq=False)
class MemberGroup:
    """The members that share a constraint, a relation and a side, kept in arrays as there may be millions.

    It holds what their wording depends on, but not the constraint's own data, which an error should not carry about.
    """

    constraint: str
    relation: str
    side: str
    rows: RowLabels
    entries: Ints  # of those rows
    values: Floats
    weights: Floats
    block: int | None  # None for bounds on cells
    order: int  # the constraint's place among those stated
    is_count: bool  # each member is a plain sum of cells, held against the figure that was stated
    is_weighted: bool  # by `dot` or `linear`
    is_measured: bool  # by `near`
    has_two_sides: bool  # the constraint sets two expressions against each other

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Member]:
        coords = self.rows.coords(self.entries)
        for k, (value, weight) in enumerate(zip(self.values.tolist(), self.weights.tolist(), strict=True)):
            entry = tuple(axis.labels[along[k]] for axis, along in zip(self.rows.axes, coords, strict=True))
            yield Member(self.constraint, entry, self.relation, value, self.side, weight)

    @property
    def needs(self) -> bool:
        return self.side == "needs"

    @property
    def is_share(self) -> bool:
        return self.relation == "proportional_to"

    @property
    def total(self) -> float:
        return float(self.values.sum())

    @property
    def verb(self) -> str:
        return {"at_least": "at least ", "at_most": "at most "}.get(self.relation, "")

    def labels(self) -> str:
        return labels(self.rows, self.entries)

    def subject(self, which: slice = slice(None)) -> str:
        return subject(self.constraint, self.rows, self.entries[which])

    def amount(self, *, each: bool = False) -> str:
        """'at most 8' or '11 in all'. With `each`, equal figures read 'at most 20 each'."""
        if each and len(self) > 1 and np.ptp(self.values) == 0:
            return f"{self.verb}{number(self.values[0])} each"
        return f"{self.verb}{number(self.total)}{' in all' * (len(self) > 1)}"

    def line(self, k: int) -> str:
        """Member k, as a list shows it."""
        name, value = self.subject(slice(k, k + 1)), self.values[k]
        if self.is_share:
            return f"{name} is {100 * value:.6g}% of its whole"
        return name if self.has_two_sides else f"{name} {_SIGNS[self.relation]} {number(value)}"


@dataclass(frozen=True, eq=False)
class Conflict:
    """Statements that cannot all hold: together they need more than they allow.

    kind: "totals", "shared_axis", "same_sum", "part", "empty", "reach", "caps", "floors", "cell", "range" or
        "combination".
    needed, available: the two figures that `summary` sets against each other.
    attainable: for a "range", the (low, high) of the weighted sum; an end is None if it is open or not known.
    minimal: whether it was checked that the others can hold once any one member is removed.
    """

    kind: str
    summary: str
    advice: str
    needed: float
    available: float
    minimal: bool = False
    attainable: tuple[float | None, float | None] | None = None
    parts: tuple[MemberGroup, ...] = field(default=(), repr=False)
    shape: tuple[Member, ...] = field(default=(), repr=False)

    @property
    def shortfall(self) -> float:
        return self.needed - self.available

    @property
    def constraints(self) -> tuple[str, ...]:
        """The names of the constraints that take part."""
        return tuple(dict.fromkeys(each.constraint for each in (*self.parts, *self.shape)))  # type: ignore[attr-defined]

    @property
    def member_count(self) -> int:
        return sum(map(len, self.parts)) + len(self.shape)

    @cached_property
    def members(self) -> tuple[Member, ...]:
        return tuple(chain(*self.parts, self.shape))

    def to_dict(self, limit: int | None = 10_000) -> dict[str, Any]:
        """The conflict in JSON's own types, with at most `limit` of its members."""
        members = islice(chain(*self.parts, self.shape), limit)
        plain = ("kind", "summary", "advice", "needed", "available", "shortfall", "minimal", "member_count")
        return {name: getattr(self, name) for name in plain} | {
            "attainable": None if self.attainable is None else list(self.attainable),
            "constraints": list(self.constraints),
            "members": [{**vars(member), "labels": list(map(_plain, member.labels))} for member in members],
        }


def names(groups: list[MemberGroup]) -> str:
    return listing(dict.fromkeys(group.constraint for group in groups), shown=3)


def labels(rows: RowLabels, entries: Ints, shown: int = SHOWN) -> str:
    """'Ash and Birch'. Bare numbers follow the name of their axis."""
    axes = rows.axes
    listed = listing(map(rows.name, entries[:shown]), len(entries), shown)
    return f"{axes[0].name} {listed}" if len(axes) == 1 and not isinstance(axes[0].labels[0], str) else listed


def subject(name: str, rows: RowLabels, entries: Ints, shown: int = SHOWN) -> str:
    """'row_sum() for Ash and Birch'."""
    return f"{name} for {labels(rows, entries, shown)}" if rows.axes else name


def gap(needed: float, available: float) -> str:
    """The difference, without the digits that are only the rounding of the two sides."""
    difference = needed - available
    sound = int(13 + math.log10(abs(difference) / max(abs(needed), abs(available)))) if difference else 0
    return number(float(f"{difference:.{max(2, min(sound, 7 if difference < 1e5 else 13))}g}"))


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    fits = isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label))
    return label if fits else str(label)
