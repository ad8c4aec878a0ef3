"""Matching data to axes: by label where it has labels, by position where it has none."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.core.layout import Coords, search_sorted, shape_text
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.limits import require_storable
from maxent_cvx.model.axes import DIRECTIONS, Axis, default_name, name_key, require_distinct
from maxent_cvx.model.data import (
    Data,
    Grid,
    Long,
    as_data,
    entry_name,
    flat_values,
    is_lazy,
    long_from_columns,
)


def align(
    data: Data, axes: Sequence[Axis], what: str, *, absent: float | None, at: Coords | None = None
) -> Any:
    """The data's values in C order over `axes`, or at the cells `at`; a single number stays 0-d.

    What the data leaves out takes the value `absent`, or is an error if that is None.
    """
    if not data.shape:
        return data.values
    data = arranged(data, axes, what, absent)
    if isinstance(data, Grid):
        return _align_grid(data, axes, what, absent, at)
    shape = tuple(map(len, axes))
    places, values = entries(data, axes, what)
    fill = -1 if absent is None else absent
    if at is None:
        require_storable(math.prod(shape), f"As a full table, {what}")
        if absent is not None:
            full = np.full(math.prod(shape), absent, np.result_type(values, absent))
            full[places] = values
            return full
        source = np.full(math.prod(shape), -1)
        source[places] = np.arange(places.size)
    else:
        source = search_sorted(places, np.ravel_multi_index(at, shape))
    if absent is None and source.size and source.min() < 0:
        first = source.argmin()
        cell = np.unravel_index(first, shape) if at is None else [c[first] for c in at]
        raise ModelError(
            f"In {what}, nothing is given for {cell_name(axes, cell)}. Every entry needs a value."
        )
    return np.append(values, fill)[source]


def entries(data: Data, axes: Sequence[Axis], what: str) -> tuple[Ints, Any]:
    """The rising flat positions and the values of the entries of data that is `arranged` for these axes."""
    found = [_positions(data, d, axis, what) for d, axis in enumerate(axes)]
    codes = data.codes if isinstance(data, Long) else np.indices(data.shape).reshape(len(axes), -1)
    coords = [code if place is None else place[code] for code, place in zip(codes, found, strict=True)]
    places = np.ravel_multi_index(coords, tuple(map(len, axes)))
    values = data.values.ravel()
    if places.size < 2 or (places[1:] > places[:-1]).all():
        return places, values
    order = places.argsort(kind="stable")
    places = places[order]
    repeats = np.flatnonzero(places[1:] == places[:-1])
    if repeats.size:
        raise ModelError(
            f"In {what}, the entry{entry_name(data, order[repeats[0]])} is repeated. Give each entry once."
        )
    return places, values[order]


def cell_name(axes: Sequence[Axis], cell: Sequence[Any]) -> str:
    words = [str(axis.labels[k]) for axis, k in zip(axes, cell, strict=True)]
    return words[0] if len(words) == 1 else f"({', '.join(words)})"


def arranged(data: Data, axes: Sequence[Axis], what: str, absent: float | None = None) -> Data:
    """The data with one dimension for each axis, in their order. Names settle the order where they can."""
    if len(data.names) == len(axes) and not any(data.names) and (len(axes) != 2 or not data.labels[1]):
        return data
    data = _with_tuple_labels(long_if_keyed(data, axes), axes)
    data = as_vector(data, axes[0]) if len(axes) == 1 else data
    rank, named = len(data.shape), named_dimensions(data, axes)
    if len(named) == rank < len(axes):  # it holds along the axes that it lacks
        values = align(as_data(data, what), [axes[k] for k in named], what, absent=absent)
        shape = [len(axis) if k in named else 1 for k, axis in enumerate(axes)]
        labels = tuple(axis.labels if k in named else None for k, axis in enumerate(axes))
        return Grid(values.reshape(shape), labels, (None,) * len(axes), data.source)
    if rank != len(axes):
        over = f" ({listing(axis.name for axis in axes)})" if axes else ""
        raise ModelError(
            f"The shape of {sourced(what, data)} is {shape_text(data.shape)}, "
            f"but it must be {shape_text([len(axis) for axis in axes])}{over}."
        )
    others = iter(d for d in range(rank) if d not in named.values())
    order = [named[k] if k in named else next(others) for k in range(rank)]
    is_unnamed = data.names == (default_name(0),)  # as any table of one axis is saved, whatever it is by
    for axis, name in () if is_unnamed else zip(axes, [data.names[d] for d in order], strict=True):
        for rival in () if axis.answers_to(name) else (a for a in axis.rivals if a.answers_to(name)):
            raise ModelError(
                f"In {sourced(what, data)}, the data is by {name!r}, which is the axis {rival.name!r}, but it is "
                f"given for the axis {axis.name!r}. Give it for {rival.name!r}, or transpose the prior, or "
                "correct the data's heading.",
                label=name,
                option="transpose",
            )
    unmatched = {name_key(data.names[d]): axes[k].labels for k, d in enumerate(order) if k not in named}
    if tuple(unmatched) == DIRECTIONS[::-1] and unmatched[DIRECTIONS[0]] == unmatched[DIRECTIONS[1]]:
        raise ModelError(
            f"In {sourced(what, data)}, the destinations come before the origins, and the names of the axes "
            f"({listing(axis.name for axis in axes)}) do not say which is which. Give both the same names."
        )
    if order == sorted(order):
        return data
    labels, given = tuple(data.labels[d] for d in order), tuple(data.names[d] for d in order)
    if isinstance(data, Grid):
        return replace(data, values=data.values.transpose(order), labels=labels, names=given)
    return replace(data, codes=tuple(data.codes[d] for d in order), labels=labels, names=given)


def named_dimensions(data: Data, axes: Sequence[Axis]) -> dict[int, int]:
    """For each axis that just one of the data's dimensions names, and that one no other axis, the dimension."""
    pairs: list[tuple[int, int]] = []
    for is_called in (lambda axis, name: axis.name == name, Axis.answers_to) if any(data.names) else ():
        pairs += [
            (k, d)
            for k, axis in enumerate(axes)
            for d, name in enumerate(data.names)
            if is_called(axis, name) and not any(k == j or d == e for j, e in pairs)
        ]
    return {k: d for k, d in sorted(pairs) if sum(k == j or d == e for j, e in pairs) == 1}


