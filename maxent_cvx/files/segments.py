"""The matrices or sheets of one file as one more axis of a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.files.options import Request
from maxent_cvx.files.output import label_texts
from maxent_cvx.limits import require_storable
from maxent_cvx.model.data import Data, Grid, Long, factorize, is_lazy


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
    codes: list[Ints] = [np.repeat(np.arange(len(names)), [part.values.size for part in parts])]
    labels = [tuple(names)]
    for d in range(len(first.shape)):
        texts = [np.array(label_texts(part)[d], object)[_codes(part, d)] for part in parts]
        column, distinct = factorize(np.concatenate(texts))
        codes, labels = [*codes, column], [*labels, tuple(map(str, distinct))]
    flat = np.concatenate([part.values.ravel() for part in parts])
    return Long(flat, tuple(codes), tuple(labels), axes, notes=notes)


def _codes(data: Data, axis: int) -> Ints:
    return data.codes[axis] if isinstance(data, Long) else np.indices(data.shape)[axis].ravel()


def members(data: Data, wanted: str | None, option: str, default: str) -> dict[str, Data]:
    """A table by the name of each matrix or sheet. `wanted` is that name, `*`, or an axis to split on."""
    splitting = [option] if wanted in (None, "*") else []
    if len(data.shape) > 2:
        splitting += ["matrix", "sheet"] if splitting else [str(wanted)]
    axis = next(
        (data.names.index(name) for name in splitting if name in data.names), 0 if wanted == "*" else None
    )
    if axis is None or len(data.shape) < 2:
        return {default if wanted in (None, "*") else str(wanted): data}
    others = [d for d in range(len(data.shape)) if d != axis]
    rest = replace(
        data, labels=tuple(data.labels[d] for d in others), names=tuple(data.names[d] for d in others)
    )

    def member(k: int) -> Data:
        if isinstance(rest, Grid):
            return replace(rest, values=np.moveaxis(rest.values, axis, 0)[k])
        entries = rest.codes[axis] == k
        codes, shape = tuple(rest.codes[d][entries] for d in others), tuple(data.shape[d] for d in others)
        return replace(
            rest, values=rest.values[entries], codes=codes, sparse_shape=rest.sparse_shape and shape
        )

    return {name: member(k) for k, name in enumerate(label_texts(data)[axis])}
