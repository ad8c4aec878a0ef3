"""Labelled data as pandas and xarray objects."""

from __future__ import annotations

import re
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from maxent_cvx.extras import require
from maxent_cvx.files.layout import Columns
from maxent_cvx.files.npy import to_sparse
from maxent_cvx.files.numbers import is_whole
from maxent_cvx.files.output import axis_names, dense, entry_codes
from maxent_cvx.files.reading import PathLike, finish, open_file, read_all, request_for, segment_option
from maxent_cvx.files.table import FileTable
from maxent_cvx.files.words import VALUE
from maxent_cvx.model.data import Data, Grid, Labels, Long, as_data, is_lazy

_DENSE_FRAME_CELLS = 25_000_000  # past this, a sparse table's frame has sparse columns


def read_table(path: PathLike, *, text: bool | None = None, **options: Any) -> Any:
    """Read a file as a pandas object that a problem takes as it is.

    A matrix gives a DataFrame. A vector, a long table or one `column` of records gives a Series, and
    records with no `column` named give a DataFrame of them all. A sparse file without labels gives a SciPy
    sparse array. `attrs["notes"]` says how the file was read. With `text=True` the values are read as
    labels, as they are anyway if they hold words. The other options are those of docs/files.md.
    """
    if segment_option(request := request_for(path, options)):
        data = read_all(request, text=bool(text))
        return _lazily(data) if is_lazy(data.values) else _with_notes(_series(data, copy=False), data)
    content, request = open_file(request)
    if isinstance(content, FileTable) and text is None:
        columns, given = Columns(content), request.options
        told = given.keys is not None or given.layout or not content.headings or content.groups
        if not given.column and (given.layout == "records" if told else columns.are_records()):
            return _records(content, columns)
        text = _holds_text(columns)
    data = finish(content, request, text=bool(text))
    if is_lazy(data.values):
        return _lazily(data)
    if isinstance(data, Long) and data.sparse_shape and all(labels is None for labels in data.labels):
        return to_sparse(data)
    return _with_notes(_series(data) if isinstance(data, Long) else to_pandas(data, copy=False), data)


def _lazily(data: Data) -> Any:
    unlabelled = [name for name, labels in zip(axis_names(data), data.labels, strict=True) if labels is None]
    about = {"source": data.source, "notes": data.notes, "lookups": data.lookups}
    return to_xarray(data).drop_vars(unlabelled).assign_attrs(maxent_cvx=about)


def _holds_text(columns: Columns) -> bool:
    """Whether the values are labels, as in a grouping."""
    if columns.options.column:
        values = [columns.table.find(columns.options.column)]
    else:
        values = columns.all if columns.is_headed(0, VALUE) else columns.all[1:] or [0]
    counted = len(values) == 1 and columns.is_headed(values[0], VALUE)
    return not counted and set(values) <= set(columns.words)


def _records(table: FileTable, columns: Columns) -> Any:
    import pandas as pd

    series, notes, key = {}, [], None
    for j in reversed(columns.all):  # the other columns show whether the first is an id
        if table.heading(j) != key:
            one = replace(table.asking(column=table.heading(j), layout="records"), notes=list(table.notes))
            padded = any(re.fullmatch(r"0\d+", text) for text in columns.texts(j))
            data = finish(one, table.request, text=padded or j in columns.words)
            values, key = data.values, data.names[0]
            whole = values.dtype == float and is_whole(values)
            series[table.heading(j)] = values.astype(np.int64) if whole else values
            notes += [note for note in data.notes if " was read by " not in note]
    frame = pd.DataFrame(dict(reversed(series.items())), index=_indexes(data)[0])
    return _with_notes(frame, replace(data, notes=tuple(dict.fromkeys(notes))))


def _with_notes(frame: Any, data: Data) -> Any:
    frame.attrs.update(source=data.source, notes=data.notes)
    if isinstance(data, Long) and data.row_levels:
        frame.attrs["row_levels"] = data.row_levels
    frame.attrs.update({"lookups": data.lookups} if data.lookups else {})
    if any(labels is None for labels in data.labels):
        frame.attrs["positional"] = True  # its RangeIndex holds no labels from the file
    return frame


def _index(labels: Labels | None, size: int, name: str | None) -> Any:
    import pandas as pd

    if labels is None or isinstance(labels, range):
        return pd.RangeIndex.from_range(labels or range(size), name=name)
    return pd.Index(list(labels), name=name, tupleize_cols=False)


def _indexes(data: Data) -> list[Any]:
    return [_index(*axis) for axis in zip(data.labels, data.shape, data.names, strict=True)]


def _series(data: Data, copy: bool = True) -> Any:
    import pandas as pd

    levels, is_long = _indexes(data), isinstance(data, Long)
    if len(levels) == 1:
        return pd.Series(data.values, levels[0][entry_codes(data)[0]] if is_long else levels[0], copy=copy)
    index = pd.MultiIndex(levels, entry_codes(data), names=data.names, verify_integrity=is_long)
    series = pd.Series(data.values.ravel(), index, copy=copy)
    series.attrs.update({} if is_long else {"grid": True})
    return series


def to_pandas(data: Data, *, copy: bool = True) -> Any:
    """A wide DataFrame for two axes, and otherwise a Series, which for long data holds only its entries."""
    import pandas as pd

    data = as_data(data, "a pandas object")
    if len(data.shape) != 2:
        return _series(data, copy)
    rows, columns = _indexes(data)
    if isinstance(data, Long) and data.sparse_shape and prod(data.shape) > _DENSE_FRAME_CELLS:
        matrix = to_sparse(data).tocsc()
        stored = pd.DataFrame.sparse.from_spmatrix(matrix, index=rows, columns=columns)
        return stored.fillna(0.0) if pd.isna(stored.dtypes.iloc[0].fill_value) else stored
    return pd.DataFrame(dense(data), index=rows, columns=columns, copy=copy and isinstance(data, Grid))


def to_xarray(data: Data) -> Any:
    """A DataArray with a dimension for each axis."""
    xarray = require("xarray", "xarray", "to_xarray")
    names = axis_names(data)
    coordinates = {name: index.rename(name) for name, index in zip(names, _indexes(data), strict=True)}
    return xarray.DataArray(dense(data).copy(), coords=coordinates, dims=names)