def as_vector(data: Data, axis: Axis | None = None) -> Data:
    """One column or row, or values with several keys such as a code and a name, as data on a single axis."""
    if isinstance(data, Grid) and len(data.shape) == 2 and 1 in data.shape:
        d = int(data.shape[1] != 1)
        return replace(data, values=data.values.ravel(), labels=(data.labels[d],), names=(data.names[d],))
    keys = [d for d, labels in enumerate(data.labels) if labels and len(labels) == data.values.size]
    if isinstance(data, Grid) or len(data.shape) < 2 or not keys:
        return data
    if axis is not None:
        places = {d: axis.find(data.labels[d] or ())[data.codes[d]] for d in keys}
        fit = {d: (np.count_nonzero(places[d] >= 0), axis.answers_to(data.names[d])) for d in keys}
        keys = [d for d in keys if fit[d] == max(fit.values())]
        if fit[keys[0]][0] and not np.array_equal(places[keys[0]], places[keys[-1]]):
            raise ModelError(
                f"In {sourced('the data', data)}, the keys {listing(repr(data.names[d]) for d in keys)} both have "
                f"labels of the axis {axis.name!r}, and they disagree. Give only one of them."
            )
    d = keys[0]
    return replace(data, codes=(data.codes[d],), labels=(data.labels[d],), names=(data.names[d],))


def _with_tuple_labels(data: Data, axes: Sequence[Axis]) -> Data:
    """Tuple keys and index levels are read as dimensions. For an axis of tuples, they are put together again."""
    if not isinstance(data, Long) or len(data.shape) <= len(axes) or None in data.labels:
        return data
    widths = [len(axis.labels[0]) if len(axis) and isinstance(axis.labels[0], tuple) else 1 for axis in axes]
    if sum(widths) != len(data.shape):
        return data
    columns = (
        [labels[k] for k in codes.tolist()]
        for labels, codes in zip(data.labels, data.codes, strict=True)
        if labels is not None
    )
    keys = [
        list(zip(*islice(columns, width), strict=True)) if width > 1 else next(columns) for width in widths
    ]
    long = long_from_columns(keys, [None] * len(axes), data.values)
    return replace(data, codes=long.codes, labels=long.labels, names=long.names)


