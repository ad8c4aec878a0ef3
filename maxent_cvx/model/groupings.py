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
    if is_instance(value, "pandas", "DataFrame") or _are_columns(value, Mapping):
        return tuple(as_grouping(column, str(key), keep_name=True) for key, column in value.items())
    if _are_columns(value, list | tuple):
        return tuple(as_grouping(column, f"{name}{k + 1}") for k, column in enumerate(value))
    return (as_grouping(value, name),)


def as_grouping(value: Any, name: str, *, keep_name: bool = False, gaps: bool = False) -> Grouping:
    """With `gaps`, a member with no group gets the code −1 and is not refused."""
    if isinstance(value, Grouping):
        return value
    value = from_arrow(value)
    if (
        is_instance(value, "pandas", "Series")
        and isinstance(value.name, str)
        and value.name
        and not keep_name
    ):
        name = value.name
    codes, labels, ordered = _coded(value)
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
    if is_instance(value, "pandas", "Series") and not (
        isinstance(value.dtype, np.dtype) and value.dtype.kind in "iu"
    ):
        ordered = value.dtype.name == "category"  # pandas sorts out text far faster than a loop can
        codes, labels = (value.array.codes, value.array.categories) if ordered else value.factorize()
        coded = type(value)(codes.astype(np.intp, copy=False), index=value.index, copy=False)
        coded.attrs = value.attrs
        return as_data(coded), labels.tolist(), ordered
    data = as_data(value, "the grouping")
    codes, labels = encode(data.values.ravel())
    return replace(data, values=codes.reshape(data.values.shape)), labels, False


def _are_columns(value: Any, kind: Any) -> bool:
    if not isinstance(value, kind) or not len(value):
        return False
    columns = value.values() if isinstance(value, Mapping) else value
    return all(isinstance(column, list | Mapping) or getattr(column, "shape", ()) for column in columns)


def encode(values: Any) -> tuple[Ints, Labels]:
    """Codes into the distinct values. Whole numbers in a narrow range are counted, which is quicker than hashing."""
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
