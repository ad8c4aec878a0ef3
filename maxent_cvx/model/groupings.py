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
from maxent_cvx.model.data import Data, Labels, as_data, entry_name, factorize, from_arrow, is_instance


@dataclass(frozen=True, eq=False)
class Grouping:
    """`codes` gives each member's position on `groups`, the axis that the sums are taken over."""

    codes: Data
    groups: Axis


def as_groupings(value: Any, name: str) -> tuple[Grouping, ...]:
    """One grouping, or one for each column of a frame, dict of columns or list of columns."""
    value = from_arrow(value)
    is_frame = is_instance(value, "pandas", "DataFrame")
    if is_frame or (isinstance(value, Mapping) and _are_columns(value.values())):
        return tuple(as_grouping(column, str(key), keep_name=True) for key, column in value.items())
    if isinstance(value, list | tuple) and _are_columns(value):
        return tuple(as_grouping(one, f"{name}{k}") for k, one in enumerate(value, 1))
    return (as_grouping(value, name),)


def as_grouping(value: Any, name: str, *, keep_name: bool = False, gaps: bool = False) -> Grouping:
    """With `gaps`, a member with no group gets the code −1 and is not refused."""
    if isinstance(value, Grouping):
        return value
    codes, labels, ordered = _coded(value := from_arrow(value))
    if is_instance(value, "pandas", "Series") and isinstance(value.name, str) and not keep_name:
        name = value.name or name
    if not codes.shape:
        raise ModelError(f"The grouping {name!r} is {value!r:.60}. Give the group of each label, as a dict.")
    if not gaps and codes.values.min(initial=0) < 0:
        where = entry_name(codes, codes.values.argmin())
        raise ModelError(f"The grouping {name!r} has no group{where}. Every member needs one.")
    distinct: list[Any] = list({label_key(label): label for label in labels}.values())
    if not ordered:
        with suppress(TypeError):
            distinct = sorted(distinct)
    groups = Axis(name, tuple(distinct), observed=True)
    if distinct != list(labels):
        codes = replace(codes, values=np.append(groups.find(labels), -1)[codes.values])
    return Grouping(codes, groups)


def _coded(value: Any) -> tuple[Data, Labels, bool]:
    """The code of each member, the labels of the codes, and whether those are in an order of their own."""
    if is_instance(value, "pandas", "Categorical", "CategoricalIndex"):
        return as_data(value.codes.astype(np.intp)), value.categories.tolist(), True
    if is_instance(value, "pandas", "Series"):
        ordered = value.dtype.name == "category"
        codes, labels = (value.array.codes, value.array.categories.tolist()) if ordered else encode(value)
        coded = type(value)(codes.astype(np.intp, copy=False), index=value.index, copy=False)
        coded.attrs = value.attrs
        return as_data(coded), labels, ordered
    data = as_data(value, "the grouping")
    codes, labels = encode(data.values.ravel())
    return replace(data, values=codes.reshape(data.values.shape)), labels, False


def _are_columns(items: Any) -> bool:
    kinds = list, Mapping, Grouping
    return bool(items) and all(isinstance(item, kinds) or getattr(item, "shape", ()) for item in items)


def encode(values: Any) -> tuple[Ints, Labels]:
    """Codes into the distinct values. Whole numbers in a narrow range are counted, which is quicker than hashing."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu" and values.size:
        least, most = int((whole := np.asarray(values)).min()), int(whole.max())
        if most - least < values.size:
            codes = np.subtract(whole, least, dtype=np.intp)
            used = np.bincount(codes[:10_000], minlength=most - least + 1) > 0
            if not used.all():  # the first records usually show every class
                used = np.bincount(codes) > 0
            labels = (np.flatnonzero(used) + least).tolist()
            return codes if used.all() else (used.cumsum() - 1)[codes], labels
    return factorize(values)
