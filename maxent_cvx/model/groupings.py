"""Groupings: the class that each label or cell belongs to."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.errors import ModelError
from maxent_cvx.model.axes import Axis, label_key
from maxent_cvx.model.data import Data, Labels, as_data, entry_name, factorize, is_instance


@dataclass(frozen=True, eq=False)
class Grouping:
    """`codes` gives each member's position on `groups`, the axis that the sums are taken over."""

    codes: Data
    groups: Axis


def as_groupings(value: Any, name: str) -> tuple[Grouping, ...]:
    """One grouping, or one for each column of a frame, dict of columns or list of columns."""
    if is_instance(value, "pandas", "DataFrame") or _are_columns(value, Mapping):
        return tuple(as_grouping(column, str(key), keep_name=True) for key, column in value.items())
    if _are_columns(value, list | tuple):
        return tuple(as_grouping(column, f"{name}{k + 1}") for k, column in enumerate(value))
    return (as_grouping(value, name),)


def as_grouping(value: Any, name: str, *, keep_name: bool = False) -> Grouping:
    if is_instance(value, "pandas", "Categorical", "CategoricalIndex"):
        return _checked(as_data(value.codes.astype(np.intp)), value.categories.tolist(), name, ordered=True)
    if is_instance(value, "pandas", "Series"):
        name = value.name if isinstance(value.name, str) and not keep_name else name
        if value.dtype.kind not in "iu":  # pandas sorts out text far faster than a loop can
            ordered = value.dtype.name == "category"
            codes, labels = (value.array.codes, value.array.categories) if ordered else value.factorize()
            coded = type(value)(codes.astype(np.intp), index=value.index, copy=False)
            return _checked(as_data(coded), labels.tolist(), name, ordered=ordered)
    data = as_data(value)
    if not data.shape:
        raise ModelError(f"The grouping {name!r} is {value!r:.60}. Give the group of each label, as a dict.")
    codes, labels = _encode(data.values.ravel())
    return _checked(replace(data, values=codes.reshape(data.values.shape)), labels, name)


def _are_columns(value: Any, kind: Any) -> bool:
    if not isinstance(value, kind) or not len(value):
        return False
    columns = value.values() if isinstance(value, Mapping) else value
    return all(isinstance(column, list | Mapping) or getattr(column, "shape", ()) for column in columns)


def _encode(values: Any) -> tuple[Ints, Labels]:
    if values.dtype.kind in "iu" and values.size:
        least, most = int(values.min()), int(values.max())
        if most - least < values.size:
            codes = np.subtract(values, least, dtype=np.intp)
            used = np.bincount(codes[:10_000], minlength=most - least + 1) > 0
            if not used.all():  # the first records usually show every class
                used = np.bincount(codes) > 0
            labels = (np.flatnonzero(used) + least).tolist()
            return codes if used.all() else (used.cumsum() - 1)[codes], labels
    return factorize(values)


def _checked(codes: Data, labels: Labels, name: str, *, ordered: bool = False) -> Grouping:
    """Refuse a member with no group, and put the groups in sorted order where they have one."""
    if codes.values.size and codes.values.min() < 0:
        where = entry_name(codes, codes.values.argmin())
        raise ModelError(f"The grouping {name!r} has no group{where}. Every member needs one.")
    distinct: list[Any] = list({label_key(label): label for label in labels}.values())
    if not ordered:
        with suppress(TypeError):
            distinct = sorted(distinct)
    groups = Axis(name, tuple(distinct), observed=True)
    if distinct != list(labels):
        codes = replace(codes, values=groups.find(labels)[codes.values])
    return Grouping(codes, groups)
