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
from maxent_cvx.model.axes import DIRECTIONS, Axis, default_name, name_key
from maxent_cvx.model.data import Data, Grid, Long, as_data, entry_name, is_lazy, long_from_columns
from maxent_cvx.options import setting


def align(
    data: Data, axes: Sequence[Axis], what: str, *, absent: float | None, at: Coords | None = None
) -> Any:
    """The data's values in C order over `axes`, or at the cells `at`; a single number stays 0-d.

    What the data leaves out takes the value `absent`, or is an error if that is None.
    """
    if not data.shape:
        return data.values
    data, shape = arranged(data, axes, what, absent), tuple(map(len, axes))
    if is_lazy(data.values):
        from maxent_cvx.core.lazy import LazyCells

        cells = LazyCells.of(in_order(data, axes, what, None))
        return cells if at is None else cells[np.ravel_multi_index(at, shape)]
    if at is None:
        require_storable(math.prod(shape), f"As a full table, {what}")
    if isinstance(data, Grid):
        return in_order(data, axes, what, absent, at).ravel()
    places, values = entries(data, axes, what)
    if at is None:
        source = np.full(math.prod(shape), -1)
        source[places] = np.arange(places.size)
    else:
        source = search_sorted(places, np.ravel_multi_index(at, shape))
    if absent is None and source.min(initial=0) < 0:
        first = source.argmin()
        cell = np.unravel_index(first, shape) if at is None else [c[first] for c in at]
        raise ModelError(
            f"In {what}, nothing is given for {cell_name(axes, cell)}. Every entry needs a value."
        )
    return np.append(values, -1 if absent is None else absent)[source]


def in_order(data: Data, axes: Sequence[Axis], what: str, absent: Any, at: Coords | None = None) -> Any:
    """An `arranged` grid's values in the shape of the axes, or at some cells. They are copied only to move them."""
    values, shape, wanted = data.values, list(map(len, axes)), list(at or ())
    # Left out of a wide table, a whole label may be unknown but is never zero.
    needs_all = absent is None or (len(axes) > 1 and not math.isnan(absent))
    for d, (axis, size) in enumerate(zip(axes, values.shape, strict=False)):
        is_repeated = size == 1 < len(axes) and data.labels[d] is None
        if is_repeated or (positions := label_positions(data, d, axis, what, needs_all)) is None:
            continue
        if size < len(axis):
            values = np.insert(values, size, absent, axis=d)
        source = np.full(len(axis), -1)
        source[positions] = np.arange(size)
        if at is None:
            values = np.take(values, source, axis=d)
        else:
            wanted[d], shape[d] = source[at[d]], values.shape[d]
    values = values if values.shape == tuple(shape) else np.broadcast_to(values, shape)
    return values if at is None else values[tuple(wanted)]


def entries(data: Data, axes: Sequence[Axis], what: str) -> tuple[Ints, Any]:
    """The rising flat positions and the values of the entries of data that is `arranged` for these axes."""
    found = [label_positions(data, d, axis, what) for d, axis in enumerate(axes)]
    codes = data.codes if isinstance(data, Long) else np.indices(data.shape).reshape(len(axes), -1)
    coords = [code if place is None else place[code] for code, place in zip(codes, found, strict=True)]
    places = np.ravel_multi_index(coords, tuple(map(len, axes)))
    values = data.values.ravel()
    if (places[1:] > places[:-1]).all():
        return places, values
    order = places.argsort(kind="stable")
    places = places[order]
    for k in order[np.flatnonzero(places[1:] == places[:-1])]:
        raise ModelError(f"In {what}, the entry{entry_name(data, k)} is repeated. Give each entry once.")
    return places, values[order]


def cell_name(axes: Sequence[Axis], cell: Sequence[Any]) -> str:
    words = [str(axis.labels[k]) for axis, k in zip(axes, cell, strict=True)]
    return words[0] if len(words) == 1 else f"({', '.join(words)})"


def arranged(data: Data, axes: Sequence[Axis], what: str, absent: float | None = None) -> Data:
    """The data with one dimension for each axis, in their order. Names settle the order where they can."""
    is_bare = len(data.names) == len(axes) and not any(data.names) and (len(axes) != 2 or not data.labels[1])
    if is_bare or data.names == tuple([axis.name for axis in axes]):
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
    if data.swapped and order[:2] == [1, 0] and axes[0].has_labels(axes[1].labels):
        raise ModelError(
            f"In {sourced(what, data)}, {setting('transpose')} contradicts the headings, by which the rows are "
            f"already {axes[0].name!r}. Leave it out or, if the headings are wrong, correct them."
        )
    return data if order == sorted(order) else transposed(data, order)


def transposed(data: Data, order: Sequence[int]) -> Data:
    labels, names = tuple(data.labels[d] for d in order), tuple(data.names[d] for d in order)
    if isinstance(data, Grid):
        return replace(data, values=data.values.transpose(order), labels=labels, names=names)
    return replace(data, codes=tuple(data.codes[d] for d in order), labels=labels, names=names)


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
    sides: Any = zip(data.labels, data.codes, strict=True)
    columns = ([labels[k] for k in codes.tolist()] for labels, codes in sides)
    keys = [list(zip(*islice(columns, n), strict=True)) if n > 1 else next(columns) for n in widths]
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


def sourced(what: str, data: Data) -> str:
    return f"{what} ({data.source})" if data.source else what


def label_positions(data: Data, d: int, axis: Axis, what: str, needs_all: bool = False) -> Ints | None:
    """Where each label of dimension d lies on the axis; None if they lie in order."""
    labels, where = data.labels[d], sourced(what, data)
    if labels is None:
        if data.shape[d] != len(axis):
            raise ModelError(
                f"The shape of {where} is {shape_text(data.shape)}, but the axis {axis.name!r} has {len(axis):,} "
                "labels. Give a value for each, with NaN for an unknown target, or give labelled data."
            )
        axis.require_ordered(what)
    if labels is None or labels == axis.labels:
        return None
    positions = axis.positions(labels, where)
    if needs_all and len(labels) < len(axis):
        missing = np.setdiff1d(np.arange(len(axis)), positions)
        raise ModelError(
            f"In {where}, nothing is given for {listing((repr(axis.labels[k]) for k in missing), missing.size)} "
            f"on the axis {axis.name!r}. Every label needs a value."
        )
    return positions