def long_if_keyed(data: Data, axes: Sequence[Axis]) -> Data:
    """An all-numeric frame with a column for each axis is long data, not a wide table."""
    columns = data.labels[1] if isinstance(data, Grid) and len(data.shape) == 2 else None
    if columns is None or not 0 < len(axes) < len(columns) <= len(axes) + 2:
        return data
    named = named_dimensions(replace(data, names=tuple(map(str, columns))), axes)
    if len(named) < len(axes):
        return data
    value_column = max(set(range(len(columns))) - set(named.values()))
    keys = [k for k in range(len(columns)) if k != value_column]
    key_columns = [[int(v) if v.is_integer() else v for v in data.values[:, k].tolist()] for k in keys]
    long = long_from_columns(key_columns, [columns[k] for k in keys], data.values[:, value_column])
    return replace(long, source=data.source, notes=data.notes, rounding=data.rounding)


def require_every_label(data: Data, axes: Sequence[Axis], what: str) -> None:
    for d, axis in enumerate(axes):
        positions = _positions(data, d, axis, what)
        if positions is not None and len(positions) < len(axis):
            missing = np.setdiff1d(np.arange(len(axis)), positions)
            labels = listing((repr(axis.labels[k]) for k in missing), missing.size)
            raise ModelError(
                f"In {sourced(what, data)}, nothing is given for {labels} on the axis {axis.name!r}. "
                "Every label needs a value."
            )


def require_ordered(axes: Sequence[Axis], what: str) -> None:
    """Refuse data that goes by position on an axis whose order is not the one that the user gave."""
    for axis in (axis for axis in axes if axis.reordered):
        raise ModelError(
            f"There are no labels on {what}, and positions on the axis {axis.name!r} are ambiguous: it has "
            "an earlier axis's labels in another order. Label the data, or give both axes in one order."
        )


def sourced(what: str, data: Data) -> str:
    return f"{what} ({data.source})" if data.source else what


def _positions(data: Data, d: int, axis: Axis, what: str) -> Ints | None:
    """Where each label of dimension d lies on the axis; None if they lie in order."""
    labels = data.labels[d]
    if labels is None:
        if data.shape[d] != len(axis):
            raise ModelError(
                f"The shape of {sourced(what, data)} is {shape_text(data.shape)}, but the axis "
                f"{axis.name!r} has {len(axis):,} labels. Give a value for each, with NaN for an unknown "
                "target, or give labelled data."
            )
        require_ordered([axis], what)
        return None
    if labels == axis.labels:
        return None
    require_distinct(labels, sourced(what, data))
    return axis.positions(labels, sourced(what, data))


def _align_grid(data: Grid, axes: Sequence[Axis], what: str, absent: float | None, at: Coords | None) -> Any:
    shape = tuple(map(len, axes))
    if len(axes) > 1 and 1 in data.shape and data.shape != shape:
        spread = [size == 1 and labels is None for size, labels in zip(data.shape, data.labels, strict=True)]
        wide = [len(axis) if one else size for axis, one, size in zip(axes, spread, data.shape, strict=True)]
        labels = [
            axis.labels if one else own for axis, one, own in zip(axes, spread, data.labels, strict=True)
        ]
        data = replace(data, values=np.broadcast_to(data.values, wide), labels=tuple(labels))
    found = [_positions(data, d, axis, what) for d, axis in enumerate(axes)]
    values = data.values
    if is_lazy(values):
        require_every_label(data, axes, what)
        for d, positions in enumerate(found):
            values = values if positions is None else np.take(values, np.argsort(positions), axis=d)
        cells = flat_values(replace(data, values=values))
        return cells if at is None else cells[np.ravel_multi_index(at, shape)]
    if at is None:
        require_storable(math.prod(shape), f"As a full table, {what}")
    if all(positions is None for positions in found):
        return values.ravel() if at is None else values[at]
    if data.shape != shape:
        # Left out of a wide table, a whole label may be unknown but is never zero.
        if absent is None or (len(axes) > 1 and not np.isnan(absent)):
            require_every_label(data, axes, what)
        values = np.pad(values, (0, 1), constant_values=-1 if absent is None else absent)
    sources = []
    for size, positions in zip(shape, found, strict=True):
        source = np.arange(size) if positions is None else np.full(size, -1)
        if positions is not None:
            source[positions] = np.arange(positions.size)
        sources.append(source)
    if at is None:
        return values[np.ix_(*sources)].ravel()
    return values[tuple(source[coordinate] for source, coordinate in zip(sources, at, strict=True))]
