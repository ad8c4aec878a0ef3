"""Labelled data in other forms: as plain arrays and texts, or as SciPy, pandas and xarray objects."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from maxent_cvx.arrays import sparse
from maxent_cvx.extras import Deferred, require
from maxent_cvx.limits import require_storable
from maxent_cvx.model.axes import default_name
from maxent_cvx.model.data import Data, Grid, Long, as_data, is_lazy

pd = Deferred("pandas")
_DENSE_FRAME_CELLS = 25_000_000  # past this, a sparse table's frame has sparse columns


def _labels(data: Data) -> list[Any]:
    """Those of a positional axis are 0, 1, 2…"""
    return [range(size) if own is None else own for own, size in zip(data.labels, data.shape, strict=True)]


def label_texts(data: Data) -> list[list[str]]:
    return [list(map(str, labels)) for labels in _labels(data)]


def axis_names(data: Data) -> list[str]:
    return [name or default_name(d) for d, name in enumerate(data.names)]


def entry_codes(data: Data) -> list[Any]:
    """The position on each axis of each value, in the order in which they are stored."""
    if isinstance(data, Long):
        return list(data.codes)
    small = [np.arange(size, dtype=np.min_scalar_type(-size - 1)) for size in data.shape]
    return [axis.ravel() for axis in np.meshgrid(*small, indexing="ij", copy=False)]


def dense(data: Data) -> Any:
    """A value for every cell. An absent one is 0 in a sparse array, and otherwise NaN."""
    if isinstance(data, Grid):
        return data.values
    require_storable(prod(data.shape), "The full table", "Write it in long layout, as CSV, Parquet or .npz.")
    if data.sparse_shape:
        values = np.zeros(data.shape, data.values.dtype)
    else:
        values = np.full(data.shape, np.nan, object if data.values.dtype.kind in "OUT" else float)
    values[data.codes] = data.values
    return values


def is_sparse(data: Data) -> bool:
    return isinstance(data, Long) and bool(data.sparse_shape)


def to_sparse(data: Data) -> Any:
    matrix = sparse.coo_array((data.values, tuple(entry_codes(data))), shape=data.shape)
    return matrix.tocsr() if matrix.ndim == 2 else matrix


def indexes(data: Data) -> list[Any]:
    """A pandas index for each axis."""
    axes = zip(_labels(data), data.names, strict=True)
    return [pd.Index(labels, name=name, tupleize_cols=False) for labels, name in axes]


def to_series(data: Data, copy: bool = True) -> Any:
    levels, is_long = indexes(data), isinstance(data, Long)
    if len(levels) == 1:
        return pd.Series(data.values, levels[0][entry_codes(data)[0]] if is_long else levels[0], copy=copy)
    index = pd.MultiIndex(levels, entry_codes(data), names=data.names, verify_integrity=is_long)
    series = pd.Series(data.values.ravel(), index, copy=copy)
    series.attrs.update({} if is_long else {"grid": True})
    return series


def to_pandas(data: Data, *, copy: bool = True) -> Any:
    """A wide DataFrame for two axes, and otherwise a Series, which for long data holds only its entries."""
    data = as_data(data, "a pandas object")
    if len(data.shape) != 2:
        return to_series(data, copy)
    rows, columns = indexes(data)
    if is_sparse(data) and prod(data.shape) > _DENSE_FRAME_CELLS:
        matrix = to_sparse(data).tocsc()
        stored = pd.DataFrame.sparse.from_spmatrix(matrix, index=rows, columns=columns)
        return stored.fillna(0.0) if pd.isna(stored.dtypes.iloc[0].fill_value) else stored
    return pd.DataFrame(dense(data), index=rows, columns=columns, copy=copy and isinstance(data, Grid))


def to_xarray(data: Data) -> Any:
    """A DataArray with a dimension for each axis."""
    xarray = require("xarray", "xarray", "to_xarray")
    names = axis_names(data)
    coordinates = {name: index.rename(name) for name, index in zip(names, indexes(data), strict=True)}
    return xarray.DataArray(dense(data).copy(), coords=coordinates, dims=names)


def as_read(data: Data, *, listed: bool = False) -> Any:
    """A file's data as an object from which `as_data` gets it back. It is a Series if it is long or `listed`."""
    about = {"source": data.source, "notes": data.notes} | ({"lookups": data.lookups} if data.lookups else {})
    unlabelled = [name for name, own in zip(axis_names(data), data.labels, strict=True) if own is None]
    if is_lazy(data.values):
        return to_xarray(data).drop_vars(unlabelled).assign_attrs(maxent_cvx=about)
    if is_sparse(data) and len(unlabelled) == len(data.shape) and data.values.dtype != object:
        return to_sparse(data)
    frame = (to_series if listed or isinstance(data, Long) else to_pandas)(data, copy=False)
    form = {"positional": bool(unlabelled), "row_levels": getattr(data, "row_levels", 0)}
    frame.attrs.update(about | {key: value for key, value in form.items() if value})
    return frame
