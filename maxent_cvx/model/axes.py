"""Axes, and how a name finds its axis and a label its place."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count, repeat

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.model.data import Labels, label_keys
from maxent_cvx.model.data import label_key as label_key
from maxent_cvx.options import setting

_OF_ZONE = r"(?:[ _.]?(?:zone|taz|id|node|code))?"
ORIGIN = re.compile(rf"(?:orig(?:in)?|from|source|src|lender|[oi]){_OF_ZONE}", re.IGNORECASE)
DESTINATION = re.compile(rf"(?:dest(?:ination)?|to|target|dst|borrower|[dj]){_OF_ZONE}", re.IGNORECASE)
DIRECTIONS = ("origin", "destination")
AxisNames = Sequence[str | int]  # or positions


@lru_cache
def name_key(name: str | None) -> str:
    """What the names of axes are compared by: case does not count, and `from` is `origin`."""
    text = str(label_key(name or "")).casefold()
    return DIRECTIONS[0] if ORIGIN.fullmatch(text) else DIRECTIONS[1] if DESTINATION.fullmatch(text) else text


def default_name(position: int) -> str:
    return ("row", "col")[position] if position < 2 else f"axis{position}"


def require_distinct(labels: Labels, where: str) -> None:
    if isinstance(labels, range) or len(labels) < 2:
        return
    if len(set(labels if {*map(type, labels)} == {int} else label_keys(labels))) == len(labels):
        return
    repeated = [repr(key) for key, uses in Counter(label_keys(labels)).items() if uses > 1]
    raise ModelError(f"In {where}, a label is repeated: {listing(repeated)}. Give each label once.")


@dataclass(frozen=True, eq=False)
class Axis:
    """One dimension of a table or of an expression. Its labels are a tuple or a range."""

    name: str
    labels: Labels
    reordered: bool = False  # given in another order, so a position on it is ambiguous
    role: str = ""  # the `name_key` of what it stands for, such as "origin" for the rows of an unnamed matrix
    rivals: tuple[Axis, ...] = ()  # the table's axes whose data must not be taken for this one's
    side: int | None = None  # 0 or 1 for a level of the rows or of the columns of a frame that has several
    observed: bool = False  # its labels are the classes that occur, so any other class is empty

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _position_of(self) -> dict[Hashable, int]:
        return dict(zip(label_keys(self.labels), count()))

    def answers_to(self, name: str | None) -> bool:
        return bool(name) and (name == self.name or name_key(name) in (self.role, name_key(self.name)))

    def find(self, labels: Labels) -> Ints:
        """The position of each label, or −1."""
        if self.labels == range(len(self)) and all(type(label) is int for label in labels):
            return np.array([k if k in self.labels else -1 for k in labels], dtype=np.intp)
        return np.fromiter(map(self._position_of.get, label_keys(labels), repeat(-1)), np.intp, len(labels))

    def positions(self, labels: Labels, where: str) -> Ints:
        """The position of each label, all of which must be distinct and on the axis."""
        require_distinct(labels, where)
        positions = self.find(labels)
        if positions.min(initial=0) < 0:
            unknown = [labels[k] for k in np.flatnonzero(positions < 0).tolist()]
            hint = suggestion(unknown[0], self.labels)
            if self.labels == range(len(self)):
                example = setting("axes", {self.name: ["a", "b"]})
                hint = f"Its labels are 0 to {len(self) - 1}; to use your own, give {example}."
            raise ModelError(
                f"In {where}, the axis {self.name!r} has no label {listing(map(repr, unknown))}. {hint}",
                label=unknown[0],
            )
        return positions

    def labels_at(self, positions: Ints) -> tuple[Hashable, ...]:
        return tuple([self.labels[k] for k in positions.tolist()])

    def require_ordered(self, what: str) -> None:
        """Refuse data that goes by position, if the axis's order is not the one that the user gave."""
        if self.reordered:
            raise ModelError(
                f"There are no labels on {what}, and positions on the axis {self.name!r} are ambiguous: it has "
                "an earlier axis's labels in another order. Label the data, or give both axes in one order."
            )

    def has_labels(self, labels: Labels) -> bool:
        """Whether these are the axis's labels, in any order."""
        if len(labels) != len(self):
            return False
        return labels == self.labels or set(label_keys(labels)) == self._position_of.keys()


def unshared(first: Labels, second: Labels) -> str:
    """The labels that only one of the two has, for a message."""
    return listing(sorted(map(repr, set(map(label_key, first)) ^ set(map(label_key, second)))))


def axis_position(axes: Sequence[Axis], which: str | int, where: str) -> int:
    """The place among `axes` of the one with this name or position."""
    if not isinstance(which, str) and -len(axes) <= which < len(axes):
        return which % len(axes)
    if which in (names := [axis.name for axis in axes]):
        return names.index(which)
    if isinstance(which, str):
        raise ModelError(f"In {where}, there is no axis {which!r}. {suggestion(which, names)}", label=which)
    raise ModelError(f"{where} needs an axis at position {which}, but the axes are only {listing(names)}.")


def axis_positions(
    axes: Sequence[Axis], several: AxisNames, where: str, side: int | None = None
) -> list[int]:
    """row_sum() and col_sum() give their `side`, and take all its axes where it has several levels."""
    levels = [k for k, axis in enumerate(axes) if side is not None and axis.side == side]
    positions = levels or [axis_position(axes, which, where) for which in several]
    if len(set(positions)) < len(positions):
        raise ModelError(f"In {where}, an axis is repeated. Give each once.")
    return positions
