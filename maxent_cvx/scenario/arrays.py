"""Arrays in a scenario: inline, read or derived. Each is built from the scope and, if known, its number of axes."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import numpy as np

from maxent_cvx import files
from maxent_cvx.errors import ModelError, number
from maxent_cvx.file_options import DataFile
from maxent_cvx.limits import MAX_AXES, require_storable
from maxent_cvx.model.align import align
from maxent_cvx.model.axes import Axis, default_name
from maxent_cvx.model.data import Data, Grid, Long, as_data, as_numbers, entry_name, flat_values, is_lazy
from maxent_cvx.scenario import forms
from maxent_cvx.scenario.forms import FLAG, NULL, NUMBER, TEXT, Fields, Keys, list_of, map_of, record, word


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
        require_at_least(data := _numeric(data), 0, "A logarithm needs values of 0 or more")
        with np.errstate(divide="ignore"):
            data = replace(data, values=np.log(data.values)[...])
    for key in (key for key in ("times", "plus") if key in given):
        with given.at(key).blamed():
            data = _combined(_numeric(data), _numeric(given[key](scope)), key, scope)
    if given.get("mask"):
        data = replace(data, values=(np.abs(_numeric(data).values) > 0)[...])
    return _sparse(data) if given.get("sparse") else data


def _numeric(data: Data) -> Data:
    return as_numbers(data, "the array", copy=False, lazy=True)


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
    keyed: Any = as_data(given)
    values = _regular(keyed.values.tolist())
    if values.ndim == 1:
        return cast(Long, replace(keyed, values=values))
    require_storable(int(np.prod(keyed.shape, dtype=object)) * values[0].size, "This array")
    full = np.full(keyed.shape + values.shape[1:], None)
    full[keyed.codes] = values
    return Grid(full, keyed.labels + (None,) * (values.ndim - 1), (None,) * full.ndim)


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


def _combined(data: Data, other: Data, key: str, scope: Scope) -> Data:
    """`data` times or plus `other`, matched by label. Each is repeated along the table's axes that it lacks."""
    table_axes, known = scope.axis_names, scope.known_axes
    data, other = (
        _labelled_by_name(each, known) for each in ((data, other) if data.shape else (other, data))
    )
    new = [d for d, name in enumerate(other.names) if name in table_axes and name not in data.names]
    for d in reversed(new) if len(data.shape) + len(new) <= len(table_axes) else ():
        data = _repeated(data, other.names[d], other.labels[d] or range(other.shape[d]))
    if data.shape == other.shape:
        data, other = _labelled_like(data, other, known), _labelled_like(other, data, known)
    names = table_axes if len(table_axes) == len(data.shape) else [*map(default_name, range(len(data.shape)))]
    axes = [Axis(data.names[d] or names[d], data.labels[d] or range(n)) for d, n in enumerate(data.shape)]
    at = data.codes if isinstance(data, Long) else None
    first = data.values
    second = align(other, axes, f"the array under {key!r}", absent=None, at=at)
    second = second.reshape(first.shape) if second.ndim else second
    with np.errstate(all="ignore"):
        values = (first * second if key == "times" else first + second)[...]
    if is_lazy(values) or np.isnan(values).any():  # an impossible cell stays so, even at an infinite cost
        impossible = 0.0 if key == "times" else -np.inf
        stays = ((first == impossible) & np.isinf(second)) | ((second == impossible) & np.isinf(first))
        values = np.where(stays, impossible, values)
    return replace(data, values=values, notes=(*data.notes, *other.notes))


def _labelled_by_name(data: Data, known: Sequence[Axis]) -> Data:
    """A position along one of the table's axes means the table's own order."""
    labels_of: dict[object, Any] = {(axis.name, len(axis)): axis.labels for axis in known}
    sides = zip(data.labels, data.names, data.shape, strict=True)
    return replace(data, labels=tuple(own or labels_of.get((name, size)) for own, name, size in sides))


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


def _points_to(marker: str) -> Callable[[Any], bool]:
    """Labelled numbers hold no text, so text under a key like the marker shows the form, even if misspelt."""
    return lambda entries: any(
        not _NUMBERS.match(node) and get_close_matches(str(key).lower(), [marker], cutoff=0.7)
        for key, node in entries.items()
    )


def has_values(entries: Any) -> bool:
    return "values" in entries and not isinstance(entries["values"].value, str)


_NUMBERS = forms.defined("numbers", "a number")
_NESTED = [list_of(_NUMBERS), map_of(_NUMBERS, paths=True)]
_NUMBERS.forms = [NUMBER, NULL, FLAG, *_NESTED]

ARRAY = forms.defined("array", "a number, a list, a mapping by label or {file: path}")
FILE: Keys = {"file": (TEXT, "the path, from the scenario's folder"), **forms.option_keys(files.ReadOptions)}
AGAIN: Keys = {"of": (word("prior", "log_prior"), "the array to use again")}
INLINE: Keys = {"values": (_NUMBERS, "the numbers"), "sparse": (FLAG, "store only the cells that are not 0")}
DERIVE: Keys = {
    "axes": (list_of(TEXT), "the name of the axis that each dimension runs along"),
    "log": (FLAG, "take the natural logarithm"),
    "times": (ARRAY, "then multiply by this"),
    "plus": (ARRAY, "then add this"),
    "mask": (FLAG, "then take each value as true or false: false where it is 0"),
}
ARRAY.forms = [
    NUMBER.built(inline),
    record(FILE | DERIVE, ["file"]).when(_points_to("file")).built(array),
    record(AGAIN | DERIVE, ["of"]).when(_points_to("of")).built(array),
    record(INLINE | DERIVE, ["values"]).when(has_values).built(array),
    *(form.built(inline) for form in _NESTED),
]
_SAVED: Keys = {"file": (TEXT, "a file of saved multipliers")}
_SAVED["of"] = (TEXT, "their constraint, if it had another name")
SAVED = record(_SAVED, ["file"]).when(lambda x: "file" in x and x["file"].text.lower().endswith(".json"))
