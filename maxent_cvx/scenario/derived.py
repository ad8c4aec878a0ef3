"""Arrays that a scenario derives from others: logarithms, products and sums."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError, number
from maxent_cvx.limits import require_storable
from maxent_cvx.model.align import align
from maxent_cvx.model.axes import Axis, default_name
from maxent_cvx.model.data import Data, Grid, Long, entry_name, flat_values, is_lazy


def logarithm(data: Data) -> Data:
    require_at_least(data, 0, "A logarithm needs values of 0 or more")
    with np.errstate(divide="ignore"):
        return replace(data, values=np.log(data.values)[...])


def combined(data: Data, other: Data, key: str, table_axes: Sequence[str], known: Sequence[Axis]) -> Data:
    """`data` times or plus `other`, matched by label. Each is repeated along the table's axes that it lacks."""
    if not data.shape:
        data, other = other, data
    new = [d for d, name in enumerate(other.names) if name in table_axes and name not in data.names]
    for d in reversed(new) if len(data.shape) + len(new) <= len(table_axes) else ():
        data = _repeated(data, other.names[d], other.labels[d] or range(other.shape[d]))
    if data.shape == other.shape:
        data, other = _labelled_like(data, other, known), _labelled_like(other, data, known)
    names = table_axes if len(table_axes) == len(data.shape) else [*map(default_name, range(len(data.shape)))]
    axes = [Axis(data.names[d] or names[d], data.labels[d] or range(n)) for d, n in enumerate(data.shape)]
    at = data.codes if isinstance(data, Long) else None
    first, second = data.values, align(other, axes, f"the array under {key!r}", absent=None, at=at)
    second = second.reshape(first.shape) if second.ndim else second
    with np.errstate(all="ignore"):
        values = (first * second if key == "times" else first + second)[...]
    if is_lazy(values) or np.isnan(values).any():  # an impossible cell stays so, even at an infinite cost
        impossible = 0.0 if key == "times" else -np.inf
        stays = ((first == impossible) & np.isinf(second)) | ((second == impossible) & np.isinf(first))
        values = np.where(stays, impossible, values)
    return replace(data, values=values, notes=(*data.notes, *other.notes))


def _labelled_like(data: Data, other: Data, known: Sequence[Axis]) -> Data:
    """A position means the table's own order of the other's labels, where that is known."""
    labels = (
        own or next((axis.labels for axis in known if theirs and axis.has_labels(theirs)), theirs)
        for own, theirs in zip(data.labels, other.labels, strict=True)
    )
    return replace(data, labels=tuple(labels))


def require_at_least(data: Data, least: float, rule: str) -> None:
    values = flat_values(data)
    if (below := values < least).any():
        k = int(below.argmax())
        raise ModelError(f"{rule}, but the value{entry_name(data, k)} is {number(values[k])}.")


def _repeated(data: Data, name: Any, labels: Any) -> Data:
    """The data for each label of a new first axis."""
    count = len(labels)
    require_storable(count * data.values.size, "This array")
    data = replace(data, labels=(labels, *data.labels), names=(name, *data.names))
    if isinstance(data, Grid):
        return replace(data, values=np.broadcast_to(data.values, (count, *data.values.shape)))
    codes = (np.arange(count).repeat(data.values.size), *(np.tile(own, count) for own in data.codes))
    shape = data.sparse_shape and (count, *data.sparse_shape)
    return replace(data, values=np.tile(data.values, count), codes=codes, sparse_shape=shape)
