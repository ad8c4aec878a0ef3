"""A table's axes: as given, or from its prior, or from its margins."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError, listing
from maxent_cvx.limits import MAX_AXES, MAX_LABELS, MAX_TABLE_CELLS
from maxent_cvx.model.align import as_vector, long_if_keyed
from maxent_cvx.model.axes import Axis, default_name, label_key, require_distinct, shape_text
from maxent_cvx.model.constraints import Constraint, Relation, Symmetric
from maxent_cvx.model.data import Data, Labels, as_labels
from maxent_cvx.model.expressions import Cells, Dot, Margin

_GIVE_AXES = "Give axes=(rows, columns) or axes={name: labels, ...}."


def table_axes(given: Any, prior: Data | None, constraints: Sequence[Constraint]) -> tuple[Axis, ...]:
    if isinstance(given, tuple) and given and isinstance(given[0], Axis):
        return given
    if given is not None:
        names, labels = _given(given)
    elif prior is not None:
        prior = _long_if_named(prior, constraints)
        names = _usable_names(prior.names)
        labels = [range(n) if own is None else own for own, n in zip(prior.labels, prior.shape, strict=True)]
    else:
        names, labels = _from_constraints(constraints)
    _require_within_limits(names, labels)
    axes: list[Axis] = []
    for name, own in zip(names, labels, strict=True):
        own = own if isinstance(own, range) else tuple(own)
        require_distinct(own, f"the axis {name!r}")
        twin = next((axis.labels for axis in axes if axis.has_labels(own)), own)
        reordered = twin != own and list(map(label_key, twin)) != list(map(label_key, own))
        axes.append(Axis(name, twin, reordered))
    return tuple(axes)


def _given(given: Any) -> tuple[list[str], list[Labels]]:
    if isinstance(given, Mapping):
        if not all(isinstance(name, str) and name for name in given):
            raise ModelError(f"An axis's name must be text; these are {listing(map(repr, given))}.")
        return list(given), [_labels(name, labels) for name, labels in given.items()]
    shape = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(size, int | np.integer) for size in shape):
        raise ModelError(f"The axes {given!r:.60} are neither a shape nor a mapping. {_GIVE_AXES}")
    return list(map(default_name, range(len(shape)))), [_labels("", size) for size in shape]


def _labels(name: str, labels: Any) -> Labels:
    if isinstance(labels, int | np.integer):
        return range(min(int(labels), MAX_TABLE_CELLS))
    if isinstance(labels, range):
        return labels
    if isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
        raise ModelError(f"The axis {name!r} needs a list of labels, or their number, not {labels!r:.60}.")
    return as_labels(labels)


def _usable_names(names: Sequence[str | None]) -> list[str]:
    chosen = [name if name and names.count(name) == 1 else default_name(k) for k, name in enumerate(names)]
    return chosen if len(set(chosen)) == len(chosen) else list(map(default_name, range(len(names))))


def _require_within_limits(names: Sequence[str], labels: Sequence[Labels]) -> None:
    if not 1 <= len(names) <= MAX_AXES:
        raise ModelError(f"The table has {len(names)} axes; it must have from 1 to {MAX_AXES}.")
    shape = [len(own) for own in labels]
    for name, size in zip(names, shape, strict=True):
        if not 1 <= size <= MAX_LABELS:
            raise ModelError(f"The axis {name!r} has {size:,} labels; it must have from 1 to {MAX_LABELS:,}.")
    if math.prod(shape) > MAX_TABLE_CELLS:
        raise ModelError(
            f"A {shape_text(shape)} table has {math.prod(shape):,} cells, and the limit is {MAX_TABLE_CELLS:,}."
        )


@dataclass(frozen=True)
class _Sighting:
    """What one constraint's data shows of one axis."""

    axis: str | int
    name: str | None
    labels: Labels | None
    size: int
    constraint: str


def _sightings(constraints: Sequence[Constraint]) -> Iterator[_Sighting]:
    for constraint in constraints:
        if not isinstance(constraint, Relation):
            continue
        expression = constraint.expression
        shown = (
            [expression.weights] if isinstance(expression, Dot) else [constraint.target, constraint.second]
        )
        for data in filter(None, shown):
            whole = isinstance(expression, Dot) or (
                isinstance(expression, Cells) and expression.where is None
            )
            kept = expression.axes if isinstance(expression, Margin) else range(len(data.shape) * whole)
            data = as_vector(data) if len(kept) == 1 else data
            if len(kept) != len(data.shape):
                continue
            by_name = set(kept) == set(data.names)
            for d, axis in enumerate(data.names if by_name else kept):
                title = constraint.name or constraint.text
                yield _Sighting(axis or 0, data.names[d], data.labels[d], data.shape[d], title)


def _long_if_named(prior: Data, constraints: Sequence[Constraint]) -> Data:
    """A frame of numbers alone is long if the constraints name all its columns but one as axes."""
    if len(prior.shape) != 2 or prior.labels[1] is None:
        return prior
    names = {s.axis if isinstance(s.axis, str) else s.name for s in _sightings(constraints)}
    keys = [name for name in names if name and name in prior.labels[1]]
    return long_if_keyed(prior, keys) if len(keys) == prior.shape[1] - 1 else prior


def _from_constraints(constraints: Sequence[Constraint]) -> tuple[list[str], list[Labels]]:
    sightings = list(_sightings(constraints))
    position_of: dict[str | int, int] = {default_name(k): k for k in range(MAX_AXES)}
    position_of |= {s.name: s.axis for s in sightings if s.name and isinstance(s.axis, int)}
    seen: dict[int, list[_Sighting]] = {}
    for sighting in sorted(sightings, key=lambda s: isinstance(s.axis, str) and s.axis not in position_of):
        unused = next(k for k in count() if k not in seen)
        position = position_of.setdefault(
            sighting.axis, unused if isinstance(sighting.axis, str) else sighting.axis
        )
        seen.setdefault(position, []).append(sighting)
    if (
        any(isinstance(constraint, Symmetric) for constraint in constraints)
        and len(seen.keys() & {0, 1}) == 1
    ):
        known = (seen.get(0) or seen[1])[0]
        seen[int(0 in seen)] = [_Sighting(1, None, known.labels, known.size, known.constraint)]
    needs_columns = any(isinstance(c, Relation) and c.text == "row_sum()" for c in constraints)
    for position in range(max(len(seen), 1 + needs_columns)):
        if position not in seen:
            raise ModelError(f"The constraints do not show the labels of axis {position}. {_GIVE_AXES}")
    groups = [seen[position] for position in range(len(seen))]
    names = [next((s.axis for s in group if isinstance(s.axis, str)), group[0].name) for group in groups]
    return _usable_names(names), [_agreed_labels(group) for group in groups]


def _agreed_labels(sightings: list[_Sighting]) -> Labels:
    first = next((sighting for sighting in sightings if sighting.labels is not None), sightings[0])
    axis = Axis("", range(first.size) if first.labels is None else first.labels)
    for other in sightings:
        if other is first or (
            other.size == len(axis) if other.labels is None else axis.has_labels(other.labels)
        ):
            continue
        detail = f"{first.size:,} labels against {other.size:,}"
        if other.labels is not None:
            unshared = set(map(label_key, axis.labels)) ^ set(map(label_key, other.labels))
            detail = f"only one has {listing(sorted(map(repr, unshared)))}" if unshared else detail
        raise ModelError(
            f"{first.constraint} and {other.constraint} disagree on an axis: {detail}. {_GIVE_AXES}"
        )
    return axis.labels
