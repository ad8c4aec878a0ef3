"""Groupings in a scenario. Each builds one grouping, or a dict by name of several that cross-classify."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from maxent_cvx import files
from maxent_cvx.errors import ModelError, number
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.data import Data, as_numbers
from maxent_cvx.model.groupings import Grouping
from maxent_cvx.scenario import arrays, forms
from maxent_cvx.scenario.arrays import FILE, Scope, require_at_least
from maxent_cvx.scenario.forms import NUMBER, TEXT, TEXTS, Fields, Keys, list_of, map_of, record

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


def _bands(given: Fields, scope: Scope, ndim: int | None) -> Grouping:
    """A band runs from its edge, which is its label, up to the next. An infinite or blank value is in none."""
    data = as_numbers(arrays.array(given, scope, ndim), "the array", copy=False)
    edges = given["bins"]
    if not (edges and all(low < high for low, high in pairwise([-np.inf, *edges, np.inf]))):
        raise ModelError("'bins' must list the lower edge of each band, in rising order. The last is open.")
    require_at_least(data, edges[0], f"The first band starts at {number(edges[0])}")
    codes = np.where(np.isfinite(data.values), np.searchsorted(edges, data.values, "right") - 1, -1)
    labels = tuple(int(edge) if edge.is_integer() else str(edge) for edge in edges)
    return Grouping(replace(data, values=codes), Axis("band", labels, observed=True))


def _from_file(given: Fields, scope: Scope, ndim: int | None) -> Any:
    def read(column: str | None) -> Data:
        labels = scope.read(files.read_labels, given, column=column, axis_names=scope.axis_names, ndim=ndim)
        return _in_number_order(labels)

    return {column: read(column) for column in given["column"]} if "column" in given else read(None)


def _inline(given: Any, scope: Scope, ndim: int | None) -> Any:
    """Where one axis is grouped, a part that is not a group's name is a whole grouping."""
    parts = dict(given if isinstance(given, dict) else enumerate(given, 1))
    if ndim != 1 or not parts or any(isinstance(part, str) for part in parts.values()):
        names = {key: x if isinstance(x, str) else _CLASSES.read(x.node, "This") for key, x in parts.items()}
        return _in_number_order(arrays.inline(names if isinstance(given, dict) else [*names.values()]))
    crossed: dict[str, Any] = {}
    for key, part in parts.items():
        found = part(scope, ndim)
        if not isinstance(found, dict):
            found = {f"class{key}" if isinstance(key, int) else key: found}
        elif len(found) == 1 and isinstance(key, str):
            found = {key: found.popitem()[1]}
        crossed |= {name if name not in crossed else f"{name}{key}": one for name, one in found.items()}
    return crossed


def _in_number_order(groups: Data) -> Data:
    """Groups are listed in sorted order, so whole numbers must be numbers: 2 comes before 10."""
    if all(isinstance(name, str) and _WHOLE.fullmatch(name) for name in set(groups.values.flat)):
        return replace(groups, values=groups.values.astype(np.int64))
    if any(not isinstance(name, str | None) for name in groups.values.flat[:1]):
        raise ModelError("A grouping must give the name of a group for each label.")
    return groups


_CLASSES = forms.defined("classes", "the name of a group")
_CLASSES.forms = [TEXT, list_of(_CLASSES), map_of(_CLASSES, paths=True)]
GROUPING = forms.defined("grouping", "the group of each label, as a mapping, a list or {file: path}")
_PART = forms.either("a group, or a column of them", TEXT, GROUPING)
_SOURCES = ["file", "values", "of"]
_BINNED = FILE | arrays.INLINE | arrays.AGAIN | arrays.DERIVE
_BINNED["bins"] = (list_of(NUMBER), "the lower edge of each band, which is also its label")
_COLUMNS: Keys = {"column": (TEXTS, "the column of groups, or several that cross-classify")}
_WRAPPED = record({"values": (_CLASSES, "the groups")}, ["values"]).when(arrays.has_values)
GROUPING.forms = [
    record(_BINNED, one_of=_SOURCES).when(lambda x: "bins" in x and x.keys() & _SOURCES).built(_bands),
    record(FILE | _COLUMNS, ["file"]).when(lambda x: "file" in x).built(_from_file),
    _WRAPPED.built(lambda given, *_: _in_number_order(arrays.inline(given["values"]))),
    list_of(_PART).built(_inline),
    map_of(_PART, paths=True).built(_inline),
]
