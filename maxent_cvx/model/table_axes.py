"""A table's axes: as given, or from its prior, or from its margins."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx.core.layout import shape_text
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.limits import MAX_AXES, MAX_LABELS, MAX_TABLE_CELLS
from maxent_cvx.model.align import as_vector, long_if_keyed
from maxent_cvx.model.axes import DIRECTIONS, Axis, default_name, name_key, require_distinct, unshared
from maxent_cvx.model.data import Data, Labels, Long, as_labels
from maxent_cvx.model.statement import Origin
from maxent_cvx.options import setting


def table_axes(given: Any, prior: Data, origins: Sequence[Origin], is_symmetric: bool) -> tuple[Axis, ...]:
    if isinstance(given, tuple) and given and isinstance(given[0], Axis):
        return given
    if given is not None:
        return _related(*_given(given))
    if not prior.shape:
        return _related(*_from_constraints(origins, is_symmetric))
    has_names = any(any(origin.constraint.target.names) for origin in origins)
    if not (has_names or prior.source or any(prior.labels) or any(prior.names)):
        return _numbered(prior.shape)
    sightings = list(_sightings(origins))
    # A frame of numbers alone is long if the constraints name all its columns but one as axes.
    keys = {s.axis if isinstance(s.axis, str) else s.name for s in sightings}
    if len(prior.shape) == 2 and len(named := keys & {*(prior.labels[1] or ())}) == prior.shape[1] - 1:
        prior = long_if_keyed(prior, [Axis(str(name), ()) for name in named])
    labels, hints = [], []
    for k, (own, size) in enumerate(zip(prior.labels, prior.shape, strict=True)):
        seen = [s for s in sightings if s.axis in (k, default_name(k))]
        hints.append(next((name_key(s.name) for s in seen if s.name and (has_names or prior.source)), ""))
        if own is None and prior.source:  # a file that cannot hold labels is in the order of the totals
            full = (s.labels for s in seen if s.labels and s.size == size)
            own = next((x for x in full if not Axis("", range(size)).has_labels(x)), None)
        labels.append(range(size) if own is None else own)
    return _related(prior.names, labels, hints, prior.row_levels if isinstance(prior, Long) else 0)


@lru_cache(maxsize=8)
def _numbered(shape: tuple[int, ...]) -> tuple[Axis, ...]:
    return _related(*_given(shape))


def _related(
    given: Sequence[str | None], labels: Sequence[Labels], hints: Sequence[str] = (), row_levels: int = 0
) -> tuple[Axis, ...]:
    """The axes, each knowing its role and its rivals. `hints` are what the margins call them."""
    defaults = list(map(default_name, range(len(given))))
    names = [name if name and given.count(name) == 1 else defaults[k] for k, name in enumerate(given)]
    names = names if len(set(names)) == len(names) else defaults
    _require_within_limits(names, list(map(len, labels)))
    roles = ["" if name in ("row", "col", defaults[k]) else name_key(name) for k, name in enumerate(given)]
    for k, hint in enumerate(hints):
        roles[k] = roles[k] or hint * (hints.count(hint) == 1 and hint not in (*roles, *DIRECTIONS))
    # The rows of a matrix, or of each matrix in a stack, are its origins unless it says otherwise.
    is_stack = len(names) > 2 and not any(roles[-2:]) and set(roles[:-2]).isdisjoint(["", *DIRECTIONS])
    if len(names) == 2 or is_stack:
        ways = DIRECTIONS[::-1] if roles[-2] == DIRECTIONS[1] or roles[-1] == DIRECTIONS[0] else DIRECTIONS
        roles[-2:] = [role or way for role, way in zip(roles[-2:], ways, strict=True)]
    axes: list[Axis] = []
    for k, (name, own) in enumerate(zip(names, labels, strict=True)):
        own = own if isinstance(own, range) else tuple(own)
        require_distinct(own, f"the axis {name!r}")
        twin = next((axis for axis in axes if axis.has_labels(own)), None)
        reordered = twin is not None and twin.labels != own and bool((np.diff(twin.find(own)) < 0).any())
        side = int(k >= row_levels) if row_levels else None
        axes.append(Axis(name, own if twin is None else twin.labels, reordered, roles[k], side=side))

    def rivals(k: int) -> Iterator[Axis]:
        # A heading such as `zone` in a matrix's corner may stand for both of its axes.
        for j, other in enumerate(axes):
            has_way = other.role in DIRECTIONS and other.labels is axes[k].labels
            if j != k and (has_way or (names[j] != defaults[j] and names[k] != defaults[k])):
                yield other

    return tuple(replace(axis, rivals=tuple(rivals(k))) for k, axis in enumerate(axes))


def _give_axes() -> str:
    example = setting("axes", {"row": ["a", "b"], "col": 3})
    return f"Give the size or the labels of each axis, as in {example}."


def _given(given: Any) -> tuple[list[str], list[Labels]]:
    if isinstance(given, Mapping):
        if not all(isinstance(name, str) and name for name in given):
            raise ModelError(f"An axis's name must be text; these are {listing(map(repr, given))}.")
        return list(given), [_labels(name, labels) for name, labels in given.items()]
    shape = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(size, int | np.integer) for size in shape):
        raise ModelError(f"The axes {given!r:.60} are neither a shape nor a mapping. {_give_axes()}")
    return list(map(default_name, range(len(shape)))), [_labels("", size) for size in shape]


def _labels(name: str, labels: Any) -> Labels:
    if isinstance(labels, int | np.integer):
        return range(min(int(labels), MAX_TABLE_CELLS))
    if isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
        raise ModelError(f"The axis {name!r} needs a list of labels, or their number, not {labels!r:.60}.")
    return labels if isinstance(labels, range) else as_labels(labels)


def _require_within_limits(names: Sequence[str], shape: Sequence[int]) -> None:
    if not 1 <= len(names) <= MAX_AXES:
        raise ModelError(f"The table has {len(names)} axes; it must have from 1 to {MAX_AXES}.")
    for name, size in zip(names, shape, strict=True):
        if not 1 <= size <= MAX_LABELS:
            raise ModelError(f"The axis {name!r} has {size:,} labels; it must have from 1 to {MAX_LABELS:,}.")
    if math.prod(shape) > MAX_TABLE_CELLS:
        raise ModelError(
            f"A {shape_text(shape)} table has {math.prod(shape):,} cells, and the limit is {MAX_TABLE_CELLS:,}."
        )


class _Sighting(NamedTuple):
    """What one constraint's data shows of one axis."""

    axis: str | int
    name: str | None
    labels: Labels | None
    size: int
    constraint: str


