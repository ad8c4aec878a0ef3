"""Axes, and how a label finds its place on one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.model.data import Labels, as_labels


def label_key(label: Any) -> Hashable:
    """What labels are compared by: a whole number or a day is the same label as its plain text."""
    if isinstance(label, str):
        return label
    if type(label) is int:
        return str(label)
    if isinstance(label, tuple):
        return tuple(map(label_key, label))
    if isinstance(label, np.generic):
        (label,) = as_labels(np.array([label]))
    if isinstance(label, date):
        day, _, time = label.isoformat().partition("T")
        return day if time in ("", "00:00:00") else label
    whole = type(label) is int or (type(label) is float and label.is_integer())
    if not isinstance(label, Hashable):
        raise ModelError(f"{label!r:.60} cannot be a label. A label is text, a number or a tuple of them.")
    return str(int(label)) if whole else label  # type: ignore[call-overload]


def default_name(position: int) -> str:
    return ("row", "col")[position] if position < 2 else f"axis{position}"


def require_distinct(labels: Labels, where: str) -> None:
    if isinstance(labels, range) or len(set(map(label_key, labels))) == len(labels):
        return
    repeated = [repr(key) for key, count in Counter(map(label_key, labels)).items() if count > 1]
    raise ModelError(f"In {where}, a label is repeated: {listing(repeated)}. Give each label once.")


@dataclass(frozen=True, eq=False)
class Axis:
    """One dimension of a table or of an expression. Its labels are a tuple or a range."""

    name: str
    labels: Labels
    reordered: bool = False  # given in another order, so a position on it is ambiguous

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _position_of(self) -> dict[Hashable, int]:
        return {label_key(label): position for position, label in enumerate(self.labels)}

    def find(self, labels: Labels) -> Ints:
        """The position of each label, or −1."""
        if self.labels == range(len(self)) and all(type(label) is int for label in labels):
            return np.array([k if k in self.labels else -1 for k in labels], dtype=np.intp)
        position_of = self._position_of
        return np.array([position_of.get(label_key(label), -1) for label in labels], dtype=np.intp)

    def positions(self, labels: Labels, where: str) -> Ints:
        """The position of each label, all of which the axis must have."""
        positions = self.find(labels)
        unknown = [labels[k] for k in np.flatnonzero(positions < 0).tolist()]
        if unknown:
            hint = suggestion(unknown[0], self.labels)
            if self.labels == range(len(self)):
                hint = f"Its labels are 0 to {len(self) - 1}; to use your own, give axes={{name: labels}}."
            raise ModelError(
                f"In {where}, the axis {self.name!r} has no label {listing(map(repr, unknown))}. {hint}"
            )
        return positions

    def has_labels(self, labels: Labels) -> bool:
        """Whether these are the axis's labels, in any order."""
        if len(labels) != len(self):
            return False
        return labels == self.labels or set(map(label_key, labels)) == self._position_of.keys()


def axis_position(axes: Sequence[Axis], which: str | int, where: str) -> int:
    """The place among `axes` of the one with this name or position."""
    names = [axis.name for axis in axes]
    if isinstance(which, str):
        if which in names:
            return names.index(which)
        raise ModelError(f"In {where}, there is no axis {which!r}. {suggestion(which, names)}")
    if -len(axes) <= which < len(axes):
        return which % len(axes)
    raise ModelError(f"{where} needs an axis at position {which}, but the axes are only {listing(names)}.")


def shape_text(shape: Sequence[int]) -> str:
    return " × ".join(f"{size:,}" for size in shape) or "a single number"
