"""Labelled data in two plain forms, whatever library or file it came from."""

from __future__ import annotations

import os
import sys
import unicodedata
from collections.abc import Hashable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass, replace
from datetime import date
from itertools import count, repeat
from typing import Any, TypeAlias

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.errors import ModelError
from maxent_cvx.extras import require
from maxent_cvx.limits import MAX_AXES, require_gatherable, require_storable

Labels: TypeAlias = Sequence[Hashable]
_SCALARS, _PLAIN_NUMBERS = (str, float, int, np.generic), {float, int, np.float64}


@dataclass(eq=False)
class Grid:
    """A value for every combination of labels. A dimension whose labels are None is positional."""

    values: Any  # an ndarray or a Dask array, with a dimension for each entry of `labels`
    labels: tuple[Labels | None, ...]
    names: tuple[str | None, ...]
    source: str = ""  # the file, for messages
    notes: tuple[str, ...] = ()  # how the file was read, for the summary
    rounding: float = 0.0  # of each value, if it came in single precision
    lookups: tuple[str, ...] = ()  # an OMX file's names for its labels, which a saved answer keeps
    swapped: bool = False  # its first two dimensions were, on request

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)


@dataclass(eq=False)
class Long:
    """Values for some combinations: entry k lies at `labels[d][codes[d][k]]` on each dimension d."""

    values: Any  # a flat ndarray
    codes: tuple[Ints, ...]
    labels: tuple[Labels | None, ...]
    names: tuple[str | None, ...]
    source: str = ""
    notes: tuple[str, ...] = ()
    sparse_shape: tuple[int, ...] | None = None  # set for a sparse array, whose entries are in C order
    rounding: float = 0.0
    row_levels: int = 0  # for a wide frame with several levels of labels, how many dimensions are its rows
    lookups: tuple[str, ...] = ()
    swapped: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sparse_shape or tuple([len(labels or ()) for labels in self.labels])

    @staticmethod
    def joined(parts: Sequence[Any]) -> Long:
        """The entries of several that have labels on the same dimensions."""
        names = parts[0].names
        keys = [[x.labels[d][k] for x in parts for k in x.codes[d].tolist()] for d in range(len(names))]
        return long_from_columns(keys, names, np.concatenate([x.values for x in parts]))


Data: TypeAlias = Grid | Long


def label_key(label: Any) -> Hashable:
    """What labels are compared by: a whole number, a time or an interval is its plain text, and å has one encoding."""
    if isinstance(label, str):
        return label if label.isascii() else unicodedata.normalize("NFC", label)
    if type(label) is int or (type(label) is float and label.is_integer()):
        return str(int(label))
    if isinstance(label, tuple):
        return tuple(map(label_key, label))
    if isinstance(label, np.generic) and not isinstance(plain := as_labels(np.array([label]))[0], np.generic):
        return label_key(plain)
    if isinstance(label, date):
        day, _, time = label.isoformat().partition("T")
        return day if time in ("", "00:00:00") else label if getattr(label, "tzinfo", None) else str(label)
    if any(
        is_instance(label, *kind)
        for kind in (("datetime", "time"), ("pandas", "Period"), ("pandas", "Interval"))
    ):
        return str(label)
    if not isinstance(label, Hashable):
        raise ModelError(f"{label!r:.60} cannot be a label. A label is text, a number or a tuple of them.")
    return label


def label_keys(labels: Labels) -> Labels:
    """The `label_key` of each. Plain text is its own key, which one pass can tell."""
    is_plain = {*map(type, labels)} == {str} and all(map(str.isascii, labels))  # type: ignore[arg-type]
    return labels if is_plain else [*map(label_key, labels)]


