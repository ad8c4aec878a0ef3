"""A scenario's arrays and groupings, inline or in files, as the plain data that a problem takes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx import files
from maxent_cvx.errors import ModelError
from maxent_cvx.limits import MAX_AXES, require_storable
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.data import Data, Grid, Long, as_data, as_numbers, long_from_columns
from maxent_cvx.scenario import derived
from maxent_cvx.scenario.forms import Entries, Fields
from maxent_cvx.scenario.jobs import DataFile

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass
class Arrays:
    """Reads arrays. What it has been told of the table settles whether a file is wide or long."""

    folder: Path
    axis_names: tuple[str, ...] = ()
    known_axes: Sequence[Axis] = ()  # the labels of the table, as far as they are known yet
    reusable: dict[str, Data] = field(default_factory=dict)  # what `of` may name
    inputs: list[DataFile] = field(default_factory=list)
    _already_read: dict[str, Any] = field(default_factory=dict)

    def numbers(self, parent: Entries, key: Any, ndim: int | None = None) -> Data:
        """The array under a key. `ndim` is the number of axes that it should have, if that is known."""
        with parent.at(key).blamed():
            return self.array(parent[key], ndim)

    def array(self, given: Any, ndim: int | None) -> Data:
        if not isinstance(given, Fields):
            return _inline(given)
        if "file" in given:
            is_repeated = any(isinstance(given.get(key), dict) for key in ("times", "plus"))
            rank = len(given["axes"]) if "axes" in given else None if is_repeated else ndim or None
            data: Data = self._read(files.read_data, given, axis_names=self.axis_names, ndim=rank)
            if ndim == 0 and data.values.size == 1:
                data = Grid(data.values.reshape(()), (), (), data.source, data.notes)
        else:
            data = self._reused(given["of"]) if "of" in given else _inline(given["values"])
        return self._adjusted(data, given)

    def path(self, given: Fields) -> Path:
        return Path(self.folder, os.path.expanduser(given["file"].replace("\\", "/")))

    def multiplier(self, given: Fields, name: str) -> Data:
        """From a file of saved multipliers."""
        self.inputs.append(DataFile(self.path(given)))
        return files.read_multipliers(self.path(given)).calibrated(given.get("of", name))

    def grouping(self, given: Any, ndim: int | None) -> Any:
        """One grouping, or a dict of several that cross-classify, by name."""
        if isinstance(given, Fields) and "bins" in given:
            return derived.bands(
                as_numbers(self.array(given, ndim), "the array", borrow_from=0), given["bins"]
            )
        if isinstance(given, Fields) and "file" in given:
            columns = given.get("column")
            if columns is None:
                return self._groups(given, None, ndim)
            several = columns if isinstance(columns, list) else [columns]
            return {column: self._groups(given, column, ndim) for column in several}
        if isinstance(given, Fields):
            return _in_number_order(_inline(given["values"]))
        parts = list(given.items() if isinstance(given, dict) else enumerate(given, 1))
        if ndim != 1 or not parts or any(isinstance(part, str) for _, part in parts):
            return _in_number_order(_inline(given))
        crossed: dict[str, Any] = {}
        for key, part in parts:
            found = self.grouping(part, ndim)
            if not isinstance(found, dict):
                found = {f"class{key}" if isinstance(key, int) else key: found}
            elif len(found) == 1 and isinstance(key, str):
                found = {key: found.popitem()[1]}
            crossed |= {name if name not in crossed else f"{name}{key}": one for name, one in found.items()}
        return crossed

    def axis(self, given: Fields) -> list[str]:
        labels: list[str] = self._read(files.read_axis, given)
        return labels

    def _reused(self, name: str) -> Data:
        if name == "prior" and (logs := self.reusable.get("log_prior")):
            return replace(
                logs, values=np.exp(as_numbers(logs, "the log_prior", borrow_from=0, lazy=True).values)
            )
        if name not in self.reusable:
            raise ModelError(f"There is no {name} to use here. Give one under '{name}:'.")
        return self.reusable[name]

    def _adjusted(self, data: Data, given: Fields) -> Data:
        if "axes" in given:
            if len(given["axes"]) != (count := len(data.shape)):
                raise given.at("axes").error(f"This array has {count} dimensions. Give the axis of each.")
            data = replace(data, names=tuple(given["axes"]))
        if given.keys() & {"log", "times", "plus", "mask"}:
            data = as_numbers(data, "the array", borrow_from=0, lazy=True)
        if given.get("log"):
            data = derived.logarithm(data)
        for key in (key for key in ("times", "plus") if key in given):
            with given.at(key).blamed():
                other = as_numbers(self.array(given[key], None), "the array", borrow_from=0, lazy=True)
                data = derived.combined(data, other, key, self.axis_names, self.known_axes)
        if given.get("mask"):
            data = replace(data, values=(np.abs(data.values) > 0)[...])
        return _sparse(data) if given.get("sparse") else data

    def _groups(self, given: Fields, column: str | None, ndim: int | None) -> Data:
        labels = self._read(files.read_labels, given, column=column, axis_names=self.axis_names, ndim=ndim)
        return _in_number_order(labels)

    def _read(self, reader: Callable[..., Any], given: Fields, **more: Any) -> Any:
        path = self.path(given)
        options = {name: given[name] for name in files.ReadOptions.declared() if name in given} | more
        request = repr((reader, path, options))
        if request not in self._already_read:
            with given.node.blamed():
                self._already_read[request] = reader(path, **options)
            self.inputs.append(DataFile(path, options))
        return self._already_read[request]


def _inline(given: Any) -> Data:
    """Nested lists go by position, and mappings by label. A mapping may end in lists, such as a row each."""
    if not isinstance(given, dict):
        return as_data(_regular(given))
    paths, leaves = zip(*_leaves(given, ()), strict=True)
    if len(set(map(len, paths))) > 1 or len(paths[0]) > MAX_AXES:
        raise ModelError("These entries have different numbers of labels. Give each one for every axis.")
    values, depth = _regular(list(leaves)), len(paths[0])
    keyed = long_from_columns(list(zip(*paths, strict=True)), [None] * depth, values)
    if values.ndim == 1:
        return keyed
    require_storable(int(np.prod(keyed.shape, dtype=object)) * values[0].size, "This array")
    full = np.full(keyed.shape + values.shape[1:], None)
    full[keyed.codes] = values
    return Grid(full, keyed.labels + (None,) * (values.ndim - 1), (None,) * full.ndim)


def _leaves(mapping: dict[Any, Any], outer: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not mapping:
        raise ModelError("This mapping is empty. Give a value for at least one label, as {Oslo: 25}.")
    for key, value in mapping.items():
        path = (*outer, *key) if isinstance(key, tuple) else (*outer, key)
        yield from _leaves(value, path) if isinstance(value, dict) else [(path, value)]


def _regular(nested: Any) -> Any:
    """Nested lists as an array of objects, or of booleans if that is all that they hold."""
    values = np.array(nested, object)
    kinds = set(map(type, values.ravel())) if values.ndim <= MAX_AXES else set()
    if list in kinds:
        raise ModelError("These rows differ in length. Fill each, with null for what is not known.")
    if not kinds or any(issubclass(kind, dict) for kind in kinds):
        raise ModelError("An array must be a list of values, a list of such lists, or a mapping by label.")
    if bool in kinds and float in kinds:
        raise ModelError("This array has both numbers and true or false. Use one kind.")
    return values.astype(bool) if kinds == {bool} else values


def _sparse(data: Data) -> Long:
    if not data.shape:
        raise ModelError("One number cannot be sparse. Give a list, or a mapping by label.")
    values = as_numbers(data, "the array").values.ravel()
    codes = data.codes if isinstance(data, Long) else np.unravel_index(np.arange(values.size), data.shape)
    order = np.lexsort(codes[::-1])
    order = order[values[order] != 0]
    stored = tuple(code[order] for code in codes)
    return Long(data.values.ravel()[order], stored, data.labels, data.names, sparse_shape=data.shape)


def _in_number_order(groups: Data) -> Data:
    """Groups are listed in sorted order, so whole numbers must be numbers: 2 comes before 10."""
    if all(isinstance(name, str) and _WHOLE.fullmatch(name) for name in set(groups.values.flat)):
        return replace(groups, values=groups.values.astype(np.int64))
    if any(not isinstance(name, str | None) for name in groups.values.flat[:1]):
        raise ModelError("A grouping must give the name of a group for each label.")
    return groups
