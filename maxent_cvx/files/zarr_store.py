"""Zarr stores, laid out as xarray does it: a group with the table, and an array of labels for each axis."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from maxent_cvx.extras import require
from maxent_cvx.files.formats import Request, Target
from maxent_cvx.files.frames import axis_names, dense, label_texts
from maxent_cvx.files.omx import zone_array
from maxent_cvx.model.data import Data, Grid
from maxent_cvx.model.stores import read_store, tables_in


def read_zarr(request: Request) -> Grid:
    return Grid(*read_store(request.path, lambda names: request.member(names, "matrix"), request.blank))


def list_zarr(request: Request) -> list[str]:
    return sorted(tables_in(request.path)[0])


def write_zarr(target: Target, data: Data) -> None:
    """Each worker writes its own blocks. A chunk of zeros is written too, so that a lost one can be told."""
    zarr, da = (require(module, "dask", "A Zarr store") for module in ("zarr", "dask.array"))
    from maxent_cvx.core.tasks import computed

    name = target.options.matrix or "values"
    axes = axis_names(data)
    values = da.asarray(dense(data))
    if target.name.exists() and tables_in(target.name)[0].keys() - {name}:
        raise target.error("it holds other tables, which would be lost")
    if len({name, *axes}) <= len(axes) or any("/" in part for part in (name, *axes)):
        raise target.error("the table and its axes need different names, without '/'", "Rename them.")
    create = partial(zarr.open_group(target.path, mode="w").create_array, config={"write_empty_chunks": True})
    for axis, labels, texts in zip(axes, data.labels, label_texts(data), strict=True):
        if labels is not None:
            own = zone_array(texts)
            kind = str if own.dtype.kind == "S" else own.dtype
            array = create(axis, shape=own.shape, dtype=kind, dimension_names=[axis])
            array[:] = texts if kind is str else own
    dtype = target.options.dtype or values.dtype
    array = create(name, shape=values.shape, chunks=values.chunksize, dtype=dtype, dimension_names=axes)
    computed(values.rechunk(array.chunks).map_blocks(_cast, dtype).store(array, lock=False, compute=False))
    if array.nchunks_initialized < array.nchunks:
        raise target.error("some chunks did not arrive", "Each worker must reach its folder by that path.")


@np.errstate(over="raise")
def _cast(block: Any, dtype: Any) -> Any:
    return block.astype(dtype, copy=False)