def is_instance(value: object, module: str, *classes: str) -> bool:
    """isinstance for a library that is slow to import: if it is not loaded, this is none of its objects."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple([getattr(loaded, name) for name in classes]))


def from_arrow(value: Any) -> Any:
    """A Polars or Arrow frame or column as pandas has it, and anything else as it is. Its rows go by position."""
    if type(value).__module__.partition(".")[0] in ("polars", "pyarrow") and hasattr(value, "to_pandas"):
        value = value.to_pandas()
        value.attrs["positional"] = True
    return value


def is_lazy(values: object) -> bool:
    return type(values) is not np.ndarray and is_instance(values, "dask.array", "Array")


def as_data(value: Any, what: str = "the data", *, lazy: bool = False) -> Data:
    """View a number, array, dict, sparse array, or pandas or xarray object as plain data.

    A Dask array is computed, unless it may stay `lazy`.
    """
    data = _viewed(value)
    if not is_lazy(values := data.values):
        return data
    if np.isnan(values.size) or values.dtype.kind not in "fiubUOT"[: 4 if lazy else None]:
        raise ModelError(f"As a Dask array, {what} must hold real numbers, in chunks whose sizes are known.")
    if "zarr" in sys.modules:
        from maxent_cvx.model.stores import require_every_chunk

        require_every_chunk(values)
    if lazy and values.ndim:
        return data
    remedy = "Only a prior, its sd, the weights of dot() and bounds on cells() may stay there."
    require_gatherable(values.size, what[0].upper() + what[1:], remedy)
    return replace(data, values=in_memory(values))


def in_memory(values: Any) -> Any:
    if not is_lazy(values):
        return values
    from maxent_cvx.core.tasks import computed

    return np.asarray(computed(values))


def _viewed(value: Any) -> Data:
    if type(value) is np.ndarray or is_lazy(value):
        return Grid(value, (None,) * value.ndim, (None,) * value.ndim)
    if isinstance(value, Data):
        return value
    if isinstance(value, Mapping) and not hasattr(value, "tocoo"):  # one kind of sparse array is a dict
        return _from_mapping(value)
    if is_instance(value, "scipy.sparse", "sparray", "spmatrix"):
        return _from_sparse(value)
    if is_instance(value := from_arrow(value), "pandas", "Series", "DataFrame"):
        return _from_pandas(value)
    if is_instance(value, "xarray", "DataArray"):
        labels = tuple(_labels(value.indexes[d]) if d in value.indexes else None for d in value.dims)
        values = value.data if value.chunks else value.to_numpy()
        return Grid(values, labels, tuple(map(str, value.dims)), **value.attrs.get("maxent_cvx", {}))
    if isinstance(value, str | os.PathLike) and os.fspath(value).rstrip("/").endswith(".zarr"):
        from maxent_cvx.model.stores import only_table, read_store

        return replace(Grid(*read_store(value, only_table)), source=os.fspath(value))
    if is_instance(value, "zarr", "Array"):
        return _viewed(require("dask.array", "dask", "A Zarr array").from_zarr(value))
    if is_instance(value, "numpy.ma", "MaskedArray") and np.ma.is_masked(value):
        value = np.ma.filled(value.astype(float if value.dtype.kind in "fiub" else object), np.nan)
    value = list(value) if isinstance(value, ValuesView) else value
    try:
        values = np.asarray(value)
    except ValueError as error:
        raise ModelError("The data is not a regular array: its rows differ in length.") from error
    # NumPy would turn the numbers beside text into text.
    return _viewed(np.asarray(value, object) if values.dtype.kind == "U" else values)


def as_numbers(value: Any, what: str, *, copy: bool = True, lazy: bool = False) -> Data:
    """Plain data whose values are read-only floats. With no `copy`, they may be a view of the given ones."""
    data = as_data(value, what, lazy=lazy)
    if is_lazy(values := data.values):
        return data
    require_storable(values.size, what[0].upper() + what[1:])
    if values.dtype.kind not in "fiub":
        floats = (_to_float(item, what, data, k) for k, item in enumerate(values.flat))
        values = np.fromiter(floats, float, values.size).reshape(values.shape)
    rounding = 2.0**-23 if values.dtype.char == "f" else data.rounding  # of single precision
    values = np.array(values, float, order="C") if copy else np.asarray(values, float, order="C").view()
    values.setflags(write=False)
    data = type(data)(**vars(data))  # as `replace` would, in half the time
    data.values, data.rounding = values, rounding
    for d, labels in enumerate(data.labels if isinstance(data, Long) else ()):
        if any(isinstance(label, str) and not label.isascii() for label in labels or ()):
            # One label may be encoded in two ways.
            data = relabelled(data, d, factorize(label_keys(labels or ()))[0])
    return data


def relabelled(data: Data, d: int, places: Ints) -> Data:
    """The data with label k of dimension d moved to `places[k]`, which rise from 0. A −1 drops it."""
    numbers, first = np.unique(places, return_index=True)
    kept = tuple((data.labels[d] or ())[k] for k in first[numbers >= 0].tolist())
    labels = (*data.labels[:d], kept, *data.labels[d + 1 :])
    if isinstance(data, Grid):
        return replace(data, values=np.compress(places >= 0, data.values, axis=d), labels=labels)
    codes = (*data.codes[:d], places[data.codes[d]], *data.codes[d + 1 :])
    stay = codes[d] >= 0
    shape = data.sparse_shape and (*data.shape[:d], len(kept), *data.shape[d + 1 :])
    codes = tuple(code[stay] for code in codes)
    return replace(data, values=data.values[stay], codes=codes, labels=labels, sparse_shape=shape)


def flat_values(data: Data) -> Any:
    if not is_lazy(data.values):
        return data.values.ravel()
    from maxent_cvx.core.lazy import LazyCells

    return LazyCells.of(data.values)


def entry_name(data: Data, index: int) -> str:
    """Where the value at a flat index lies, as ' at (Oslo, Bergen) in trips.csv'."""
    place = [c[index] for c in data.codes] if isinstance(data, Long) else np.unravel_index(index, data.shape)
    words = [str(k if own is None else own[int(k)]) for k, own in zip(place, data.labels, strict=True)]
    at = f" at {words[0]}" if len(words) == 1 else f" at ({', '.join(words)})" if words else ""
    return at + (f" in {data.source}" if data.source else "")


def as_labels(items: Any) -> tuple[Hashable, ...]:
    """Any iterable of labels, as Python's own objects."""
    items = from_arrow(items)
    if is_instance(items, "xarray", "DataArray"):
        items = items.to_numpy()
    if isinstance(items, np.ndarray) and items.dtype in ("M8[ns]", "m8[ns]"):  # these would become integers
        items = items.astype(f"{items.dtype.kind}8[us]")
    return tuple(items.tolist() if hasattr(items, "tolist") else items)


