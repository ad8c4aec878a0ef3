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
from maxent_cvx.errors import number
from maxent_cvx.model.binding import RowLabels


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
class MemberArray:
    """The members that share a constraint, a relation and a side, kept in arrays as there may be millions."""

    constraint: str
    relation: str
    side: str
    rows: RowLabels
    entries: Ints  # of those rows
    values: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Member]:
        coords = self.rows.coords(self.entries)
        for k, (value, weight) in enumerate(zip(self.values.tolist(), self.weights.tolist(), strict=True)):
            labels = tuple(axis.labels[along[k]] for axis, along in zip(self.rows.axes, coords, strict=True))
            yield Member(self.constraint, labels, self.relation, value, self.side, weight)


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
    parts: tuple[MemberArray, ...] = field(default=(), repr=False)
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


def gap(needed: float, available: float) -> str:
    """The difference, without the digits that are only the rounding of the two sides."""
    difference = needed - available
    sound = int(13 + math.log10(abs(difference) / max(abs(needed), abs(available)))) if difference else 0
    return number(float(f"{difference:.{max(2, min(sound, 7 if difference < 1e5 else 13))}g}"))


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    fits = isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label))
    return label if fits else str(label)
