"""A conflict as plain labelled data: what `InfeasibleError.conflict` holds."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Ints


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
    axes: tuple[Sequence[Hashable], ...]  # the labels that `coords` point into
    coords: tuple[Ints, ...]
    values: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Member]:
        for k, (value, weight) in enumerate(zip(self.values, self.weights, strict=True)):
            labels = tuple(axis[along[k]] for axis, along in zip(self.axes, self.coords, strict=True))
            yield Member(self.constraint, labels, self.relation, float(value), self.side, float(weight))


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
    minimal: bool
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
        return {
            "kind": self.kind,
            "summary": self.summary,
            "advice": self.advice,
            "needed": self.needed,
            "available": self.available,
            "shortfall": self.shortfall,
            "attainable": None if self.attainable is None else list(self.attainable),
            "minimal": self.minimal,
            "constraints": list(self.constraints),
            "member_count": self.member_count,
            "members": [{**vars(member), "labels": list(map(_plain, member.labels))} for member in members],
        }


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    fits = isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label))
    return label if fits else str(label)
