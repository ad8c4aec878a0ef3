"""The matrices or sheets of one file as one more axis of a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.files.options import Request
from maxent_cvx.files.output import entry_codes, label_texts
from maxent_cvx.limits import require_storable
from maxent_cvx.model.data import Data, Grid, is_lazy, long_from_columns


def stacked(names: Sequence[str], read: Callable[[str, Any], Data], axis: str, request: Request) -> Data:
    """The named members along a new first axis. Those with the same labels share one array."""
    parts = [first := read(names[0], None)]
    if is_lazy(first.values):
        parts += [read(name, None) for name in names[1:]]
        if any((part.shape, part.labels) != (first.shape, first.labels) for part in parts):
            raise request.error("tables that are read lazily must all have the same labels.", axis)
        values = np.stack([part.values for part in parts])
        return replace(first, values=values, labels=(tuple(names), *first.labels), names=(axis, *first.names))
    require_storable(len(names) * first.values.size, request.source)
    values, alike = np.empty((len(names), *first.values.shape), first.values.dtype), True
    for k, name in enumerate(names):
        parts[k:] = [part := read(name, values[k]) if k else first]
        sizes = [[n for n, x in zip(p.shape, p.labels, strict=True) if x is None] for p in (first, part)]
        if len(part.shape) != len(first.shape) or sizes[0] != sizes[1]:
            raise request.error(f"{names[0]!r} has the shape {first.shape}, and {name!r} {part.shape}.", axis)
        alike &= isinstance(first, Grid) and isinstance(part, Grid) and part.labels == first.labels
        if alike:
            values = values.astype(np.result_type(values, part.values), copy=False)
            values[k] = part.values
            parts[k] = replace(part, values=values[k])
    notes, axes = tuple({note: 0 for part in parts for note in part.notes}), (axis, *first.names)
    if alike:
        return replace(first, values=values, labels=(tuple(names), *first.labels), names=axes, notes=notes)
    keys = [np.repeat(np.array(names, object), [part.values.size for part in parts])]
    for d in range(len(first.shape)):
        keys.append(np.concatenate([np.array(label_texts(x)[d], object)[entry_codes(x)[d]] for x in parts]))
    flat = np.concatenate([part.values.ravel() for part in parts])
    return replace(long_from_columns(keys, axes, flat), notes=notes)


def members(data: Data, wanted: str | None, option: str, default: str) -> dict[str, Data]:
    """A table by the name of each matrix or sheet. `wanted` is that name, `*`, or an axis to split on."""
    unnamed, is_stack = wanted in (None, "*"), len(data.shape) > 2
    splitting = [option, "matrix", "sheet"][: 1 + 2 * is_stack] if unnamed else [wanted] * is_stack
    found = [data.names.index(name) for name in splitting if name in data.names] + [0] * (wanted == "*")
    if not found or len(data.shape) < 2:
        return {default if unnamed else str(wanted): data}
    axis = found[0]

    def others(items: Any) -> Any:
        return items and (*items[:axis], *items[axis + 1 :])

    def member(k: int) -> Data:
        rest = replace(data, labels=others(data.labels), names=others(data.names))
        if isinstance(rest, Grid):
            return replace(rest, values=np.moveaxis(rest.values, axis, 0)[k])
        entries = rest.codes[axis] == k
        codes = tuple(column[entries] for column in others(rest.codes))
        return replace(rest, values=rest.values[entries], codes=codes, sparse_shape=others(rest.sparse_shape))

    return {name: member(k) for k, name in enumerate(label_texts(data)[axis])}
