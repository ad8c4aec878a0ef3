"""Labelled data as pandas and xarray objects."""

from __future__ import annotations

import os
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from maxent_cvx.extras import require
from maxent_cvx.files.assemble import prepared
from maxent_cvx.files.header import Request
from maxent_cvx.files.layout import Columns
from maxent_cvx.files.npy import to_sparse
from maxent_cvx.files.output import axis_names, dense
from maxent_cvx.files.reading import finish, open_file
from maxent_cvx.files.table import Table
from maxent_cvx.files.words import VALUE_HEADING
from maxent_cvx.model.data import Data, Grid, Labels, Long

_DENSE_FRAME_CELLS = 25_000_000  # past this, a sparse table's frame has sparse columns


def read_table(path: str | os.PathLike[str], *, text: bool | None = None, **options: Any) -> Any:
    """Read a file as a pandas object that a problem takes as it is.

    A matrix gives a DataFrame. A vector, a long table or one `column` of records gives a Series, and
    records with no `column` named give a DataFrame of them all. A sparse file without labels gives a SciPy
    sparse array. `attrs["notes"]` says how the file was read. With `text=True` the values are read as
    labels, as they are anyway if they hold words. The other options are those of docs/files.md.
    """
    content, request = open_file(path, options)
    if isinstance(content, Table) and text is None:
        if _holds_records(content, request):
            return _records(content, request)
        text = _holds_text(content, request)
    data = finish(content, request, text=bool(text))
    if isinstance(data, Long) and data.sparse_shape and all(labels is None for labels in data.labels):
        return to_sparse(data)
    return _with_notes(_series(data) if isinstance(data, Long) else to_pandas(data), data)


def _holds_text(table: Table, request: Request) -> bool:
    """Whether the values are labels, as in a grouping."""
    columns, column = Columns(table, request), request.options.column
    if column and not table.part:
        values = [table.find(column)]
    else:
        values = columns.all if columns.is_headed(0, VALUE_HEADING) else columns.all[1:] or [0]
    counted = len(values) == 1 and columns.is_headed(values[0], VALUE_HEADING)
    return not counted and set(values) <= set(columns.words)


def _holds_records(table: Table, request: Request) -> bool:
    """Whether each row is one record, with its classes in some columns and its numbers in others."""
    options = request.options
    if options.column or options.keys is not None or options.layout or not table.headings or table.groups:
        return options.layout == "records" and not options.column
    columns = Columns(prepared(replace(table, notes=[]), request), request)
    return columns.are_records()


def _records(table: Table, request: Request) -> Any:
    import pandas as pd

    whole = prepared(replace(table, notes=[]), request)
    words, series, notes = Columns(whole, request).words, {}, []
    key = None
    for j, heading in reversed(
        list(enumerate(whole.headings or ()))
    ):  # the others show if the first is an id
        if heading == key:
            continue
        options = replace(request.options, column=heading, layout="records")
        data = finish(
            replace(table, notes=list(table.notes)), replace(request, options=options), text=j in words
        )
        whole_numbers = (
            j not in words
            and (data.values == np.round(data.values)).all()
            and np.abs(data.values).max() < 2**53
        )
        series[heading] = data.values.astype(np.int64) if whole_numbers else data.values
        key = data.names[0]
        notes += [note for note in data.notes if " was read by " not in note]
    frame = pd.DataFrame(dict(reversed(series.items())), index=_index(data.labels[0], data.shape[0], key))
    return _with_notes(frame, replace(data, notes=tuple(dict.fromkeys(notes))))


def _with_notes(frame: Any, data: Data) -> Any:
    frame.attrs.update(source=data.source, notes=data.notes)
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


def _series(data: Data) -> Any:
    import pandas as pd

    levels = _indexes(data)
    if len(levels) == 1:
        return pd.Series(
            data.values, index=levels[0] if isinstance(data, Grid) else levels[0][data.codes[0]], copy=True
        )
    codes = (
        data.codes if isinstance(data, Long) else np.unravel_index(np.arange(data.values.size), data.shape)
    )
    return pd.Series(data.values.ravel(), index=pd.MultiIndex(levels, codes, names=data.names), copy=True)


def to_pandas(data: Data) -> Any:
    """A wide DataFrame for two axes, and otherwise a Series, which for long data holds only its entries."""
    import pandas as pd

    if len(data.shape) != 2:
        return _series(data)
    rows, columns = _indexes(data)
    if isinstance(data, Long) and data.sparse_shape and prod(data.shape) > _DENSE_FRAME_CELLS:
        matrix = to_sparse(data).tocsc()
        stored = pd.DataFrame.sparse.from_spmatrix(matrix, index=rows, columns=columns)
        return stored.fillna(0.0) if pd.isna(stored.dtypes.iloc[0].fill_value) else stored
    return pd.DataFrame(dense(data), index=rows, columns=columns, copy=isinstance(data, Grid))


def to_xarray(data: Data) -> Any:
    """A DataArray with a dimension for each axis."""
    xarray = require("xarray", "xarray", "to_xarray")
    names = axis_names(data)
    coordinates = {name: index.rename(name) for name, index in zip(names, _indexes(data), strict=True)}
    return xarray.DataArray(np.array(dense(data)), coords=coordinates, dims=names)
