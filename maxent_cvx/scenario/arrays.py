"""Arrays in a scenario, inline or in files. Each is built from the scope and, if known, its number of axes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx import files
from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import DataFile
from maxent_cvx.limits import MAX_AXES, require_storable
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.data import Data, Grid, Long, as_data, as_numbers, long_from_columns
from maxent_cvx.scenario import derived
from maxent_cvx.scenario.forms import Either, Fields, Keys, ListOf, MapOf, Record
from maxent_cvx.scenario.scalars import FLAG, NULL, NUMBER, TEXT, option_keys, word


@dataclass
class Scope:
    """What is known so far of a scenario's table, which settles, for one, whether a file is wide or long."""

    folder: Path
    axis_names: tuple[str, ...] = ()
    ndim: int | None = None
    known_axes: Sequence[Axis] = ()
    priors: dict[str, Data] = field(default_factory=dict)  # what `of` may name
    inputs: list[DataFile] = field(default_factory=list)
    expressions: int = 0
    _already_read: dict[str, Any] = field(default_factory=dict)

    def path(self, given: Fields) -> Path:
        return Path(self.folder, os.path.expanduser(given["file"].replace("\\", "/")))

    def read(self, reader: Callable[..., Any], given: Fields, **more: Any) -> Any:
        """The file that a mapping names, by its options for reading."""
        path = self.path(given)
        options = {name: given[name] for name in files.ReadOptions.declared() if name in given} | more
        if (request := repr((reader, path, options))) not in self._already_read:
            self._already_read[request] = reader(path, **options)
            self.inputs.append(DataFile(path, options))
        return self._already_read[request]


def array(given: Fields, scope: Scope, ndim: int | None = None) -> Data:
    """From `file`, `of` or `values`, and then the keys that derive another array."""
    if "file" in given:
        is_repeated = any(isinstance(given[key].given, dict) for key in given.keys() & {"times", "plus"})
        rank = len(given["axes"]) if "axes" in given else None if is_repeated else ndim or None
        data: Data = scope.read(files.read_data, given, axis_names=scope.axis_names, ndim=rank)
        if ndim == 0 and data.values.size == 1:
            data = Grid(data.values.reshape(()), (), (), data.source, data.notes)
    else:
        data = _prior(given["of"], scope) if "of" in given else inline(given["values"])
    if "axes" in given:
        if len(given["axes"]) != len(data.shape):
            raise given.at("axes").error(f"This array has {len(data.shape)} dimensions. Name each one.")
        data = replace(data, names=tuple(given["axes"]))
    if given.get("log"):
        data = derived.logarithm(_numeric(data))
    for key in (key for key in ("times", "plus") if key in given):
        with given.at(key).blamed():
            other = _numeric(given[key](scope))
            data = derived.combined(_numeric(data), other, key, scope.axis_names, scope.known_axes)
    if given.get("mask"):
        data = replace(data, values=(np.abs(_numeric(data).values) > 0)[...])
    return _sparse(data) if given.get("sparse") else data


def _numeric(data: Data) -> Data:
    return as_numbers(data, "the array", borrow_from=0, lazy=True)


def _prior(name: str, scope: Scope) -> Data:
    if name == "prior" and (logs := scope.priors.get("log_prior")):
        return replace(logs, values=np.exp(_numeric(logs).values))
    if name not in scope.priors:
        raise ModelError(f"There is no {name} to use here. Give one under '{name}:'.")
    return scope.priors[name]


def inline(given: Any, *_: Any) -> Data:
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


def _points_to(marker: str) -> Callable[[Any], bool]:
    """Labelled numbers hold no text, so text under a key like the marker shows the form, even if misspelt."""
    return lambda entries: any(
        not _NUMBERS.match(node) and get_close_matches(str(key).lower(), [marker], cutoff=0.7)
        for key, node in entries.items()
    )


def has_values(entries: Any) -> bool:
    return "values" in entries and not isinstance(entries["values"].value, str)


_NUMBERS = Either(name="numbers", wanted="a number")
_NESTED = [ListOf(_NUMBERS), MapOf(_NUMBERS, paths=True)]
_NUMBERS.forms = [NUMBER, NULL, FLAG, *_NESTED]

ARRAY = Either(name="array", wanted="a number, a list, a mapping by label or {file: path}")
FILE: Keys = {"file": (TEXT, "the path, from the scenario's folder"), **option_keys(files.ReadOptions)}
AGAIN: Keys = {"of": (word("prior", "log_prior"), "the array to use again")}
INLINE: Keys = {"values": (_NUMBERS, "the numbers"), "sparse": (FLAG, "store only the cells that are not 0")}
DERIVE: Keys = {
    "axes": (ListOf(TEXT), "the name of the axis that each dimension runs along"),
    "log": (FLAG, "take the natural logarithm"),
    "times": (ARRAY, "then multiply by this"),
    "plus": (ARRAY, "then add this"),
    "mask": (FLAG, "then take each value as true or false: false where it is 0"),
}
ARRAY.forms = [
    NUMBER.built(inline),
    Record(FILE | DERIVE, ["file"], meant=_points_to("file"), build=array),
    Record(AGAIN | DERIVE, ["of"], meant=_points_to("of"), build=array),
    Record(INLINE | DERIVE, ["values"], meant=has_values, build=array),
    *(form.built(inline) for form in _NESTED),
]
SAVED = Record(
    {"file": (TEXT, "a file of saved multipliers"), "of": (TEXT, "their constraint, if it had another name")},
    ["file"],
    meant=lambda entries: "file" in entries and str(entries["file"].value).lower().endswith(".json"),
)