def _sightings(origins: Sequence[Origin]) -> Iterator[_Sighting]:
    for origin in origins:
        one = origin.constraint
        shown = [origin.constraint.target, origin.constraint.second]
        match one.expression.operation, one.expression.given:
            case "margin", (axes, _) if axes:
                pass
            case "cells", _:
                axes = ()
            case "dot", (weights, ()):
                shown, axes = [weights], ()
            case _:
                continue
        for data in filter(None, shown):
            kept = axes or range(len(data.shape))
            data = as_vector(data) if len(kept) == 1 else data
            order = data.names if set(kept) == set(data.names) else kept
            for d, axis in enumerate(order if len(kept) == len(data.shape) else ()):
                yield _Sighting(axis or 0, data.names[d], data.labels[d], data.shape[d], origin.name)


def _from_constraints(origins: Sequence[Origin], is_symmetric: bool) -> tuple[list[str | None], list[Labels]]:
    sightings = list(_sightings(origins))
    position_of: dict[str | int, int] = {default_name(k): k for k in range(MAX_AXES)}
    position_of |= {s.name: s.axis for s in sightings if s.name and isinstance(s.axis, int)}
    seen: dict[int, list[_Sighting]] = {}
    for sighting in sorted(sightings, key=lambda s: isinstance(s.axis, str) and s.axis not in position_of):
        unused, axis = next(k for k in count() if k not in seen), sighting.axis
        position = position_of.setdefault(axis, unused if isinstance(axis, str) else axis)
        seen.setdefault(position, []).append(sighting)
    if len(seen.keys() & {0, 1}) == 1 and is_symmetric:
        seen[int(0 in seen)] = [(seen.get(0) or seen[1])[0]._replace(axis=1, name=None)]
    needs_columns = any(origin.constraint.text == "row_sum()" for origin in origins)
    for position in range(max(len(seen), 1 + needs_columns)):
        if position not in seen:
            raise ModelError(f"The constraints do not show the labels of axis {position}. {_give_axes()}")
    groups = [seen[position] for position in range(len(seen))]
    names = [next((s.axis for s in group if isinstance(s.axis, str)), group[0].name) for group in groups]
    return names, [_agreed_labels(group) for group in groups]


def _agreed_labels(sightings: list[_Sighting]) -> Labels:
    first = next((sighting for sighting in sightings if sighting.labels is not None), sightings[0])
    axis = Axis("", range(first.size) if first.labels is None else first.labels)
    for other in sightings:
        if other is first or (axis.has_labels(other.labels) if other.labels else other.size == len(axis)):
            continue
        only = unshared(axis.labels, other.labels or axis.labels)
        detail = f"only one has {only}" if only else f"{first.size:,} labels against {other.size:,}"
        raise ModelError(
            f"{first.constraint} and {other.constraint} disagree on an axis: {detail}. {_give_axes()}",
            constraint=other.constraint,
        )
    return axis.labels