def factorize(column: Any) -> tuple[Ints, list[Hashable]]:
    """Codes into the distinct values, in order of first appearance. A missing value's code is −1."""
    if is_instance(column, "pandas", "Series", "Index"):
        codes, distinct = column.factorize()
        return codes, distinct.tolist()
    items = as_labels(column)
    try:
        distinct = [item for item in dict.fromkeys(items) if not _is_missing(item)]
    except TypeError as error:
        raise ModelError(f"A label must be text, a number or a tuple of them ({error}).") from error
    code_of = dict(zip(distinct, count()))
    return np.fromiter(map(code_of.get, items, repeat(-1)), np.intp, len(items)), distinct


def long_from_columns(keys: Sequence[Any], names: Sequence[object], values: Any) -> Long:
    """Long data from a column of labels for each dimension."""
    codes, labels = zip(*map(factorize, keys), strict=True)
    for column, own, name in zip(codes, labels, names, strict=True):
        if column.size > len(own) and column.min() < 0:
            raise ModelError(f"Entry {column.argmin() + 1} of the data has no {name or 'label'}.")
    return Long(values, codes, labels, tuple(map(_name, names)))


def _is_missing(item: Any) -> bool:
    if isinstance(item, _SCALARS) or is_instance(item, "pandas.api.typing", "NaTType"):
        return bool(item != item)
    return item is None or is_instance(item, "pandas.api.typing", "NAType")


def _to_float(item: Any, what: str, data: Data, index: int) -> float:
    try:
        if type(item) in _PLAIN_NUMBERS:
            return float(item)
        if _is_missing(item):
            return np.nan
        if not isinstance(item, str | bytes | complex | np.datetime64 | np.timedelta64):
            return float(item)
    except (TypeError, ValueError, OverflowError):
        pass
    shown = item.item() if isinstance(item, np.generic) else item
    atop_column = isinstance(data, Grid) and len(data.shape) == 2 and data.labels[1] and index < data.shape[1]
    hint = " If that column holds labels, make it the index, with any others that do." if atop_column else ""
    raise ModelError(f"In {what}, {shown!r:.60}{entry_name(data, index)} is not a number.{hint}")


def _name(name: object) -> str | None:
    return name if isinstance(name, str) and name else None


def _labels(index: Any) -> Labels:
    if is_instance(index, "pandas", "RangeIndex"):
        return range(index.start, index.stop, index.step)
    return tuple(index.tolist())


def _is_product(index: Any) -> bool:
    """Whether a MultiIndex still runs through every combination of its levels, in C order."""
    shape = index.levshape
    places = zip(index.codes, np.indices(shape, sparse=True), strict=True)
    return len(index) == np.prod(shape) and all((codes.reshape(shape) == own).all() for codes, own in places)


def _from_pandas(value: Any) -> Data:
    """With what `read_table` has left in its attrs."""
    data = _from_series(value) if value.ndim == 1 else _from_frame(value)
    attrs = value.attrs
    if attrs.get("positional"):  # an axis had no labels, and was numbered
        data.labels = tuple(None if isinstance(own, range) else own for own in data.labels)
    if isinstance(data, Long):  # a wide file is given as a Series
        data.row_levels = data.row_levels or attrs.get("row_levels", 0)
    data.notes = (notes,) if isinstance(notes := attrs.get("notes", ()), str) else tuple(notes)
    data.source, data.lookups = str(attrs.get("source", "")), tuple(attrs.get("lookups", ()))
    return data


def _from_series(series: Any) -> Data:
    index, values = series.index, series.to_numpy()
    if index.nlevels == 1:
        return Grid(values, (_labels(index),), (_name(index.name),))
    if series.attrs.get("grid") and _is_product(index):
        labels, names = tuple(map(_labels, index.levels)), tuple(map(_name, index.names))
        return Grid(values.reshape(index.levshape), labels, names)
    return _from_levels(index, values)


def _from_levels(index: Any, values: Any = None) -> Long:
    return long_from_columns([index.get_level_values(k) for k in range(index.nlevels)], index.names, values)


def _from_frame(frame: Any) -> Data:
    index, columns = frame.index, frame.columns
    if index.nlevels > 1 and len(columns) == 1 and columns.nlevels == 1:
        return _from_series(frame.iloc[:, 0])
    if index.nlevels > 1 or columns.nlevels > 1:
        down, across = _from_levels(index), _from_levels(columns)
        codes = [x.repeat(len(columns)) for x in down.codes] + [np.tile(x, len(index)) for x in across.codes]
        labels, names = down.labels + across.labels, down.names + across.names
        return Long(frame.to_numpy().ravel(), tuple(codes), labels, names, row_levels=index.nlevels)
    kinds = [dtype.kind for dtype in frame.dtypes]
    is_numbered = index.name is None and index.dtype.kind == "i" and len(columns) > 1
    if is_numbered and (value_column := _value_column(frame, kinds)) is not None:
        keys = [frame.iloc[:, k] for k in range(len(columns))]
        values = keys.pop(value_column).to_numpy()
        return long_from_columns(keys, columns.delete(value_column), values)
    if frame.attrs.get("positional") and [kind in "fiub" for kind in kinds[:2]] == [False, True]:
        return _from_frame(frame.set_index(columns[0]))  # a frame with no index has its labels first
    is_mixed = {"b"} < set(kinds) <= set("bfiu")  # pandas would make objects of them
    values = frame.to_numpy(float, na_value=np.nan) if is_mixed else frame.to_numpy()
    return Grid(values, (_labels(index), _labels(columns)), (_name(index.name), _name(columns.name)))


def _value_column(frame: Any, kinds: list[str]) -> int | None:
    """Where the numbers are, in a long frame whose other columns hold labels."""
    numeric = [k for k, kind in enumerate(kinds) if kind in "fiub"]
    if len(numeric) == 1:
        return numeric[0]
    words = [k for k, kind in enumerate(kinds) if kind not in "fiub"]
    fractional = [k for k in numeric if kinds[k] == "f"]
    # Whole numbers are labels too if the words repeat, as those beside a wide table cannot.
    if numeric and words and len(fractional) <= 1 and frame.iloc[:, words].astype(str).duplicated().any():
        return (fractional or numeric)[-1]
    return None


def _from_sparse(matrix: Any) -> Long:
    given = matrix.tocsr() if matrix.ndim == 2 else matrix.tocoo()
    matrix = given.tocoo(copy=not given.has_canonical_format)
    if not given.has_canonical_format:
        matrix.sum_duplicates()
    codes, unlabelled = tuple(map(np.copy, matrix.coords)), (None,) * matrix.ndim
    return Long(matrix.data, codes, unlabelled, unlabelled, sparse_shape=tuple(matrix.shape))


def _from_mapping(mapping: Mapping[Any, Any]) -> Long:
    is_flat = {*map(type, mapping)} <= {str, int} and {*map(type, mapping.values())} <= {float, np.float64}
    if mapping and is_flat:
        return Long(np.array([*mapping.values()]), (np.arange(len(mapping)),), (tuple(mapping),), (None,))
    entries = list(_entries(mapping, ()))
    depths = {len(key) for key, _ in entries}
    if len(depths) != 1 or 0 in depths:
        problem = "has keys with different numbers of labels" if entries else "is empty"
        raise ModelError(f"A dict of data {problem}. Give one label for each axis in every key.")
    values = np.fromiter((value for _, value in entries), object, len(entries))
    keys = list(zip(*(key for key, _ in entries), strict=True))
    return long_from_columns(keys, [None] * len(keys), values)


def _entries(mapping: Mapping[Any, Any], outer: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if len(outer) > MAX_AXES:
        raise ModelError(f"A dict of data is nested deeper than the limit of {MAX_AXES} axes.")
    for key, value in mapping.items():
        labels = (*outer, *key) if isinstance(key, tuple) else (*outer, key)
        if type(value) not in _PLAIN_NUMBERS and isinstance(value, Mapping):
            yield from _entries(value, labels)
        else:
            yield labels, value
